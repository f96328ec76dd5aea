"""Why two classes are confused, and what was tried against it."""

from typing import Literal

import numpy as np
from pydantic import BaseModel, ConfigDict

from confusion_atlas.graphs.significance import wilson
from confusion_atlas.values.frames import FrameKey

Cause = Literal[
    "same_class",
    "wrong_labels",
    "few_samples",
    "slice",
    "subgroup",
    "lost_in_depth",
    "not_fitted",
    "not_generalised",
    "unknown",
]

TESTED_CAUSES: dict[Cause, str] = {
    "same_class": "One class, two names",
    "wrong_labels": "Wrong labels",
    "few_samples": "Too few samples",
    "slice": "A slice",
    "subgroup": "A hidden subgroup",
    "lost_in_depth": "Lost on the way out",
}
"""With their titles. An error that several explain goes to the first of them."""
TITLES: dict[Cause, str] = {
    **TESTED_CAUSES,
    "not_fitted": "Not fitted",
    "not_generalised": "Not generalised",
    "unknown": "Unknown",
}
"""The last three are the readings of what no tested cause explains."""
HANDFUL = 20
"""Below so many errors, one of them is over five per cent, so a share is given as a count."""


class _Value(BaseModel):
    model_config = ConfigDict(frozen=True)


class Bar(_Value):
    """A share, with its 95% interval. A ``marked`` bar is the one that makes the point."""

    label: str
    value: float
    low: float
    high: float
    marked: bool = False

    @classmethod
    def counted(cls, label: str, count: float, total: float, marked: bool = False) -> "Bar":
        """The bar of ``count`` in ``total``, with Wilson's interval."""
        low, high = wilson(count, total)
        return cls(label=label, value=count / max(total, 1), low=float(low), high=float(high), marked=marked)

    @classmethod
    def of(cls, label: str, mask: np.ndarray, marked: bool = False) -> "Bar":
        """The bar of the share that a mask marks."""
        return cls.counted(label, float(mask.sum()), len(mask), marked)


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

    ``untested`` says, for each cause that could not be tested, what is lacking. A stored diagnosis has only the tested
    causes that stand. ``readings.Account`` adds the others, and the confusions that were not ``examined``.
    """

    true: int
    predicted: int
    errors: int
    samples: int
    explanations: list[Explanation] = []
    examined: bool = True
    untested: dict[Cause, str] = {}

    @property
    def cause(self) -> Cause:
        """The first explanation's cause."""
        return self.explanations[0].cause if self.explanations else "unknown"

    def part_in_words(self, share: float) -> str:
        """That share of the errors, such as "40% of the 85 errors" or "about 3 of the 4 errors"."""
        if self.errors == 1:
            return f"{share:.0%} of such errors"
        if self.errors < HANDFUL:
            return f"about {share * self.errors:.0f} of the {self.errors} errors"
        return f"{share:.0%} of the {self.errors:,} errors"


class Causes(_Value):
    """Of the frame ``key``, which makes ``errors`` in all. The weightiest confusion is first."""

    key: FrameKey
    errors: int
    diagnoses: list[Diagnosis]

    def of(self, true: int | None, predicted: int | None) -> Diagnosis | None:
        """The diagnosis of that confusion, or ``None`` if it was not examined."""
        return next((each for each in self.diagnoses if (each.true, each.predicted) == (true, predicted)), None)
