"""What the model made of changed samples."""

from dataclasses import dataclass

from confusion_atlas.values.specs import Experiment


def hue_title(degrees: int) -> str:
    return f"Shift the hue by {degrees:+}°"


CHANGES = {
    **{f"hue {degrees}": hue_title(degrees) for degrees in (30, 60, 120, 180, -60)},
    "greyscale": "Greyscale",
    "blur": "Blur",
    "centre": "Keep only the centre",
    "border": "Keep only the border",
}
"""The title of each change that the page offers, by its name."""


@dataclass(frozen=True)
class Effect:
    """The share of the ``samples`` of ``true`` that is taken for ``predicted``, before and after a change.

    ``low`` and ``high`` are the ends of the 95% interval of the difference.
    """

    true: int
    predicted: int
    samples: int
    before: float
    after: float
    low: float
    high: float


@dataclass(frozen=True)
class Shown:
    """What the model makes of a sample. An image has its base64 ``jpeg``."""

    jpeg: str | None
    predicted: int
    confidence: float


@dataclass(frozen=True)
class Outcome:
    """What an experiment showed, on the model whose weights have the fingerprint ``weights``.

    ``title`` names the change, and ``time`` is in seconds since 1970. ``pairs`` has a few samples before and after.
    """

    experiment: Experiment
    weights: str
    title: str
    time: float
    effects: list[Effect]
    pairs: list[tuple[Shown, Shown]]
