"""What an audit finds, and what a person decides about it."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from pydantic import BaseModel, ConfigDict

LISTED = 0.5
"""A sample is listed for review where ``p_wrong`` is above this."""
LEFT_OUT = -1
"""The row of a sample that was dropped before the run was made."""

Action = Literal["keep", "relabel", "drop"]
ListName = Literal["labels", "leaks", "conflicts", "outliers"]


class AuditHeader(BaseModel):
    """``samples`` fingerprints what was audited, and ``evidence`` what the audit read, with the method's version.

    ``warnings`` say what could not be audited, and why.
    """

    model_config = ConfigDict(frozen=True)

    samples: str
    evidence: str
    epoch: int
    warnings: list[str] = []


@dataclass(frozen=True, eq=False)
class Audit:
    """Samples are numbered through a run's listed splits, in their order.

    ``p_wrong`` is NaN for a label that could not be judged. ``suggested`` is the likeliest other class, and
    ``confidence`` its probability.
    ``typical`` is (classes, a few) samples, padded with -1. ``pairs`` is (duplicates, 2), clearest first, with
    their ``similarity``. ``outliers`` are samples, strangest first, with their ``remoteness``.
    """

    header: AuditHeader
    p_wrong: np.ndarray
    suggested: np.ndarray
    confidence: np.ndarray
    typical: np.ndarray
    pairs: np.ndarray
    similarity: np.ndarray
    outliers: np.ndarray
    remoteness: np.ndarray

    @property
    def judged(self) -> np.ndarray:
        return ~np.isnan(self.p_wrong)

    @property
    def listed(self) -> np.ndarray:
        """The samples whose label is probably wrong, likeliest first."""
        rows = np.flatnonzero(self.p_wrong > LISTED)
        return rows[np.argsort(-self.p_wrong[rows], kind="stable")]


class Decision(BaseModel):
    """About the sample in ``row`` of ``split``, whose id is ``sample``. ``label`` is the class of a ``relabel``."""

    model_config = ConfigDict(frozen=True)

    split: str
    row: int
    sample: str
    action: Action
    label: str | None = None
