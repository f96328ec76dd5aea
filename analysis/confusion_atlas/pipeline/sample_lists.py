"""A dataset's samples as a run lists them: ids, texts, metadata and thumbnails, the fitting rows included."""

from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd

from confusion_atlas.datasets.samples import PRIVATE, ROW, SOURCE, Data
from confusion_atlas.importers.metadata import Tables, as_details, id_column, joined, stored_names
from confusion_atlas.pipeline.subject import Subject
from confusion_atlas.store.damage import DamagedFile
from confusion_atlas.store.folder import RunFolder, is_run
from confusion_atlas.store.samples import METADATA, sample_table
from confusion_atlas.store.writer import RunWriter
from confusion_atlas.values.errors import AtlasError, listing
from confusion_atlas.values.frames import FITTING

MOST_FITTING_THUMBNAILS = 100_000


class SampleLists:
    """Checks the metadata when it is built, so that a mistake there leaves no run behind."""

    def __init__(self, subject: Subject, out: Path, tables: Tables | None = None) -> None:
        self.subject, data, options = subject, subject.data, subject.options
        parts = [pd.DataFrame({"id": part.ids}).join(part.details) for part in (data.train, data.val)]
        self.details, self.own_ids = pd.concat(parts, ignore_index=True), data.own_ids
        self.notes: list[str] = []
        if options.metadata is not None:
            self.details, self.notes = joined(self.details, options.metadata, data.own_ids)
        elif isinstance(tables, pd.DataFrame) and _names_samples(tables, self.details["id"], data):
            self.details, self.notes = joined(self.details, tables, data.own_ids)
        elif tables is not None:
            self._add_row_for_row(tables)
        self.details = self.details.drop(columns=list(PRIVATE), errors="ignore")
        held = RunFolder(out).samples("train") if options.drop_columns and is_run(out) else None
        columns = dict.fromkeys([*self.details.columns, *(() if held is None else held.column_names)])
        self.dropped = stored_names(options.drop_columns, columns)

    def _add_row_for_row(self, tables: Tables) -> None:
        datasets, details = self.subject.data.datasets, self.details
        if isinstance(tables, pd.DataFrame):
            # One table belongs to the validation dataset if it fits both, and to every loader of its dataset.
            fitting = [own for own in reversed(datasets.values()) if own[1] == len(tables)]
            tables = {split: tables for split, own in datasets.items() if own in fitting[:1]}
        if not tables or any(datasets.get(split, (0, -1))[1] != len(table) for split, table in tables.items()):
            sizes = listing(f"{split} has {length:,}" for split, (_, length) in datasets.items())
            raise AtlasError(
                f"The metadata needs a column called id that names the samples ({listing(details['id'][:2])}), or "
                f"a row for each item of a Dataset ({sizes or 'there is none'}). Give a dict for a table of each split."
            )
        rows = {split: details[ROW][details[SOURCE] == split] for split in tables}
        added = pd.concat([as_details(tables[split]).iloc[own].set_axis(own.index) for split, own in rows.items()])
        added = added.reindex(details.index)
        if "id" in added and not self.own_ids and added["id"].notna().all() and added["id"].is_unique:
            self.own_ids = True
        else:
            added = added.rename(columns={"id": f"{METADATA}id"})
        self.details = details.drop(columns=added.columns, errors="ignore").join(added.infer_objects())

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


def _names_samples(table: pd.DataFrame, ids: pd.Series, data: Data) -> bool:
    key = id_column(table.columns)
    return key is not None and (data.own_ids or not data.datasets or bool(table[key].astype(str).isin(ids).any()))


def _is_listed(run: RunFolder, split: str) -> bool:
    with suppress(DamagedFile):
        return run.samples(split) is not None
    return False
