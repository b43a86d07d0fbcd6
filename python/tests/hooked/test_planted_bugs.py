"""Each bug is reported at its Python line, and its mended twin runs in silence."""

import pytest
import torch
import triton
import triton.language as tl
from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.nvidia import hopper
from triton.experimental.gluon.nvidia.hopper import TensorDescriptor

import mliri

pytestmark = pytest.mark.filterwarnings("error::mliri.ProgramWarning")


def test_a_missing_mask(stage, reported):
    @triton.jit
    def clear(x, n):
        offsets = tl.arange(0, 128)
        tl.store(x + offsets, 0.0, offsets < n)  # here

    x = torch.ones(100, device="cuda")
    clear[(1,)](x, 100)
    with reported(clear, "out-of-bounds"):
        clear[(1,)](x, 128)


def test_an_offset_that_overflows_32_bits(stage, reported):
    @triton.jit
    def clear(x, row, stride, bias, WIDE: tl.constexpr):
        if WIDE:
            row = row.to(tl.int64)
        tl.store(x + row * stride - bias, 0.0)  # here

    x = torch.ones(1, device="cuda")
    clear[(1,)](x, 3, 2**30, 3 * 2**30, WIDE=True)
    with reported(clear, "out-of-bounds"):
        clear[(1,)](x, 3, 2**30, 3 * 2**30, WIDE=False)


def test_a_missing_barrier(reported, options):
    @triton.jit
    def reverse(scratch, out, BARRIER: tl.constexpr):
        offsets = tl.arange(0, 128)
        tl.store(scratch + offsets, offsets)
        if BARRIER:
            tl.debug_barrier()
        tl.store(out + offsets, tl.load(scratch + 127 - offsets))  # here

    scratch, out = torch.zeros(2, 128, dtype=torch.int32, device="cuda")
    reverse[(1,)](scratch, out, BARRIER=True)
    assert out.tolist() == list(reversed(range(128)))
    with reported(reverse, "data-race"):
        reverse[(1,)](scratch, out, BARRIER=False)

    # Before layouts are chosen, one thread does it all.
    options(check_compiler=True)
    with pytest.raises(mliri.Mismatch) as caught:
        triton.jit(reverse.fn)[(1,)](scratch, out, BARRIER=False)
    assert caught.value.report["pass"] == "convert-triton-to-tritongpu"


def test_a_race_between_programs(stage, reported):
    @triton.jit
    def claim(out, stride):
        tl.store(out + tl.program_id(0) * stride, tl.program_id(0))  # here

    out = torch.empty(4, dtype=torch.int32, device="cuda")
    claim[(2,)](out, 2)
    with reported(claim, "data-race"):
        claim[(2,)](out, 0)


@triton.jit
def accumulate(out, n):
    offsets = tl.arange(0, 16)
    old = tl.load(out + offsets, offsets < n)  # here
    tl.store(out + offsets, old + 1, offsets < n)


@triton.jit
def fill(out, n):
    tl.store(out + tl.arange(0, 16), 1, tl.arange(0, 16) < n)


@pytest.mark.parametrize("dtype", [torch.float32, torch.int8])
def test_a_read_of_unwritten_output(stage, reported, dtype):
    out = torch.empty(16, dtype=dtype, device="cuda")
    fill[(1,)](out, 5)
    accumulate[(1,)](out, 5)
    with reported(accumulate, "poison-use"):
        accumulate[(1,)](out, 6)
    out[5:] = 1
    accumulate[(1,)](out, 16)
    assert out.tolist() == [3] * 5 + [2] * 11


def test_an_atomic_sum_into_unwritten_output(stage, reported):
    @triton.jit
    def total(out):
        tl.atomic_add(out, 1.0)  # here

    total[(2,)](torch.empty(1, device="cuda").zero_())
    with reported(total, "poison-use"):
        total[(2,)](torch.empty(1, device="cuda"))


