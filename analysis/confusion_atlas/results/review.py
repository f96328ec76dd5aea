"""People's decisions about samples, and what is probably still wrong after them."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from confusion_atlas.diagnosis.review_estimate import sharpened
from confusion_atlas.results.roster import Roster, roster_of
from confusion_atlas.store.audits import read_decisions
from confusion_atlas.store.folder import RunFolder, read_manifest
from confusion_atlas.store.writer import RunWriter
from confusion_atlas.values import names
from confusion_atlas.values.audits import LEFT_OUT, Action, Audit, Decision
from confusion_atlas.values.errors import AtlasError

Choice = tuple[Action, int | None]
"""An action, and for ``relabel`` the new class."""


def decisions(run: RunFolder) -> dict[int, Choice]:
    """By sample. Those about samples or classes that the run no longer has are stored, but left out here."""
    stored, roster = read_decisions(run.path), roster_of(run)
    classes = {name: index for index, name in enumerate(names.distinct(run.classes))}
    return {
        sample: (each.action, classes.get(each.label or ""))
        for each, sample in zip(stored, _samples_of(roster, stored), strict=True)
        if sample is not None and (each.action != "relabel" or each.label in classes)
    }


def left_out(run: RunFolder) -> list[Decision]:
    """The samples that a corrected label table dropped before the run was made."""
    return [each for each in read_decisions(run.path) if each.row == LEFT_OUT]


def _samples_of(roster: Roster, stored: list[Decision]) -> list[int | None]:
    """By place where the id there is the same. Otherwise by id, as after an import in another order."""
    found = []
    for each in stored:
        span = roster.span(each.split) if each.split in roster.splits else slice(0, 0)
        sample = int(span.start + each.row)
        placed = span.start <= sample < span.stop and roster.ids[sample] == each.sample
        found.append(sample if placed else roster.by_id.get(each.sample))
    return found


def decide(run: RunFolder, choices: Mapping[int, Choice | None]) -> None:
    """Store the choices, each in the place of any earlier one. ``None`` takes a decision back."""
    roster, classes, new = roster_of(run), names.distinct(run.classes), []
    for sample, choice in choices.items():
        if not 0 <= sample < len(roster):
            raise AtlasError("That sample is not in this run. Reload the page.")
        if choice is not None:
            action, label = choice
            if action == "relabel" and (label is None or not 0 <= label < len(run.classes)):
                raise AtlasError("That class is not in this run. Reload the page.")
            action = "keep" if action == "relabel" and label == roster.labels[sample] else action
            place = {"split": roster.splits[roster.part[sample]], "row": int(roster.row[sample])}
            name = classes[label] if action == "relabel" and label is not None else None
            new.append(Decision(**place, sample=roster.ids[sample], action=action, label=name))

    def edit(stored: list[Decision]) -> list[Decision]:
        pairs = zip(stored, _samples_of(roster, stored), strict=True)
        return [each for each, sample in pairs if sample not in choices] + new

    try:
        RunWriter(run.path, read_manifest(run.path)).change_decisions(edit)
    except OSError as error:
        raise AtlasError(
            f"The decision was not stored: {run.path.name} cannot be written ({error.strerror}). Review a copy of it."
        ) from error


@dataclass(frozen=True)
class Estimate:
    """``wrong`` labels are expected among the undecided samples. ``waiting`` of those are listed, with ``precision``.

    ``covered`` labels were audited, of the dataset's ``samples``.
    """

    wrong: float
    listed: int
    waiting: int
    precision: float | None
    covered: int
    samples: int


def estimate(run: RunFolder, audit: Audit, decided: Mapping[int, Choice]) -> Estimate:
    """A dropped sample says nothing about its label."""
    judged = {sample: action == "relabel" for sample, (action, _) in decided.items() if action != "drop"}
    p_wrong = sharpened(audit.p_wrong, np.fromiter(judged, int), np.fromiter(judged.values(), bool)).copy()
    p_wrong[list(decided)] = np.nan
    roster, listed = roster_of(run), audit.listed
    waiting = p_wrong[listed][~np.isnan(p_wrong[listed])]
    unseen = 0 if run.train_counts is None else max(int(run.train_counts.sum() - roster.training.sum()), 0)
    precision = float(waiting.mean()) if len(waiting) else None
    covered = int(audit.judged.sum())
    return Estimate(float(np.nansum(p_wrong)), len(listed), len(waiting), precision, covered, len(roster) + unseen)
