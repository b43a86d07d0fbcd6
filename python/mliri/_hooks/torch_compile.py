"""Has `torch.compile` generate Triton kernels for the tensors that lie in the host's memory, as it would for a GPU."""

from typing import Any

import triton
from torch._dynamo.device_interface import CpuInterface
from torch._inductor import config
from torch._inductor.runtime import triton_helpers, triton_heuristics

from .patching import wrap


def install() -> None:
    config.cpu_backend = "triton"
    # A worker process would compile with a Triton that mliri has not changed.
    config.compile_threads = 1
    CpuInterface.raise_if_triton_unavailable = staticmethod(lambda device=None: None)

    @wrap(triton_helpers, "set_driver_to_cpu")
    def keep_driver(original: Any) -> None:
        """The active one is ours."""

    def our_target(*args: Any) -> Any:
        return triton.runtime.driver.active.get_current_target()

    triton_heuristics.GPUTarget = our_target

    @wrap(triton_heuristics.CachingAutotuner, "autotune_to_one_config")
    def take_first(original: Any, tuner: Any, *args: Any, **kwargs: Any) -> None:
        tuner.launchers = tuner.launchers[:1]
