"""One launch of a Triton kernel: from the arguments that Python gives to those of the kernel's IR."""

import contextlib
import json
import math
import threading
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from triton.runtime import _allocation

from .._arguments import Address, Im2col, TensorMap
from .._arrays import HostArray, describe, is_array
from .._module import Module
from ..errors import ProgramWarning, Unsupported
from . import addresses, launching, options

# What a stage's text is called in Triton's cache and dumps.
_SUFFIXES = {"tt": "ttir", "ttg": "ttgir", "llvm": "mlir", "llir": "llir"}

# The element types of a tensor map, in the order of Triton's codes for them.
_MAPPED_ELEMENTS = ["i8", "i16", "ui32", "i32", "ui64", "i64", "f16", "f32", "f32", "f64", "bf16"]

# Only a kernel with one of these can turn an address into an integer, or the other way round.
_SIGNS_OF_ADDRESSES = ("tt.int_to_ptr", "tt.ptr_to_int", "!tt.ptr<!tt.ptr")


class _State(threading.local):
    skips_launches = False


_state = _State()


@contextlib.contextmanager
def only_compiling() -> Iterator[None]:
    """A kernel is compiled and loaded, which shows whether it fits the device, but is not run."""
    _state.skips_launches = True
    try:
        yield
    finally:
        _state.skips_launches = False


class Kernel:
    """The stages of one compiled kernel. Each is parsed when it is first launched."""

    def __init__(self, name: str, binary: bytes) -> None:
        self.name = name
        self.texts: dict[str, str] = json.loads(binary)
        self.uses_addresses = any(sign in self.texts["ttg"] for sign in _SIGNS_OF_ADDRESSES)
        self._modules: dict[str, Module] = {}

    def at(self, stage: str) -> Module:
        if stage == "llir" and stage not in self.texts:
            raise Unsupported(f"`{self.name}` has no stage `llir`, since it was compiled before that was chosen")
        # A kernel in Gluon starts with its layouts.
        stage = stage if stage in self.texts else "ttg"
        if stage not in self._modules:
            self._modules[stage] = Module.parse(self.texts[stage], file=f"{self.name}.{_SUFFIXES[stage]}")
        return self._modules[stage]


class Launcher:
    """Triton makes one for each compiled kernel, and calls it for each launch."""

    def __init__(self, source: Any, metadata: Any) -> None:
        self._signature: dict[Any, Any] = source.signature
        self._metadata = metadata

    def __call__(
        self,
        grid_x: int,
        grid_y: int,
        grid_z: int,
        stream: int,
        kernel: Kernel,
        packed_metadata: Any,
        launch_metadata: Any,
        enter_hook: Any,
        exit_hook: Any,
        *arguments: Any,
    ) -> None:
        __tracebackhide__ = True
        grid = (int(grid_x), int(grid_y), int(grid_z))
        if _state.skips_launches:
            return
        if enter_hook is not None:
            enter_hook(launch_metadata)
        if 0 not in grid:
            self._launch(kernel, grid, arguments, stream)
        if exit_hook is not None:
            exit_hook(launch_metadata)

    def _launch(self, kernel: Kernel, grid: tuple[int, ...], arguments: tuple[Any, ...], stream: int) -> None:
        __tracebackhide__ = True
        if len(arguments) != len(self._signature):
            raise TypeError(f"`{kernel.name}` takes {len(self._signature)} arguments, but got {len(arguments)}")
        flattener = _Flattener(self._metadata.tensordesc_meta if hasattr(self._metadata, "tensordesc_meta") else None)
        for (name, ty), value in zip(self._signature.items(), arguments):
            flattener.add(name if isinstance(name, str) else f"arg{name}", ty, value)
        # A lowered kernel takes two more pointers, to scratch memory for descriptors and for a profiler.
        given = [*flattener.values, self._scratch(math.prod(grid), stream), None]

        reachable = None
        if kernel.uses_addresses:
            integers = [value for value in flattener.values if isinstance(value, int)]
            reachable = addresses.reachable(flattener.arrays, integers)
        module = kernel.at(options.current.stage)
        taken = given[: len(module.parameters(kernel.name))]
        # LLVM IR does not say how much shared memory its kernel needs.
        shared_bytes = self._metadata.shared if options.current.stage == "llir" else None
        call = launching.prepare(module, kernel.name, taken, grid, reachable, shared_bytes)
        if "log" in kernel.texts and reachable is None:
            launching.check_compiler(call, kernel.texts["log"], kernel.at("llvm"), given)
        elif "log" in kernel.texts:
            doubt = f"the compiler is not checked on `{kernel.name}`, since a comparison cannot follow its addresses"
            warnings.warn(doubt, ProgramWarning, stacklevel=2)
        launching.run(call)

    def _scratch(self, programs: int, stream: int) -> HostArray | None:
        size = programs * self._metadata.num_ctas * (self._metadata.global_scratch_size or 0)
        if size == 0:
            return None
        # The script must have an allocator, as on a GPU. Its memory is not used, since it lacks a device's alignment.
        alignment = self._metadata.global_scratch_align
        _allocation._allocator.get()(size, alignment, stream)
        spacious = np.zeros(size + alignment, np.uint8)
        skipped = -spacious.ctypes.data % alignment
        return describe(spacious[skipped : skipped + size], "scratch")


