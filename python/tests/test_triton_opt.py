"""Triton's own pipeline as the compiler of `bisect` and `fuzz`."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

import mliri

TRITON_OPT = Path(sys.executable).with_name("mliri-triton-opt")
COMMAND = [sys.executable, "-c", "from mliri._command import main; main()"]
KERNEL = """
tt.func public @copy(%from: !tt.ptr<i32>, %to: !tt.ptr<i32>) {
  %value = tt.load %from : !tt.ptr<i32>
  tt.store %to, %value : !tt.ptr<i32>
  tt.return
}
"""


@pytest.fixture(autouse=True)
def triton(require):
    require("triton")


def test_each_stage_of_a_kernel_is_judged_on_generated_inputs():
    flags = [f"--opt={TRITON_OPT}", "--grid=1", "--inputs=4"]
    assert mliri.bisect(KERNEL, ["--triton-pipeline=num-warps=2"], flags=flags)["outcome"] == "ok"


def test_an_unknown_option_is_refused():
    with pytest.raises(mliri.Invalid, match="warps=2"):
        mliri.bisect(KERNEL, ["--triton-pipeline=warps=2"], flags=[f"--opt={TRITON_OPT}"])


def test_a_campaign_generates_kernels_that_triton_compiles(tmp_path):
    report = tmp_path / "report.json"
    words = ["fuzz", "--rounds=1", f"--opt={TRITON_OPT}", f"--out={tmp_path / 'found'}", f"--report={report}"]
    subprocess.run([*COMMAND, *words], check=False)
    counts = json.loads(report.read_text())
    assert counts["compilations"] - counts["refused"] - counts["inconclusive"] >= 12
    assert "tt.store" in counts["ops"]
