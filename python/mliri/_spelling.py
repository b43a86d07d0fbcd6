"""A call as the words of a command line, with the files that they name."""

import io
import re
from pathlib import Path
from typing import Any

import numpy as np

from . import _native
from ._arguments import Address, Arguments, TensorMap
from ._arrays import HostArray, describe, host_bytes, is_array
from ._memory import Region
from ._settings import Settings
from .errors import Unsupported


class Spelling:
    """The files belong in `folder`, but are not there until they are written."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.files: dict[Path, bytes] = {}
        self._names: dict[Region, str] = {}

    def add_file(self, name: str, contents: bytes) -> str:
        path = self.folder / re.sub(r"[^\w.-]", "_", name)
        while path in self.files:
            path = path.with_stem(path.stem + "_")
        self.files[path] = contents
        return str(path)

    def write_files(self) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        for path, contents in self.files.items():
            path.write_bytes(contents)

    def flags(self, settings: Settings) -> list[str]:
        values = {
            "grid": settings.grid,
            "block": settings.grid and settings.block,
            "cluster": settings.cluster,
            "shared-bytes": settings.shared_bytes,
            "launcher": "mosaic" if settings.mosaic else None,
            "seed": settings.seed or None,
            "max-steps": settings.max_steps,
            "max-memory": settings.max_memory,
        }
        words = [f"--{flag}={_joined(value)}" for flag, value in values.items() if value is not None]
        return words + ["--strict"] * settings.strict

    def arguments(self, arguments: Arguments, exactly: bool) -> list[str]:
        """Unless `exactly`, every byte of a buffer is defined and within reach, which is all that a comparison takes."""
        self._arguments = arguments
        self._is_exact = exactly
        passed = [arguments.memory.region_of(array) for array in arguments.passed]
        self._unpassed = [region for region in arguments.memory.regions if region not in passed]
        words = []
        for value, ty in zip(arguments.given, arguments.types):
            words += ["--arg", self._term(value, is_memref=ty is not None and ty.is_memref)]
        if self._unpassed:
            raise Unsupported("a call that reaches all its memory through integers, on a command line")
        return words

    def _term(self, value: Any, is_memref: bool = False) -> str:
        if isinstance(value, HostArray) and is_memref:
            if not self._arguments.memory.is_shared(value):
                return self._array_file(value.name, _elements(value))
            return self._view(value, value.address, value.shape, value.element_strides())
        if isinstance(value, HostArray):
            return self._view(value, value.address)
        if isinstance(value, Address):
            return self._view(value.array, value.address)
        if isinstance(value, TensorMap):
            tensor = self._view(value.base.array, value.base.address, value.sizes, value.strides)
            fill = "nan" if value.fills_with_nan else "zero"
            settings = f"box=[{_joined(value.window)}], swizzle={value.swizzle or 0}, fill={fill}, type={value.element}"
            if value.pads_nibbles:
                settings += ", pad=nibbles"
            if value.im2col is not None:
                settings += "".join(f", {name}=[{_joined(items)}]" for name, items in value.im2col._asdict().items())
            return f"tensormap({tensor}, {settings})"
        if isinstance(value, tuple | list):
            return f"[{', '.join(map(self._term, value))}]"
        if is_array(value):
            return self._array_file("value", _elements(describe(value, "the array")))
        return _literal(value)

    def _view(self, array: HostArray, address: int, sizes: Any = None, strides: Any = None) -> str:
        region = self._arguments.memory.region_of(array)
        buffer = f"%{self._names[region]}" if region in self._names else self._buffer(region)
        offset, remainder = divmod(address - region.start, _dtype_of(region).itemsize)
        if remainder:
            raise Unsupported(f"a pointer into the middle of an element of `{array.name}`, on a command line")
        if sizes is not None:
            return f"view({buffer}, offset={offset}, sizes=[{_joined(sizes)}], strides=[{_joined(strides)}])"
        return f"view({buffer}, offset={offset})" if offset else buffer

    def _buffer(self, region: Region) -> str:
        name = re.sub(r"\W", "_", region.name)
        while name in self._names.values():
            name += "_"
        self._names[region] = name
        contents = self._array_file(name, _contents(region))
        masks = {"undef": region.undefined, "gaps": region.gaps} if self._is_exact else {}
        options = [
            f"{key}={self._array_file(f'{name}.{key}', mask)}" for key, mask in masks.items() if mask is not None
        ]
        if region.address is not None and self._is_exact:
            options.append(f"address={region.address}")
        reached, self._unpassed = self._unpassed, []
        if reached:
            options.append(f"reaches=[{', '.join(map(self._buffer, reached))}]")
        return f"{name}=storage({contents}, {', '.join(options)})" if options else f"{name}={contents}"

    def _array_file(self, name: str, array: Any) -> str:
        file = io.BytesIO()
        np.save(file, array)
        return "@" + self.add_file(f"{name}.npy", file.getvalue())


def _dtype_of(region: Region) -> np.dtype[Any]:
    """That of its arrays, if they agree. A comparison allows for rounding only where it knows of floats."""
    dtypes = {array.dtype for array in region.arrays}
    dtype = np.dtype(dtypes.pop() if len(dtypes) == 1 else "u1")
    return dtype if (region.end - region.start) % dtype.itemsize == 0 else np.dtype("u1")


def _contents(region: Region) -> Any:
    """If the region is one array in row-major order, that keeps its shape, which Mosaic's launcher checks."""
    flat = host_bytes(region.start, region.end).view(_dtype_of(region))
    layouts = {(array.shape, array.strides) for array in region.arrays}
    if len(layouts) == 1 and region.arrays[0].size == flat.size:
        [(shape, strides)] = layouts
        if flat.reshape(shape).strides == strides:
            return flat.reshape(shape)
    return flat


def _elements(array: HostArray) -> Any:
    return np.ascontiguousarray(array.element_bytes()).view(array.dtype)[..., 0]


def _joined(value: Any) -> str:
    return ",".join(map(str, value)) if isinstance(value, tuple | list) else str(value)


def _literal(value: Any) -> str:
    if isinstance(value, np.generic):
        value = value.item()
    if value is None:
        return "null"
    if isinstance(value, _native.Undefined):
        return "poison" if value == _native.Undefined.POISON else "undef"
    if isinstance(value, complex):
        return f"({value.real!r}, {value.imag!r})"
    if isinstance(value, bool):
        return str(int(value))
    if isinstance(value, int | float):
        return repr(value)
    raise TypeError(f"an object of type {type(value).__name__} is no value of MLIR")
