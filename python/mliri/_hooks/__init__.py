"""What makes unchanged Triton and Pallas code run in mliri.

Each library is changed when the program first imports it, so a program pays only for those that it uses.
"""

from collections.abc import Callable
from importlib import import_module
from typing import Any

from ..errors import Unsupported
from . import options
from .imports import after_import
from .options import Options

# For each module that a program may import, our module that changes it, and the releases for which that was written.
_HOOKS = {
    "torch": ("torch_cuda", "torch 2.8 to 2.13"),
    "torch._inductor.compile_fx": ("torch_compile", "torch 2.13"),
    "triton": ("triton_driver", "Triton 3.6 to 3.9"),
    "jax": ("jax_device", "JAX 0.12"),
    "jax.experimental.mosaic.gpu": ("pallas", "JAX 0.12"),
}

_is_installed = False


def install(**settings: Any) -> None:
    """From now on, this process runs its Triton and Pallas kernels in mliri. That suits a notebook.

    The keywords are the options of `python -m mliri`, such as `stage="llvm"`. A later call changes them.
    """
    install_with(Options(**settings))


def install_with(chosen: Options) -> None:
    global _is_installed
    options.current = chosen
    if not _is_installed:
        _is_installed = True
        for library, (ours, releases) in _HOOKS.items():
            after_import(library, _installer(library, ours, releases))


def _installer(library: str, ours: str, releases: str) -> Callable[[], None]:
    def install_one() -> None:
        try:
            import_module(f"{__name__}.{ours}").install()
        except (ImportError, AttributeError) as error:
            package = import_module(library.partition(".")[0])
            found = f"{package.__name__} {getattr(package, '__version__', '')}"
            raise Unsupported(f"mliri works with {releases}, but {found} lacks what it needs: {error}") from error

    return install_one
