"""A driver for Triton, which compiles as NVIDIA's does and launches in mliri."""

from collections.abc import Callable
from typing import Any

import triton
from triton.backends.compiler import GPUTarget
from triton.backends.driver import DriverBase
from triton.backends.nvidia.driver import ty_to_cpp

from . import options, triton_compiler, triton_timing
from .triton_launch import Kernel, Launcher

_MAX_THREADS = 1024

# Only `ptxas` knows how many registers a kernel takes. Scripts divide by that to size their grids.
_REGISTERS = 32


def install() -> None:
    triton_compiler.install()
    triton_timing.install()
    triton.runtime.driver.set_active(Driver())


class Utils:
    def load_binary(self, name: str, binary: bytes, shared: int, device: int) -> tuple[Any, Kernel, int, int, int]:
        """Gives the module, the function, the registers, the spills and the most threads in a block."""
        kernel = Kernel(name, binary)
        return kernel, kernel, _REGISTERS, 0, _MAX_THREADS

    def unload_module(self, module: Kernel) -> None:
        """Python frees it."""

    def set_printf_fifo_size(self, size: int) -> None:
        """All that a kernel prints is kept."""

    def get_device_properties(self, device: int) -> dict[str, int]:
        return {
            "max_shared_mem": options.current.shared_memory,
            "max_num_regs": 1 << 16,
            "multiprocessor_count": options.MULTIPROCESSORS,
            "warpSize": 32,
            "sm_clock_rate": 1_000_000,
            "mem_clock_rate": 1_000_000,
            "mem_bus_width": 64,
        }


class Driver(DriverBase):
    def __init__(self) -> None:
        self.utils = Utils()
        self.launcher_cls = Launcher

    @staticmethod
    def is_active() -> bool:
        return True

    def map_python_to_cpp_type(self, ty: str) -> str:
        return str(ty_to_cpp(ty))

    def get_current_target(self) -> Any:
        major, minor = options.current.capability
        return GPUTarget("cuda", 10 * major + minor, 32)

    def get_device_capability(self, device: int = 0) -> tuple[int, int]:
        return options.current.capability

    def get_current_device(self) -> int:
        return 0

    def set_current_device(self, device: int) -> None:
        """There is only one."""

    def get_current_stream(self, device: int = 0) -> int:
        return 0

    def get_active_torch_device(self) -> Any:
        import torch

        return torch.device("cuda", 0)

    def get_device_interface(self) -> Any:
        import torch

        return torch.cuda

    def get_benchmarker(self) -> Callable[..., Any]:
        return triton_timing.time_once
