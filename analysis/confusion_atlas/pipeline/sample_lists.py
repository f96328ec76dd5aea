"""A dataset's samples as a run lists them: ids, texts, metadata and thumbnails, the fitting rows included."""

import itertools
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from confusion_atlas.datasets.item_tables import details_of, given_ids, row_for_row
from confusion_atlas.datasets.samples import PRIVATE
from confusion_atlas.importers.metadata import Tables, joined, stored_names
from confusion_atlas.pipeline.subject import Subject
from confusion_atlas.pipeline.thumbnail_budget import Thumbnails
from confusion_atlas.review.rounds import confirm_labels
from confusion_atlas.runs.folder import RunFolder, is_run
from confusion_atlas.runs.identity import IDENTITY
from confusion_atlas.runs.left_out import write_left_out
from confusion_atlas.runs.sample_updates import held_samples
from confusion_atlas.runs.samples import METADATA, sample_table
from confusion_atlas.runs.writer import RunWriter


class SampleLists:
    """Checks the metadata when it is built, so that a mistake there leaves no run behind."""

    def __init__(self, subject: Subject, out: Path, tables: Tables | None = None) -> None:
        self.subject = subject
        self.details = details_of(subject.data)
        self.own_ids = subject.data.own_ids
        self.notes: list[str] = []
        self._add_metadata(tables)
        self.details = self.details.drop(columns=list(PRIVATE), errors="ignore")

        run = RunFolder(out) if is_run(out) else None
        held = {split: None if run is None else held_samples(run, split) for split in subject.targets.parts}
        held_columns = [name for table in held.values() if table is not None for name in table.column_names]
        droppable = [name for name in dict.fromkeys([*self.details.columns, *held_columns]) if name != IDENTITY]
        self.dropped = stored_names(subject.options.drop_columns, droppable)

        targets = subject.targets
        self._samples_of_split = {split: targets.order[part] for split, part in targets.parts.items()}
        self._new_splits = [split for split, table in held.items() if table is None]
        self._thumbnails = None
        if self._new_splits:
            self._thumbnails = Thumbnails(self._samples_of_split, self._jpegs, subject.options.thumbnails_mb)
            self.notes += self._thumbnails.notes

    def _add_metadata(self, tables: Tables | None) -> None:
        """From the options' file, from tables that go row for row with the datasets, or from one with ids."""
        data, file = self.subject.data, self.subject.options.metadata
        if file is not None:
            self.details, self.notes = joined(self.details, file, data.own_ids)
            return
        rows = row_for_row(data, tables)
        if rows is not None:
            if given_ids(data, rows) is None:
                rows = rows.rename(columns={"id": f"{METADATA}id"})
            else:
                self.own_ids = True
            self.details = self.details.drop(columns=rows.columns, errors="ignore").join(rows.infer_objects())
        elif isinstance(tables, pd.DataFrame):
            self.details, self.notes = joined(self.details, tables, data.own_ids)

    def _jpegs(self, samples: np.ndarray) -> Iterator[bytes | None]:
        """The thumbnail of each of the ascending samples, which count through the training and the held-out data."""
        data = self.subject.data
        is_training = samples < len(data.train.ids)
        for part, rows in ((data.train, samples[is_training]), (data.val, samples[~is_training] - len(data.train.ids))):
            jpegs_or_none = itertools.chain(part.thumbnails(rows), itertools.repeat(None))
            yield from itertools.islice(jpegs_or_none, len(rows))

    def write(self, writer: RunWriter) -> None:
        """Store the samples, with what a corrected label table confirmed, and its rows on other samples."""
        data, targets = self.subject.data, self.subject.targets
        if self._thumbnails is not None:
            self._thumbnails.write(RunFolder(writer.path), self._new_splits)
        # With another target, the run's labels are not the table's.
        has_labels_of_table = targets.name is None
        if left_out := [sample for sample in data.left_out if has_labels_of_table or sample.label is None]:
            write_left_out(writer.path, left_out)
        tables = {
            split: sample_table(targets.labels[part], self.details.iloc[targets.order[part]], self.own_ids)
            for split, part in targets.parts.items()
        }
        writer.add_samples(tables, self.dropped)
        if data.confirmed and has_labels_of_table:
            confirmed_rows = {
                split: np.flatnonzero(np.isin(samples, data.confirmed)).tolist()
                for split, samples in self._samples_of_split.items()
            }
            confirm_labels(RunFolder(writer.path), confirmed_rows)
