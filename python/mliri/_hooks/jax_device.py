"""Makes JAX's CPU device say what Pallas code asks of a GPU."""

import jax

from . import options


def install() -> None:
    jax.Device.core_count = options.MULTIPROCESSORS
    jax.Device.compute_capability = property(lambda device: "{}.{}".format(*options.current.capability))
    # A fault must be raised by the line that calls the kernel, and not by whichever next looks at a result.
    jax.config.update("jax_cpu_enable_async_dispatch", False)
