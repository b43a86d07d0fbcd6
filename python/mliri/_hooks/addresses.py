"""The storages that a kernel can reach through addresses which a script has put into tensors or integers."""

import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._arrays import HostArray, host_bytes, whole_storage

_POINTER_SIZE = 8

#: The live storages whose `data_ptr()` a script has asked for, by address.
_known: "weakref.WeakValueDictionary[int, Any]" = weakref.WeakValueDictionary()


def note(storage: Any) -> None:
    _known[storage.data_ptr()] = storage


def reachable(arrays: Sequence[HostArray], integers: Sequence[int]) -> list[HostArray]:
    """The storages into which these integers point, or the words of these arrays, however indirectly."""
    unreached = [whole_storage(storage, f"the tensor at {address:#x}") for address, storage in list(_known.items())]
    pending = [np.array([integer % 2**64 for integer in integers], np.uint64), *map(_words, arrays)]
    found = []
    while pending and unreached:
        words = np.sort(pending.pop())
        for storage in [storage for storage in unreached if _is_pointed_into(storage, words)]:
            unreached.remove(storage)
            found.append(storage)
            pending.append(_words(storage))
    return found


def _words(array: HostArray) -> Any:
    first = -(-array.start // _POINTER_SIZE) * _POINTER_SIZE
    count = max(array.end - first, 0) // _POINTER_SIZE
    return host_bytes(first, first + count * _POINTER_SIZE).view(np.uint64)


def _is_pointed_into(storage: HostArray, sorted_words: Any) -> bool:
    first, last = np.searchsorted(sorted_words, np.array([storage.start, storage.end], np.uint64))
    return bool(first < last)
