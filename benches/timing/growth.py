"""How CPU time and peak memory grow when one dimension of the work grows tenfold."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from .measuring import ONE_CORE, Command, least, peak_megabytes, require
from .tables import duration, figure, megabytes, table


def long_file(count: int) -> Iterator[str]:
    """Functions that each run once, so that all are read, verified and decoded."""
    for number in range(count):
        yield f"func.func @f{number}(%v0: i32) -> i32 {{\n  %c = arith.constant {number} : i32\n"
        for step in range(25):
            yield f"  %v{step + 1} = arith.{('addi', 'xori', 'muli')[step % 3]} %v{step}, %c : i32\n"
        yield "  return %v25 : i32\n}\n"
    yield "func.func @main() -> i32 {\n  %v0 = arith.constant 1 : i32\n"
    for number in range(count):
        yield f"  %v{number + 1} = call @f{number}(%v{number}) : (i32) -> i32\n"
    yield f"  return %v{count} : i32\n}}\n"


def main_of(count: int, body: str) -> Iterator[str]:
    constants = "".join(f"%{name} = arith.constant {n} : index\n" for name, n in (("c0", 0), ("c1", 1), ("n", count)))
    yield f"func.func @main() {{\n{constants}{body}\nreturn\n}}\n"


def long_loop(count: int) -> Iterator[str]:
    body = """%sum = scf.for %i = %c0 to %n step %c1 iter_args(%before = %c0) -> index {
      %square = arith.muli %i, %i : index
      %mixed = arith.xori %square, %before : index
      %after = arith.addi %mixed, %i : index
      scf.yield %after : index
    }"""
    return main_of(count // 4, body)


def many_allocations(count: int) -> Iterator[str]:
    """Builds a linked list, and frees it."""
    yield "llvm.func @malloc(i64) -> !llvm.ptr\nllvm.func @free(!llvm.ptr)\n"
    body = """%null = llvm.mlir.zero : !llvm.ptr
    %size = arith.constant 32 : i64
    %list = scf.for %i = %c0 to %n step %c1 iter_args(%rest = %null) -> !llvm.ptr {
      %node = llvm.call @malloc(%size) : (i64) -> !llvm.ptr
      llvm.store %rest, %node : !llvm.ptr, !llvm.ptr
      scf.yield %node : !llvm.ptr
    }
    %end = scf.for %i = %c0 to %n step %c1 iter_args(%node = %list) -> !llvm.ptr {
      %rest = llvm.load %node : !llvm.ptr -> !llvm.ptr
      llvm.call @free(%node) : (!llvm.ptr) -> ()
      scf.yield %rest : !llvm.ptr
    }"""
    yield from main_of(count, body)


def large_grid(count: int) -> Iterator[str]:
    body = """%size = arith.constant 250 : index
    %blocks = arith.divui %n, %size : index
    %buffer = memref.alloc(%n) : memref<?xindex>
    gpu.launch blocks(%bx, %by, %bz) in (%gx = %blocks, %gy = %c1, %gz = %c1)
               threads(%tx, %ty, %tz) in (%sx = %size, %sy = %c1, %sz = %c1) {
      %own = gpu.global_id x
      %neighbour = arith.xori %own, %c1 : index
      memref.store %own, %buffer[%own] : memref<?xindex>
      gpu.barrier
      %value = memref.load %buffer[%neighbour] : memref<?xindex>
      gpu.terminator
    }"""
    return main_of(count, body)


def many_threads(count: int) -> Iterator[str]:
    """Starts them all, and then joins them."""
    yield """llvm.func @pthread_create(!llvm.ptr, !llvm.ptr, !llvm.ptr, !llvm.ptr) -> i32
    llvm.func @pthread_join(i64, !llvm.ptr) -> i32
    llvm.func @work(%cell: !llvm.ptr) -> !llvm.ptr {
      llvm.store %cell, %cell : !llvm.ptr, !llvm.ptr
      llvm.return %cell : !llvm.ptr
    }\n"""
    body = """%null = llvm.mlir.zero : !llvm.ptr
    %work = llvm.mlir.addressof @work : !llvm.ptr
    %count = arith.index_cast %n : index to i64
    %zero = arith.constant 0 : i64
    %one = arith.constant 1 : i64
    %handles = llvm.alloca %count x i64 : (i64) -> !llvm.ptr
    %cells = llvm.alloca %count x i64 : (i64) -> !llvm.ptr
    scf.for %i = %zero to %count step %one : i64 {
      %place = llvm.getelementptr %handles[%i] : (!llvm.ptr, i64) -> !llvm.ptr, i64
      %cell = llvm.getelementptr %cells[%i] : (!llvm.ptr, i64) -> !llvm.ptr, i64
      llvm.call @pthread_create(%place, %null, %work, %cell) : (!llvm.ptr, !llvm.ptr, !llvm.ptr, !llvm.ptr) -> i32
    }
    scf.for %i = %zero to %count step %one : i64 {
      %place = llvm.getelementptr %handles[%i] : (!llvm.ptr, i64) -> !llvm.ptr, i64
      %handle = llvm.load %place : !llvm.ptr -> i64
      llvm.call @pthread_join(%handle, %null) : (i64, !llvm.ptr) -> i32
    }"""
    yield from main_of(count, body)


def many_tasks(count: int) -> Iterator[str]:
    body = """%buffer = memref.alloc(%n) : memref<?xindex>
    %group = async.create_group %n : !async.group
    scf.for %i = %c0 to %n step %c1 {
      %token = async.execute {
        memref.store %i, %buffer[%i] : memref<?xindex>
        async.yield
      }
      %rank = async.add_to_group %token, %group : !async.token
    }
    async.await_all %group"""
    return main_of(count, body)


def large_tensor(count: int) -> Iterator[str]:
    body = """%half = arith.constant 0.5 : f32
    %empty = tensor.empty(%n) : tensor<?xf32>
    %filled = linalg.fill ins(%half : f32) outs(%empty : tensor<?xf32>) -> tensor<?xf32>
    %marked = tensor.insert %half into %filled[%c0] : tensor<?xf32>
    %squares = arith.mulf %marked, %marked : tensor<?xf32>
    %zero = arith.constant dense<0.0> : tensor<f32>
    %sum = linalg.dot ins(%squares, %marked : tensor<?xf32>, tensor<?xf32>) outs(%zero : tensor<f32>) -> tensor<f32>"""
    return main_of(count, body)


class Dimension(NamedTuple):
    name: str
    program: Callable[[int], Iterator[str]]
    size: int


DIMENSIONS = [
    Dimension("functions in the file, of 1 kB each", long_file, 2_000),
    Dimension("steps", long_loop, 40_000_000),
    Dimension("live allocations", many_allocations, 100_000),
    Dimension("threads of a grid", large_grid, 100_000),
    Dimension("POSIX threads", many_threads, 6_000),
    Dimension("async tasks", many_tasks, 6_000),
    Dimension("elements of a tensor", large_tensor, 4_000_000),
]


def measure(mliri: str, program: Iterator[str]) -> tuple[float, float]:
    """The CPU seconds and the peak megabytes of a program on one core."""
    Path("program.mlir").write_text("".join(program))
    command: Command = [mliri, "run", "program.mlir"]
    return least(command, runs=5, variables=ONE_CORE).seconds, peak_megabytes(command, variables=ONE_CORE)


def growth(mliri: str) -> str:
    require("time")
    rows = []
    for name, program, size in DIMENSIONS:
        time, memory = measure(mliri, program(size))
        more_time, more_memory = measure(mliri, program(10 * size))
        times = [duration(time), duration(more_time), figure(more_time / time)]
        memories = [megabytes(memory), megabytes(more_memory), figure(more_memory / memory)]
        rows.append([name, f"{size:,}", *times, *memories])
    return table(["what grows", "from", "time", "at ten times", "ratio", "memory", "at ten times", "ratio"], rows)
