#!/usr/bin/env python3
# mypy: disable-error-code="import-not-found,untyped-decorator"
"""Times Triton kernels in mliri and in Triton's own interpreter. It needs torch, Triton and mliri's Python package.

Each side runs in a process of its own, since it must be chosen before Triton is imported. No GPU is needed.
"""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

import torch
import triton
import triton.language as tl

REPEATS = 5
SMALL_LAUNCHES = 200


@triton.jit
def add(out: tl.tensor, x: tl.tensor, y: tl.tensor, n: tl.tensor, block: tl.constexpr) -> None:
    at = tl.program_id(0) * block + tl.arange(0, block)
    tl.store(out + at, tl.load(x + at, at < n) + tl.load(y + at, at < n), at < n)


@triton.jit
def softmax(out: tl.tensor, x: tl.tensor, n: tl.tensor, block: tl.constexpr) -> None:
    column = tl.arange(0, block)
    at = tl.program_id(0) * n + column
    row = tl.load(x + at, column < n, -float("inf"))
    powers = tl.exp(row - tl.max(row))
    tl.store(out + at, powers / tl.sum(powers), column < n)


@triton.jit
def matmul(out: tl.tensor, a: tl.tensor, b: tl.tensor, n: tl.tensor, tile: tl.constexpr, depth: tl.constexpr) -> None:
    rows = tl.program_id(0) * tile + tl.arange(0, tile)[:, None]
    columns = tl.program_id(1) * tile + tl.arange(0, tile)[None, :]
    steps = tl.arange(0, depth)
    left, right = a + rows * n + steps[None, :], b + steps[:, None] * n + columns
    total = tl.zeros((tile, tile), tl.float32)
    for done in range(0, n, depth):
        ahead = steps < n - done
        total = tl.dot(tl.load(left, ahead[None, :], 0.0), tl.load(right, ahead[:, None], 0.0), total)
        left, right = left + depth, right + depth * n
    tl.store(out + rows * n + columns, total)


def normal(*shape: int, dtype: Any = torch.float32) -> Any:
    return torch.randn(shape, generator=torch.Generator().manual_seed(0), dtype=dtype)


def cases() -> Iterator[tuple[str, Callable[[Any], Any], Any]]:
    """The name of each case, what launches it on an output, and what that must hold afterwards."""
    x = normal(1_000_000)
    y = x.flip(0)
    yield "add", lambda out: add[(triton.cdiv(len(x), 1024),)](out, x, y, len(x), 1024), x + y
    rows = normal(1000, 1000)
    yield "softmax", lambda out: softmax[(1000,)](out, rows, 1000, 1024), rows.softmax(1)
    a, b = normal(2, 512, 512, dtype=torch.float16)
    yield "matmul", lambda out: matmul[(8, 8)](out, a, b, 512, 64, 32), a.float() @ b.float()
    few = normal(100)
    yield "small launch", lambda out: add[(1,)](out, few, few, 100, 128), few + few


def measure() -> dict[str, float]:
    """The least CPU time of a launch of each case, in seconds. The first launch compiles, and is checked."""
    seconds = {}
    for name, launch, expected in cases():
        out = torch.zeros_like(expected)
        launch(out)
        torch.testing.assert_close(out, expected, rtol=1e-3, atol=2e-3)
        launches = SMALL_LAUNCHES if name == "small launch" else 1
        times = []
        for _ in range(REPEATS):
            start = time.process_time()
            for _ in range(launches):
                launch(out)
            times.append((time.process_time() - start) / launches)
        seconds[name] = min(times)
    return seconds


def measure_with(*python_words: str, **variables: str) -> dict[str, float]:
    command = [sys.executable, *python_words, __file__, "--measure"]
    environment = {**os.environ, "OMP_NUM_THREADS": "1", **variables}
    return dict(json.loads(subprocess.check_output(command, env=environment)))


def compare(stages: list[str]) -> None:
    theirs = measure_with(TRITON_INTERPRET="1")
    for stage in stages:
        for name, ours in measure_with("-m", "mliri", "--stage", stage).items():
            times = f"mliri {ours * 1e3:.2f} ms, Triton {theirs[name] * 1e3:.2f} ms"
            print(f"{name} at {stage}: {times}, {theirs[name] / ours:.1f} times as fast", flush=True)


if __name__ == "__main__":
    if sys.argv[1:] == ["--measure"]:
        json.dump(measure(), sys.stdout)
    else:
        compare(sys.argv[1:] or ["tt", "ttg"])
