# mypy: disable-error-code="untyped-decorator"
"""A Triton script with a fault, which `python -m mliri examples/add.py` finds with no GPU."""

import torch
import triton
import triton.language as tl


@triton.jit
def add(x: tl.tensor, y: tl.tensor, out: tl.tensor, n: tl.tensor, block: tl.constexpr) -> None:
    offsets = tl.program_id(0) * block + tl.arange(0, block)
    inside = offsets < n
    total = tl.load(x + offsets, inside) + tl.load(y + offsets)
    tl.store(out + offsets, total, inside)


x, y = torch.rand(1000, device="cuda"), torch.rand(1000, device="cuda")
out = torch.empty_like(x)
add[(4,)](x, y, out, 1000, 256)
torch.testing.assert_close(out, x + y)
