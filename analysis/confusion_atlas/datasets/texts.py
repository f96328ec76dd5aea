"""Labelled texts in tables, tokenised for a Hugging Face model."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from confusion_atlas.datasets.folders import TRAIN_NAMES, VAL_NAMES
from confusion_atlas.datasets.loaders import BatchedSamples, paired
from confusion_atlas.datasets.samples import Data
from confusion_atlas.datasets.splits import at_most
from confusion_atlas.importers.class_files import encode_labels
from confusion_atlas.importers.sheets import SUFFIXES, read_columns
from confusion_atlas.values.digests import digest
from confusion_atlas.values.errors import AtlasError

COLUMNS = {"text": ("text", "sentence"), "label": ("label", "class", "target", "true")}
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
        splits.append(
            BatchedSamples(ids, own[rows], batches.__iter__, np.ones(len(rows), bool), pd.DataFrame({"text": texts}))
        )
    return paired(
        classes,
        splits[0],
        splits[1] if len(splits) > 1 else None,
        digest([part.details["text"].tolist() for part in splits]),
    )


def _sheet(path: Path) -> pd.DataFrame:
    sheet = read_columns(path, COLUMNS, ["text", "label"])
    if sheet is None:
        raise AtlasError(f"{path.name} needs a header with the columns text and label.")
    return sheet
