"""Makes JAX's CPU device say what Pallas code asks of a GPU."""

import types

import jax
import jax._src.lib

from . import options

_CUDA_VERSION = 13_000


def install() -> None:
    jax.Device.core_count = options.MULTIPROCESSORS
    jax.Device.compute_capability = property(lambda device: "{}.{}".format(*options.current.capability))
    # JAX's own attention asks for this, to avoid the faults of some releases. Only the plugin for CUDA provides it.
    if jax._src.lib.cuda_versions is None:
        jax._src.lib.cuda_versions = types.SimpleNamespace(cuda_runtime_get_version=lambda: _CUDA_VERSION)
    # A fault must be raised by the line that calls the kernel, and not by whichever next looks at a result.
    jax.config.update("jax_cpu_enable_async_dispatch", False)
