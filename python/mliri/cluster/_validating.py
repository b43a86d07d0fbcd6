"""`validate`, with a task for each test."""

import os
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import of_report
from ._tasks import Report, conclude, run_command

if TYPE_CHECKING:
    from distributed import Client


def validate(
    client: "Client",
    paths: Sequence[str | os.PathLike[str]],
    *,
    flags: Sequence[str] = (),
    on_verdict: Callable[[Report], object] | None = None,
) -> Report:
    """Judges the tests at `paths`, which may be folders, and gives the report that `mliri validate` would.

    `flags` are any further ones of the command, such as `--opt=PATH`, but not `--out-dir`. `on_verdict` gets each
    verdict as it comes. It raises `Mismatch` if there is a new one, and `Inconclusive` if no changed function was judged.
    """
    from distributed import as_completed

    if any(flag.partition("=")[0] == "--out-dir" for flag in flags):
        raise ValueError("workers would overwrite each other's files in --out-dir; run the command on the test instead")
    tests = [test for path in paths for test in _tests_at(Path(path).absolute())]
    tasks = client.map(_judge, tests, flags=flags, pure=False)
    try:
        for _, report in as_completed(tasks, with_results=True):
            for verdict in report["verdicts"]:
                if on_verdict is not None:
                    on_verdict(verdict)
        reports = client.gather(tasks)
    finally:
        client.cancel(tasks)
    verdicts = [verdict for report in reports for verdict in report["verdicts"]]
    skipped = [part for report in reports for part in report["skipped"]]
    return conclude(*_outcome(verdicts, skipped), {"verdicts": verdicts, "skipped": skipped})


def _tests_at(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    return sorted(test for test in path.rglob("*") if test.suffix in (".mlir", ".ll") and not test.is_dir())


def _judge(test: Path, flags: Sequence[str]) -> Report:
    with tempfile.TemporaryDirectory() as scratch:
        report, text = run_command("validate", [*flags, str(test)], Path(scratch))
    if "verdicts" not in report:
        raise of_report(report, text)
    return report


def _outcome(verdicts: Sequence[Report], skipped: Sequence[Report]) -> tuple[str, str]:
    """The outcome and its message, by the rule of the command."""
    new = [it for it in verdicts if it["outcome"] == "mismatch" and not it["known"]]
    if new:
        return "mismatch", "\n".join(f"{it['file']}:{it['line']}: @{it['function']} {it['message']}" for it in new)
    if not verdicts and not skipped:
        return "invalid", "no test has a function and a RUN line that compiles it"
    outcomes = {it["outcome"] for it in verdicts}
    if outcomes != {"unchanged"} and not outcomes & {"ok", "mismatch"}:
        return "inconclusive", "no changed function could be judged"
    return "ok", ""
