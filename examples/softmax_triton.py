"""A right softmax in Triton, for rows that fit in one block.

opbench softmax --shape 16384x1024 --kernel examples/softmax_triton.py --baseline torch
opbench check softmax --kernel examples/softmax_triton.py --assume 'cols <= 16384'
"""

import torch
import triton
import triton.language as tl


@triton.jit  # type: ignore[untyped-decorator]
def softmax_kernel(x: tl.tensor, y: tl.tensor, cols: tl.tensor, block: tl.constexpr) -> None:
    columns = tl.arange(0, block)
    offsets = tl.program_id(0).to(tl.int64) * cols + columns
    row = tl.load(x + offsets, mask=columns < cols, other=-float("inf")).to(tl.float32)
    terms = tl.exp(row - tl.max(row))
    tl.store(y + offsets, terms / tl.sum(terms), mask=columns < cols)


def softmax(x: torch.Tensor) -> torch.Tensor:
    y = torch.empty_like(x)
    cols = x.shape[-1]
    block = triton.next_power_of_2(cols)
    softmax_kernel[(x.numel() // cols,)](x, y, cols, block, num_warps=min(16, max(1, block // 256)))
    return y
