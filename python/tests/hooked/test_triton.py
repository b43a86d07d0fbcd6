import subprocess

import pytest
import torch
import triton
import triton.language as tl
from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.tools.tensor_descriptor import TensorDescriptor

import mliri

pytestmark = pytest.mark.filterwarnings("error::mliri.ProgramWarning")


@triton.jit
def add(x, y, out, n, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    mask = offsets < n
    tl.store(out + offsets, tl.load(x + offsets, mask) + tl.load(y + offsets, mask), mask)


def added(x, y):
    out = torch.empty_like(x)
    add[(triton.cdiv(x.numel(), 128),)](x, y, out, x.numel(), BLOCK=128)
    return out


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.int8])
def test_a_sum(stage, dtype):
    x, y = (10 * torch.randn(2, 300, device="cuda")).to(dtype)
    assert torch.equal(added(x, y), x + y)


def test_what_llvm_has_optimised_runs_too(options):
    options(stage="llir")
    x, y, out = torch.randn(3, 100, device="cuda")
    triton.jit(add.fn)[(1,)](x, y, out, 100, BLOCK=128)
    assert torch.equal(out, x + y)


def test_overlapping_views_share_their_memory(stage):
    whole = torch.arange(9.0, device="cuda")
    add[(1,)](whole[1:5], whole[3:7], whole[8:], 1, BLOCK=16)
    assert whole.tolist() == [0, 1, 2, 3, 4, 5, 6, 7, 4]


def test_a_wrapper_of_a_tensor(stage):
    x = torch.tensor([200, 100], dtype=torch.uint8, device="cuda").view(torch.int8)
    out = torch.empty(2, dtype=torch.int32, device="cuda")
    add[(1,)](triton.reinterpret(x, tl.uint8), torch.zeros_like(out), out, 2, BLOCK=16)
    assert out.tolist() == [200, 100]


@triton.jit
def gather_through_addresses(table, out):
    source = tl.load(table + tl.program_id(0)).to(tl.pointer_type(tl.float32))
    tl.store(out + tl.program_id(0), tl.load(source + 1))  # here
    tl.store(source, -1.0)


def test_pointers_stored_in_a_tensor(stage, reported):
    parts = [torch.full((2,), float(number), device="cuda") for number in range(3)]
    table = torch.tensor([part.data_ptr() for part in parts], device="cuda")
    out = torch.empty(3, device="cuda")
    gather_through_addresses[(3,)](table, out)
    assert (out.tolist(), parts[2].tolist()) == ([0, 1, 2], [-1, 2])
    with reported(gather_through_addresses, "out-of-bounds"):
        gather_through_addresses[(3,)](table + 4, out)


@triton.jit
def copy_tile(source, out):
    tile = source.load([8, 0])
    tl.store(out + tl.arange(0, 8)[:, None] * 16 + tl.arange(0, 16), tile)


@pytest.mark.parametrize("target", ["sm_80", "sm_90"])
def test_a_descriptor_from_the_host(stage, options, target):
    options(stage=stage, target=target)
    x = torch.randn(12, 16, device="cuda")
    out = torch.empty(8, 16, device="cuda")
    triton.jit(copy_tile.fn)[(1,)](TensorDescriptor.from_tensor(x, [8, 16], padding="nan"), out)
    assert torch.equal(out[:4], x[8:]) and out[4:].isnan().all()


@triton.jit
def copy_by_own_descriptor(x, out):
    source = tl.make_tensor_descriptor(x, [12, 16], [16, 1], [8, 16])
    tl.store(out + tl.arange(0, 8)[:, None] * 16 + tl.arange(0, 16), source.load([0, 0]))


def test_a_descriptor_made_in_the_kernel(stage):
    triton.set_allocator(lambda size, alignment, stream: torch.empty(size, dtype=torch.int8, device="cuda"))
    x = torch.randn(12, 16, device="cuda")
    out = torch.empty(8, 16, device="cuda")
    copy_by_own_descriptor[(1,)](x, out)
    assert torch.equal(out, x[:8])


def test_a_tuple_of_arguments(stage):
    @triton.jit
    def scale(pair, factors):
        tl.store(pair[1], tl.load(pair[0]) * factors[0] * factors[1])

    x = torch.tensor([2.0, 0.0], device="cuda")
    scale[(1,)]((x[:1], x[1:]), (1, 3.0))
    assert x.tolist() == [2, 6]


