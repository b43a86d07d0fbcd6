"""Makes torch seem to have a CUDA device, whose tensors lie in the host's memory.

A script must not notice, so mliri remembers which storages the script takes to be the host's. Moving a tensor between
the two then copies it, as it does on a real machine, and moving it to where it is does not.
"""

import sys
import warnings
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import torch
import torch.utils._device
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from .. import _unwritten
from .._arrays import describe
from ..errors import ProgramWarning
from . import addresses, torch_runtime
from .patching import wrap

Function: TypeAlias = Callable[..., Any]

CUDA = torch.device("cuda", 0)

# torch's own Python code is told that every tensor is on the CPU, or it would call into CUDA. It gets this very object
# for the device, which is thus known when it comes back.
_DISGUISED_CUDA = torch.device("cpu")

_Tensor = torch.Tensor
_FRESH = {torch.empty, torch.empty_like, torch.empty_strided, _Tensor.new_empty, _Tensor.new_empty_strided}

# A script that calls one of these acts on the values of its elements.
_OBSERVING = {
    *(torch.allclose, torch.isclose, torch.equal, _Tensor.allclose, _Tensor.isclose, _Tensor.equal),
    *(_Tensor.item, _Tensor.tolist, _Tensor.__bool__, _Tensor.__int__, _Tensor.__float__, _Tensor.__index__),
}


# On a GPU these keep their sums in 32 bits. On the CPU they do not, and a test would blame the kernel for the error.
_ACCUMULATING = [
    *(functional.cross_entropy, functional.log_softmax, torch.log_softmax, _Tensor.log_softmax),
    *(functional.layer_norm, functional.group_norm),
]


def install() -> None:
    torch_runtime.install()
    MODE.__enter__()

    @wrap(torch.autograd, "_engine_run_backward")
    def run_backward(original: Function, *args: Any, **kwargs: Any) -> Any:
        # A mode is off within the functions that it handles, and `backward` is one.
        with MODE:
            return original(*args, **kwargs)

    def from_host(original: Function, *args: Any, **kwargs: Any) -> Any:
        tensor = original(*args, **kwargs)
        with torch._C.DisableTorchFunction():
            _mark_on_host(tensor)
        return tensor

    wrap(torch, "from_numpy")(from_host)
    wrap(torch, "frombuffer")(from_host)


