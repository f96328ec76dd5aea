"""Keeping two trainings from showing as one. Weights are compared by their digests, and by nothing else."""

from collections.abc import Collection, Mapping
from pathlib import Path

from confusion_atlas.runs.destination import another_out
from confusion_atlas.runs.folder import RunFolder, is_run
from confusion_atlas.runs.records import Checkpoint, TimeAxis
from confusion_atlas.values.errors import AtlasError, listing

_ADVICE = "If this is a new training and not a resumed one, give it its own run."


def held_checkpoints(out: Path) -> dict[int, Checkpoint]:
    """The checkpoint of each epoch that has one. Empty where there is no run yet."""
    headers = RunFolder(out).headers if is_run(out) else {}
    return {epoch: header.checkpoint for epoch, header in headers.items() if header.checkpoint}


def held_weights(out: Path) -> dict[int, str]:
    """The digest of each epoch's weights."""
    return {epoch: checkpoint.digest for epoch, checkpoint in held_checkpoints(out).items()}


def refuse_another_training(out: Path, checkpoints: Collection[Checkpoint]) -> None:
    """Checkpoints belong to a run if they lie in the folder where its own did, or include one of its own."""
    held = held_checkpoints(out).values()
    origins = {checkpoint.origin for checkpoint in held}
    digests = {checkpoint.digest for checkpoint in held}
    if held and not any(checkpoint.origin in origins or checkpoint.digest in digests for checkpoint in checkpoints):
        raise AtlasError(f"The run {out} was made with another model's weights. {another_out(out)}")


def left_behind(out: Path, axis: TimeAxis, held: Mapping[int, str], new: Mapping[int, str]) -> str | None:
    """A warning, where ``new`` weights replace ``held`` ones, and later epochs of the earlier training remain."""
    replaced = [epoch for epoch, weights in new.items() if epoch in held and held[epoch] != weights]
    if not replaced:
        return None
    remaining = [epoch for epoch in held if epoch > min(replaced) and epoch not in new]
    return _remaining_warning(out, axis, min(replaced), remaining) if remaining else None


def _remaining_warning(out: Path, axis: TimeAxis, epoch: int, remaining: list[int]) -> str:
    return (
        f"{axis.title()} {epoch} of {out} gets new weights, but the {axis}s {listing(remaining)} are still those of "
        f"the earlier training. {_ADVICE}"
    )


class Lineage:
    """Which of a run's epochs a live training can show to be its own.

    Those are the epochs that it records, and all up to one whose very weights it has had: at its ``start``, as after a
    resume, or when it records. ``held`` has the digest of each epoch that was there before it.
    """

    def __init__(self, out: Path, axis: TimeAxis, held: Mapping[int, str], start: str | None) -> None:
        self._out = out
        self._axis: TimeAxis = axis
        self._unproven = dict(sorted(held.items()))
        self._start = start

    def add(self, epoch: int, weights: str) -> str | None:
        """A warning, where these weights go beside epochs that may be another training's."""
        is_repeated = self._unproven.get(epoch) == weights
        matches = [other for other, held in self._unproven.items() if other <= epoch and held in (self._start, weights)]
        last_proven = max(matches, default=-1)
        self._unproven = {
            other: held for other, held in self._unproven.items() if other > last_proven and other != epoch
        }
        if is_repeated or not self._unproven:
            return None
        later = [other for other in self._unproven if other > epoch]
        if later:
            return _remaining_warning(self._out, self._axis, epoch, later)
        return (
            f"{self._axis.title()} {epoch} of {self._out} goes beside the {self._axis}s {listing(self._unproven)}, but "
            f"this training did not start from the weights of the last of them. {_ADVICE}"
        )
