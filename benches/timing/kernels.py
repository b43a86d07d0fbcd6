"""GPU kernels: against Oclgrind, against Triton's interpreter, and in mliri's several forms."""

import re
import shutil
import struct
from pathlib import Path
from typing import NamedTuple

from .measuring import BENCHES, ONE_CORE, PROJECT, Command, Failed, Missing, least, require, run, write_npy
from .tables import MEAN, duration, figure, mean_ratio, table

RUNS = 7
BLOCK = 256


class Kernel(NamedTuple):
    """A kernel of both kernels.mlir and kernels.cl."""

    name: str
    description: str
    grid: tuple[int, int]
    block: tuple[int, int]

    @property
    def threads(self) -> int:
        return self.grid[0] * self.grid[1] * self.block[0] * self.block[1]


KERNELS = [
    Kernel("saxpy", "saxpy", (256, 1), (256, 1)),
    Kernel("reduce", "a reduction with barriers", (64, 1), (256, 1)),
    Kernel("square", "a tiled matrix product", (4, 4), (16, 16)),
]
TRITON_KERNELS = {
    "add": "a sum of two vectors of a million `f32`",
    "softmax": "a softmax of 1000 rows of 1000",
    "matmul": "a product of `f16` matrices of 512 × 512",
    "small launch": "a sum of two vectors of 100 `f32`",
}


def in_oclgrind(kernel: Kernel, x: list[float]) -> tuple[float, list[float]]:
    """The CPU seconds of a launch, and what it leaves in y."""
    size = 4 * kernel.threads
    launch = [
        "kernels.cl",
        kernel.name,
        f"{kernel.grid[0] * kernel.block[0]} {kernel.grid[1] * kernel.block[1]} 1",
        f"{kernel.block[0]} {kernel.block[1]} 1",
        f"<size={size} float>",
        " ".join(f"{value:g}" for value in x),
        f"<size={size} float fill=1 dump>",
    ]
    Path("launch.sim").write_text("\n".join(launch) + "\n")
    cost = least(["oclgrind-kernel", "--data-races", "launch.sim"])
    return cost.seconds, [float(value) for value in re.findall(r"y\[\d+\] = (\S+)", cost.printed)]


def in_mliri(mliri: str, kernel: Kernel, x: list[float]) -> tuple[float, list[float]]:
    """The CPU seconds of a launch, and what it leaves in y."""
    launch = [f"--grid={kernel.grid[0]},{kernel.grid[1]}", f"--block={kernel.block[0]},{kernel.block[1]}"]
    buffers = [write_npy("x.npy", x), write_npy("y.npy", [1] * len(x)), "--out-dir=."]
    cost = least([mliri, "run", BENCHES / "kernels.mlir", "--entry", kernel.name, *launch, *buffers])
    data = Path("arg1.npy").read_bytes()[-4 * len(x) :]
    return cost.seconds, list(struct.unpack(f"<{len(x)}f", data))


def measure_oclgrind(mliri: str) -> dict[str, dict[str, float]]:
    """The cost of each kernel on each engine."""
    require("oclgrind-kernel")
    shutil.copy(BENCHES / "kernels.cl", ".")
    costs = {}
    for kernel in KERNELS:
        x = [float(index % 7) for index in range(kernel.threads)]
        theirs, expected = in_oclgrind(kernel, x)
        ours, answer = in_mliri(mliri, kernel, x)
        if answer != expected:
            raise Failed(f"mliri gives a wrong answer on {kernel.name}")
        costs[f"{kernel.description}, {kernel.threads:,} threads"] = {"mliri": ours, "Oclgrind": theirs}
    return costs


def describe_oclgrind(costs: dict[str, dict[str, float]]) -> str:
    rows = [
        [name, duration(cost["mliri"]), duration(cost["Oclgrind"]), figure(cost["Oclgrind"] / cost["mliri"])]
        for name, cost in costs.items()
    ]
    lead = figure(mean_ratio(costs, "Oclgrind", "mliri"))
    headline = f"Kernels run {lead} times as fast as in Oclgrind, with race detection in both."
    return headline + "\n\n" + table(["kernel", "mliri", "Oclgrind", "mliri's lead"], [*rows, [MEAN, "", "", lead]])