class CudaOnHost(TorchFunctionMode):
    def __torch_function__(
        self, function: Function, types: Any, args: tuple[Any, ...] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        if torch.compiler.is_compiling():
            return _trace(function, args, kwargs or {})
        return _HANDLERS.get(function, _compute)(function, *args, **(kwargs or {}))


MODE = CudaOnHost()


def _trace(function: Function, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """`torch.compile` traces this function into its graph, in which every tensor is simply on the CPU."""
    if function is _Tensor.cuda:
        return args[0]
    if function is _Tensor.to and len(args) > 1 and isinstance(args[1], (str, torch.device)):
        args = (args[0], torch_runtime.on_cpu(args[1]), *args[2:])
    if kwargs.get("device") is not None:
        kwargs = {**kwargs, "device": torch_runtime.on_cpu(kwargs["device"])}
    return function(*args, **kwargs)


def _compute(function: Function, /, *args: Any, **kwargs: Any) -> Any:
    """Runs any function on the CPU. Its results are where its `device` says, or else where its operands are."""
    kwargs.pop("pin_memory", None)
    operands = list(_tensors_in(args))
    device = kwargs.get("device")
    if device is None and not operands and function in torch.utils._device._device_constructors():
        device = torch.utils._device.CURRENT_DEVICE
    if _is_cuda(device):
        kwargs["device"] = "cpu"
    is_for_host = all(map(_is_on_host, operands)) if device is None else not _is_cuda(device)
    if function in _OBSERVING:
        _warn_of_unwritten(operands)

    result = function(*args, **kwargs)
    if function in _FRESH and _is_plain(result) and result.numel() > 0 and "out" not in kwargs:
        _unwritten.mark_all(describe(result, "the tensor"))
    if is_for_host:
        for tensor in _tensors_in([result]):
            if not any(tensor is operand for operand in operands) or device is None:
                _mark_on_host(tensor)
    return result


def _accumulate_widely(function: Function, /, *args: Any, **kwargs: Any) -> Any:
    narrow = args[0].dtype if args else None
    has_own_dtype = any(isinstance(value, torch.dtype) for value in (*args, *kwargs.values()))
    is_narrow = narrow in (torch.float16, torch.bfloat16) and not has_own_dtype
    if not is_narrow or _is_on_host(args[0]) or torch.is_autocast_enabled("cpu"):
        return _compute(function, *args, **kwargs)

    def widen(value: Any) -> Any:
        return value.float() if isinstance(value, _Tensor) and value.dtype == narrow else value

    return function(*map(widen, args), **{name: widen(value) for name, value in kwargs.items()}).to(narrow)


def _to(function: Function, tensor: Any, /, *args: Any, **kwargs: Any) -> Any:
    if args and isinstance(args[0], _Tensor):
        return _move(tensor, _is_on_host(args[0]), args[0].dtype, *args[1:], **kwargs)
    device = kwargs.pop("device", None)
    if args and not isinstance(args[0], torch.dtype):
        device, args = args[0], args[1:]
    if device is None:
        return _move(tensor, _is_on_host(tensor), *args, **kwargs)
    if not _is_cuda(device) and torch.device(device).type != "cpu":
        return function(tensor, device, *args, **kwargs)
    return _move(tensor, not _is_cuda(device), *args, **kwargs)


def _move(tensor: Any, to_host: bool, /, *args: Any, **kwargs: Any) -> Any:
    moved = tensor.to("cpu", *args, **kwargs)
    if moved is tensor and to_host != _is_on_host(tensor):
        moved = tensor.to(copy=True)
    if to_host:
        _mark_on_host(moved)
    return moved


def _cuda(_: Function, tensor: Any, /, device: Any = None, non_blocking: bool = False, **kwargs: Any) -> Any:
    return _move(tensor, False, **kwargs)


def _cpu(_: Function, tensor: Any, /, **kwargs: Any) -> Any:
    return _move(tensor, True, **kwargs)


def _data_ptr(function: Function, tensor: Any, /) -> Any:
    if _is_plain(tensor):
        addresses.note(tensor.untyped_storage())
    return function(tensor)


def _on_device(for_script: Any, for_torch: Any) -> Function:
    """A property of tensors, which has one of these values for those on the device."""

    def get(function: Function, tensor: Any, /) -> Any:
        if not _is_plain(tensor) or _is_on_host(tensor):
            return function(tensor)
        asker = sys._getframe(1)
        while asker.f_code.co_name == "__torch_function__" and asker.f_back:
            asker = asker.f_back
        return for_torch if asker.f_globals.get("__name__", "").partition(".")[0] == "torch" else for_script

    return get


def _unchanged(function: Function, /, *args: Any, **kwargs: Any) -> Any:
    return function(*args, **kwargs)


_HANDLERS: dict[Function, Function] = {
    _Tensor.to: _to,
    _Tensor.cuda: _cuda,
    _Tensor.cpu: _cpu,
    _Tensor.data_ptr: _data_ptr,
    _Tensor.device.__get__: _on_device(CUDA, _DISGUISED_CUDA),
    _Tensor.is_cuda.__get__: _on_device(True, False),
    _Tensor.is_cpu.__get__: _on_device(False, True),
    _Tensor.get_device: _on_device(0, -1),
    _Tensor.pin_memory: lambda _, tensor, *args: _compute(_Tensor.clone, tensor),
    _Tensor.record_stream: lambda *args: None,
    **dict.fromkeys(_ACCUMULATING, _accumulate_widely),
    # Each launch asks for these, and none of them makes a tensor.
    **dict.fromkeys([_Tensor.dtype.__get__, _Tensor.shape.__get__, _Tensor.stride, _Tensor.numel], _unchanged),
    **dict.fromkeys([_Tensor.size, _Tensor.is_inference, _Tensor._version.__get__], _unchanged),
    torch._C._nn._parse_to: _unchanged,
}


def _is_cuda(device: Any) -> bool:
    if device is None:
        return False
    return device is _DISGUISED_CUDA or isinstance(device, int) or torch.device(device).type == "cuda"


def _is_plain(value: Any) -> bool:
    """Whether it is a tensor with elements in the host's memory, which a sparse or a traced one is not."""
    is_tensor = type(value) is _Tensor or type(value) is torch.nn.Parameter
    return bool(is_tensor and value.is_cpu and torch._C._has_storage(value) and not torch._is_functional_tensor(value))


def _is_on_host(tensor: Any) -> bool:
    return _is_plain(tensor) and getattr(tensor.untyped_storage(), "_mliri_on_host", False)


def _mark_on_host(tensor: Any) -> None:
    if _is_plain(tensor):
        tensor.untyped_storage()._mliri_on_host = True


def _tensors_in(values: Any) -> Iterator[Any]:
    for value in values:
        if isinstance(value, _Tensor):
            yield value
        elif isinstance(value, list | tuple) and value and isinstance(value[0], _Tensor):
            yield from _tensors_in(value)


def _warn_of_unwritten(tensors: list[Any]) -> None:
    for tensor in tensors:
        if not _is_plain(tensor) or not getattr(tensor.untyped_storage(), "_mliri_unwritten", None):
            continue
        array = describe(tensor, "the tensor")
        mask = _unwritten.find(array)
        count = 0 if mask is None else array.laid_over(mask, array.storage.data_ptr()).any(axis=-1).sum()
        if count:
            message = f"{count} of the {array.size} elements of this tensor hold nothing defined: nothing wrote them"
            warnings.warn(f"{message}, or a kernel stored an undefined value", ProgramWarning, stacklevel=4)
