"""Running a command, and finding what it costs."""

import contextlib
import os
import resource
import shutil
import struct
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

BENCHES = Path(__file__).resolve().parent.parent
PROJECT = BENCHES.parent
ONE_CORE = {"RAYON_NUM_THREADS": "1"}
TIMEOUT_SECONDS = 300

Command = Sequence[str | Path]


class Missing(Exception):
    """A measurement needs something that this machine lacks. The message names it."""


class Failed(Exception):
    """A command failed or gave a wrong answer, so its time means nothing."""


class Cost(NamedTuple):
    """The seconds of CPU time and of elapsed time that a command took, and its standard output."""

    seconds: float
    elapsed: float
    printed: str


def require(*tools: str) -> None:
    missing = [tool for tool in tools if not shutil.which(tool)]
    if missing:
        raise Missing(", ".join(f"`{tool}`" for tool in missing))


def locate(program: str) -> str:
    """The absolute path of a program, which stays right inside a scratch folder."""
    found = shutil.which(program)
    if not found:
        raise SystemExit(f"there is no program at {program}")
    return os.path.abspath(found)


@contextlib.contextmanager
def scratch_folder() -> Iterator[None]:
    """Makes a temporary folder the current one."""
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        yield


def children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run(command: Command, *, text: str = "", variables: Mapping[str, str] = {}, statuses: Sequence[int] = (0,)) -> Cost:
    """Runs a command once, with `text` as its standard input."""
    environment = {**os.environ, **variables}
    seconds_before = children_seconds()
    start = time.perf_counter()
    try:
        done = subprocess.run(
            command, input=text, env=environment, capture_output=True, text=True, timeout=TIMEOUT_SECONDS, check=False
        )
    except subprocess.TimeoutExpired:
        raise Failed(f"{Path(command[0]).name} took more than {TIMEOUT_SECONDS} s") from None
    elapsed = time.perf_counter() - start
    if done.returncode not in statuses:
        raise Failed(f"{Path(command[0]).name} ended with status {done.returncode}: {done.stderr.strip()[-500:]}")
    return Cost(children_seconds() - seconds_before, elapsed, done.stdout)


def least(command: Command, *, runs: int = 3, text: str = "", variables: Mapping[str, str] = {}) -> Cost:
    """The run with the least CPU time, since noise only ever adds to it."""
    return min(run(command, text=text, variables=variables) for _ in range(runs))


def peak_megabytes(command: Command, *, variables: Mapping[str, str] = {}) -> float:
    """GNU time starts the command, because a child of this script would inherit the script's own peak."""
    run(["time", "--format=%M", "--output=peak.txt", *command], variables=variables)
    return int(Path("peak.txt").read_text()) / 1024


def write_npy(path: str, values: Sequence[float], shape: tuple[int, ...] | None = None, code: str = "f") -> str:
    """Writes floats of the `struct` module's type `code`, and gives the word that passes them to `--arg`."""
    fields = {"descr": f"<f{struct.calcsize(code)}", "fortran_order": False, "shape": shape or (len(values),)}
    header = repr(fields).ljust(117) + "\n"
    data = struct.pack(f"<{len(values)}{code}", *values)
    Path(path).write_bytes(b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header.encode() + data)
    return f"--arg=@{path}"
