import os
import shlex
import shutil
import signal
import threading
from pathlib import Path

import numpy as np
import pytest

import mliri

EXAMPLES = Path(__file__).parents[2] / "examples"


def halving(op, by):
    return f"""
        func.func @halve(%x: i32) -> i32 {{
          %c = arith.constant {by} : i32
          %y = arith.{op} %x, %c : i32
          return %y : i32
        }}"""


def test_a_sound_change_gives_its_report_and_prints_nothing(capfd):
    report = mliri.diff(halving("divui", 2), halving("shrui", 1))
    assert report["outcome"] == "ok" and report["functions"] == ["halve"]
    assert capfd.readouterr() == ("", "")


def test_a_mismatch_has_a_command_that_shows_it_again(python):
    with pytest.raises(mliri.Mismatch) as caught:
        mliri.diff(halving("divsi", 2), halving("shrsi", 1))
    words = shlex.split(caught.value.report["replay"])
    assert python("-c", "from mliri._command import main; main()", *words[1:]).returncode == 1


def test_given_arguments_are_the_only_input():
    before, after = halving("divsi", 2), halving("shrsi", 1)
    assert mliri.diff(before, after, "halve", [7])["outcome"] == "ok"
    with pytest.raises(mliri.Mismatch):
        mliri.diff(before, after, "halve", [-7])


def test_given_arrays_that_overlap_share_their_memory():
    def returning(value):
        return f"""
            llvm.func @f(%a: !llvm.ptr, %b: !llvm.ptr) -> i32 {{
              %one = llvm.mlir.constant(1 : i32) : i32
              %old = llvm.load %b : !llvm.ptr -> i32
              llvm.store %one, %a : i32, !llvm.ptr
              %new = llvm.load %b : !llvm.ptr -> i32
              llvm.return {value} : i32
            }}"""

    whole = np.zeros(3, np.int32)
    assert mliri.diff(returning("%new"), returning("%old"), "f", [whole[:2], whole[1:]])["outcome"] == "ok"
    with pytest.raises(mliri.Mismatch):
        mliri.diff(returning("%new"), returning("%old"), "f", [whole[1:], whole[1:2]])
    assert not whole.any()


def test_bisect_names_the_pass_in_a_log():
    stages = [("cse", halving("divsi", 2)), ("shift", halving("shrsi", 1))]
    log = "".join(f"// -----// IR Dump After {name} //----- //\n{text}\n" for name, text in stages)
    with pytest.raises(mliri.Mismatch) as caught:
        mliri.bisect(halving("divsi", 2), dump=log)
    assert caught.value.report["pass"] == "shift"


def test_bisect_runs_the_compiler():
    if not shutil.which("mlir-opt-22") and os.environ.get("CI") != "true":
        pytest.skip("mlir-opt-22 is not installed")
    with pytest.raises(mliri.Mismatch) as caught:
        mliri.bisect(EXAMPLES.parent / "docs/peeling.mlir", ["--cse", "--scf-for-loop-peeling=peel-front=true"])
    assert "peeling" in caught.value.report["pass"]


def test_a_wrong_flag_is_invalid():
    with pytest.raises(mliri.Invalid, match="--nonsense"):
        mliri.diff(halving("divui", 2), halving("shrui", 1), flags=["--nonsense"])


def test_ctrl_c_ends_a_comparison():
    spin = "func.func @spin(%x: i32) {{ {} cf.br ^again ^again: cf.br ^again }}"
    threading.Timer(0.05, os.kill, [os.getpid(), signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        mliri.diff(spin.format(""), spin.format("vector.print %x : i32"), "spin", [1], max_steps=2**60)
