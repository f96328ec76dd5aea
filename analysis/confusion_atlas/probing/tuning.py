"""Making the forward pass cheaper wherever a trial batch shows that the results hold."""

from contextlib import suppress
from dataclasses import replace

import torch

from confusion_atlas.probing.capture import Capture, Inputs
from confusion_atlas.probing.folding import folded
from confusion_atlas.probing.packing import gains_from_packing

LARGEST_RELATIVE_ERROR = 0.03
LARGEST_FOLDING_ERROR = 1e-4
"""Folding changes nothing but the rounding."""


def gains_from_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    capabilities: dict[str, object] = getattr(torch.cpu, "get_capabilities", dict)()
    return device.type == "cpu" and any(capabilities.get(name) for name in ("avx512_bf16", "amx_bf16"))


def tuned(capture: Capture, inputs: Inputs, try_bfloat16: bool) -> Capture:
    """``capture`` with channels-last images, folded batch norms and fewer bits, each only if the model takes to it."""
    exact = _outputs(capture, inputs)

    def agrees(candidate: Capture, error: float) -> bool:
        pairs = zip(_outputs(candidate, inputs), exact, strict=True)
        return all((found - true).norm() <= error * (true - true.mean(0)).norm() for found, true in pairs)

    def holds(candidate: Capture) -> bool:
        try:
            return agrees(candidate, LARGEST_RELATIVE_ERROR)
        except (RuntimeError, TypeError):  # as where the model calls .view() on a feature map
            return False

    if isinstance(inputs, torch.Tensor) and inputs.ndim == 4 and holds(last := replace(capture, channels_last=True)):
        capture = last
    if capture.channels_last and capture.device.type == "cpu":
        probed = {layer.module for layer in capture.layers}
        for packed in (True, False) if gains_from_packing() and not try_bfloat16 else (False,):
            with suppress(Exception):  # the model's own code may ask anything of the modules that were replaced
                model = folded(last.model, lambda: last(inputs), probed, packed)
                if model is last.model:
                    break
                if agrees(fewer := replace(last, model=model), LARGEST_FOLDING_ERROR):
                    capture = fewer
                    break
    if not try_bfloat16:
        return capture
    cheaper = [replace(capture, precision="bfloat16")]
    if capture.device.type == "cuda":  # every GPU with bfloat16 has TF32, which keeps three bits more
        cheaper.append(replace(capture, precision="tf32"))
    return next(filter(holds, cheaper), capture)


def _outputs(capture: Capture, inputs: Inputs) -> list[torch.Tensor]:
    scores, features = capture(inputs)
    return features if scores is None else [scores, *features]
