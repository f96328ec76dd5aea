"""Making float32 mean float32.

On a GPU, torch convolves float32 in TF32 by default, which keeps 10 of its 23 bits, and many training scripts
ask the same of matrix products.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import torch


@contextmanager
def full_float32() -> Iterator[None]:
    with tf32(False):
        yield


@contextmanager
def tf32(allowed: bool) -> Iterator[None]:
    """The switches belong to the whole process, so each is put back afterwards.

    torch has two generations of them, and reading an older one raises while the newer ones contradict it.
    A model may read either, so both are set where both can be read.
    """
    newer, cudnn, wanted = _newer_switches(), torch.backends.cudnn, "high" if allowed else "highest"
    with ExitStack() as afterwards:
        for switch in newer:
            afterwards.callback(_put_back, switch, switch.fp32_precision)
        with suppress(RuntimeError):
            if (products := torch.get_float32_matmul_precision()) != wanted:
                afterwards.callback(torch.set_float32_matmul_precision, products)
                torch.set_float32_matmul_precision(wanted)
        with suppress(RuntimeError):
            if cudnn.allow_tf32 != allowed:
                afterwards.callback(setattr, cudnn, "allow_tf32", not allowed)
                cudnn.allow_tf32 = allowed
        for switch in newer:
            if allowed or switch.fp32_precision != "none":
                switch.fp32_precision = "tf32" if allowed else "ieee"
        yield


def _newer_switches() -> list[Any]:
    """They came with torch 2.9."""
    backends: Any = torch.backends
    if not hasattr(backends.cudnn, "conv"):
        return []
    return [backends.cuda.matmul, backends.cudnn.conv, backends.cudnn.rnn, backends.mkldnn.matmul]


def _put_back(switch: Any, precision: str) -> None:
    """A switch at "none" reads as the general one that it follows, and should go on following it."""
    switch.fp32_precision = "none"
    if switch.fp32_precision != precision:
        switch.fp32_precision = precision
