"""`mliri-triton-opt`: Triton's own pipeline for NVIDIA, behind the flags of `mlir-opt`.

Triton's wheels have no `triton-opt`, and the order of its passes is written in Python. This program reads kernels of the
`tt` dialect, and lowers them as far as the LLVM dialect. So `bisect`, `reduce` and `fuzz` can take it as their `--opt`.
It needs no GPU.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path
from typing import Any

import triton
from triton._C.libtriton import ir
from triton.backends.compiler import GPUTarget, Language
from triton.backends.nvidia import compiler as nvidia

_SEPARATOR = "// -----\n"
_DEFAULTS = {"capability": 90, "num-warps": 4, "num-stages": 3}
_HELP = """\
USAGE: mliri-triton-opt [--triton-pipeline='OPTION=N ...'] [FILE]

  Passes:
      --triton-pipeline   - Lower a kernel from `tt` to the LLVM dialect
        --capability=N    - The compute capability of the target (90)
        --num-warps=N     - The warps of a program (4)
        --num-stages=N    - The depth of software pipelines (3)
"""


def main() -> None:
    flags = _parser().parse_args()
    if flags.help or flags.version:
        print(_HELP if flags.help else f"Triton version {triton.__version__}")
        return
    if flags.mlir_print_ir_before_all or flags.mlir_print_ir_after_all:
        os.environ["MLIR_ENABLE_DUMP"] = "1"
    # The result of LLVM's optimiser is not wanted, and takes most of a compilation's time.
    nvidia.llvm.optimize_module = lambda *args, **kwargs: None

    text = sys.stdin.read() if flags.file is None else flags.file.read_text()
    has_failed = False
    for position, kernel in enumerate(text.split(_SEPARATOR) if flags.split_input_file else [text]):
        if position > 0:
            print(_SEPARATOR, end="")
        if flags.dump_pass_pipeline:
            print("Pass Manager with Triton's passes", file=sys.stderr, flush=True)
        try:
            print(_compile(kernel, flags.triton_pipeline), flush=True)
        except RuntimeError as error:
            print(f"error: {error}", file=sys.stderr)
            has_failed = True
    sys.exit(has_failed)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("mliri-triton-opt", usage=argparse.SUPPRESS, add_help=False, allow_abbrev=False)
    parser.add_argument("file", nargs="?", type=Path)
    parser.add_argument("--triton-pipeline", nargs="?", const="", type=_settings)
    switches = [
        "--help",
        "--version",
        "--split-input-file",
        "--dump-pass-pipeline",
        "--mlir-print-ir-before-all",
        "--mlir-print-ir-after-all",
        # mliri also gives these, which change nothing here.
        "--mlir-print-ir-module-scope",
        "--mlir-disable-threading",
        "--allow-unregistered-dialect",
    ]
    for switch in switches:
        parser.add_argument(switch, action="store_true")
    return parser


def _settings(options: str) -> dict[str, int]:
    settings = dict(_DEFAULTS)
    for option in options.split():
        name, _, value = option.partition("=")
        if name not in settings or not value.isdecimal():
            raise argparse.ArgumentTypeError(f"`{option}` is not NAME=NUMBER with one of {', '.join(settings)}")
        settings[name] = int(value)
    return settings


def _compile(text: str, settings: dict[str, int] | None) -> str:
    """Without settings it only parses and prints."""
    backend = nvidia.CUDABackend(GPUTarget("cuda", (settings or _DEFAULTS)["capability"], 32))
    module = _parse(text, backend)
    if settings is not None and module.get_entry_func_name():
        counts = {"num_warps": settings["num-warps"], "num_stages": settings["num-stages"]}
        options = backend.parse_options({**counts, "enable_fp_fusion": False})
        stages: dict[str, Any] = {}
        backend.add_stages(stages, options, Language.TRITON)
        # Each of these changes the module in place.
        for name in ("ttir", "ttgir", "llir"):
            stages[name](module, {})
    return str(module.str_nodebug())


def _parse(text: str, backend: Any) -> Any:
    context = ir.context()
    ir.load_dialects(context)
    backend.load_dialects(context)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "kernel.ttir")
        path.write_text(text)
        module = ir.parse_mlir_module(str(path), context)
    module.context = context
    return module


if __name__ == "__main__":
    main()
