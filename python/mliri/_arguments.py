"""The arguments of one call, with the memory that they point into."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from . import _native
from ._arrays import HostArray, describe, is_array
from ._memory import Memory, Reach
from ._values import to_native, unpack
from .errors import Invalid


@dataclass
class Address:
    """A pointer into an array, to another place than its first element."""

    array: HostArray
    address: int


class Im2col(NamedTuple):
    """Each has an entry for each spatial dimension, outermost first."""

    lower: Sequence[int]
    upper: Sequence[int]
    steps: Sequence[int]


@dataclass
class TensorMap:
    """A pointer to what CUDA's `cuTensorMapEncodeTiled` or its kin make. The strides count elements."""

    base: Address
    #: In MLIR's syntax.
    element: str
    element_size: int
    sizes: Sequence[int]
    strides: Sequence[int]
    window: Sequence[int]
    swizzle: int | None
    fills_with_nan: bool
    pads_nibbles: bool
    im2col: Im2col | None


class Arguments:
    """An array that is given for a pointer or a memref is updated in place, once the run has ended well."""

    def __init__(
        self,
        given: Sequence[Any],
        types: Sequence[_native.Type | None],
        reach: Reach = "view",
        reachable: Sequence[HostArray] = (),
    ) -> None:
        """A parameter with no type is a pointer. `reachable` are more arrays, to which addresses may lead."""
        self.types = types
        self.given = [_located(value, ty, f"arg{number}") for number, (value, ty) in enumerate(zip(given, types))]
        #: The arrays that are passed by reference.
        self.passed = _arrays_in(self.given)
        self.memory = Memory([*self.passed, *reachable], reach)
        #: The memrefs that got a copy of their array, by position.
        self._copied: dict[int, HostArray] = {}
        self.values = [self._pass(position) for position in range(len(self.given))]

    def _pass(self, position: int) -> Any:
        value = self.given[position]
        ty = self.types[position]
        if not (isinstance(value, HostArray) and ty is not None and ty.is_memref):
            return self._convert(value, ty)
        if self.memory.is_shared(value):
            return self.memory.view(value).strided(value.dtype, value.shape, value.element_strides())
        # A copy can take any layout that the memref's type asks for.
        self._copied[position] = value
        self.memory.regions.remove(self.memory.region_of(value))
        return to_native(value.owner, ty)

    def _convert(self, value: Any, ty: _native.Type | None) -> Any:
        if isinstance(value, HostArray):
            return self.memory.view(value)
        if isinstance(value, Address):
            return self.memory.view(value.array, value.address)
        if isinstance(value, TensorMap):
            tensor = self._convert(value.base, None).strided(f"u{value.element_size}", value.sizes, value.strides)
            return tensor.through_tensor_map(
                value.element, value.window, value.swizzle, value.fills_with_nan, value.pads_nibbles, value.im2col
            )
        if isinstance(value, tuple):
            return tuple(self._convert(field, None) for field in value)
        return to_native(value, ty)

    def buffers(self) -> list[_native.Buffer]:
        return [region.buffer for region in self.memory.regions]

    def write_back(self, outcome: _native.Outcome) -> None:
        self.memory.write_back(outcome)
        for position, array in self._copied.items():
            if array.is_writable:
                _store(outcome.buffer(position), array)

    def contents(self, position: int, outcome: _native.Outcome) -> Any:
        """What the array at this position holds after the run, as a new NumPy array."""
        array = self.given[position]
        if position in self._copied:
            return _as_dtype_of(array, _elements(outcome.buffer(position), array))
        if not isinstance(array, HostArray):
            raise Invalid(f"argument {position} is no array that was given for a pointer or a memref")
        region = self.memory.region_of(array)
        left = outcome.contents(region.buffer)
        assert left is not None, "each region is a buffer of the call"
        whole = unpack(left)
        elements = np.ascontiguousarray(array.laid_over(np.ma.getdata(whole), region.start)).view(array.dtype)[..., 0]
        if np.ma.isMaskedArray(whole):
            mask = array.laid_over(np.ma.getmaskarray(whole), region.start).any(axis=-1)
            elements = np.ma.MaskedArray(elements, mask) if mask.any() else elements
        return _as_dtype_of(array, elements)


def _located(value: Any, ty: _native.Type | None, name: str) -> Any:
    """Replaces each array that is passed by reference with where it lies."""
    if isinstance(value, tuple):
        return tuple(_located(field, None, f"{name}.{number}") for number, field in enumerate(value))
    if is_array(value) and (ty is None or ty.is_pointer or ty.is_memref):
        return describe(value, name)
    return value


def _arrays_in(values: Sequence[Any]) -> list[HostArray]:
    arrays = []
    for value in values:
        if isinstance(value, TensorMap):
            value = value.base
        if isinstance(value, Address):
            value = value.array
        if isinstance(value, HostArray):
            arrays.append(value)
        elif isinstance(value, tuple):
            arrays += _arrays_in(value)
    return arrays


def _elements(left: _native.Array | _native.Elements, array: HostArray) -> Any:
    """A memref comes back in the form in which it was given, which for a masked array is element by element."""
    if isinstance(left, _native.Array):
        return unpack(left)
    mask = [isinstance(value, _native.Undefined) for value in left.values]
    numbers = [0 if is_undefined else value for value, is_undefined in zip(left.values, mask)]
    elements = np.array(numbers).astype(array.owner.dtype).view(array.dtype)
    return np.ma.MaskedArray(elements, mask).reshape(left.shape) if any(mask) else elements.reshape(left.shape)


def _store(left: _native.Array | _native.Elements, array: HostArray) -> None:
    elements = _elements(left, array)
    array.element_bytes()[...] = np.ma.getdata(elements)[..., None].view(np.uint8)
    if array.undefined is not None:
        array.owner.mask = np.ma.getmaskarray(elements)


def _as_dtype_of(array: HostArray, elements: Any) -> Any:
    return elements.view(array.owner.dtype) if isinstance(array.owner, np.ndarray) else elements
