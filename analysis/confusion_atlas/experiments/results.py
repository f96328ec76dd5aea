"""What the model made of changed samples."""

from dataclasses import dataclass

from confusion_atlas.values.specs import Experiment

CHANGES = {
    **{f"hue {degrees}": f"Shift the hue by {degrees:+}°" for degrees in (30, 60, 120, 180, -60)},
    "greyscale": "Greyscale",
    "blur": "Blur",
    "centre": "Keep only the centre",
    "border": "Keep only the border",
}


@dataclass(frozen=True)
class Effect:
    """How often ``true`` is taken for ``predicted``, with the 95% interval of the change on the same samples."""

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
    """Of the ``weights`` with that fingerprint. ``title`` names the change, and ``time`` is in seconds since 1970."""

    experiment: Experiment
    weights: str
    title: str
    time: float
    effects: list[Effect]
    pairs: list[tuple[Shown, Shown]]
