"""Labelled texts in tables, tokenised for a Hugging Face model."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from confusion_atlas.datasets.batched import BatchedSamples, paired
from confusion_atlas.datasets.folders import TRAIN_NAMES, VAL_NAMES
from confusion_atlas.datasets.samples import Data
from confusion_atlas.datasets.splits import at_most
from confusion_atlas.importers.class_files import encode_labels
from confusion_atlas.importers.metadata import TEXT_HEADINGS, as_details, id_column, typed_columns
from confusion_atlas.importers.sheets import SUFFIXES, read_columns
from confusion_atlas.values.digests import digest
from confusion_atlas.values.errors import AtlasError, listing

LABEL_HEADINGS = (("label", "class", "target", "true"), ("labels", "category", "intent"))
"""The second are the label only in a table that has none of the first."""
BATCH_SIZE = 32
MOST_TOKENS = 512


def prepare_texts(
    path: Path,
    tokenizer: Any,
    classes: list[str] | None,
    model_classes: list[str] | None,
    max_samples: int | None,
) -> Data:
    """``path`` is a table with the columns ``text`` and ``label``, or a folder with a train and a val table."""
    files = [path]
    if path.is_dir():
        tables = {file.stem.lower(): file for file in path.iterdir() if file.suffix.lower() in SUFFIXES}
        train, val = (
            next((tables[n] for n in names if n in tables), None) for names in (TRAIN_NAMES, (*VAL_NAMES, "dev"))
        )
        if train is None:
            raise AtlasError(
                f"The model reads text, but {path} has no train.csv. Give a table with text and label columns."
            )
        files = [train, val] if val else [train]
    sheets = [_sheet(file) for file in files]
    labels = pd.concat([sheet["label"] for sheet in sheets])
    if classes is None and model_classes:
        spelt = {name.casefold(): name for name in model_classes}
        if set(labels.str.casefold()) <= set(spelt):
            labels, classes = labels.str.casefold().map(spelt), model_classes
        elif set(labels) == {str(at) for at in range(len(model_classes))}:
            classes = model_classes
    guessed = classes is None and len(model_classes or ()) == labels.nunique()
    codes, classes = encode_labels(labels, classes)

    splits = []
    for file, sheet, own in zip(files, sheets, np.split(codes, [len(sheets[0])]), strict=False):
        rows = at_most(own, max_samples)
        rows = rows[np.argsort(sheet["text"].str.len().to_numpy()[rows], kind="stable")]  # less padding
        texts = sheet["text"].iloc[rows].tolist()
        length = min(tokenizer.model_max_length, MOST_TOKENS)
        batches = [
            dict(
                tokenizer(
                    texts[at : at + BATCH_SIZE],
                    padding=True,
                    truncation=True,
                    max_length=length,
                    return_tensors="pt",
                )
            )
            for at in range(0, len(texts), BATCH_SIZE)
        ]
        ids = [f"{file.name}:{row}" for row in sheet.index[rows]]
        splits.append(BatchedSamples(ids, own[rows], batches.__iter__, np.ones(len(rows), bool), _details(sheet, rows)))
    data = paired(
        classes,
        splits[0],
        splits[1] if len(splits) > 1 else None,
        digest([part.details["text"].tolist() for part in splits]),
    )
    if guessed:
        data.notes.append(
            f"The model calls its outputs {listing(model_classes or (), 2)}, so they were taken to be the labels in "
            f"sorted order: {listing(classes, 3)}. --classes gives another order."
        )
    return data


def _sheet(path: Path) -> pd.DataFrame:
    for headings in LABEL_HEADINGS:
        if (sheet := read_columns(path, {"text": TEXT_HEADINGS, "label": headings}, ["text", "label"])) is not None:
            return sheet
    raise AtlasError(f"{path.name} needs a header with the columns text and label.")


def _details(sheet: pd.DataFrame, rows: np.ndarray) -> pd.DataFrame:
    further = sheet.loc[:, ~sheet.columns.duplicated()].drop(columns=["label", "", "Unnamed: 0"], errors="ignore")
    verbatim = [name for name in ("text", id_column(further.columns)) if name]
    return as_details(further[verbatim].join(typed_columns(further.drop(columns=verbatim))).iloc[rows])
