"""The arrays of NumPy, torch and JAX, as places in the host's memory."""

import ctypes
import math
import sys
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt
from numpy.lib.stride_tricks import as_strided

from .errors import Invalid

Bytes: TypeAlias = npt.NDArray[np.uint8]
Mask: TypeAlias = npt.NDArray[np.bool_]

# bf16 and the narrower floats travel as their bits.
_TORCH_DTYPES = {
    "bool": "b1",
    "int8": "i1",
    "int16": "i2",
    "int32": "i4",
    "int64": "i8",
    "float16": "f2",
    "float32": "f4",
    "float64": "f8",
    "complex64": "c8",
    "complex128": "c16",
}


@dataclass(eq=False)
class HostArray:
    """Where the elements of an array lie. It keeps the array alive."""

    #: What reports call it.
    name: str
    owner: Any
    #: Of the element at index 0.
    address: int
    #: NumPy's code, such as `f4`.
    dtype: str
    shape: tuple[int, ...]
    #: In bytes.
    strides: tuple[int, ...]
    is_writable: bool = True
    #: The storage of a torch tensor.
    storage: Any = None
    #: The elements of a NumPy array that are uninitialised.
    undefined: Mask | None = None

    def __post_init__(self) -> None:
        self.element_size = int(self.dtype[1:])
        #: The lowest address of any byte, and the one past the highest.
        self.start = self.end = self.address
        if 0 not in self.shape:
            reaches = [(size - 1) * stride for size, stride in zip(self.shape, self.strides)]
            self.start += sum(reach for reach in reaches if reach < 0)
            self.end += sum(reach for reach in reaches if reach > 0) + self.element_size

    def is_dense(self) -> bool:
        """Whether its elements fill all the bytes from `start` to `end`."""
        covered = self.element_size
        for stride, size in sorted(zip(map(abs, self.strides), self.shape)):
            if size > 1 and stride > covered:
                return 0 in self.shape
            covered += (size - 1) * stride
        return True

    def laid_over(self, per_byte: npt.NDArray[Any], first_address: int) -> npt.NDArray[Any]:
        """The entries of `per_byte` that belong to its elements, with a last axis for the bytes of one."""
        origin = per_byte[self.address - first_address :]
        return as_strided(origin, (*self.shape, self.element_size), (*self.strides, 1))

    def element_bytes(self) -> Bytes:
        """Its own memory, with a last axis for the bytes of an element."""
        return self.laid_over(host_bytes(self.start, self.end), self.start)

    def element_strides(self) -> list[int]:
        if any(stride % self.element_size for stride in self.strides):
            raise Invalid(f"the strides of `{self.name}` are no whole numbers of elements")
        return [stride // self.element_size for stride in self.strides]

    @property
    def size(self) -> int:
        return math.prod(self.shape)


def host_bytes(start: int, end: int) -> Bytes:
    """The memory between two addresses, whose owner the caller keeps alive."""
    return np.frombuffer(memoryview((ctypes.c_char * (end - start)).from_address(start)), np.uint8)


def is_tensor(value: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def is_array(value: object) -> bool:
    return is_tensor(value) or hasattr(value, "__array__") and not isinstance(value, np.generic)


def describe(array: Any, name: str) -> HostArray:
    """An array of NumPy or torch, or anything else that NumPy can view, such as an array of JAX."""
    if is_tensor(array):
        return _describe_tensor(array, name)
    viewed = np.asarray(array)
    dtype = viewed.dtype
    if dtype.hasobject or dtype.names or dtype.kind in "SUmM" or not dtype.isnative:
        raise Invalid(f"`{name}` holds {dtype}, which is no type of numbers in this machine's byte order")
    is_numpy_type = dtype.type.__module__ == "numpy" and dtype.kind != "V"
    mask = np.ma.getmaskarray(array) if np.ma.isMaskedArray(array) else None
    return HostArray(
        name,
        owner=array if isinstance(array, np.ndarray) else viewed,
        address=viewed.ctypes.data,
        dtype=f"{dtype.kind if is_numpy_type else 'u'}{dtype.itemsize}",
        shape=viewed.shape,
        strides=viewed.strides,
        is_writable=viewed.flags.writeable,
        undefined=mask,
    )


def _describe_tensor(tensor: Any, name: str) -> HostArray:
    torch = sys.modules["torch"]
    # What mliri has told the script about its devices must not reach this function.
    with torch._C.DisableTorchFunction():
        if not tensor.is_cpu or tensor.layout != torch.strided:
            raise Invalid(f"`{name}` is no dense tensor in the host's memory")
        size = tensor.element_size()
        return HostArray(
            name,
            owner=tensor,
            address=tensor.data_ptr(),
            dtype=_TORCH_DTYPES.get(str(tensor.dtype).removeprefix("torch."), f"u{size}"),
            shape=tuple(tensor.shape),
            strides=tuple(stride * size for stride in tensor.stride()),
            storage=tensor.untyped_storage(),
        )


def whole_storage(storage: Any, name: str, owner: Any = None) -> HostArray:
    """All the bytes of a torch storage."""
    return HostArray(name, owner, storage.data_ptr(), "u1", (storage.nbytes(),), (1,), storage=storage)
