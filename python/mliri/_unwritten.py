"""Which bytes of a torch storage nothing has written, from one launch to the next.

torch does not say where its ops write. So an unwritten byte holds a known pattern, and counts as written once the
pattern is gone. Where that is in doubt the byte counts as written: a read may go unreported, but no alarm is false.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ._arrays import Bytes, HostArray, Mask, host_bytes

# This is a NaN in every float of 16 bits or more, so an unwritten result is never taken for a right one.
_PATTERN = np.array([0xF7, 0x7F], np.uint8)
_PATTERN_WORD = int.from_bytes(_PATTERN.tobytes() * 4, "little")

# After a write by torch, only so many unwritten bytes together are told from data that looks like the pattern.
_WORD_SIZE = 8


@dataclass
class _Record:
    #: True for each unwritten byte of the storage. It is `None` while all are.
    mask: Mask | None
    #: The count of torch's own writes when the mask was last right.
    version: int | None


def mark_all(array: HostArray) -> None:
    """Makes the whole storage of a fresh tensor unwritten."""
    memory = _memory_of(array.storage)
    whole_words = len(memory) - len(memory) % _WORD_SIZE
    memory[:whole_words].view(np.uint64).fill(_PATTERN_WORD)
    memory[whole_words:] = _pattern(len(memory) - whole_words)
    array.storage._mliri_unwritten = _Record(None, _version(array))


def find(array: HostArray) -> Mask | None:
    """The mask of the array's whole storage, or `None` if all of that has been written."""
    record: _Record | None = getattr(array.storage, "_mliri_unwritten", None)
    if record is None:
        return None
    memory = _memory_of(array.storage)
    words = memory[: len(memory) - len(memory) % _WORD_SIZE].view(np.uint64)
    is_intact_word = words == _PATTERN_WORD
    version = _version(array)
    is_untouched = version is not None and version == record.version

    if record.mask is None and is_untouched and is_intact_word.all():
        tail = memory[words.nbytes :]
        if (tail == _pattern(len(tail))).all():
            return np.ones(len(memory), bool)

    mask = np.ones(len(memory), bool) if record.mask is None else record.mask
    if len(mask) != len(memory):
        # The storage has been resized.
        mask = np.zeros(len(memory), bool)
    elif not is_untouched or (mask & (memory != _pattern(len(memory)))).any():
        is_unwritten_word = mask[: words.nbytes].reshape(-1, _WORD_SIZE).all(axis=1) & is_intact_word
        mask = np.zeros(len(memory), bool)
        mask[: words.nbytes] = is_unwritten_word.repeat(_WORD_SIZE)
    return _keep(array, mask)


def update(array: HostArray, start: int, undefined: Mask | None, size: int, reached: Mask | None) -> None:
    """Takes note of what a run has left undefined among the `size` bytes from the address `start`.

    `reached` leaves out the bytes that were not the run's to write. `find` was called before the run.
    """
    storage = array.storage
    record: _Record | None = getattr(storage, "_mliri_unwritten", None)
    if undefined is None and (record is None or size == storage.nbytes() and reached is None):
        storage._mliri_unwritten = None
        return
    if record is not None and record.mask is not None:
        mask = record.mask
    else:
        mask = np.full(storage.nbytes(), record is not None)
    offset = start - storage.data_ptr()
    where = True if reached is None else reached
    np.copyto(mask[offset : offset + size], False if undefined is None else undefined, where=where)
    _keep(array, mask)


def stamp(contents: Bytes, undefined: Mask, start: int) -> None:
    """Puts the pattern into the undefined ones of some bytes, which belong at the address `start`."""
    np.copyto(contents, _pattern(len(contents) + 1)[start % 2 :][: len(contents)], where=undefined)


def _keep(array: HostArray, mask: Mask) -> Mask | None:
    is_needed = mask.any()
    array.storage._mliri_unwritten = _Record(mask, _version(array)) if is_needed else None
    return mask if is_needed else None


def _memory_of(storage: Any) -> Bytes:
    return host_bytes(storage.data_ptr(), storage.data_ptr() + storage.nbytes())


def _pattern(size: int) -> Bytes:
    return np.tile(_PATTERN, size // 2 + 1)[:size]


def _version(array: HostArray) -> int | None:
    tensor = array.owner
    return None if tensor is None or tensor.is_inference() else int(tensor._version)
