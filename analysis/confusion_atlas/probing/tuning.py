"""Making the forward pass cheaper wherever a trial batch shows that the results hold."""

from contextlib import suppress
from dataclasses import replace

import torch

from confusion_atlas.probing.capture import Capture, Inputs

LARGEST_RELATIVE_ERROR = 0.03


def gains_from_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    capabilities: dict[str, object] = getattr(torch.cpu, "get_capabilities", dict)()
    return device.type == "cpu" and any(capabilities.get(name) for name in ("avx512_bf16", "amx_bf16"))


def tuned(capture: Capture, inputs: Inputs, try_bfloat16: bool) -> Capture:
    """``capture`` with channels-last images and bfloat16, each only if the model takes to it."""
    exact = _outputs(capture, inputs)
    changes = [{"channels_last": True}] if isinstance(inputs, torch.Tensor) and inputs.ndim == 4 else []
    for change in changes + [{"reduced_precision": True}] * try_bfloat16:
        candidate = replace(capture, **change)  # type: ignore[arg-type]
        with suppress(RuntimeError, TypeError):  # as where the model calls .view() on a feature map
            pairs = zip(_outputs(candidate, inputs), exact, strict=True)
            if all(
                (found - true).norm() <= LARGEST_RELATIVE_ERROR * (true - true.mean(0)).norm() for found, true in pairs
            ):
                capture = candidate
    return capture


def _outputs(capture: Capture, inputs: Inputs) -> list[torch.Tensor]:
    scores, features = capture(inputs)
    return features if scores is None else [scores, *features]
