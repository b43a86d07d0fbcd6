#!/usr/bin/env python3
# mypy: disable-error-code="import-not-found,untyped-decorator"
"""Runs kernels of the kinds that Triton's tutorials teach through mliri. Needs `triton==3.6.0` and `numpy<2.4`.

    triton_side_by_side.py stages MLIRI   small shapes at the tt, ttg and LLVM stages, checked against NumPy
    triton_side_by_side.py speed MLIRI    large shapes at the tt stage, timed beside Triton's own interpreter

Neither needs a GPU.
"""

import multiprocessing
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import Executor, ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget

REPEATS = 3
TYPES = {"float32": "*fp32", "float16": "*fp16"}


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


@triton.jit
def dropout(out: tl.tensor, x: tl.tensor, n: tl.tensor, block: tl.constexpr) -> None:
    at = tl.program_id(0) * block + tl.arange(0, block)
    tl.store(out + at, tl.where(tl.rand(7, at) > 0.5, 2 * tl.load(x + at, at < n), 0.0), at < n)


@triton.jit
def layer_norm(out: tl.tensor, x: tl.tensor, gain: tl.tensor, n: tl.tensor, block: tl.constexpr) -> None:
    column = tl.arange(0, block)
    at, inside = tl.program_id(0) * n + column, column < n
    row = tl.load(x + at, inside, 0.0)
    centred = tl.where(inside, row - tl.sum(row) / n, 0.0)
    deviation = tl.sqrt(tl.sum(centred * centred) / n + 1e-5)
    tl.store(out + at, centred / deviation * tl.load(gain + column, inside), inside)


@triton.jit
def attention(out: tl.tensor, q: tl.tensor, k: tl.tensor, v: tl.tensor, n: tl.tensor, tile: tl.constexpr) -> None:
    keys = tl.make_tensor_descriptor(k, [n, tile], [tile, 1], [tile, tile])
    values = tl.make_tensor_descriptor(v, [n, tile], [tile, 1], [tile, tile])
    first = tl.program_id(0) * tile
    queries = tl.make_tensor_descriptor(q, [n, tile], [tile, 1], [tile, tile]).load([first, 0])
    peak, weight = tl.full((tile,), -float("inf"), tl.float32), tl.zeros((tile,), tl.float32)
    total = tl.zeros((tile, tile), tl.float32)
    for done in range(0, n, tile):
        scores = tl.dot(queries, keys.load([done, 0]).T) * 0.125
        higher = tl.maximum(peak, tl.max(scores, 1))
        powers, decay = tl.exp(scores - higher[:, None]), tl.exp(peak - higher)
        total = tl.dot(powers.to(tl.float16), values.load([done, 0]), total * decay[:, None])
        peak, weight = higher, weight * decay + tl.sum(powers, 1)
    tl.make_tensor_descriptor(out, [n, tile], [tile, 1], [tile, tile]).store([first, 0], total / weight[:, None])


class HostTensor:
    """As much of a PyTorch tensor as Triton's interpreter uses. It is its own storage, and is never copied."""

    def __init__(self, array: Any) -> None:
        self.array, self.dtype = array, array.dtype.name

    def data_ptr(self) -> int:
        return int(self.array.ctypes.data)

    def __getattr__(self, name: str) -> Any:
        if name in ("untyped_storage", "cpu", "new_empty", "set_", "copy_", "storage_offset", "size", "stride"):
            return lambda *_, **__: self
        raise AttributeError(name)


@dataclass
class Case:
    name: str
    grid: tuple[int, ...]
    inputs: list[Any]
    n: int
    constants: dict[str, int]
    expected: Any

    def compile(self) -> Any:
        kernel = globals()[self.name]
        types = ["*fp32", *(TYPES[array.dtype.name] for array in self.inputs), "i32"]
        signature = dict(zip(kernel.arg_names, types + ["constexpr"] * len(self.constants), strict=True))
        aligned = {(index,): [["tt.divisibility", 16]] for index in range(len(types) - (self.n % 16 != 0))}
        source = triton.compiler.ASTSource(kernel, signature, self.constants, aligned)
        return triton.compile(source, target=GPUTarget("cuda", 90, 32))

    def check(self, actual: Any) -> None:
        np.testing.assert_allclose(actual, self.expected, rtol=1e-3, atol=2e-3)

    def interpret(self) -> tuple[Any, float]:
        """The result of Triton's interpreter, and its CPU time. Only the process of `interpreter` can run this."""
        out, start = np.zeros(self.expected.shape, np.float32), time.process_time()
        globals()[self.name][self.grid](*map(HostTensor, [out, *self.inputs]), self.n, **self.constants)
        return out, time.process_time() - start

    def run(self, mliri: str, text: str, folder: Path) -> tuple[Any, float]:
        """The result of `mliri run`, and the CPU time of its whole process."""
        scratch = [np.zeros(1 << 14, np.uint8)] * 2 if "llvm.func" in text else []
        command = [mliri, "run", "-", "--entry", self.name, "--grid", ",".join(map(str, self.grid))]
        for index, value in enumerate([np.zeros(self.expected.shape, np.float32), *self.inputs, self.n, *scratch]):
            if isinstance(value, np.ndarray):
                np.save(folder / f"in{index}.npy", value)
            command += ["--arg", str(value) if isinstance(value, int) else f"@{folder}/in{index}.npy"]
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        subprocess.run([*command, "--out-dir", folder], input=text, text=True, check=True)
        return np.load(folder / "arg0.npy"), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def normal(*shape: int, dtype: str = "float32") -> Any:
    return np.random.default_rng([len(shape), *shape]).standard_normal(shape).astype(dtype)


