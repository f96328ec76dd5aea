"""Why two classes are confused, and what was tried against it."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

from confusion_atlas.values.frames import FrameKey

Cause = Literal["same_class", "wrong_labels", "few_samples", "slice", "subgroup", "lost_in_depth", "unknown"]

TITLES: dict[Cause, str] = {
    "same_class": "One class, two names",
    "wrong_labels": "Wrong labels",
    "few_samples": "Too few samples",
    "slice": "A slice",
    "subgroup": "A hidden subgroup",
    "lost_in_depth": "Lost on the way out",
    "unknown": "Unknown",
}
"""An error that several causes explain goes to the first of them."""


class _Value(BaseModel):
    model_config = ConfigDict(frozen=True)


class Bar(_Value):
    """A share, with its 95% interval. A ``marked`` bar is the one that makes the point."""

    label: str
    value: float
    low: float
    high: float
    marked: bool = False


class Chart(_Value):
    title: str
    bars: list[Bar]
    chance: float | None = None


class Remedy(_Value):
    """A refitted head's ``gain`` in accuracy on held-out ``samples``, with its 90% interval.

    ``text`` says that in words, and ``scope`` which samples they are.
    """

    text: str
    scope: str
    samples: int
    gain: float
    low: float
    high: float


class Explanation(_Value):
    """It explains that ``share`` of the confusion's errors, and is ``credited`` with those that none before it does.

    ``text`` is the answer in a sentence, and ``evidence`` what supports it. ``q`` is among the tests of this cause.
    ``suspects`` are a given label and the suggested one. ``traits`` describe a subgroup. ``inside`` and ``outside``
    are rows of the frame's split: its members, clearest first, and examples of the rest.
    """

    cause: Cause
    text: str
    evidence: str = ""
    advice: str = ""
    share: float = 0
    credited: float = 0
    q: float | None = None
    chart: Chart | None = None
    remedy: Remedy | None = None
    slice: str | None = None
    suspects: tuple[int, int] | None = None
    traits: str = ""
    inside: list[int] = []
    outside: list[int] = []


class Diagnosis(_Value):
    """``errors`` of the ``samples`` of ``true`` are taken for ``predicted``. The best-supported explanation is first.

    ``untested`` says, for each cause that could not be tested, what is lacking.
    """

    true: int
    predicted: int
    errors: int
    samples: int
    explanations: list[Explanation]
    untested: dict[Cause, str] = {}

    @property
    def cause(self) -> Cause:
        return self.explanations[0].cause


class Causes(_Value):
    """Of the frame ``key``, which makes ``errors`` in all. The weightiest confusion is first."""

    key: FrameKey
    errors: int
    diagnoses: list[Diagnosis]

    def of(self, true: int | None, predicted: int | None) -> Diagnosis | None:
        """The diagnosis of that confusion, or ``None`` if it was not examined."""
        by_pair = {(diagnosis.true, diagnosis.predicted): diagnosis for diagnosis in self.diagnoses}
        return None if true is None or predicted is None else by_pair.get((true, predicted))

    def shares(self) -> dict[Cause, float]:
        """Each cause's part of all errors. What is left of 1 lies in the confusions that were not examined."""
        errors_by_cause = dict.fromkeys(TITLES, 0.0)
        for diagnosis in self.diagnoses:
            for explanation in diagnosis.explanations:
                errors_by_cause[explanation.cause] += diagnosis.errors * explanation.credited
            unexplained = 1 - sum(explanation.credited for explanation in diagnosis.explanations)
            errors_by_cause["unknown"] += diagnosis.errors * max(unexplained, 0)
        return {cause: errors / self.errors for cause, errors in errors_by_cause.items() if errors > 1e-9}
