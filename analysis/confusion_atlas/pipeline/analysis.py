"""Filling a run with what it still lacks. Resuming, extending and recording are all this."""

import math
import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from confusion_atlas.importers.class_files import class_notes
from confusion_atlas.importers.metadata import Tables
from confusion_atlas.pipeline.measurer import Measurement, Measurer
from confusion_atlas.pipeline.sample_lists import SampleLists
from confusion_atlas.pipeline.subject import Subject
from confusion_atlas.runs.destination import check_destination
from confusion_atlas.runs.folder import RunFolder
from confusion_atlas.runs.gaps import Gap
from confusion_atlas.runs.records import Checkpoint, Manifest, TimeAxis
from confusion_atlas.runs.writer import RunWriter
from confusion_atlas.values.digests import digest
from confusion_atlas.values.errors import listing
from confusion_atlas.values.features import kept_epochs
from confusion_atlas.values.frames import OUTPUT, FrameKey
from confusion_atlas.values.secrets import redacted

_SETTINGS = ("recipe", "precision", "probe_rate", "probe_batch_size", "probe_weight_decay")


@dataclass(frozen=True)
class Lacking:
    """What is to be measured of one epoch."""

    keys: list[FrameKey]
    features: bool


class Analysis:
    """Opens the run ``out`` for this subject, or refuses to and leaves it as it was."""

    def __init__(
        self, subject: Subject, out: Path, time_axis: TimeAxis = "epoch", tables: Tables | None = None
    ) -> None:
        self.subject, self.out, self.time_axis = subject, out, time_axis
        samples = SampleLists(subject, out, tables)
        self.notes = (
            subject.data.notes + samples.notes + class_notes(subject.targets.classes, subject.targets.groupings)
        )
        self.measurer = Measurer(subject)
        self.budget = self.measurer.budget()
        self.writer = RunWriter(out, self._manifest())
        samples.write(self.writer)
        self.removals = self._remove_unwanted()

    def _remove_unwanted(self) -> list[str]:
        """Delete what the options keep out of the run. Returns a sentence for each kind that it had."""
        options = self.subject.options
        removals = []
        if not options.keep_features and self.writer.keep_features(()):
            removals.append("The run's features were deleted.")
        if options.thumbnails_mb == 0 and self.writer.remove_thumbnails():
            removals.append("The run's thumbnails were deleted.")
        return removals

    def _manifest(self) -> Manifest:
        subject, found = self.subject, check_destination(self.out)
        probed = {layer.name for layer in subject.layers} | set(found.layers if found else ())
        available = [layer.name for layer in subject.available]
        data, columns = subject.data, subject.outputs.columns
        reordered = columns is not None and len(columns) == len(subject.model.classes or ())
        return Manifest(
            classes=subject.targets.classes,
            groupings=subject.targets.groupings,
            layers=[name for name in available if name in probed] + [OUTPUT] * subject.has_output,
            available_layers=available,
            splits=list(subject.targets.splits),
            roles=subject.targets.roles,
            source={
                "kind of input": "model",
                "model": subject.model.fingerprint,
                "dataset": data.fingerprint,
                "preprocessing": data.preprocessing,
                **({"order of the outputs": digest(columns)} if reordered else {}),
                "target": subject.targets.name,
                **{name.replace("_", " "): getattr(subject.options, name) for name in _SETTINGS},
            },
            notes=self.notes,
            train_counts=subject.targets.train_counts(subject.data.train_counts),
            time_axis=self.time_axis,
            max_samples=subject.options.max_samples,
        )

    def lacking(self, epoch: int, weights: str, run: RunFolder, coming: Collection[int] = ()) -> Lacking | None:
        """What the run does not hold, intact, for the weights of that fingerprint. ``coming`` epochs will follow."""
        wanted, header = self.measurer.keys(epoch), run.headers.get(epoch)
        features = self.subject.options.keep_features and epoch in kept_epochs({*run.headers, *coming, epoch})
        if header is None or header.checkpoint is None or header.checkpoint.digest != weights:
            return Lacking(wanted, features)
        keys = [key for key in wanted if not self._holds(run, key)] if run.is_intact(epoch) else wanted
        if features and epoch not in run.feature_layers:
            return Lacking(list(dict.fromkeys([*keys, wanted[0]])), True)
        return Lacking(keys, features) if keys else None

    def _holds(self, run: RunFolder, key: FrameKey) -> bool:
        if (record := run.records.get(key)) is None:
            return False
        return not self.subject.options.control or record.probe is None or record.probe.control is not None

    def store(self, epoch: int, checkpoint: Checkpoint, measurement: Measurement) -> None:
        checkpoint = checkpoint.model_copy(update={"precision": measurement.precision})
        if measurement.coactivation is not None:
            self.writer.add_coactivation(epoch, checkpoint, measurement.coactivation)
        self.writer.add_epoch(epoch, measurement.frames, checkpoint)
        if measurement.features:
            self.writer.add_features(epoch, checkpoint, measurement.features)

    def record_gaps(
        self, source: str, notes: Sequence[str], failures: Mapping[int, str], tried: Collection[int]
    ) -> None:
        """In the place of what the run said of the checkpoints ``source``, and of the epochs that are ``tried``."""
        failed = {epoch: f"Epoch {epoch} was not analysed. {text}" for epoch, text in failures.items()}
        own = [Gap(source=source, epoch=epoch, text=redacted(text, os.environ)) for epoch, text in failed.items()]
        own += [Gap(source=source, epoch=None, text=note) for note in notes]
        self.writer.change_gaps(
            lambda gaps: [gap for gap in gaps if gap.source not in ("", source) and gap.epoch not in tried] + own
        )

    def left_behind(self, weights: Mapping[int, str], run: RunFolder) -> str | None:
        """A warning, where these epochs' weights replace others and later epochs of that training remain."""
        held = {epoch: header.checkpoint.digest for epoch, header in run.headers.items() if header.checkpoint}
        replaced = [epoch for epoch, own in weights.items() if held.get(epoch, own) != own]
        if stale := [epoch for epoch in held if replaced and epoch > min(replaced) and epoch not in weights]:
            return (
                f"Epoch {min(replaced)} of {self.out} gets new weights, but the epochs {listing(stale)} are still "
                "those of the earlier training. If this is a new training and not a resumed one, give it its own run."
            )
        return None

    def suspicion(self) -> str | None:
        """A warning, where the last checkpoint does hardly better than guessing."""
        run = RunFolder(self.out)
        if OUTPUT not in run.layers:
            return None
        cells = run.frame(run.find(layer=OUTPUT)).confusions
        samples, chance = cells.count.sum(), 1 / (cells.support > 0).sum()
        accuracy = cells.count[~cells.errors].sum() / samples
        if accuracy > chance + min(2 * chance, 0.1) + math.sqrt(chance * (1 - chance) / samples):
            return None
        return (
            f"The last checkpoint's accuracy is {accuracy:.1%}, and guessing gives {chance:.1%}. If the model is "
            "trained, check the order of the classes (--classes) and the normalisation (--mean, --std)."
        )
