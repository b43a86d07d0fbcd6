"""What a launch from Triton and one from Pallas have in common."""

import shlex
import sys
import tempfile
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from .._arguments import Arguments
from .._arrays import HostArray
from .._comparing import Comparison
from .._module import Call, Module, Outcome
from .._settings import Settings, Triple
from .._spelling import Spelling
from ..errors import Error, Inconclusive, ProgramWarning, UndefinedBehaviour
from . import options


def prepare(
    module: Module,
    kernel: str,
    given: Sequence[Any],
    grid: Triple | None,
    reachable: Sequence[HostArray] | None = None,
    shared_bytes: int | None = None,
) -> Call:
    """A Mosaic GPU module has no grid. With `reachable`, even if that is empty, the kernel sees the host's addresses."""
    chosen = options.current
    settings = Settings(
        grid=grid,
        block=(1, 1, 1),
        cluster=None,
        shared_bytes=shared_bytes,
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
        if options.current.save is not None:
            error.add_note(_save(call, Path(options.current.save)))
        # The frames between the launch and the native module say nothing about the fault.
        raise error.with_traceback(None) from None
    _show(outcome.stdout)
    return outcome


def dump(next_pass: str, text: str) -> str:
    """One entry of a log, as a compiler prints it before a pass."""
    return f"// -----// IR Dump Before {next_pass} //----- //\n{text}\n"


def check_compiler(call: Call, log: str, last_stage: Module, given: Sequence[Any]) -> None:
    """Bisects the passes of `log` on the arguments of a call that has not run yet. The last stage takes `given`."""
    __tracebackhide__ = True
    command = Comparison("bisect")
    command.words += ["--dump", command.add_text("dump.log", log), f"--entry={call.function}"]
    command.words += command.spelling.flags(call.settings)
    types = [None] * len(given) if call.settings.mosaic else last_stage.parameters(call.function)
    command.words += command.spelling.arguments(Arguments(given, types), exactly=False)
    try:
        command.run()
    except UndefinedBehaviour:
        # The kernel itself is at fault, and the launch will say so in its own terms.
        return
    except Inconclusive as doubt:
        if options.current.strict:
            raise
        warnings.warn(f"checking the compiler on `{call.function}`: {doubt}", ProgramWarning, stacklevel=2)


def _save(call: Call, parent: Path) -> str:
    """Writes the launch into a new folder, and says how to step through it."""
    spelling = Spelling(Path())
    words = ["mliri", "debug", spelling.add_file(call.module.file, call.module.text.encode())]
    try:
        words += [f"--entry={call.function}", *spelling.flags(call.settings)]
        words += spelling.arguments(call.arguments, exactly=True)
        command = shlex.join(words)
        parent.mkdir(parents=True, exist_ok=True)
        folder = Path(tempfile.mkdtemp(prefix=f"{call.function[:100]}-", dir=parent))
        for name, contents in spelling.files.items():
            (folder / name).write_bytes(contents)
        (folder / "debug.sh").write_text(f'#!/bin/sh\ncd "$(dirname "$0")" && exec {command} "$@"\n')
    except (OSError, Error) as failure:
        return f"the launch could not be saved: {failure}"
    return f"the launch is saved; to step through it: sh {shlex.quote(str(folder / 'debug.sh'))}"


def _show(printed: bytes) -> None:
    if printed:
        sys.stdout.write(printed.decode(errors="replace"))
        sys.stdout.flush()
