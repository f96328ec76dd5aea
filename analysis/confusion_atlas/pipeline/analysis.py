"""Filling a run with what it still lacks. Resuming, extending and recording are all this."""

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from confusion_atlas.importers.class_files import class_notes
from confusion_atlas.importers.metadata import Tables
from confusion_atlas.pipeline.measurer import Measurer
from confusion_atlas.pipeline.sample_lists import SampleLists
from confusion_atlas.pipeline.storing import Measurement, store
from confusion_atlas.pipeline.subject import Subject
from confusion_atlas.runs.destination import another_out, check_destination
from confusion_atlas.runs.folder import RunFolder
from confusion_atlas.runs.gaps import Gap
from confusion_atlas.runs.records import Checkpoint, Manifest, TimeAxis
from confusion_atlas.runs.writer import RunWriter
from confusion_atlas.values.digests import digest
from confusion_atlas.values.errors import AtlasError
from confusion_atlas.values.features import kept_epochs
from confusion_atlas.values.frames import OUTPUT, FrameKey
from confusion_atlas.values.secrets import redacted

_FIXED_OPTIONS = ("recipe", "precision", "probe_rate", "probe_batch_size", "probe_weight_decay")
"""These change what is measured, so a run is extended only with the same."""


@dataclass(frozen=True)
class Lacking:
    """What is to be measured of one epoch: these frames, and perhaps its compact features."""

    keys: list[FrameKey]
    features: bool


class Analysis:
    """Opens the run ``out`` for this subject, or refuses to and leaves it as it was."""

    def __init__(
        self, subject: Subject, out: Path, time_axis: TimeAxis = "epoch", tables: Tables | None = None
    ) -> None:
        self.subject = subject
        self.out = out
        self.time_axis = time_axis
        samples = SampleLists(subject, out, tables)
        targets = subject.targets
        self.notes = subject.data.notes + samples.notes + class_notes(targets.classes, targets.groupings)
        self.measurer = Measurer(subject)
        self.budget = self.measurer.budget()
        held = check_destination(out)
        if held is not None:
            self._refuse_a_run_of_the_first_release(held)
        self.writer = RunWriter(out, self._manifest(held))
        samples.write(self.writer)
        self.removals = self._remove_unwanted()

    def _refuse_a_run_of_the_first_release(self, held: Manifest) -> None:
        """Release 0.1 described the same inputs otherwise, so "another dataset" alone would be a false reason."""
        data = self.subject.data
        if held.source.get("model") != self.subject.model.fingerprint:
            return
        held_preprocessing = held.source.get("preprocessing")
        library = data.preprocessing.get("library")
        if library and held_preprocessing and "library" not in held_preprocessing:
            raise AtlasError(
                f"The run {self.out} was made with another preprocessing than {library}'s own for this model: release "
                f"0.1 only imitated that. Such a run still opens, but cannot be extended. {another_out(self.out)}"
            )
        both_from_loaders = self.subject.from_loaders and not held_preprocessing
        if both_from_loaders and held.source.get("dataset") != data.fingerprint:
            raise AtlasError(
                f"The run {self.out} was made with another dataset, or else begun by release 0.1, which identified a "
                f"loader's samples in a way that can no longer be compared. {another_out(self.out)}"
            )

    def _manifest(self, held: Manifest | None) -> Manifest:
        subject = self.subject
        probed = {layer.name for layer in subject.layers} | set(held.layers if held else ())
        available = [layer.name for layer in subject.available]
        layers = [name for name in available if name in probed]
        if subject.has_output:
            layers.append(OUTPUT)
        return Manifest(
            classes=subject.targets.classes,
            groupings=subject.targets.groupings,
            layers=layers,
            available_layers=available,
            splits=list(subject.targets.splits),
            roles=subject.targets.roles,
            source=self._source(),
            notes=self.notes,
            train_counts=subject.targets.train_counts(subject.data.train_counts),
            time_axis=self.time_axis,
            max_samples=subject.options.max_samples,
        )

    def _source(self) -> dict[str, Any]:
        """What is measured and how. The keys are quoted in the refusal of work that differs in one."""
        subject = self.subject
        source: dict[str, Any] = {
            "kind of input": "model",
            "model": subject.model.fingerprint,
            "dataset": subject.data.fingerprint,
            "preprocessing": subject.data.preprocessing,
        }
        columns = subject.outputs.columns
        if columns is not None and len(columns) == len(subject.model.classes or ()):
            source["order of the outputs"] = digest(columns)
        source["target"] = subject.targets.name
        for option in _FIXED_OPTIONS:
            source[option.replace("_", " ")] = getattr(subject.options, option)
        return source

    def _remove_unwanted(self) -> list[str]:
        """Delete what the options keep out of the run. Returns a sentence for each kind that it had."""
        options = self.subject.options
        removals = []
        if not options.keep_features and self.writer.keep_features(()):
            removals.append("The run's features were deleted.")
        if options.thumbnails_mb == 0 and self.writer.remove_thumbnails():
            removals.append("The run's thumbnails were deleted.")
        return removals

    def lacking(self, epoch: int, weights: str, run: RunFolder, coming: Collection[int] = ()) -> Lacking | None:
        """What the run does not hold, intact, for the weights of that digest. ``coming`` epochs will follow."""
        wanted = self.measurer.keys(epoch)
        keeps_features = self.subject.options.keep_features and epoch in kept_epochs({*run.headers, *coming, epoch})
        header = run.headers.get(epoch)
        if header is None or header.checkpoint is None or header.checkpoint.digest != weights:
            return Lacking(wanted, keeps_features)
        missing = [key for key in wanted if not self._holds(run, key)] if run.is_intact(epoch) else wanted
        if keeps_features and epoch not in run.feature_layers:
            # A measurement learns its epoch from its keys, so it needs at least one.
            return Lacking(list(dict.fromkeys([*missing, wanted[0]])), features=True)
        return Lacking(missing, keeps_features) if missing else None

    def _holds(self, run: RunFolder, key: FrameKey) -> bool:
        record = run.records.get(key)
        if record is None:
            return False
        lacks_control = record.probe is not None and record.probe.control is None
        return not (self.subject.options.control and lacks_control)

    def store(self, epoch: int, checkpoint: Checkpoint, measurement: Measurement) -> None:
        """Write the measurement into the run."""
        store(self.writer, epoch, checkpoint, measurement)

    def record_gaps(
        self, source: str, notes: Sequence[str], failures: Mapping[int, str], tried: Collection[int]
    ) -> None:
        """Say in the run which checkpoints it lacks, and why.

        That replaces what it said of the folder with the digest ``source``, and of the epochs that are ``tried`` now.
        """
        new_gaps = []
        for epoch, cause in failures.items():
            text = redacted(f"Epoch {epoch} was not analysed. {cause}", os.environ)
            new_gaps.append(Gap(source=source, epoch=epoch, text=text))
        new_gaps += [Gap(source=source, epoch=None, text=note) for note in notes]

        def updated(gaps: list[Gap]) -> list[Gap]:
            return [gap for gap in gaps if gap.source not in ("", source) and gap.epoch not in tried] + new_gaps

        self.writer.change_gaps(updated)
