"""`python -m mliri script.py` runs a script's Triton and Pallas kernels in mliri."""

import argparse
import os
import runpy
import sys
import traceback
import types
from pathlib import Path

from ._hooks import install_with
from ._hooks.options import Options, flags
from .errors import Error


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m mliri",
        usage="%(prog)s [OPTION...] (SCRIPT | -m MODULE) [WORD...]",
        description="Run the Triton and Pallas kernels of a Python program in mliri, with no GPU.",
        allow_abbrev=False,
    )
    for name, keywords in flags():
        parser.add_argument(f"--{name}", **keywords)
    parser.add_argument("-m", dest="is_module", action="store_true", help="run a module, as python -m does")
    parser.add_argument("program", nargs=argparse.PARSER, help=argparse.SUPPRESS, metavar="SCRIPT")
    parsed = parser.parse_args()
    program = parsed.program[0]
    if not parsed.is_module and not os.path.isfile(program):
        parser.error(f"there is no file {program!r}; the commands such as `run` belong to `mliri` itself")

    install_with(Options.of_flags(vars(parsed)))
    sys.argv = parsed.program
    sys.excepthook = _print_failure
    if parsed.is_module:
        runpy.run_module(program, run_name="__main__", alter_sys=True)
    else:
        _run_script(Path(program))


def _print_failure(kind: type[BaseException], error: BaseException, trace: types.TracebackType | None) -> None:
    """A verdict comes with the program's own frames alone, since those of mliri only bury it."""
    if not isinstance(error, Error):
        sys.__excepthook__(kind, error, trace)
        return
    ours = (str(Path(__file__).parent) + os.sep, "<frozen runpy>")
    frames = [frame for frame in traceback.extract_tb(trace) if not frame.filename.startswith(ours)]
    print("Traceback (most recent call last):", file=sys.stderr)
    print(*traceback.format_list(frames), *traceback.format_exception_only(error), sep="", end="", file=sys.stderr)


def _run_script(script: Path) -> None:
    """As under `python`, the code has an absolute path, which holds if the script changes its folder.

    `runpy` would put that path into `sys.argv` too.
    """
    path = os.path.abspath(script)
    sys.path[0] = str(script.resolve().parent)
    module = sys.modules["__main__"] = types.ModuleType("__main__")
    module.__file__ = path
    exec(compile(script.read_bytes(), path, "exec"), vars(module))  # noqa: S102


if __name__ == "__main__":
    main()
