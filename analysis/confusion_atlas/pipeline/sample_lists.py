"""A dataset's samples as a run lists them: ids, texts, metadata and thumbnails, the fitting rows included."""

import itertools
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd

from confusion_atlas.datasets.item_tables import details_of, given_ids, row_for_row
from confusion_atlas.datasets.samples import PRIVATE
from confusion_atlas.importers.metadata import Tables, joined, stored_names
from confusion_atlas.pipeline.subject import Subject
from confusion_atlas.pipeline.thumbnail_budget import Thumbnails
from confusion_atlas.runs.damage import DamagedFile
from confusion_atlas.runs.folder import RunFolder, is_run
from confusion_atlas.runs.left_out import LeftOut, write_left_out
from confusion_atlas.runs.samples import METADATA, sample_table
from confusion_atlas.runs.writer import RunWriter


class SampleLists:
    """Checks the metadata when it is built, so that a mistake there leaves no run behind."""

    def __init__(self, subject: Subject, out: Path, tables: Tables | None = None) -> None:
        self.subject, data, options = subject, subject.data, subject.options
        self.details, self.own_ids = details_of(data), data.own_ids
        self.notes: list[str] = []
        if options.metadata is not None:
            self.details, self.notes = joined(self.details, options.metadata, data.own_ids)
        elif (added := row_for_row(data, tables)) is not None:
            if given_ids(data, added) is None:
                added = added.rename(columns={"id": f"{METADATA}id"})
            else:
                self.own_ids = True
            self.details = self.details.drop(columns=added.columns, errors="ignore").join(added.infer_objects())
        elif isinstance(tables, pd.DataFrame):
            self.details, self.notes = joined(self.details, tables, data.own_ids)
        self.details = self.details.drop(columns=list(PRIVATE), errors="ignore")
        held = RunFolder(out).samples("train") if options.drop_columns and is_run(out) else None
        columns = dict.fromkeys([*self.details.columns, *(() if held is None else held.column_names)])
        self.dropped = stored_names(options.drop_columns, columns)
        targets, run = subject.targets, RunFolder(out) if is_run(out) else None
        splits = {split: targets.order[part] for split, part in targets.parts.items()}
        listed = run is not None and all(_is_listed(run, split) for split in splits)
        self._thumbnails = None if listed else Thumbnails(splits, self._jpegs, options.thumbnails_mb)
        self.notes += self._thumbnails.notes if self._thumbnails else []

    def _jpegs(self, samples: np.ndarray) -> Iterator[bytes | None]:
        train, val = self.subject.data.train, self.subject.data.val
        first = len(train.ids)
        for part, rows in ((train, samples[samples < first]), (val, samples[samples >= first] - first)):
            yield from itertools.islice(itertools.chain(part.thumbnails(rows), itertools.repeat(None)), len(rows))

    def write(self, writer: RunWriter) -> None:
        data, targets, run = self.subject.data, self.subject.targets, RunFolder(writer.path)
        if self._thumbnails is not None:
            self._thumbnails.write(run, [split for split in targets.parts if not _is_listed(run, split)])
        tables = {
            split: sample_table(targets.labels[part], self.details.iloc[targets.order[part]], self.own_ids)
            for split, part in targets.parts.items()
        }
        if data.dropped:
            write_left_out(writer.path, [LeftOut(split=split, id=id_) for id_, split in data.dropped.items()])
        writer.add_samples(tables, self.dropped)


def _is_listed(run: RunFolder, split: str) -> bool:
    with suppress(DamagedFile):
        return split in run.listed_splits and run.samples(split) is not None
    return False
