"""Holding the Recorder to a share of the training's wall time: how many samples to use, and when to record.

Training earns credit, in seconds, and every call spends it. Some is held back, so that the last epoch can be forced.
"""

import bisect
import math
import statistics
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import perf_counter

from confusion_atlas.datasets.reading import MOST_STREAMED
from confusion_atlas.pipeline.costs import Costs

FEWEST_OF_A_CLASS = 10
"""A fifth of the training samples scores the probes, so this leaves two of each class for that."""

TRIAL_SECONDS = 2.0
"""About what the estimate itself takes, mostly to import libraries."""

ESTIMATE_MARGIN = 1.25
MEASURED_MARGIN = 1.1
"""A recording may take longer than was foreseen. An estimate from a few samples is less sure than a measurement."""


class Allowance:
    """The Recorder's account of time. ``costs`` is known from the first call that can afford the estimate."""

    def __init__(self, share: float) -> None:
        self.share = share
        self.costs: Costs | None = None
        self._started = perf_counter()
        self._spent_seconds = 0.0
        self._trained_seconds = 0.0
        self._epoch_seconds = 0.0
        self._epochs_since_recording = 0
        self._call_started: float | None = None
        self._recent_recordings: deque[float] = deque(maxlen=3)

    def backdate(self, started: float, spent_seconds: float) -> None:
        """Count from an earlier time, for a callback that builds its Recorder once the training is under way."""
        self._started = started
        self._spent_seconds = spent_seconds

    @contextmanager
    def charged(self, new_epoch: bool = True) -> Iterator[None]:
        """Count the time inside as the Recorder's. With ``new_epoch``, the time since the last call was one epoch."""
        self._call_started = perf_counter()
        if new_epoch:
            trained_seconds = self._call_started - self._started - self._spent_seconds
            self._epoch_seconds = trained_seconds - self._trained_seconds
            self._trained_seconds = trained_seconds
            self._epochs_since_recording += 1
        try:
            yield
        finally:
            self._spent_seconds += perf_counter() - self._call_started
            self._call_started = None

    @contextmanager
    def recording(self) -> Iterator[None]:
        """Learn from the time inside what a recording takes."""
        start = perf_counter()
        yield
        self._recent_recordings.append(perf_counter() - start)
        self._epochs_since_recording = 0

    def _earned_by(self, training_seconds: float) -> float:
        return training_seconds * self.share / (1 - self.share)

    @property
    def _income(self) -> float:
        """The credit that one epoch earns."""
        return self._earned_by(self._epoch_seconds)

    @property
    def _credit(self) -> float:
        """The seconds that may be spent now."""
        this_call = 0 if self._call_started is None else perf_counter() - self._call_started
        return self._earned_by(self._trained_seconds) - self._spent_seconds - this_call

    @property
    def is_early(self) -> bool:
        """Whether the second epoch is still to come. The samples are chosen with the credit of two."""
        return not self._trained_seconds or self._trained_seconds < 1.5 * self._epoch_seconds

    def can_record(self) -> bool:
        """Whether there is credit for another recording that takes as long as the last few."""
        if not self._recent_recordings:
            return True
        return self._affords(0, MEASURED_MARGIN * statistics.fmean(self._recent_recordings))

    def _affords(self, opening: float, recording: float) -> bool:
        """Whether that is paid for, and leaves enough to force the next epoch or keeps to every other epoch."""
        left = self._credit - opening - recording
        next_can_be_forced = left + self._income >= recording
        keeps_the_rhythm = self._epochs_since_recording >= 2 and recording <= 2 * self._income
        return left >= 0 and (next_can_be_forced or keeps_the_rhythm)

    def choose_samples(
        self, estimate: Callable[[], Costs], max_samples: int | None, fixed: bool, force: bool
    ) -> int | None:
        """How many samples of each split to use, or ``None`` to wait for more credit.

        That is at most ``max_samples``, and where the number is ``fixed`` by an existing run, no fewer.
        """
        if self.costs is None and (force or self._credit >= TRIAL_SECONDS):
            self.costs = estimate()
        if self.costs is None:
            return None
        limits = [max_samples or math.inf, max(self.costs.sizes)]
        if math.inf in self.costs.sizes:
            limits.append(MOST_STREAMED)
        highest = math.ceil(min(limits))
        lowest = highest if fixed else min(FEWEST_OF_A_CLASS * self.costs.classes, highest)

        counts = range(lowest, highest + 1)
        affordable = counts[: bisect.bisect(counts, False, key=lambda samples: self._is_too_many(samples, force))]
        if highest in affordable:
            return highest
        if self.is_early and not force:
            return None
        if affordable:
            return max(_down_to_two_digits(affordable[-1]), lowest)
        if force or self._affords(*self._cautious_seconds(lowest)):
            return lowest
        return None

    def _cautious_seconds(self, samples: int) -> tuple[float, float]:
        assert self.costs is not None
        opening, recording = self.costs.seconds(samples)
        return ESTIMATE_MARGIN * opening, ESTIMATE_MARGIN * recording

    def _is_too_many(self, samples: int, force: bool) -> bool:
        """Whether so many cannot be recorded now, and from then on at least every other epoch."""
        opening, recording = self._cautious_seconds(samples)
        left = self._credit - opening - recording
        if left < 0 or recording > 2 * self._income:
            return True
        return not force and left + self._income < recording

    def described(self, samples: int) -> str:
        """A note on what was chosen, and what that costs."""
        assert self.costs is not None
        _, recording = self.costs.seconds(samples)
        which = "all samples" if samples >= max(self.costs.sizes) else f"up to {samples:,} samples of each split"
        if recording <= self._income:
            when = "every call"
        elif recording <= 2 * self._income:
            when = "at least every other call"
        else:
            when = "as time allows"
        return (
            f"To stay within {self.share * 100:g}% of the training's time, the Recorder uses {which}, and records "
            f"{when}. That takes about {recording:.1f} s each time, against {self._epoch_seconds:.1f} s between calls."
        )


def _down_to_two_digits(number: int) -> int:
    """9,437 gives 9,400."""
    unit = 10 ** max(len(str(number)) - 2, 0)
    return number // unit * unit
