"""A dataset's samples as a run lists them: ids, texts, metadata and thumbnails, the fitting rows included."""

from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd

from confusion_atlas.datasets.item_tables import details_of, given_ids, row_for_row
from confusion_atlas.datasets.samples import PRIVATE
from confusion_atlas.importers.metadata import Tables, joined, stored_names
from confusion_atlas.pipeline.subject import Subject
from confusion_atlas.store.damage import DamagedFile
from confusion_atlas.store.folder import RunFolder, is_run
from confusion_atlas.store.samples import METADATA, sample_table
from confusion_atlas.store.writer import RunWriter
from confusion_atlas.values.audits import LEFT_OUT, Decision
from confusion_atlas.values.frames import FITTING

MOST_FITTING_THUMBNAILS = 100_000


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

    def write(self, writer: RunWriter) -> None:
        data, targets, run = self.subject.data, self.subject.targets, RunFolder(writer.path)
        unlisted = [split for split in targets.parts if not _is_listed(run, split)]
        sources = ((data.train, 0, (FITTING, "train")), (data.val, len(data.train.ids), tuple(data.held_out)))
        for samples, first, splits in sources:
            rows = {split: targets.order[targets.parts[split]] - first for split in splits if split in unlisted}
            shown = {split: own[: MOST_FITTING_THUMBNAILS if split == FITTING else None] for split, own in rows.items()}
            if shown and (jpegs := samples.thumbnails(np.concatenate(list(shown.values())))):
                for split, own in shown.items():
                    writer.add_thumbnails(split, [*jpegs[: len(own)], *[None] * (len(rows[split]) - len(own))])
                    del jpegs[: len(own)]
        for split, part in targets.parts.items():
            table = sample_table(targets.labels[part], self.details.iloc[targets.order[part]], self.own_ids)
            writer.add_samples(split, table, self.dropped)
        gone = [Decision(split=split, row=LEFT_OUT, sample=id_, action="drop") for id_, split in data.dropped.items()]
        if gone:
            writer.change_decisions(lambda stored: gone + [each for each in stored if each.row != LEFT_OUT])


def _is_listed(run: RunFolder, split: str) -> bool:
    with suppress(DamagedFile):
        return run.samples(split) is not None
    return False
