"""The picture of a learning curve. It has no text, so that it suits both themes and needs no escaping."""

import numpy as np

from confusion_atlas.plan.results import Curve

HELD_OUT_COLOUR = "#2f86d6"
TRAINING_COLOUR = "#98a0ac"
_WIDTH, _HEIGHT, _MARGIN = 200, 56, 3


def curve_svg(curve: Curve) -> str:
    """The accuracy over the epochs, from its least value to its highest. Training is dashed."""
    values = [*curve.held_out, *curve.training]
    across = np.interp(curve.epochs, [curve.epochs[0], curve.epochs[-1]], [_MARGIN, _WIDTH - _MARGIN])

    def line(accuracies: list[float], style: str) -> str:
        down = np.interp(accuracies, [min(values), max(values)], [_HEIGHT - _MARGIN, _MARGIN])
        corners = " ".join(f"{x:.1f},{y:.1f}" for x, y in zip(across, down, strict=False))
        return f'<polyline points="{corners}" fill="none" stroke-width="2" vector-effect="non-scaling-stroke" {style}/>'

    training = line(curve.training, f'stroke="{TRAINING_COLOUR}" stroke-dasharray="4 3"')
    held_out = line(curve.held_out, f'stroke="{HELD_OUT_COLOUR}"')
    size = f'viewBox="0 0 {_WIDTH} {_HEIGHT}" preserveAspectRatio="none"'
    return f'<svg xmlns="http://www.w3.org/2000/svg" {size}>{training}{held_out}</svg>'
