"""What a launch from Triton and one from Pallas have in common."""

import sys
from collections.abc import Sequence
from typing import Any

from .._arguments import Arguments
from .._arrays import HostArray
from .._module import Call, Module, Outcome
from .._settings import Settings, Triple
from ..errors import Error
from . import options


def prepare(
    module: Module,
    kernel: str,
    given: Sequence[Any],
    grid: Triple | None,
    reachable: Sequence[HostArray] | None = None,
) -> Call:
    """A Mosaic GPU module has no grid. With `reachable`, even if that is empty, the kernel sees the host's addresses."""
    chosen = options.current
    settings = Settings(
        grid=grid,
        block=(1, 1, 1),
        cluster=None,
        mosaic=grid is None,
        seed=chosen.seed,
        strict=chosen.strict,
        check_stores=not chosen.unchecked_stores,
        max_steps=chosen.max_steps,
        max_memory=chosen.max_memory,
    )
    types = [None] * len(given) if grid is None else module.parameters(kernel)
    if reachable is not None:
        arguments = Arguments(given, types, "addresses", reachable)
    else:
        arguments = Arguments(given, types, "storage" if chosen.whole_storage else "view")
    return Call(module, kernel, arguments, settings)


def run(call: Call) -> Outcome:
    __tracebackhide__ = True
    try:
        outcome = call.run()
    except Error as error:
        _show(error.stdout)
        # The frames between the launch and the native module say nothing about the fault.
        raise error.with_traceback(None) from None
    _show(outcome.stdout)
    return outcome


def _show(printed: bytes) -> None:
    if printed:
        sys.stdout.write(printed.decode(errors="replace"))
        sys.stdout.flush()
