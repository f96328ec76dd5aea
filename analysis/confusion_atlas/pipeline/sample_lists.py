"""A dataset's samples as a run lists them: ids, texts, metadata and thumbnails, the fitting rows included."""

from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd

from confusion_atlas.importers.metadata import joined, stored_names
from confusion_atlas.pipeline.subject import Subject
from confusion_atlas.store.archives import DamagedFile
from confusion_atlas.store.folder import RunFolder, is_run
from confusion_atlas.store.samples import sample_table
from confusion_atlas.store.writer import RunWriter
from confusion_atlas.values.frames import FITTING

MOST_FITTING_THUMBNAILS = 100_000


class SampleLists:
    """Checks the metadata when it is built, so that a mistake there leaves no run behind."""

    def __init__(self, subject: Subject, out: Path) -> None:
        self.subject, data, options = subject, subject.data, subject.options
        parts = [pd.DataFrame({"id": part.ids}).join(part.details) for part in (data.train, data.val)]
        self.details = pd.concat(parts, ignore_index=True)
        self.notes: list[str] = []
        if options.metadata is not None:
            self.details, self.notes = joined(self.details, options.metadata, data.own_ids)
        held = RunFolder(out).samples("val") if options.drop_columns and is_run(out) else None
        columns = dict.fromkeys([*self.details.columns, *(() if held is None else held.column_names)])
        self.dropped = stored_names(options.drop_columns, columns)

    def write(self, writer: RunWriter) -> None:
        data, targets, run = self.subject.data, self.subject.targets, RunFolder(writer.path)
        unlisted = [split for split in targets.parts if not _is_listed(run, split)]
        for samples, first, splits in ((data.train, 0, (FITTING, "train")), (data.val, len(data.train.ids), ("val",))):
            rows = {split: targets.order[targets.parts[split]] - first for split in splits if split in unlisted}
            shown = {split: own[: MOST_FITTING_THUMBNAILS if split == FITTING else None] for split, own in rows.items()}
            if shown and (jpegs := samples.thumbnails(np.concatenate(list(shown.values())))):
                for split, own in shown.items():
                    writer.add_thumbnails(split, [*jpegs[: len(own)], *[None] * (len(rows[split]) - len(own))])
                    del jpegs[: len(own)]
        for split, part in targets.parts.items():
            table = sample_table(targets.labels[part], self.details.iloc[targets.order[part]], data.own_ids)
            writer.add_samples(split, table, self.dropped)


def _is_listed(run: RunFolder, split: str) -> bool:
    with suppress(DamagedFile):
        return run.samples(split) is not None
    return False