def tuned_count():
    configs = [triton.Config({"STEP": step}) for step in (1, 10, 100)]

    @triton.autotune(configs, key=[])
    @triton.jit
    def count(total, STEP: tl.constexpr):
        tl.static_assert(STEP > 1)
        tl.atomic_add(total, STEP)

    total = torch.zeros(1, dtype=torch.int32, device="cuda")
    count[(1,)](total)
    return total.item()


def test_autotuning_runs_the_first_configuration_that_compiles():
    assert tuned_count() == 10


def test_autotuning_can_run_every_configuration(options):
    options(autotune="all")
    assert tuned_count() in (120, 210)


def test_autograd():
    class Double(torch.autograd.Function):
        @staticmethod
        def forward(context, x):
            return added(x, x)

        @staticmethod
        def backward(context, gradient):
            assert gradient.is_cuda
            return added(gradient.contiguous(), torch.ones(4, device="cuda"))

    x = torch.randn(4, device="cuda", requires_grad=True)
    Double.apply(x).sum().backward()
    assert x.grad.tolist() == [2] * 4


def test_gluon(stage):
    @gluon.jit
    def number(out):
        offsets = gl.arange(0, 128, gl.BlockedLayout([1], [32], [4], [0]))
        gl.store(out + offsets, offsets)

    out = torch.empty(128, dtype=torch.int32, device="cuda")
    number[(1,)](out)
    assert out.tolist() == list(range(128))


def test_torch_compile(monkeypatch):
    launched = []
    monkeypatch.setattr(triton.knobs.runtime, "launch_enter_hook", launched.append)

    def function(x):
        return (x.sin() + torch.ones(8, device="cuda")).sum(dim=1)

    x = torch.randn(4, 8, device="cuda")
    torch.testing.assert_close(torch.compile(function)(x), function(x))
    assert launched


def test_what_a_kernel_prints_is_shown(capsys):
    @triton.jit
    def say(x):
        tl.device_print("x", tl.load(x))

    say[(1,)](torch.tensor([7], device="cuda"))
    assert "x: 7" in capsys.readouterr().out


def test_the_ptx_is_there_for_whoever_asks():
    x = torch.ones(4, device="cuda")
    assert "ld.global" in add[(1,)](x, x, torch.empty_like(x), 4, BLOCK=16).asm["ptx"]


def test_a_kernel_that_needs_too_much_shared_memory_is_refused():
    @triton.jit
    def transpose(x):
        rows = tl.arange(0, 256)
        square = tl.load(x + rows[:, None] * 256 + rows)
        tl.store(x + rows[:, None] * 256 + rows, tl.dot(square, square))

    with pytest.raises(triton.OutOfResources):
        transpose[(1,)](torch.zeros(256, 256, device="cuda"), num_warps=16)


def test_a_failed_assertion_traps(reported):
    @triton.jit(debug=True)
    def check(x):
        tl.device_assert(tl.load(x) > 0, "not positive")  # here

    with reported(check, None, mliri.Trap):
        check[(1,)](torch.zeros(1, device="cuda"))


def test_the_compiler_is_checked_on_the_real_arguments(options):
    options(check_compiler=True)
    x, y, out = torch.randn(3, 100, device="cuda")
    fresh = triton.jit(add.fn)
    compiled = fresh[(1,)](x, y, out, 100, BLOCK=128)
    assert torch.equal(out, x + y)

    # Triton has no wrong pass to offer, so its log is made to show one.
    texts = compiled.function.texts
    texts["log"] = texts["log"].replace("llvm.fadd", "llvm.fsub")
    with pytest.raises(mliri.Mismatch) as caught:
        fresh[(1,)](x, y, out, 100, BLOCK=128)
    assert "llvm" in caught.value.report["pass"].lower()


def test_a_saved_launch_has_all_that_its_addresses_reach(options, tmp_path):
    options(save=str(tmp_path))
    part = torch.ones(2, device="cuda")
    table = torch.tensor([part.data_ptr() + 4], device="cuda")
    with pytest.raises(mliri.UndefinedBehaviour) as caught:
        gather_through_addresses[(1,)](table, torch.empty(1, device="cuda"))
    [script] = tmp_path.glob("*/debug.sh")
    session = subprocess.run(["sh", script], input="continue\n", capture_output=True, text=True, check=False)
    assert caught.value.report["message"] in session.stdout + session.stderr
