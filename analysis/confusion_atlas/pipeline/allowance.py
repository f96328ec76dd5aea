"""Holding the Recorder to a share of the training's wall time: how many samples to use, and when to record.

Training earns credit and every call spends it. Some is held back, so that the last epoch can be forced.
"""

import bisect
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import perf_counter

from confusion_atlas.datasets.reading import MOST_STREAMED
from confusion_atlas.pipeline.costs import Costs

FEWEST_OF_A_CLASS = 10
TRIAL_SECONDS = 2.0
"""About what the estimate itself takes, mostly to import libraries."""
ESTIMATE_MARGIN = 1.25
MEASURED_MARGIN = 1.1


class Allowance:
    """``costs`` is known from the first call that can afford the estimate."""

    def __init__(self, share: float) -> None:
        self.share, self._started = share, perf_counter()
        self.costs: Costs | None = None
        self._spent, self._epoch_seconds, self._waited = 0.0, 0.0, 0
        self._since: float | None = None
        self._trained = 0.0
        self._recordings: list[float] = []

    def backdate(self, started: float, spent: float) -> None:
        """For a callback that builds its Recorder only once the training is under way."""
        self._started, self._spent = started, spent

    @contextmanager
    def charged(self, new_epoch: bool = True) -> Iterator[None]:
        self._since = perf_counter()
        if new_epoch:
            trained = self._since - self._started - self._spent
            self._epoch_seconds, self._trained, self._waited = trained - self._trained, trained, self._waited + 1
        try:
            yield
        finally:
            self._spent, self._since = self._spent + perf_counter() - self._since, None

    @contextmanager
    def recording(self) -> Iterator[None]:
        start = perf_counter()
        yield
        self._recordings, self._waited = [*self._recordings[-2:], perf_counter() - start], 0

    @property
    def _income(self) -> float:
        return self._epoch_seconds * self.share / (1 - self.share)

    @property
    def _credit(self) -> float:
        """The seconds that may be spent now."""
        spent = self._spent + (0 if self._since is None else perf_counter() - self._since)
        return self._trained * self.share / (1 - self.share) - spent

    @property
    def is_early(self) -> bool:
        """Before the second epoch, whose credit the samples are chosen with."""
        return self._trained < 1.5 * self._epoch_seconds or not self._trained

    def is_due(self) -> bool:
        """Once something has been recorded. What the last three took is the estimate."""
        return not self._recordings or self._affords(0, MEASURED_MARGIN * sum(self._recordings) / len(self._recordings))

    def _affords(self, opening: float, recording: float) -> bool:
        left = self._credit - opening - recording
        regular = self._waited >= 2 and recording <= 2 * self._income
        return left >= 0 and (regular or left + self._income >= recording)

    def choose(self, estimate: Callable[[], Costs], most: int | None, fixed: bool, force: bool) -> int | None:
        """The samples of each split, up to ``most`` or ``fixed`` at that, or ``None`` to wait for more credit."""
        if self.costs is None and (force or self._credit >= TRIAL_SECONDS):
            self.costs = estimate()
        if (costs := self.costs) is None:
            return None
        highest = math.ceil(
            min(most or math.inf, max(costs.sizes), MOST_STREAMED if math.inf in costs.sizes else math.inf)
        )
        lowest = highest if fixed else min(FEWEST_OF_A_CLASS * costs.classes, highest)

        def seconds(samples: int) -> list[float]:
            return [ESTIMATE_MARGIN * part for part in costs.seconds(samples)]

        def exceeds(samples: int) -> bool:
            opening, recording = seconds(samples)
            left = self._credit - opening - recording
            return left < 0 or recording > 2 * self._income or (not force and left + self._income < recording)

        fitting = lowest + bisect.bisect(range(lowest, highest + 1), False, key=exceeds) - 1
        if fitting == highest:
            return highest
        if self.is_early and not force:
            return None
        if fitting >= lowest:
            return max(fitting - fitting % 10 ** (len(str(fitting)) - 2), lowest)
        return lowest if force or self._affords(*seconds(lowest)) else None

    def described(self, samples: int) -> str:
        assert self.costs is not None
        recording = self.costs.seconds(samples)[1]
        gap = math.ceil(recording / max(self._income, 1e-9))
        which = "all samples" if samples >= max(self.costs.sizes) else f"up to {samples:,} samples of each split"
        when = "every call" if gap <= 1 else "at least every other call" if gap == 2 else "as time allows"
        return (
            f"To stay within {self.share * 100:g}% of the training's time, the Recorder uses {which}, and records "
            f"{when}. That takes about {recording:.1f} s each time, against {self._epoch_seconds:.1f} s between calls."
        )
