"""What stands of people's decisions about each sample, once the log's undos and replacements are applied."""

import threading
from collections import OrderedDict, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from confusion_atlas.runs import fingerprints
from confusion_atlas.runs.decision_log import LOG_FILE, Line, log_of
from confusion_atlas.runs.folder import RunFolder
from confusion_atlas.runs.old_decisions import OLD_FILE, read_old_decisions
from confusion_atlas.runs.sample_index import index_samples
from confusion_atlas.values.digests import digest

OUTCOMES = (None, "keep", "relabel", "drop", "disputed")
UNDECIDED, KEPT, RELABELLED, DROPPED, DISPUTED = range(len(OUTCOMES))
_RUNS_REMEMBERED = 8


def standing_lines(lines: Sequence[Line]) -> list[Line]:
    """Of one sample's lines, the decisions that are in force: at most one of each reviewer."""
    undone = {line.undoes for line in lines}
    standing: list[Line] = []
    for line in lines:
        if line.action == "undo" or line.step in undone:
            continue
        standing = [other for other in standing if other.reviewer != line.reviewer and other.step not in line.replaces]
        if line.action != "clear":
            standing.append(line)
    return standing


class Decisions:
    """``outcome`` indexes ``OUTCOMES`` for each sample of the ``index``, and ``label`` is its class after the review.

    A sample on which reviewers differ is disputed, and keeps its label. ``ever_disputed`` has those that are or
    were, in the order in which they became so. ``lines`` is the whole log.
    """

    def __init__(self, run: RunFolder, log_lines: list[Line]) -> None:
        self.index = index_samples(run)
        self.outcome = np.full(len(self.index), UNDECIDED, np.int8)
        self.label = self.index.labels.copy()
        self.lines: list[Line] = []
        self.ever_disputed: dict[int, None] = {}
        self.class_of = {name: number for number, name in enumerate(run.classes)}
        self._lines_of_sample: dict[int, list[Line]] = defaultdict(list)
        self._lines_of_step: dict[str, list[Line]] = defaultdict(list)
        self._strays: dict[tuple[str, str], list[Line]] = defaultdict(list)
        self._log_lines = log_lines
        self._taken = 0
        self._old = read_old_decisions(run)
        for line in self._old.lines:
            self._take_in(line)

    def standing(self, sample: int) -> list[Line]:
        """The decisions that are in force for the sample."""
        return standing_lines(self.lines_of_sample(sample))

    def lines_of_sample(self, sample: int) -> list[Line]:
        """All that has been done with the sample, oldest first."""
        return self._lines_of_sample.get(sample, [])

    def lines_of_step(self, step: str) -> list[Line]:
        """What that step did."""
        return self._lines_of_step.get(step, [])

    def outcomes(self, samples: np.ndarray | slice) -> np.ndarray:
        """The samples' outcomes by name, with ``None`` for undecided."""
        return np.array(OUTCOMES, dtype=object)[self.outcome[samples]]

    @property
    def unmatched(self) -> int:
        """The number of samples with a decision in force that names a sample or a class which the run lacks."""
        return len(self._old.unmatched) + sum(bool(standing_lines(lines)) for lines in self._strays.values())

    def follows(self, log_lines: list[Line]) -> bool:
        """Take in the log's new lines. False if this was read from another log, and so cannot be brought up to date."""
        if log_lines is not self._log_lines:
            return False
        new_lines = log_lines[self._taken :]
        for line in new_lines:
            self._take_in(line)
        self._taken += len(new_lines)
        return True

    def _take_in(self, line: Line) -> None:
        self.lines.append(line)
        self._lines_of_step[line.step].append(line)
        sample = self.index.sample_with(line.split, line.sample)
        if sample is None or (line.action == "relabel" and line.label not in self.class_of):
            self._strays[line.split, line.sample].append(line)
            return
        self._lines_of_sample[sample].append(line)
        verdicts = {(standing.action, standing.label) for standing in self.standing(sample)}
        self.label[sample] = self.index.labels[sample]
        if len(verdicts) != 1:
            self.outcome[sample] = DISPUTED if verdicts else UNDECIDED
            if verdicts:
                self.ever_disputed[sample] = None
            return
        action, label = verdicts.pop()
        self.outcome[sample] = OUTCOMES.index(action)
        if label is not None:
            self.label[sample] = self.class_of[label]


_remembered: OrderedDict[str, Decisions] = OrderedDict()
_reading = threading.Lock()


def decisions_of(run: RunFolder) -> Decisions:
    """The decisions as they stand now. Callers share the result, and only the log's new lines are read."""
    key = digest(run.path.resolve(), fingerprints.of_samples(run), _stamp(run.path / OLD_FILE))
    log_lines = log_of(run.path).lines()
    with _reading:
        decisions = _remembered.pop(key, None)
        if decisions is None or not decisions.follows(log_lines):
            decisions = Decisions(run, log_lines)
            decisions.follows(log_lines)
        _remembered[key] = decisions
        if len(_remembered) > _RUNS_REMEMBERED:
            _remembered.popitem(last=False)
    return decisions


def decided_count(run: RunFolder, split: str | None = None) -> int:
    """The number of decided samples in the split, or in the whole run with those that match no sample."""
    if review_stamp(run.path) is None:
        return 0
    decisions = decisions_of(run)
    if split is None:
        return int(np.count_nonzero(decisions.outcome)) + decisions.unmatched
    return int(np.count_nonzero(decisions.outcome[decisions.index.span(split)]))


def review_stamp(run: Path) -> str | None:
    """A fingerprint that changes with every decision, or ``None`` if the run has never been reviewed."""
    stamps = [_stamp(run / file) for file in (LOG_FILE, OLD_FILE)]
    return digest(stamps) if any(stamps) else None


def _stamp(file: Path) -> tuple[int, int] | None:
    with suppress(OSError):
        stat = file.stat()
        return stat.st_mtime_ns, stat.st_size
    return None
