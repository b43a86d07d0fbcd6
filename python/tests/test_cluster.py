"""Campaigns on a local cluster give what the command gives on one machine."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import mliri
from mliri import cluster

COMMAND = [sys.executable, "-c", "from mliri._command import main; main()"]
PEELING = ["--scf-for-loop-peeling=peel-front=true"]
FAULTY = Path(__file__).parents[2] / "docs" / "peeling.mlir"


@pytest.fixture
def client(require):
    distributed = require("distributed")
    if shutil.which("mlir-opt-22") is None:
        assert os.environ.get("CI") != "true", "mlir-opt-22 is not installed"
        pytest.skip("mlir-opt-22 is not installed")
    with distributed.Client(n_workers=2, threads_per_worker=1, dashboard_address=None) as client:
        yield client


def findings_in(folder):
    files = [file for file in folder.rglob("*") if file.is_file() and not file.name.startswith("progress-")]
    return {file.relative_to(folder): file.read_text() for file in files}


def kill_a_worker(client):
    os.kill(min(client.run(os.getpid).values()), signal.SIGKILL)


def test_fuzzing_finds_what_one_machine_does_though_a_worker_dies(client, tmp_path):
    flags = ["--opt=mlir-opt-22", str(FAULTY)]
    alone = [*COMMAND, "fuzz", "--out", tmp_path / "alone", "--rounds=4", "--jobs=1", *flags, "--", *PEELING]
    assert subprocess.run(alone, check=False).returncode == 1
    seen = []

    def on_finding(folder):
        seen.append(folder)
        kill_a_worker(client)

    with pytest.raises(mliri.Mismatch) as found:
        cluster.fuzz(client, tmp_path / "shared", 4, PEELING, flags=flags, on_finding=on_finding)
    assert findings_in(tmp_path / "shared") == findings_in(tmp_path / "alone")
    assert found.value.report["programs"] == 4 * 24
    assert found.value.report["new_findings"] == [str(folder) for folder in seen] != []

    with pytest.raises(mliri.Mismatch) as resumed:
        cluster.fuzz(client, tmp_path / "shared", 5, PEELING, flags=flags)
    assert resumed.value.report["programs"] == 24


def test_a_compiler_that_a_worker_lacks_is_an_error(client, tmp_path):
    with pytest.raises(mliri.Invalid, match="no-such-opt"):
        cluster.fuzz(client, tmp_path, 2, flags=["--opt=no-such-opt"])


def test_validating_gives_the_verdicts_of_one_machine_though_a_worker_dies(client, tmp_path):
    tests = tmp_path / "tests"
    tests.mkdir()
    for number, passes in enumerate(["--cse", PEELING[0], "--convert-scf-to-cf", "--lower-affine"]):
        (tests / f"{number}.mlir").write_text(f"// RUN: mlir-opt %s {passes}\n{FAULTY.read_text()}")
    (tests / "without-run-line.mlir").write_text(FAULTY.read_text())
    flags = ["--opt=mlir-opt-22", "--inputs=50", "--search-seconds=60"]
    subprocess.run([*COMMAND, "validate", tests, *flags, "--report", tmp_path / "alone.json"], check=False)
    alone = json.loads((tmp_path / "alone.json").read_text())
    seen = []

    def on_verdict(verdict):
        if not seen:
            kill_a_worker(client)
        seen.append(verdict)

    with pytest.raises(mliri.Mismatch) as found:
        cluster.validate(client, [tests], flags=flags, on_verdict=on_verdict)
    assert found.value.report["verdicts"] == alone["verdicts"]
    assert len(seen) == len(alone["verdicts"])
    assert cluster.validate(client, [tests / "2.mlir"], flags=flags)["outcome"] == "ok"
