"""A dataset with the labels of a corrected label table. The dataset's own files are never changed."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from confusion_atlas.datasets.batched import BatchedSamples
from confusion_atlas.datasets.images import ImageSamples
from confusion_atlas.datasets.item_tables import given_ids, row_for_row
from confusion_atlas.datasets.samples import Data, Samples
from confusion_atlas.importers.metadata import FILE_HEADINGS, ID_HEADINGS, Tables, match_ids
from confusion_atlas.importers.sheets import read_columns
from confusion_atlas.values import names
from confusion_atlas.values.digests import digest
from confusion_atlas.values.errors import AtlasError, listing, unknown

DROPPED = -1
_COLUMNS = {"id": (*ID_HEADINGS, *FILE_HEADINGS), "label": ("label",), "decision": ("decision",)}


def relabelled(data: Data, path: Path | None, tables: Tables | None = None) -> Data:
    """Samples that the table does not name keep their labels. The splits stay. ``tables`` may give the ids."""
    if path is None:
        return data
    wanted, parts = _read(path, data.classes), (data.train, data.val)
    given, old = given_ids(data, row_for_row(data, tables)), np.concatenate([part.labels for part in parts])
    ids = given or [id_ for part in parts for id_ in part.ids]
    places = match_ids(ids, wanted.index.tolist(), data.own_ids or given is not None)
    if (places < 0).all():
        raise AtlasError(
            f"{path.name} names none of the samples. They are called {listing(ids, 2)}, "
            f"and it has {listing(wanted.index, 2)}."
        )
    new = np.where(places < 0, old, wanted.to_numpy()[places])
    train, val = map(_with_labels, parts, np.split(new, [len(data.train.ids)]))
    if not train.ids or not val.ids:
        raise AtlasError(f"{path.name} drops every sample of a split. Keep some.")
    dropped, changed = int((new == DROPPED).sum()), int((new != old).sum())
    notes = [f"{path.name} changes {changed - dropped:,} labels and drops {dropped:,} samples."]
    if len(unused := wanted.index.delete(places[places >= 0])):
        notes.append(f"{len(unused):,} rows of {path.name} name no sample in use, such as {listing(unused[:2])}.")
    if changed:
        data = replace(data, fingerprint=digest(data.fingerprint, new))
    gone = {ids[row]: "train" if row < len(data.train.ids) else "val" for row in np.flatnonzero(new == DROPPED)}
    return replace(data, train=train, val=val, notes=data.notes + notes, dropped=gone)


def _read(path: Path, classes: list[str]) -> pd.Series:
    """Each id's class, or ``DROPPED``."""
    sheet = read_columns(path, _COLUMNS, ["id"])
    if sheet is None or "label" not in sheet:
        raise AtlasError(f"{path.name} needs a header with the columns sample and label.")
    # An exported table has an apostrophe before whatever a spreadsheet would take for a formula.
    ids, labels = (sheet[name].str.replace(r"^'(?=[=+\-@])", "", regex=True) for name in ("id", "label"))
    drop = sheet["decision"].str.casefold() == "drop" if "decision" in sheet else pd.Series(False, sheet.index)
    if (blank := (labels == "") & ~drop).any():
        raise AtlasError(
            f"Row {blank.idxmax()} of {path.name} has no label. Fill it in, or write drop in a column called decision."
        )
    known = names.distinct(classes)
    codes = pd.Index(known).get_indexer(labels)
    if (strange := (codes < 0) & ~drop).any():
        raise AtlasError(f"Row {strange.idxmax()} of {path.name}: {unknown('class', labels[strange].iloc[0], known)}")
    rows = pd.DataFrame({"id": ids.str.replace("\\", "/"), "code": np.where(drop, DROPPED, codes)}).drop_duplicates()
    if (twice := rows["id"].duplicated()).any():
        raise AtlasError(f"{path.name} gives the sample {rows['id'][twice].iloc[0]!r} several labels. Keep one.")
    return rows.set_index("id")["code"]


def _with_labels(samples: Samples, labels: np.ndarray) -> Samples:
    kept = np.flatnonzero(labels != DROPPED)
    if isinstance(samples, BatchedSamples):
        return replace(samples, labels=labels).take(kept)
    assert isinstance(samples, ImageSamples)
    ids, details = [samples.ids[row] for row in kept], samples.details.reindex(kept).reset_index(drop=True)
    return replace(samples, ids=ids, labels=labels[kept], rows=samples.rows[kept], details=details)
