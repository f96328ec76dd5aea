"""What people have found so far. A share of wrong labels is stated only once they have counted it."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from confusion_atlas.audit.methods import spot_check
from confusion_atlas.audit.results import Audit
from confusion_atlas.runs.decision_log import EARLIER_ROUND
from confusion_atlas.runs.decisions import DISPUTED, DROPPED, RELABELLED, UNDECIDED, Decisions

RECENT = 50
"""Two pages of the queue: enough for a rate that is no fluke, and few enough to follow its decline."""
LEAST_WORTHWHILE = 0.1
"""Below one wrong label in ten, a page of the queue gives only one or two."""
_LINES_SEARCHED = 10 * RECENT


@dataclass(frozen=True)
class Progress:
    """``waiting`` of the ``queued`` suspects are undecided, and ``spot_waiting`` of the spot check's ``spot_size``.

    Of the ``recent`` samples that were decided last, ``recent_wrong`` had a wrong label. ``found`` wrong labels have
    been decided in all. ``counted`` is the estimate for all ``covered`` labels, once the spot check is complete.
    """

    covered: int
    queued: int
    waiting: int
    recent: int
    recent_wrong: int
    found: int
    spot_size: int
    spot_waiting: int
    counted: spot_check.Count | None

    def sentences(self) -> list[str]:
        """What the review has shown, in words. There are none before it has begun."""
        sentences = []
        if self.recent:
            sentences.append(f"Wrong among the last {self.recent:,} decided: {self.recent_wrong:,}.")
        if self.recent == RECENT and self.recent_wrong < LEAST_WORTHWHILE * RECENT:
            sentences.append("That is under one in ten, so going on has stopped paying.")
        if self.counted is not None:
            sentences.append(
                f"By the spot check, about {self.counted.estimate:,.0f} of the {self.covered:,} audited labels were "
                f"wrong ({spot_check.CONFIDENCE:.0%} interval {self.counted.low:,.0f} to {self.counted.high:,.0f}); "
                f"{self.found:,} have been found."
            )
        return sentences


@lru_cache(maxsize=4)
def spot_check_design(audit: Audit) -> spot_check.Design:
    """The audit's spot check, which is the same for every reviewer."""
    return spot_check.design(audit.p_wrong[audit.ranking])


def spot_check_samples(audit: Audit) -> np.ndarray:
    """The samples to check, in random order."""
    return audit.ranking[spot_check_design(audit).drawn]


def progress_of(audit: Audit, decisions: Decisions) -> Progress:
    """A label counts as wrong if its sample was relabelled, or was dropped and has no duplicate to explain that."""
    outcome = decisions.outcome.copy()  # which another thread may change
    has_duplicate = np.zeros(len(outcome), bool)
    has_duplicate[audit.pairs] = True
    checked = (outcome != UNDECIDED) & (outcome != DISPUTED)
    wrong = (outcome == RELABELLED) | ((outcome == DROPPED) & ~has_duplicate)
    spot_samples = spot_check_samples(audit)
    spot_waiting = int(np.count_nonzero(~checked[spot_samples]))
    counted = None
    if len(spot_samples) and not spot_waiting:
        counted = spot_check.count_wrong(spot_check_design(audit), checked[audit.ranking], wrong[audit.ranking])
    recent = _recently_decided(decisions, checked & _of_the_queue(audit, checked))
    return Progress(
        covered=len(audit.ranking),
        queued=audit.queue_length,
        waiting=int(np.count_nonzero(outcome[audit.suspects] == UNDECIDED)),
        recent=len(recent),
        recent_wrong=int(wrong[recent].sum()),
        found=int(wrong[audit.ranking].sum()),
        spot_size=len(spot_samples),
        spot_waiting=spot_waiting,
        counted=counted,
    )


def _of_the_queue(audit: Audit, checked: np.ndarray) -> np.ndarray:
    """Which samples are suspects, or follow those without a gap. The other lists say nothing of how the queue pays."""
    beyond = checked[audit.ranking[audit.queue_length :]]
    went_on = len(beyond) if beyond.all() else int(beyond.argmin())
    in_queue = np.zeros(len(checked), bool)
    in_queue[audit.ranking[: audit.queue_length + went_on]] = True
    return in_queue


def _recently_decided(decisions: Decisions, eligible: np.ndarray) -> list[int]:
    """The last few of the eligible samples that a person decided on."""
    recent: dict[int, None] = {}
    for line in reversed(decisions.lines[-_LINES_SEARCHED:]):
        sample = decisions.index.sample_with(line.split, line.sample)
        if sample is not None and eligible[sample] and line.reviewer != EARLIER_ROUND:
            recent[sample] = None
    return list(recent)[:RECENT]
