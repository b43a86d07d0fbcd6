"""C programs, against native code and other interpreters."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from .measuring import BENCHES, Command, Failed, least, require, run
from .tables import MEAN, figure, mean_ratio, table

WORKLOADS = BENCHES / "workloads.c"
LLI = "`lli --force-interpreter`"
DESCRIPTIONS = {
    "calls": "recursive calls",
    "sieve": "a sieve on bytes",
    "matmul": "a product of `f32` matrices",
    "mix": "integer arithmetic in registers",
    "sort": "quicksort",
    "tree": "a binary tree",
    "vectors": "vectors of 8 `f32`",
}


class Engine(NamedTuple):
    """A way to run a workload: the command, the suffix of the file that it takes, and a SCALE that it can afford."""

    command: Command
    suffix: str
    scale: int


def engines(mliri: str) -> dict[str, Engine]:
    found = {"native": Engine([], "", 400), "mliri": Engine([mliri, "run"], ".mlir", 100)}
    if "LLUBI" in os.environ:
        found["llubi"] = Engine([os.environ["LLUBI"]], ".ll", 2)
    if "WASMI" in os.environ:
        found["wasmi"] = Engine([os.environ["WASMI"]], ".wasm", 100)
    return found | {LLI: Engine(["lli-22", "--force-interpreter"], ".ll", 2)}


def build(source: Path, workload: str, scale: int) -> str:
    """Writes STEM.ll, STEM.mlir and the executable STEM, all from the same IR, and gives STEM."""
    stem = f"./{workload}{scale}"
    if not Path(stem).exists():
        flags = ["-O1", "-ffp-contract=off", "-fno-builtin", f"-DWORKLOAD={workload}", f"-DSCALE={scale}"]
        run(["clang-22", *flags, "-S", "-emit-llvm", source, "-o", f"{stem}.ll"])
        run(["mlir-translate-22", "--import-llvm", f"{stem}.ll", "-o", f"{stem}.mlir"])
        run(["clang-22", "-O2", "-fno-vectorize", "-fno-slp-vectorize", f"{stem}.ll", "-o", stem])
        if "WASMI" in os.environ:
            run(["clang-22", "--target=wasm32-wasi", "--sysroot=/usr", *flags, source, "-o", f"{stem}.wasm"])
    return stem


def unit_cost(source: Path, workload: str, engine: Engine) -> float:
    """The CPU seconds that one more unit of SCALE costs. Start-up drops out of the difference."""
    seconds = []
    for size in (1, 1 + engine.scale):
        stem = build(source, workload, size)
        cost = least([*engine.command, stem + engine.suffix])
        if cost.printed != run([stem]).printed:
            raise Failed(f"{engine.command[0]} gives a wrong answer on {workload}")
        seconds.append(cost.seconds)
    if seconds[1] <= seconds[0]:
        raise Failed(f"noise hides the work of {workload}; run again")
    return (seconds[1] - seconds[0]) / engine.scale


def measure(mliri: str, source: Path = WORKLOADS) -> dict[str, dict[str, float]]:
    """The cost of each workload on each engine."""
    require("clang-22", "mlir-translate-22", "lli-22")
    workloads = re.findall(r"^uint32_t (\w+)\(void\)", source.read_text(), re.MULTILINE)
    return {
        workload: {name: unit_cost(source, workload, engine) for name, engine in engines(mliri).items()}
        for workload in workloads
    }


def describe(costs: dict[str, dict[str, float]]) -> str:
    interpreters = [name for name in next(iter(costs.values())) if name != "native"]
    groups = {DESCRIPTIONS.get(workload, workload): {workload: cost} for workload, cost in costs.items()}
    rows = []
    for label, group in (groups | {MEAN: costs}).items():
        slowdowns = [figure(mean_ratio(group, name, "native")) for name in interpreters]
        rows.append([label, *slowdowns, figure(mean_ratio(group, LLI, "mliri"))])
    lead = figure(mean_ratio(costs, LLI, "mliri"))
    slowdown = figure(mean_ratio(costs, "mliri", "native"))
    headline = f"C programs run {lead} times as fast as in {LLI}, and take {slowdown} times as long as native code."
    return headline + "\n\n" + table(["workload", *interpreters, "mliri's lead"], rows)
