"""Telling a resumed training from another one that records into the same run."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import torch

from confusion_atlas.models.weights import State
from confusion_atlas.values.errors import listing

SIGNS = 1024
LEAST_AGREEMENT = 0.58
"""Unrelated weights agree in half of their signs, give or take 0.016."""


def signs_of(state: State) -> str:
    """Of evenly spaced weights of each matrix and kernel."""
    matrices = [own for own in state.values() if isinstance(own, torch.Tensor) and own.is_floating_point()]
    matrices = [own for own in matrices if own.ndim > 1 and own.numel()]
    each = -(-SIGNS // max(len(matrices), 1))
    parts = [(own.detach().flatten()[:: max(own.numel() // each, 1) | 1][:each] > 0).cpu().numpy() for own in matrices]
    return np.packbits(np.concatenate([np.zeros(0, bool), *parts])).tobytes().hex()


def descends(signs: str, earlier: Sequence[str]) -> bool:
    """Whether these weights may follow on the ``earlier`` ones. True where there are too few signs to tell.

    Another training is unlike the last of them or, from the same start, is closer to the first than to the last.
    """
    if not earlier or len(signs) < 32 or {len(earlier[0]), len(earlier[-1])} != {len(signs)}:
        return True
    ours, first, last = (
        np.unpackbits(np.frombuffer(bytes.fromhex(own), np.uint8)) for own in (signs, earlier[0], earlier[-1])
    )
    as_first = (ours == first)[first != last]
    return bool((ours == last).mean() >= LEAST_AGREEMENT and as_first.sum() <= len(as_first) / 2 + len(as_first) ** 0.5)


def mixing(out: Path, axis: str, epoch: int, weights: str, foreign: Mapping[int, str], related: bool) -> str | None:
    """A warning, where the run would show these weights in one line with those of another training.

    ``foreign`` has the weights of the epochs that this training has not recorded, and ``related`` says whether
    ours may descend from those before ``epoch``.
    """
    if foreign.get(epoch) == weights:
        return None
    advice = "If this is a new training and not a resumed one, give it its own run."
    if later := [other for other in foreign if other > epoch]:
        return (
            f"{axis.title()} {epoch} of {out} gets new weights, but the {axis}s {listing(later)} are still those of "
            f"the earlier training. {advice}"
        )
    if not related:
        earlier = listing(other for other in foreign if other < epoch)
        return f"The weights of {axis} {epoch} are unlike those that {out} has for the {axis}s {earlier}. {advice}"
    return None
