"""Neural networks at each stage of their lowering, as `bisect` meets them."""

import json
import math
import re
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple

from .measuring import BENCHES, Command, Cost, Failed, least, require, run, write_npy
from .tables import duration, figure, table

LAYERS = BENCHES / "layers"
BUFFERS = ["--one-shot-bufferize=allow-return-allocs-from-loops", "--buffer-deallocation-pipeline"]
BUFFERS += ["--convert-bufferization-to-memref", "--canonicalize"]
LOOPS = [*BUFFERS, "--convert-linalg-to-loops", "--expand-strided-metadata", "--lower-affine"]
LLVM = ["--test-lower-to-llvm"]
TILES = ["--linalg-generalize-named-ops", "--transform-interpreter", "--test-transform-dialect-erase-schedule"]
TILES += ["--canonicalize", "--cse"]
VECTOR_LLVM = ["--lower-vector-multi-reduction", "--convert-vector-to-scf=full-unroll", *LLVM]
ANY = "!transform.any_op"
GPT2_TILE = [4, 8, 4, 4]


class Stage(NamedTuple):
    passes: list[str]
    vectorizes: bool = False


STAGES = {
    "tensors": Stage([]),
    "tiles": Stage(TILES),
    "vectors": Stage(TILES, vectorizes=True),
    "buffers": Stage(BUFFERS),
    "parallel": Stage([*BUFFERS, "--convert-linalg-to-parallel-loops"]),
    "affine": Stage([*BUFFERS, "--convert-linalg-to-affine-loops"]),
    "cf": Stage([*LOOPS, "--convert-scf-to-cf"]),
    "llvm": Stage([*LOOPS, *LLVM]),
    "llvm-vec": Stage([*TILES, *BUFFERS, *VECTOR_LLVM], vectorizes=True),
}


def schedule(program: str, tile: list[int], stage: Stage) -> str:
    """The transform module, if any, that tiles each structured op by the leading sizes of `tile`."""
    if "--transform-interpreter" not in stage.passes:
        return ""
    generic = run(["mlir-opt-22", "--linalg-generalize-named-ops"], text=program).printed
    ranks = [kinds.count(",") + 1 for kinds in re.findall(r"iterator_types = \[(.*?)\]", generic)]
    handles = ", ".join(f"%op{index}" for index in range(len(ranks)))
    lines = [
        f'%all = transform.structured.match ops{{["linalg.generic"]}} in %root : ({ANY}) -> {ANY}',
        f"{handles} = transform.split_handle %all : ({ANY}) -> ({', '.join([ANY] * len(ranks))})",
    ]
    for index, rank in enumerate(ranks):
        tiling = f"transform.structured.tile_using_for %op{index} tile_sizes {tile[:rank]}"
        lines.append(f"%tile{index}, %loops{index}:{rank} = {tiling} : ({ANY}) -> ({', '.join([ANY] * (rank + 1))})")
    if stage.vectorizes:
        lines += [
            f'%f = transform.structured.match ops{{["func.func"]}} in %root : ({ANY}) -> {ANY}',
            f"transform.apply_patterns to %f {{ transform.apply_patterns.canonicalization }} : {ANY}",
            f"%v = transform.structured.vectorize_children_and_apply_patterns %f : ({ANY}) -> {ANY}",
        ]
    head = f"transform.named_sequence @__transform_main(%root: {ANY} {{transform.readonly}}) {{"
    return "\n".join(["module attributes {transform.with_named_sequence} {", head, *lines, "transform.yield }}"])


def lowered(layer: str, stage: Stage, rounds: int) -> str:
    text = layer.replace("1 : index // ROUNDS", f"{rounds} : index")
    tile = [int(size) for size in re.findall(r"// tiles: (.*)", layer)[0].split(",")]
    return run(["mlir-opt-22", *stage.passes], text=text + schedule(layer, tile, stage)).printed


