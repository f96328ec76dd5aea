"""Matrix products at the processor's full width.

torch multiplies float32 matrices with MKL, which leaves AVX-512 unused on AMD's processors. oneDNN, which torch also
contains, uses it on all, and is twice as fast there.
"""

import torch


def inner_products(left: torch.Tensor, right: torch.Tensor) -> torch.Tensor:
    """``left @ right.T``, for float32 matrices."""
    if left.device.type == "cpu" and torch.backends.cpu.get_cpu_capability() == "AVX512":
        return torch.ops.mkldnn._linear_pointwise(left, right, None, "none", [], "")
    return left @ right.T