class _Flattener:
    """Lists the values of the IR's parameters. A tuple has one for each item, and a `constexpr` has none."""

    def __init__(self, descriptor_settings: list[dict[str, Any]] | None) -> None:
        self.values: list[Any] = []
        self.arrays: list[HostArray] = []
        self._descriptor_settings = iter(descriptor_settings or ())

    def add(self, name: str, ty: Any, value: Any) -> None:
        if isinstance(ty, tuple):
            for position, (item_type, item) in enumerate(zip(ty, value)):
                self.add(f"{name}[{position}]", item_type, item)
        elif ty.startswith("*"):
            self.values.append(self._pointer(name, value))
        elif ty.startswith("tensordesc"):
            self._add_descriptor(name, value)
        elif ty != "constexpr":
            self.values.append(value.item() if is_array(value) else value)

    def _pointer(self, name: str, value: Any) -> Address | None:
        if value is None or isinstance(value, int) and value == 0:
            return None
        # A wrapper, such as that of `triton.reinterpret`, has its own address within the tensor that it holds.
        tensor = value
        while tensor is not None and not is_array(tensor):
            tensor = getattr(tensor, "base", getattr(tensor, "_base", None))
        if tensor is None:
            raise Unsupported(f"`{name}` is a pointer that belongs to no tensor, so its bounds are unknown")
        array = describe(tensor, name)
        self.arrays.append(array)
        return Address(array, array.address if tensor is value else value.data_ptr())

    def _add_descriptor(self, name: str, descriptor: Any) -> None:
        base = self._pointer(name, descriptor.base)
        assert base is not None, "a descriptor checks that it has a base"
        extents = [*descriptor.shape, *descriptor.strides]
        fills_with_nan = descriptor.padding == "nan"
        settings = next(self._descriptor_settings, None)
        if settings is None:
            # For a GPU with no TMA, the compiler has taken the descriptor apart. Only later releases round.
            rounding = [descriptor.round_f32_to_tf32] if hasattr(descriptor, "round_f32_to_tf32") else []
            self.values += [base, *extents, fills_with_nan, *rounding, *extents]
            return
        if getattr(descriptor, "round_f32_to_tf32", False):
            raise Unsupported(f"the descriptor `{name}`, which rounds to tf32")
        window = list(settings["block_size"])
        if settings["fp4_padded"]:
            # Triton counts the nibbles.
            window[-1] //= 2
        tensor_map = TensorMap(
            base,
            element="i8" if settings["fp4_padded"] else _MAPPED_ELEMENTS[settings["elem_type"]],
            element_size=settings["elem_size"],
            sizes=descriptor.shape,
            strides=descriptor.strides,
            window=window,
            swizzle=16 << settings["swizzle"] if settings["swizzle"] else None,
            fills_with_nan=fills_with_nan,
            pads_nibbles=bool(settings["fp4_padded"]),
            im2col=_im2col(descriptor) if settings.get("is_im2col") else None,
        )
        self.values += [tensor_map, *extents]


def _im2col(descriptor: Any) -> Im2col:
    images, *spatial, channels = descriptor.element_strides or [1] * len(descriptor.shape)
    if (images, channels) != (1, 1):
        raise Unsupported("a descriptor for im2col that skips images or channels")
    return Im2col(descriptor.pixel_box_lower_corner, descriptor.pixel_box_upper_corner, spatial)
