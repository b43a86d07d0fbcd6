"""Whole commands, as a user waits for them: starting, reading, running real programs, comparing and stepping."""

import json
from pathlib import Path

from .measuring import BENCHES, ONE_CORE, PROJECT, Command, Failed, Missing, least, peak_megabytes, require, run
from .tables import duration, figure, megabytes, table

PROGRAMS = {"lua": "Lua", "sqlite": "SQLite"}
LEVELS = ["O0", "O2"]
SUM = "%sum = arith.addi %x, %y : i32"
SUM_OF_BITS = "%both = arith.andi %x, %y : i32\n%any = arith.ori %x, %y : i32\n%sum = arith.addi %both, %any : i32"


def start_up(mliri: str) -> str:
    require("mlir-opt-22", "mlir-runner-22")
    run(["mlir-opt-22", "--test-lower-to-llvm", PROJECT / "examples/loop.mlir", "-o", "loop.mlir"])
    arguments = ["loop.mlir", "-entry-point-result=i32"]
    ours = least([mliri, "run", *arguments], runs=30)
    theirs = least(["mlir-runner-22", *arguments], runs=30)
    if ours.printed != theirs.printed:
        raise Failed("mliri gives a wrong answer on examples/loop.mlir")
    return (
        f"A small program takes {duration(ours.seconds)} in all, against {duration(theirs.seconds)} in `mlir-runner`."
    )


def built(folder: Path, program: str, level: str) -> Path:
    """The LLVM IR of a real program."""
    path = folder / f"{program}-{level}.ll"
    if not path.exists():
        raise Missing("what `conformance/real-programs lua sqlite` builds")
    return path


def real_programs(mliri: str, folder: Path) -> str:
    require("time")
    rows = []
    for program, name in PROGRAMS.items():
        outputs = set()
        for level in LEVELS:
            command: Command = [mliri, "run", built(folder, program, level)]
            cost = least(command)
            outputs.add(cost.printed)
            rows.append([f"{name} at `-{level}`", duration(cost.seconds), megabytes(peak_megabytes(command))])
        if len(outputs) != 1:
            raise Failed(f"the builds of {name} print different things")
    return table(["program", "time", "memory"], rows)


def reading(mliri: str, folder: Path) -> str:
    require("time", "opt-22", "mlir-opt-22", "mlir-translate-22")
    optimised = built(folder, "sqlite", "O2")
    custom = Path("custom.mlir")
    generic = Path("generic.mlir")
    run(["mlir-translate-22", "--import-llvm", optimised, "-o", custom])
    run(["mlir-opt-22", "--mlir-print-op-generic", custom, "-o", generic])
    opt = ["opt-22", "-disable-output"]
    mlir_opt = ["mlir-opt-22", "--mlir-disable-threading", "--emit-bytecode", "-o", "/dev/null"]
    files = [
        ("LLVM IR at `-O0`", built(folder, "sqlite", "O0"), opt),
        ("LLVM IR at `-O2`", optimised, opt),
        ("MLIR in custom form", custom, mlir_opt),
        ("MLIR in generic form", generic, mlir_opt),
    ]
    rows = []
    for name, path, peer in files:
        commands: list[Command] = [[mliri, "verify", path], [*peer, path]]
        ours, theirs = (least(command).seconds for command in commands)
        peaks = [megabytes(peak_megabytes(command)) for command in commands]
        label = f"{name}, {megabytes(path.stat().st_size / 2**20)}"
        rows.append([label, f"{duration(ours)}, {peaks[0]}", f"{duration(theirs)}, {peaks[1]}", figure(theirs / ours)])
    return table(["SQLite as", "mliri", "`opt` or `mlir-opt`", "mliri's lead"], rows)


def searching(mliri: str) -> str:
    require("mlir-opt-22")
    inputs = 1_000_000
    for name, body in {"before.mlir": SUM_OF_BITS, "after.mlir": SUM}.items():
        Path(name).write_text(f"func.func @f(%x: i32, %y: i32) -> i32 {{\n{body}\nreturn %sum : i32\n}}\n")
    diff = least(
        [mliri, "diff", "before.mlir", "after.mlir", f"--inputs={inputs}", "--report=diff.json"], variables=ONE_CORE
    )
    refined = json.loads(Path("diff.json").read_text())["inputs"]["refined"]

    campaign = ["--out=findings", "--opt=mlir-opt-22", "--seed=2", "--rounds=10", "--jobs=1", "--report=fuzz.json"]
    # The status is 1 if the campaign has found a miscompilation.
    fuzz = run([mliri, "fuzz", *campaign], statuses=(0, 1))
    programs = json.loads(Path("fuzz.json").read_text())["programs"]
    rows = [
        [
            "inputs that `diff` judges, for two `i32` functions of two arguments",
            figure(round(refined / diff.seconds, -4)),
        ],
        [
            "programs that `fuzz` judges, with the time of `mlir-opt` and of the reductions",
            figure(programs / fuzz.seconds),
        ],
    ]
    return table(["work", "in a second"], rows)


def stepping(mliri: str) -> str:
    loop: Command = [BENCHES / "loop.mlir", "--arg=200000"]
    flags = {
        "`run`": [],
        "`run --tier reference`": ["--tier=reference"],
        "`run --profile`": ["--profile"],
        "`run --html`": ["--html=page.html"],
        "`run --trace`": ["--trace", "--trace-file=/dev/null"],
        "`run --trace=json`": ["--trace=json", "--trace-file=/dev/null"],
    }
    costs = {name: least([mliri, "run", *loop, *more]) for name, more in flags.items()}
    costs["`debug`, with `continue` and then `reverse-step`"] = least([mliri, "debug", *loop], text="c\nrs\n")
    return table(["a loop of a million ops", "time"], [[name, duration(cost.seconds)] for name, cost in costs.items()])