def round_cost(command: Command, layer: str, stage: Stage) -> tuple[float, int]:
    """The CPU seconds for one more round, and the answer after two."""

    def cost(rounds: int, runs: int) -> Cost:
        return least([*command, "-entry-point-result=i64"], text=lowered(layer, stage, rounds), runs=runs)

    base = cost(rounds=2, runs=3)
    more = 32
    while cost(rounds=2 + more, runs=1).seconds < base.seconds + max(0.25, base.seconds / 2):
        more *= 4
    return (cost(rounds=2 + more, runs=2).seconds - base.seconds) / more, int(base.printed)


def measure_stages(mliri: str, layers: Path = LAYERS) -> dict[str, list[float]]:
    """For each layer, mliri's time at each stage over that of the compiled loops."""
    require("mlir-opt-22", "mlir-runner-22", "llvm-config-22")
    libraries = run(["llvm-config-22", "--libdir"]).printed.strip()
    runner = ["mlir-runner-22", "-O3", f"-shared-libs={libraries}/libmlir_c_runner_utils.so"]
    slowdowns: dict[str, list[float]] = {}
    for path in sorted(layers.glob("*.mlir")):
        layer = path.read_text()
        native, expected = round_cost(runner, layer, STAGES["llvm"])
        # A layer of floats answers with a scaled and truncated sample, which another order of sums can move.
        tolerance = 1 if "f32" in layer else 0
        for name, stage in STAGES.items():
            seconds, answer = round_cost([mliri, "run"], layer, stage)
            if abs(answer - expected) > tolerance:
                raise Failed(f"mliri gives {answer} for {path.stem} at {name}, and not {expected}")
            slowdowns.setdefault(path.stem, []).append(seconds / native)
    return slowdowns


def mean_and_worst(slowdowns: dict[str, list[float]]) -> tuple[float, float]:
    figures = [slowdown for row in slowdowns.values() for slowdown in row]
    return geometric_mean(figures), max(figures)


def describe_stages(slowdowns: dict[str, list[float]]) -> str:
    mean, worst = mean_and_worst(slowdowns)
    headline = (
        f"Layers of neural networks take {figure(mean)} times as long as their compiled loops,"
        f" on average over the stages of a lowering, and {figure(worst)} times at the worst."
    )
    rows = [[layer, *map(figure, row)] for layer, row in slowdowns.items()]
    return headline + "\n\n" + table(["layer", *STAGES], rows)


def weights(program: str) -> list[str]:
    """An `--arg` for each parameter of `main`. They are small and of both signs, so that no activation saturates."""
    arguments = []
    signature = program.split("@main")[1].split(")")[0]
    for index, sizes in enumerate(re.findall(r"tensor<([\dx]+)xf32>", signature)):
        shape = tuple(int(size) for size in sizes.split("x"))
        values = [(position % 61 - 30) / 1024 for position in range(math.prod(shape))]
        arguments.append(write_npy(f"weights{index}.npy", values, shape))
    return arguments


def gpt2_block(mliri: str) -> str:
    require("mlir-opt-22")
    linalg = BENCHES / "gpt2_block.linalg.mlir"
    arguments = weights(linalg.read_text())
    forms = {"StableHLO": BENCHES / "gpt2_block.stablehlo.mlir", "`linalg`": linalg}
    rows = [
        [f"`run`, as {name}", duration(least([mliri, "run", path, *arguments]).seconds)] for name, path in forms.items()
    ]

    # The function is taken out of its module, so that it stands beside the schedule.
    function = re.sub(r"^module .*\{\n|^\}$", "", linalg.read_text(), flags=re.MULTILINE)
    pipelines = {"loops": STAGES["llvm"], "tiles and vectors": STAGES["llvm-vec"]}
    for name, stage in pipelines.items():
        Path("model.mlir").write_text(function + schedule(function, GPT2_TILE, stage))
        passes = [flag.replace("bufferize=", "bufferize=bufferize-function-boundaries ") for flag in stage.passes]
        bisect = [mliri, "bisect", "model.mlir", "--opt=mlir-opt-22", "--report=report.json"]
        cost = run([*bisect, *arguments, "--", *passes])
        cleared = json.loads(Path("report.json").read_text())["cleared"]
        rows.append([f"`bisect` of {cleared} stages, by way of {name} to LLVM", duration(cost.seconds)])
    return table(["one block of GPT-2 on 128 tokens", "time"], rows)
