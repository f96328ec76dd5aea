"""A plan and its steps. Gains and accuracies are shares, so 0.01 is one point."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from confusion_atlas.values.frames import FrameKey
from confusion_atlas.views.stakes import Metric

Action = Literal["train_longer", "more_data", "fix_labels", "merge", "cover_slice", "refit_head"]
Basis = Literal["estimate", "trial", "bound", "ceiling", "rank"]

METRIC_NAMES: dict[Metric, str] = {"accuracy": "accuracy", "balanced_accuracy": "balanced accuracy"}


class _Value(BaseModel):
    model_config = ConfigDict(frozen=True)


class Gain(_Value):
    """An estimate or a trial has a 90% interval. The others have a ``value`` that merely ranks them.

    A bound also has a ``high`` that was counted, and a ceiling one that was estimated.
    """

    basis: Basis
    value: float
    low: float = 0
    high: float = 0

    @property
    def has_interval(self) -> bool:
        return self.basis in ("estimate", "trial")

    def in_words(self) -> tuple[str, str]:
        """The figure and its range, such as "+3.1 points" and "90% interval +1.0 to +5.2"."""
        if self.basis == "rank":
            return "an unknown gain", "ranked by the rise so far"
        if self.basis == "ceiling":
            return f"up to +{points(self.high)} points", "an upper estimate; it is often far less"
        if self.basis == "bound":
            return f"up to +{points(self.high)} points", "a counted bound, not an estimate"
        how = "estimated" if self.basis == "estimate" else "tried"
        low = f"+{points(self.low)}" if self.low >= 0 else f"−{points(-self.low)}"
        return f"+{points(self.value)} points", f"{how}, 90% interval {low} to +{points(self.high)}"


def points(share: float) -> str:
    """A share in points, with a second decimal only where the first would be a zero."""
    return f"{100 * share:.2f}" if 0 < abs(share) < 0.001 else f"{100 * share:.1f}"


class Curve(_Value):
    """The accuracy in each of the ``epochs``. ``training`` is empty unless every epoch has one."""

    epochs: list[int]
    held_out: list[float]
    training: list[float]


class Step(_Value):
    """An ``action`` at the size that ``title`` and ``text`` state.

    Its picture is the ``curve``, or else the ``bars`` of a ``measure``. Its link is called ``link``, and opens the
    frame ``key`` with those classes and further fields of the ``view``.
    """

    action: Action
    where: str
    title: str
    text: str
    gain: Gain
    curve: Curve | None = None
    measure: str
    bars: dict[str, float]
    link: str
    key: FrameKey
    true: int | None = None
    predicted: int | None = None
    view: dict[str, Any] = {}


class Plan(_Value):
    """``caveats`` make the accuracy itself untrue. ``dismissed`` and ``lacks`` say why other actions are not listed."""

    steps: list[Step] = []
    caveats: list[str] = []
    dismissed: list[str] = []
    lacks: list[str] = []

    def __add__(self, other: "Plan") -> "Plan":
        return Plan(**{name: getattr(self, name) + getattr(other, name) for name in Plan.model_fields})


class Checks(_Value):
    """The part of the plan that reads the audit, the causes or the slices, for each metric."""

    plans: dict[Metric, Plan]
