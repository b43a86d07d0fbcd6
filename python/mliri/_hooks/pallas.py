"""Lowers a Mosaic GPU kernel as JAX does for CUDA, and calls it from the CPU's program through a callback."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from jax._src import callback, dtypes
from jax._src.interpreters import mlir
from jax._src.pallas import mpmd
from jax.experimental.mosaic.gpu import core as mosaic
from jax.experimental.mosaic.gpu import dialect_lowering

from .._arrays import describe
from .._module import Module, text_of
from ..errors import ProgramWarning
from . import launching, options
from .patching import wrap

#: The text that each module had before JAX lowered it in place, while the compiler is being checked.
_dialect_forms: list[tuple[Any, str]] = []


def install() -> None:
    for_cuda = mpmd._mpmd_map_mgpu_lowering

    @wrap(mpmd, "_mpmd_map_fallback_lowering")
    def lower_for_cpu(original: Any, context: Any, *operands: Any, **parameters: Any) -> Any:
        is_for_gpu = all("mosaic_gpu" in type(mesh).__module__ for mesh in parameters["meshes"])
        lower = for_cuda if is_for_gpu and not parameters["interpret"] else original
        return lower(context, *operands, **parameters)

    @wrap(mosaic, "_mosaic_gpu_lowering_rule")
    def emit_call(original: Any, context: Any, *operands: Any, **parameters: Any) -> Any:
        is_for_cpu = tuple(context.module_context.platforms) == ("cpu",)
        return (_emit_callback if is_for_cpu else original)(context, *operands, **parameters)

    @wrap(dialect_lowering, "lower_mgpu_dialect")
    def lower_dialect(original: Any, module: Any, *args: Any, **kwargs: Any) -> Any:
        if options.current.check_compiler:
            _dialect_forms.append((module, text_of(module)[0]))
        return original(module, *args, **kwargs)

    mlir.register_lowering(mosaic.mosaic_gpu_p, mosaic._mosaic_gpu_lowering_rule, "cpu")


def _emit_callback(
    context: Any,
    *operands: Any,
    module: Any,
    inout_types: Sequence[Any],
    input_output_aliases: Sequence[tuple[int, int]] = (),
    **unused: Any,
) -> Any:
    input_of = {output: operand for operand, output in input_output_aliases}
    for from_end in range(1, len(inout_types) + 1):
        input_of[len(context.avals_out) - from_end] = len(operands) - from_end
    kernel = _Kernel(module, context.avals_out, input_of)
    results, _, _ = callback.emit_python_callback(
        context,
        kernel.launch,
        None,
        list(operands),
        context.avals_in,
        context.avals_out,
        has_side_effect=False,
    )
    return results


class _Kernel:
    def __init__(self, module: Any, output_types: Sequence[Any], input_of: dict[int, int]) -> None:
        """`input_of` has the operand whose buffer an output shares, if it shares one."""
        self._module = Module.parse(module, file="mosaic_gpu.mlir")
        self._entry = self._module.default_function
        self._output_types = output_types
        self._input_of = input_of
        self._dialect_form = next((text for lowered, text in _dialect_forms if lowered is module), None)

    def launch(self, *operands: Any) -> tuple[Any, ...]:
        # JAX may pass one array twice or give us its own memory, and the kernel may write to its inputs.
        inputs = [_packed(np.array(operand, order="C")) for operand in operands]
        outputs = [
            inputs[self._input_of[number]] if number in self._input_of else _unwritten(ty)
            for number, ty in enumerate(self._output_types)
        ]
        named = [describe(array, f"input {number}") for number, array in enumerate(inputs)]
        named += [describe(array, f"output {number}") for number, array in enumerate(outputs)]
        call = launching.prepare(self._module, self._entry, named, grid=None)
        is_packed = any(_is_narrow(array.dtype) for array in [*operands, *self._output_types])
        if self._dialect_form is not None and is_packed:
            doubt = "the compiler is not checked on this kernel, since it has elements narrower than a byte"
            warnings.warn(doubt, ProgramWarning, stacklevel=2)
        elif self._dialect_form is not None:
            log = launching.dump("lower_mgpu_dialect", self._dialect_form) + launching.dump(
                "translation", self._module.text
            )
            launching.check_compiler(call, log, self._module, named)
        elif options.current.check_compiler:
            doubt = "the compiler is not checked on this kernel, since only Warpgroup semantics has two stages"
            warnings.warn(doubt, ProgramWarning, stacklevel=2)
        launching.run(call)
        return tuple(_unpacked(np.ma.getdata(output), ty) for output, ty in zip(outputs, self._output_types))


def _unwritten(ty: Any) -> Any:
    return np.ma.MaskedArray(_packed(np.zeros(ty.shape, ty.dtype)), mask=True)


def _is_narrow(dtype: Any) -> bool:
    return bool(dtype != np.bool_ and dtypes.itemsize_bits(dtype) < 8)


def _packed(array: Any) -> Any:
    """NumPy gives a narrow element a byte of its own. On a device they share bytes, from the lowest bit up."""
    if not _is_narrow(array.dtype):
        return array
    width = dtypes.itemsize_bits(array.dtype)
    bits = np.unpackbits(array.view(np.uint8).reshape(-1, 1), axis=1, count=width, bitorder="little")
    return np.packbits(bits, bitorder="little")


def _unpacked(array: Any, ty: Any) -> Any:
    if not _is_narrow(ty.dtype):
        return array
    width = dtypes.itemsize_bits(ty.dtype)
    bits = np.unpackbits(array, count=ty.size * width, bitorder="little").reshape(-1, width)
    return np.packbits(bits, axis=1, bitorder="little").view(ty.dtype).reshape(ty.shape)
