"""From the host's arrays to the buffers of one call, and back.

Arrays that share an element lie in one buffer. Any other gets a buffer of its own, even if it is a view of the same
storage, so that straying from a view into its neighbour is out of bounds.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from . import _native, _unwritten
from ._arrays import HostArray, Mask, host_bytes, whole_storage

#: How far a pointer into an array may reach. At `addresses`, each storage also lies where the host has it.
Reach: TypeAlias = Literal["view", "storage", "addresses"]

# A buffer is aligned as `cudaMalloc` aligns a storage. One that starts within a storage is placed here by hand, so
# that it has the alignment which it would have on a device.
_DEVICE_ALIGNMENT = 256
_FIRST_SLOT = 1 << 52
_SLOT_SIZE = 1 << 36

# Whether two strided arrays share an element is hard in general. Past this effort they are taken to.
_SHARING_EFFORT = 10_000


@dataclass(eq=False)
class Region:
    """The bytes that one buffer stands for, and the arrays in them."""

    arrays: list[HostArray]
    start: int
    end: int
    undefined: Mask | None
    gaps: Mask | None
    address: int | None

    def __post_init__(self) -> None:
        self.name = self.arrays[0].name
        masks = [None if mask is None else mask.view(np.uint8) for mask in (self.undefined, self.gaps)]
        self.buffer = _native.Buffer(self.name, host_bytes(self.start, self.end), masks[0], masks[1], self.address)


class Memory:
    """The buffers that hold some arrays."""

    def __init__(self, arrays: Sequence[HostArray], reach: Reach = "view") -> None:
        self.regions: list[Region] = []
        self._region_of: dict[HostArray, Region] = {}
        reached = {array: _reached(array, reach) for array in arrays}
        for group in _groups(list(reached.values()), by_span=reach != "view"):
            region = _region(group, len(self.regions), at_host_address=reach == "addresses")
            self.regions.append(region)
            self._region_of.update((array, region) for array in arrays if reached[array] in group)

    def region_of(self, array: HostArray) -> Region:
        return self._region_of[array]

    def view(self, array: HostArray, address: int | None = None) -> _native.View:
        """A pointer to the array's first element, or to another address of it."""
        region = self._region_of[array]
        return region.buffer.view((array.address if address is None else address) - region.start)

    def is_shared(self, array: HostArray) -> bool:
        return len(self._region_of[array].arrays) > 1

    def write_back(self, outcome: _native.Outcome) -> None:
        """Gives the host's arrays what the run has left in their buffers."""
        for region in self.regions:
            if region.undefined is None and outcome.has_kept(region.buffer):
                continue
            contents = outcome.contents(region.buffer)
            if contents is not None and all(array.is_writable for array in region.arrays):
                _write_back(region, contents)


def _reached(array: HostArray, reach: Reach) -> HostArray:
    if reach == "view" or array.storage is None:
        return array
    return whole_storage(array.storage, array.name, array.owner)


def _groups(arrays: list[HostArray], by_span: bool) -> list[list[HostArray]]:
    groups: list[list[HostArray]] = []
    for array in arrays:
        joined = [group for group in groups if any(_overlap(array, other, by_span) for other in group)]
        groups = [group for group in groups if not any(group is other for other in joined)]
        groups.append([member for group in joined for member in group] + [array])
    return groups


def _overlap(first: HostArray, second: HostArray, by_span: bool) -> bool:
    if first.start >= second.end or second.start >= first.end:
        return False
    if by_span or first.is_dense() and second.is_dense():
        return True
    try:
        # NumPy documents any positive effort, though its stubs allow only 0 and -1.
        return np.shares_memory(first.element_bytes(), second.element_bytes(), _SHARING_EFFORT)  # type: ignore[arg-type]
    except RuntimeError:
        return True


def _region(arrays: list[HostArray], number: int, at_host_address: bool) -> Region:
    start = min(array.start for array in arrays)
    end = max(array.end for array in arrays)
    storage = arrays[0].storage
    # The compiler may have been promised the host's alignment, of up to 16 bytes.
    aligned_base = (start if storage is None else storage.data_ptr()) & ~15
    misalignment = (start - aligned_base) % _DEVICE_ALIGNMENT
    address = None
    if at_host_address and start < end:
        address = start
    elif misalignment:
        address = _FIRST_SLOT + number * _SLOT_SIZE + misalignment
    return Region(arrays, start, end, _undefined(arrays, start, end), _gaps(arrays, start, end), address)


def _gaps(arrays: list[HostArray], start: int, end: int) -> Mask | None:
    if all(array.is_dense() for array in arrays):
        return None
    gaps = np.ones(end - start, bool)
    for array in arrays:
        array.laid_over(gaps, start)[...] = False
    return gaps if gaps.any() else None


def _undefined(arrays: list[HostArray], start: int, end: int) -> Mask | None:
    if _lie_in_one_storage(arrays):
        mask = _unwritten.find(arrays[0])
        offset = start - arrays[0].storage.data_ptr()
        mask = None if mask is None else mask[offset : offset + end - start]
        return mask if mask is not None and mask.any() else None
    masked = [array for array in arrays if array.undefined is not None and array.undefined.any()]
    if not masked:
        return None
    undefined = np.zeros(end - start, bool)
    for array in masked:
        array.laid_over(undefined, start)[...] = np.expand_dims(np.asarray(array.undefined), -1)
    return undefined


def _lie_in_one_storage(arrays: list[HostArray]) -> bool:
    first = arrays[0]
    return first.storage is not None and first.size > 0 and all(array.storage is first.storage for array in arrays)


def _write_back(region: Region, contents: _native.Array) -> None:
    host = host_bytes(region.start, region.end)
    flags = contents.mask()
    undefined = None if flags is None else np.frombuffer(flags, bool)
    reached = None if region.gaps is None else ~region.gaps
    if undefined is None and reached is None:
        contents.copy_to(host)
    else:
        left = np.frombuffer(contents.data(), np.uint8)
        if undefined is not None:
            _unwritten.stamp(left, undefined, region.start)
        np.copyto(host, left, where=True if reached is None else reached)

    if _lie_in_one_storage(region.arrays):
        _unwritten.update(region.arrays[0], region.start, undefined, len(host), reached)
    for array in region.arrays:
        if array.undefined is not None:
            array.owner.mask = False if undefined is None else array.laid_over(undefined, region.start).any(axis=-1)
