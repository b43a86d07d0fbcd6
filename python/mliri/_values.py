"""Between Python's values and those of the native module."""

from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

import numpy as np

from . import _native
from ._arrays import HostArray, describe, is_array
from ._native import Type

# NumPy lacks these, and `ml_dtypes` has them under these names.
_ML_DTYPES = {
    "bf16": "bfloat16",
    "f8E3M4": "float8_e3m4",
    "f8E4M3": "float8_e4m3",
    "f8E4M3B11FNUZ": "float8_e4m3b11fnuz",
    "f8E4M3FN": "float8_e4m3fn",
    "f8E4M3FNUZ": "float8_e4m3fnuz",
    "f8E5M2": "float8_e5m2",
    "f8E5M2FNUZ": "float8_e5m2fnuz",
    "f8E8M0FNU": "float8_e8m0fnu",
    "f6E2M3FN": "float6_e2m3fn",
    "f6E3M2FN": "float6_e3m2fn",
    "f4E2M1FN": "float4_e2m1fn",
}


def pack(array: HostArray) -> _native.Array:
    return _native.Array(array.dtype, array.shape, np.ascontiguousarray(array.element_bytes()).reshape(-1))


def unpack(packed: _native.Array, ty: Type | None = None) -> Any:
    """A NumPy array, which is a masked one if an element is poison or undef."""
    array = np.frombuffer(packed.data(), packed.dtype).reshape(packed.shape)
    element = str(ty.element) if ty else ""
    if element in _ML_DTYPES and find_spec("ml_dtypes"):
        import ml_dtypes

        array = array.view(getattr(ml_dtypes, _ML_DTYPES[element]))
    mask = packed.mask()
    return array if mask is None else np.ma.MaskedArray(array, np.frombuffer(mask, bool).reshape(packed.shape))


def to_native(value: Any, ty: Type | None) -> Any:
    """A value that is passed whole. `ty` is the type that it is given for, if that is known."""
    if isinstance(value, np.generic):
        value = value.item()
    if is_array(value):
        array = describe(value, "the array")
        if array.undefined is None or not array.undefined.any():
            return pack(array)
        elements = [_native.Undefined.UNDEF if element is None else element for element in value.ravel().tolist()]
        return _native.Elements(array.shape, elements)
    if isinstance(value, list):
        nested = np.array(value, object)
        element_type = ty.element if ty else None
        return _native.Elements(nested.shape, [to_native(element, element_type) for element in nested.flat])
    if isinstance(value, tuple):
        return tuple(to_native(field, None) for field in value)
    if isinstance(value, complex):
        return value.real, value.imag
    if isinstance(value, int) and ty is not None and ty.is_float:
        return float(value)
    return value


def from_native(value: Any, ty: Type | None = None) -> Any:
    if isinstance(value, _native.Array):
        return unpack(value, ty)
    if isinstance(value, tuple):
        return tuple(from_native(field) for field in value)
    if isinstance(value, _native.Elements):
        elements = [from_native(element) for element in value.values]
        if all(isinstance(element, int | float) for element in elements):
            return np.array(elements).reshape(value.shape)
        return np.fromiter(elements, object, len(elements)).reshape(value.shape)
    return value


def supply(body: Callable[..., Any], takes_attributes: bool) -> "_native.Supplied":
    """Adapts a user's callable, which takes operands and gives one result, a tuple of several, or `None`."""

    def supplied(
        operands: list[Any], types: list[Type], result_types: list[Type], attributes: dict[str, Any]
    ) -> tuple[list[Any], list[tuple[int, _native.Array]]]:
        arguments = [from_native(operand, ty) for operand, ty in zip(operands, types)]
        keywords = {name: from_native(value) for name, value in attributes.items()} if takes_attributes else {}
        answer = body(*arguments, **keywords)

        results = [answer] if len(result_types) == 1 else list(answer or ())
        if len(results) != len(result_types):
            raise TypeError(f"{body!r} gave {len(results)} results, but must give {len(result_types)}")
        stores = [
            (position, to_native(argument, ty))
            for position, (operand, argument, ty) in enumerate(zip(operands, arguments, types))
            if ty.is_memref and np.asarray(argument).tobytes() != operand.data()
        ]
        return [to_native(result, ty) for result, ty in zip(results, result_types)], stores

    return supplied
