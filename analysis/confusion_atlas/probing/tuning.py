"""Making the forward pass cheaper wherever a trial batch shows that the results hold."""

from contextlib import suppress
from dataclasses import replace

import torch

from confusion_atlas.probing.capture import Capture, Inputs
from confusion_atlas.probing.folding import folded

# An error is the norm of the change in an output, over the norm of that output's variation between the samples.
MAX_ROUNDING_ERROR = 0.03
"""Several times bfloat16's step of 0.004 to 0.008, since rounding adds up through the layers."""
MAX_FOLDING_ERROR = 1e-4
"""Folding changes nothing but float32's rounding."""


def gains_from_bfloat16(device: torch.device) -> bool:
    """Whether the device computes in bfloat16 natively."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    if device.type != "cpu" or not hasattr(torch.cpu, "get_capabilities"):  # which is newer than torch 2.10
        return False
    capabilities = torch.cpu.get_capabilities()
    return bool(capabilities.get("avx512_bf16") or capabilities.get("amx_bf16"))


def tuned(capture: Capture, inputs: Inputs, try_bfloat16: bool) -> Capture:
    """``capture`` with channels-last images, folded batch norms and fewer bits, each only if the results hold."""
    trial = _Trial(capture, inputs)
    if isinstance(inputs, torch.Tensor) and inputs.ndim == 4:
        capture = trial.first_passing([replace(capture, channels_last=True)]) or capture
    if capture.channels_last:
        capture = _with_folded_norms(capture, trial)
    if try_bfloat16:
        candidates = [replace(capture, precision="bfloat16")]
        if capture.device.type == "cuda":  # every GPU with bfloat16 has TF32, which keeps three bits more
            candidates.append(replace(capture, precision="tf32"))
        capture = trial.first_passing(candidates) or capture
    return capture


class _Trial:
    """A batch, and the outputs that the unchanged model gives for it."""

    def __init__(self, exact: Capture, inputs: Inputs) -> None:
        self.inputs = inputs
        self._expected = self._outputs(exact)

    def agrees(self, candidate: Capture, max_error: float) -> bool:
        """Whether the scores and each layer's features are within that error."""
        return all(
            (output - expected).norm() <= max_error * (expected - expected.mean(0)).norm()
            for output, expected in zip(self._outputs(candidate), self._expected, strict=True)
        )

    def first_passing(self, candidates: list[Capture]) -> Capture | None:
        """The first that runs, and agrees but for rounding."""
        for candidate in candidates:
            with suppress(RuntimeError, TypeError):  # as where the model calls .view() on a feature map
                if self.agrees(candidate, MAX_ROUNDING_ERROR):
                    return candidate
        return None

    def _outputs(self, capture: Capture) -> list[torch.Tensor]:
        scores, features = capture(self.inputs)
        return features if scores is None else [scores, *features]


def _with_folded_norms(capture: Capture, trial: _Trial) -> Capture:
    """``capture`` with a folded model, or else as it is."""
    probed = {layer.module for layer in capture.layers}
    with suppress(Exception):  # the model's own code may ask anything of the modules that were replaced
        model = folded(capture.model, lambda: capture(trial.inputs), probed)
        candidate = replace(capture, model=model)
        if model is not capture.model and trial.agrees(candidate, MAX_FOLDING_ERROR):
            return candidate
    return capture