def triton(python: str) -> str:
    """`python` must have torch, Triton and mliri's package, whose own copy of mliri is what is timed."""
    try:
        version = run([python, "-c", "import mliri, torch, triton; print(triton.__version__)"]).printed.strip()
    except Failed:
        raise Missing("a Python with `torch`, `triton` and `mliri`, named by `--python`") from None
    printed = run([python, BENCHES / "triton_side_by_side.py", "tt", "ttg"]).printed
    costs: dict[str, dict[str, float]] = {}
    for name, stage, ours, theirs in re.findall(r"(.+) at (\w+): mliri (\S+) ms, Triton (\S+) ms", printed):
        costs.setdefault(name, {"Triton": float(theirs) / 1000})[stage] = float(ours) / 1000

    leads = {name: cost["Triton"] / cost["ttg"] for name, cost in costs.items()}
    rows = []
    for name, cost in costs.items():
        times = [duration(cost[engine]) for engine in ("tt", "ttg", "Triton")]
        rows.append([TRITON_KERNELS.get(name, name), *times, figure(leads[name])])
    large = [lead for name, lead in leads.items() if name != "small launch"]
    headline = (
        f"Large Triton launches run {figure(min(large))} to {figure(max(large))} times as fast as in"
        f" the interpreter of Triton {version}, and a small one {figure(leads['small launch'])} times."
    )
    head = ["kernel", "mliri at `tt`", "mliri at `ttg`", "Triton's interpreter", "mliri's lead"]
    return headline + "\n\n" + table(head, rows)


def grid_launch(mliri: str, kernel: str, threads: int) -> Command:
    """The command that launches a kernel of grid.mlir."""
    buffer = write_npy("floats.npy", range(threads))
    launch = [f"--grid={threads // BLOCK}", f"--block={BLOCK}"]
    return [mliri, "run", BENCHES / "grid.mlir", "--entry", kernel, *launch, buffer, buffer]


def twins(mliri: str) -> str:
    """Each variant of the kernel `pairs` against the plain one, and what more cores gain."""
    threads = 2**18
    names = re.findall(r"llvm.func @(pairs\w*)", (BENCHES / "grid.mlir").read_text())
    costs = {name: least(grid_launch(mliri, name, threads), variables=ONE_CORE) for name in names}
    plain = costs["pairs"]
    rows = [[f"`{name}`", duration(cost.seconds), figure(cost.seconds / plain.seconds)] for name, cost in costs.items()]
    command = grid_launch(mliri, "pairs", threads)
    shared = min(run(command).elapsed for _ in range(RUNS))
    rows.append(["`pairs` on all cores, in elapsed time", duration(shared), figure(shared / plain.elapsed)])
    return table([f"kernel, {threads:,} threads", "time", "against `pairs`"], rows)


def dialects(mliri: str) -> str:
    """A shader beside the same kernel in the LLVM dialect, and a Mosaic kernel before and after its lowering."""
    threads = 2**20
    commands = {"saxpy on 2²⁰ threads, in the LLVM dialect": grid_launch(mliri, "saxpy", threads)}
    shader = PROJECT / "docs/saxpy-shader.mlir"
    bindings = ["--arg=t0=@floats.npy", "--arg=u0=@floats.npy"]
    commands["the same as a DXSA shader"] = [mliri, "run", shader, f"--grid={threads // BLOCK}", *bindings]

    shape = (256, 256)
    factor = write_npy("factor.npy", [1 + index % 1021 / 1024 for index in range(256 * 256)], shape, "e")
    product = write_npy("product.npy", [0] * (256 * 256), shape)
    forms = {
        "a product of `f16` matrices of 256 × 256, in `mosaic_gpu`": "matmul",
        "the same, lowered": "matmul.lowered",
    }
    for name, stem in forms.items():
        path = PROJECT / f"examples/mosaic/{stem}.mlir"
        commands[name] = [mliri, "run", path, "--launcher=mosaic", factor, factor, product]
    rows = [[name, duration(least(command, variables=ONE_CORE).seconds)] for name, command in commands.items()]
    return table(["kernel", "time"], rows)
