"""A campaign of `fuzz`, with a task for each round.

What a round finds depends on the findings before it, which hide their duplicates. So rounds run ahead with the findings
of the moment, and are merged in order. One that has found something, and did not know all findings before it, runs
again. Once the common faults are known, that is rare.
"""

import hashlib
import json
import os
import shutil
import tempfile
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import of_report
from ._tasks import Report, conclude, run_command

if TYPE_CHECKING:
    from distributed import Client, Future

#: The contents of files, by their paths within a folder.
Files = dict[str, bytes]

_COUNTS = ("programs", "defined", "compilations", "refused", "inconclusive", "duplicates")
#: How many rounds run ahead for each thread of the cluster, so that a slow one leaves no worker idle.
_ROUNDS_PER_THREAD = 4


@dataclass(frozen=True)
class Round:
    report: Report
    #: The `finding.json` files that it started with.
    known: Files
    #: Each new finding, by the path of its folder.
    findings: dict[str, Files]


def fuzz(
    client: "Client",
    out: str | os.PathLike[str],
    rounds: int,
    passes: Sequence[str] = (),
    *,
    flags: Sequence[str] = (),
    on_finding: Callable[[Path], object] | None = None,
) -> Report:
    """Brings the campaign in the folder `out` to `rounds` rounds. It then holds what `mliri fuzz -j 1` finds in those.

    `passes` is the pipeline, and `flags` are any further ones of the command, such as `--seed=3` or `--opt=PATH`.
    `on_finding` gets the folder of each finding as it comes. It raises `Mismatch` if `out` holds a miscompilation, and
    `Inconclusive` if no program could be judged.
    """
    folder = Path(out)
    words = [*flags, "--", *passes] if passes else list(flags)
    progress = Progress(folder, words)
    upcoming = deque(range(progress.rounds(), rounds))
    known = _descriptions(folder)
    running: deque[tuple[int, Future]] = deque()
    merged: list[Round] = []
    try:
        while upcoming or running:
            room = _ROUNDS_PER_THREAD * max(1, sum(client.nthreads().values())) - len(running)
            for _ in range(min(room, len(upcoming))):
                number = upcoming.popleft()
                running.append((number, client.submit(_run_round, number, words, known, pure=False)))
            number, task = running.popleft()
            result: Round = task.result()
            if result.findings and result.known != known:
                result = client.submit(_run_round, number, words, known, pure=False, priority=1).result()
            for name, files in result.findings.items():
                _publish(folder / name, files)
                if on_finding is not None:
                    on_finding(folder / name)
            if result.findings:
                known = _descriptions(folder)
            progress.save(number + 1)
            merged.append(result)
    finally:
        client.cancel([task for _, task in running])
    return _conclude(folder, merged)


class Progress:
    """How many rounds have been merged, in the format that the command keeps for a shard."""

    def __init__(self, folder: Path, words: Sequence[str]) -> None:
        name = hashlib.sha256(json.dumps(words).encode()).hexdigest()[:8]
        self.path = folder / f"progress-cluster-{name}.json"
        folder.mkdir(parents=True, exist_ok=True)

    def rounds(self) -> int:
        return int(json.loads(self.path.read_bytes())["rounds"]) if self.path.exists() else 0

    def save(self, rounds: int) -> None:
        draft = self.path.with_name(f".draft-{os.getpid()}.json")
        draft.write_text(json.dumps({"version": 1, "rounds": rounds}) + "\n")
        draft.replace(self.path)


def _run_round(number: int, words: Sequence[str], known: Files) -> Round:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "findings")
        _write(folder, known)
        # The first round of a shard is the round of that number.
        only_this = ["--shard", f"{number}/{number + 1}", "--rounds", "1", "--jobs", "1"]
        report, text = run_command("fuzz", ["--out", str(folder), *only_this, *words], Path(scratch))
        if report["outcome"] not in ("ok", "mismatch", "inconclusive") or "programs" not in report:
            raise of_report(report, text)
        new = [Path(finding) for finding in report["new_findings"]]
        findings = {str(it.relative_to(folder)): {file.name: file.read_bytes() for file in it.iterdir()} for it in new}
        return Round(report, known, findings)


def _descriptions(folder: Path) -> Files:
    """The `finding.json` files, without those of drafts."""
    paths = [*folder.glob("[!.]*/finding.json"), *folder.glob("crashes/[!.]*/finding.json")]
    return {str(path.relative_to(folder)): path.read_bytes() for path in paths}


def _write(folder: Path, files: Files) -> None:
    for name, contents in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(contents)


def _publish(finding: Path, files: Files) -> None:
    """The folder appears whole or not at all. One that is there already stays as it is."""
    if finding.exists():
        return
    draft = finding.with_name(f".draft-{os.getpid()}")
    shutil.rmtree(draft, ignore_errors=True)
    _write(draft, files)
    draft.rename(finding)


def _conclude(folder: Path, merged: Sequence[Round]) -> Report:
    counts = {name: sum(it.report[name] for it in merged) for name in _COUNTS}
    findings = [Path(name) for name in _descriptions(folder)]
    crashes = sum(finding.parts[0] == "crashes" for finding in findings)
    miscompilations = len(findings) - crashes
    fields = {
        **counts,
        "ops": sorted({op for it in merged for op in it.report["ops"]}),
        "miscompilations": miscompilations,
        "crashes": crashes,
        "new_findings": [str(folder / name) for it in merged for name in it.findings],
    }
    if miscompilations > 0:
        return conclude("mismatch", f"{folder} holds miscompilations: {miscompilations}", fields)
    if merged and all(it.report["outcome"] == "inconclusive" for it in merged):
        return conclude("inconclusive", merged[0].report["message"], fields)
    return conclude("ok", "", fields)