def test_the_script_is_told_when_it_looks_at_unwritten_output():
    out = torch.empty(16, device="cuda")
    fill[(1,)](out, 12)
    assert out[:12].tolist() == [1] * 12
    with pytest.warns(mliri.ProgramWarning, match="4 of the 16 elements"):
        out.tolist()


def test_a_stride_into_a_neighbouring_view(stage, reported, options):
    @triton.jit
    def copy(source, target, source_stride, target_stride):
        row, columns = tl.program_id(0), tl.arange(0, 16)
        values = tl.load(source + row * source_stride + columns)  # here
        tl.store(target + row * target_stride + columns, values)

    left, right = torch.randn(4, 32, device="cuda").chunk(2, dim=1)
    copy[(4,)](left, right, 32, 32)
    assert torch.equal(left, right)
    with reported(copy, "out-of-bounds"):
        copy[(4,)](left, right, 16, 32)
    options(stage=stage, whole_storage=True)
    copy[(4,)](left, torch.empty(4, 16, device="cuda"), 16, 16)


SHARED = gl.constexpr(gl.NVMMASharedLayout(swizzle_byte_width=128, element_bitwidth=16, rank=2))
BLOCKED = gl.constexpr(gl.BlockedLayout([1, 8], [4, 8], [4, 1], [1, 0]))
ACCUMULATOR = gl.constexpr(gl.NVMMADistributedLayout([3, 0], [4, 1], [16, 64, 16]))


# Triton 3.6 has only the longer name.
store_by_tma = getattr(hopper.tma, "async_store", None) or hopper.tma.async_copy_shared_to_global


@gluon.jit
def square_offsets(layout: gl.constexpr):
    rows = gl.arange(0, 64, gl.SliceLayout(1, layout))
    return rows[:, None] * 64 + gl.arange(0, 64, gl.SliceLayout(0, layout))[None, :]


@pytest.mark.parametrize("stage", ["ttg", "llvm"], indirect=True)
def test_a_missing_wait_for_a_product(stage, reported):
    @gluon.jit
    def square(x, out, WAIT: gl.constexpr):
        shared = gl.allocate_shared_memory(gl.float16, [64, 64], SHARED, gl.load(x + square_offsets(BLOCKED)))
        hopper.fence_async_shared()
        sums = hopper.warpgroup_mma(shared, shared, gl.zeros([64, 64], gl.float32, ACCUMULATOR), is_async=True)
        if WAIT:
            sums = hopper.warpgroup_mma_wait(0, deps=[sums])
        else:
            sums = hopper.warpgroup_mma_wait(1, deps=[sums])
        gl.store(out + square_offsets(ACCUMULATOR), sums)  # here

    x = torch.randint(-3, 4, (64, 64), device="cuda").half()
    out = torch.empty(64, 64, device="cuda")
    square[(1,)](x, out, WAIT=True)
    assert torch.equal(out, x.float() @ x.float())
    with reported(square, None):
        square[(1,)](x, out, WAIT=False)


@pytest.mark.parametrize("stage", ["ttg", "llvm"], indirect=True)
def test_a_missing_proxy_fence(stage, reported):
    if not triton.__version__.startswith("3.6"):
        pytest.skip("the lowering adds this fence")

    @gluon.jit
    def copy(x, target, FENCE: gl.constexpr):
        shared = gl.allocate_shared_memory(gl.float16, [64, 64], SHARED, gl.load(x + square_offsets(BLOCKED)))
        if FENCE:
            hopper.fence_async_shared()
        store_by_tma(target, [0, 0], shared)  # here
        hopper.tma.store_wait(0)

    x = torch.randn(64, 64, device="cuda").half()
    out = torch.empty_like(x)
    target = TensorDescriptor.from_tensor(out, [64, 64], SHARED.value)
    copy[(1,)](x, target, FENCE=True)
    assert torch.equal(out, x)
    with reported(copy, "data-race"):
        copy[(1,)](x, target, FENCE=False)
