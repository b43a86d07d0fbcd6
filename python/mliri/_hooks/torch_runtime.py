"""Stand-ins for `torch.cuda`. Each launch has ended when it returns, so streams and events have nothing to order."""

import contextlib
import time
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import torch

from . import options
from .patching import wrap

_DEVICE_MEMORY = 16 << 30


class Event:
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self._seconds = time.perf_counter()

    def record(self, stream: Any = None) -> None:
        self._seconds = time.perf_counter()

    def elapsed_time(self, end: "Event") -> float:
        return 1000 * (end._seconds - self._seconds)

    def query(self) -> bool:
        return True

    def synchronize(self, *args: Any) -> None:
        pass

    wait = synchronize


class Stream(contextlib.nullcontext[None]):
    cuda_stream = 0
    device = torch.device("cuda", 0)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__()

    def record_event(self, event: Event | None = None) -> Event:
        event = event or Event()
        event.record()
        return event

    def query(self) -> bool:
        return True

    def synchronize(self, *args: Any) -> None:
        pass

    wait_event = wait_stream = synchronize


class Device(contextlib.nullcontext[None]):
    def __init__(self, device: Any) -> None:
        super().__init__()


def _properties(device: Any = None) -> SimpleNamespace:
    major, minor = options.current.capability
    return SimpleNamespace(
        name=f"NVIDIA {options.current.target} in mliri",
        gcnArchName=options.current.target,
        major=major,
        minor=minor,
        multi_processor_count=options.MULTIPROCESSORS,
        total_memory=_DEVICE_MEMORY,
        shared_memory_per_block=48 << 10,
        shared_memory_per_block_optin=options.current.shared_memory,
        shared_memory_per_multiprocessor=options.current.shared_memory + 1024,
        max_threads_per_block=1024,
        max_threads_per_multi_processor=2048,
        regs_per_multiprocessor=1 << 16,
        warp_size=32,
        L2_cache_size=40 << 20,
    )


def _giving(answer: Any) -> Callable[..., Any]:
    return lambda *args, **kwargs: answer


def on_cpu(device: Any) -> Any:
    return "cpu" if torch.device(device).type == "cuda" else device


def install() -> None:
    stand_ins: dict[str, Any] = {
        "Event": Event,
        "Stream": Stream,
        "device": Device,
        "device_of": Device,
        "stream": Device,
        "get_device_properties": _properties,
        "get_device_name": lambda device=None: _properties().name,
        "get_device_capability": lambda device=None: options.current.capability,
        "get_rng_state": lambda device=None: torch.get_rng_state(),
        "set_rng_state": lambda state, device=None: torch.set_rng_state(state),
        "manual_seed": torch.default_generator.manual_seed,
        "manual_seed_all": torch.default_generator.manual_seed,
    }
    answers: list[tuple[Any, list[str]]] = [
        (True, ["is_available", "is_bf16_supported"]),
        (False, ["is_current_stream_capturing"]),
        (1, ["device_count"]),
        (0, ["current_device", "memory_allocated", "max_memory_allocated", "memory_reserved", "max_memory_reserved"]),
        (None, ["init", "set_device", "set_stream", "synchronize", "empty_cache", "reset_peak_memory_stats"]),
        (Stream(), ["current_stream", "default_stream"]),
        ((_DEVICE_MEMORY, _DEVICE_MEMORY), ["mem_get_info"]),
    ]
    stand_ins.update((name, _giving(answer)) for answer, names in answers for name in names)
    for name, stand_in in stand_ins.items():
        setattr(torch.cuda, name, stand_in)

    @wrap(torch.amp.autocast, "__init__")
    def autocast(original: Any, self: Any, device_type: str, dtype: Any = None, *args: Any, **kwargs: Any) -> None:
        if device_type == "cuda":
            device_type, dtype = "cpu", dtype or torch.get_autocast_dtype("cuda")
        original(self, device_type, dtype, *args, **kwargs)

    real_generator = torch.Generator

    class AnyGenerator(type(real_generator)):  # type: ignore[misc]
        def __instancecheck__(cls, value: object) -> bool:
            return isinstance(value, real_generator)

        def __call__(cls, device: Any = "cpu") -> Any:
            return real_generator(on_cpu(device))

    torch.Generator = AnyGenerator("Generator", (real_generator,), {})