def row_softmax(x: Any) -> Any:
    powers = np.exp(x - x.max(1, keepdims=True))
    return powers / powers.sum(1, keepdims=True)


def basic_cases(length: int, rows: int, columns: int, side: int) -> Iterator[Case]:
    x = normal(length)
    yield Case("add", (triton.cdiv(length, 1024),), [x, x[::-1].copy()], length, {"block": 1024}, x + x[::-1])
    x = normal(rows, columns)
    yield Case("softmax", (rows,), [x], columns, {"block": triton.next_power_of_2(columns)}, row_softmax(x))
    a, b = normal(2, side, side, dtype="float16")
    product = a.astype(np.float32) @ b.astype(np.float32)
    yield Case("matmul", (side // 64, side // 64), [a, b], side, {"tile": 64, "depth": 32}, product)


def interpreter() -> Executor:
    """A process with `TRITON_INTERPRET=1`, which must be set before Triton is imported."""
    os.environ["TRITON_INTERPRET"] = "1"
    process = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
    process.submit(int).result()
    del os.environ["TRITON_INTERPRET"]
    return process


def small_cases() -> Iterator[Case]:
    yield from basic_cases(2000, 3, 200, 128)
    x, gain = normal(3, 200), normal(200)
    normalised = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-5) * gain
    yield Case("layer_norm", (3,), [x, gain], 200, {"block": 256}, normalised)
    q, k, v = inputs = normal(3, 128, 64, dtype="float16")
    attended = row_softmax(q.astype(np.float32) @ k.astype(np.float32).T / 8) @ v
    yield Case("attention", (2,), list(inputs), 128, {"tile": 64}, attended)
    case = Case("dropout", (2,), [gain], 200, {"block": 128}, gain)
    with interpreter() as process:
        case.expected = process.submit(case.interpret).result()[0]
    yield case


def lowered(case: Case) -> str:
    """The last module that Triton's pipeline dumps. Its cache holds only LLVM IR from there on."""
    with tempfile.TemporaryFile("w+") as log:
        saved = os.dup(2)
        os.dup2(log.fileno(), 2)
        os.environ.update(MLIR_ENABLE_DUMP="1", TRITON_ALWAYS_COMPILE="1")
        try:
            case.compile()
        finally:
            os.dup2(saved, 2)
            del os.environ["MLIR_ENABLE_DUMP"], os.environ["TRITON_ALWAYS_COMPILE"]
        log.seek(0)
        return str(log.read().rpartition("//----- //")[2])


def stages(mliri: str, folder: Path) -> None:
    for case in small_cases():
        last, assembly = lowered(case), case.compile().asm
        for stage, text in [("tt", assembly["ttir"]), ("ttg", assembly["ttgir"]), ("llvm", last)]:
            case.check(case.run(mliri, text, folder)[0])
            print(f"{case.name} at {stage}: ok", flush=True)


def speed(mliri: str, folder: Path) -> None:
    process = interpreter()
    for case in basic_cases(1_000_000, 1000, 1000, 512):
        text = case.compile().asm["ttir"]
        runs = [(case.run(mliri, text, folder), process.submit(case.interpret).result()) for _ in range(REPEATS)]
        for result, _ in runs[0]:
            case.check(result)
        ours, theirs = (min(pair[side][1] for pair in runs) for side in (0, 1))
        print(f"{case.name}: mliri {ours:.3f} s, Triton {theirs:.3f} s, {theirs / ours:.1f}x", flush=True)


if __name__ == "__main__":
    if len(sys.argv) != 3 or sys.argv[1] not in ("stages", "speed"):
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as scratch_folder:
        {"stages": stages, "speed": speed}[sys.argv[1]](sys.argv[2], Path(scratch_folder))
