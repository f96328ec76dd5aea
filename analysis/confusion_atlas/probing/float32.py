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
    """A context in which TF32 is off."""
    with tf32(allowed=False):
        yield


@contextmanager
def tf32(allowed: bool) -> Iterator[None]:
    """A context in which TF32 is on or off. The switches belong to the whole process, so each is put back afterwards.

    torch has two generations of them, and reading an older one raises while the newer ones contradict it.
    A model may read either, so both are set where both can be read.
    """
    backends: Any = torch.backends
    newer_switches = [backends.cuda.matmul, backends.cudnn.conv, backends.cudnn.rnn, backends.mkldnn.matmul]
    matmul_precision = "high" if allowed else "highest"
    with ExitStack() as afterwards:
        for switch in newer_switches:
            afterwards.callback(_put_back, switch, switch.fp32_precision, _own_precision(switch))
        with suppress(RuntimeError):
            earlier_precision = torch.get_float32_matmul_precision()
            if earlier_precision != matmul_precision:
                afterwards.callback(torch.set_float32_matmul_precision, earlier_precision)
                torch.set_float32_matmul_precision(matmul_precision)
        with suppress(RuntimeError):
            if backends.cudnn.allow_tf32 != allowed:
                afterwards.callback(setattr, backends.cudnn, "allow_tf32", not allowed)
                backends.cudnn.allow_tf32 = allowed
        for switch in newer_switches:
            if allowed:
                switch.fp32_precision = "tf32"
            elif switch.fp32_precision != "none":
                switch.fp32_precision = "ieee"
        yield


def _own_precision(switch: Any) -> str:
    """What the switch reads as without the general one, which it follows unless it has been set itself."""
    backends: Any = torch.backends
    general = backends.fp32_precision
    backends.fp32_precision = "none"
    own: str = switch.fp32_precision
    backends.fp32_precision = general
    return own


def _put_back(switch: Any, precision: str, own_precision: str) -> None:
    """Make it read as ``precision`` again. Where the general switch gave it that, it goes on following that one."""
    switch.fp32_precision = "none"
    if switch.fp32_precision != precision or own_precision == precision:
        switch.fp32_precision = precision
