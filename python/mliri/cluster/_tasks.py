"""Running the command on a worker."""

import json
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..errors import Error, of_report

Report = dict[str, Any]

_COMMAND = [sys.executable, "-c", "from mliri._command import main; main()"]


def run_command(command: str, words: Sequence[str], scratch: Path) -> tuple[Report, str]:
    """Gives the report, and the text that goes with it.

    It is a process of its own, since the command takes over Ctrl-C and the standard streams.
    """
    report = scratch / "report.json"
    line = [*_COMMAND, command, "--report", str(report), *words]
    finished = subprocess.run(line, capture_output=True, text=True, errors="replace", check=False)
    if not report.exists():
        raise Error(f"`mliri {command}` ended with status {finished.returncode} and no report\n{finished.stderr}")
    return json.loads(report.read_bytes()), finished.stderr


def conclude(outcome: str, message: str, fields: Report) -> Report:
    """The report of a whole campaign. Any outcome but `ok` is raised."""
    report = {"version": 1, "outcome": outcome, **fields}
    if outcome != "ok":
        raise of_report({**report, "message": message}, message)
    return report
