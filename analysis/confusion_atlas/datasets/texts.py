"""Labelled texts in tables, tokenised for a Hugging Face model."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch.nn.functional import pad

from confusion_atlas.datasets.batched import BatchedSamples, main_input
from confusion_atlas.datasets.folders import TRAIN_NAMES, VAL_NAMES
from confusion_atlas.datasets.pairing import listed, paired
from confusion_atlas.datasets.samples import Data, Inputs, to_device
from confusion_atlas.datasets.splits import at_most
from confusion_atlas.importers.class_files import encode_labels
from confusion_atlas.importers.metadata import TEXT_HEADINGS, as_details, id_column, typed_columns
from confusion_atlas.importers.sheets import SUFFIXES, read_columns
from confusion_atlas.values.digests import digest
from confusion_atlas.values.errors import AtlasError, listing

LABEL_HEADINGS = (("label", "class", "target", "true"), ("labels", "category", "intent"))
"""The second are the label only in a table that has none of the first."""
INDEX_HEADINGS = ("", "Unnamed: 0")
"""The headings of the row numbers that pandas saves with a table."""
PIECE_SIZE = 16
"""Texts are kept in pieces of the smallest batch, each padded only to its own longest text."""
MOST_TOKENS = 512
"""BERT's limit. Some tokenizers state none of their own."""


@dataclass(kw_only=True)
class TextSamples(BatchedSamples):
    """One split of texts. ``source`` gives pieces, which are joined into batches.

    ``padding`` has the value with which each of the model's inputs is padded, where that is not 0.
    """

    mean_tokens: float
    padding: Mapping[str, int]
    pads_left: bool

    def batches(self, size: int, device: torch.device) -> Iterator[Inputs]:
        """Batches of at most ``size`` texts, and of no more tokens than so many texts of the mean length have."""
        pieces: list[Inputs] = []
        texts = 0
        longest = 0
        for piece in super().batches(size, torch.device("cpu")):
            piece_texts, tokens = main_input(piece).shape
            texts += piece_texts
            longest = max(longest, tokens)
            if pieces and texts * max(longest, self.mean_tokens) > size * self.mean_tokens:
                yield to_device(self._joined(pieces), device)
                pieces = []
                texts = piece_texts
                longest = tokens
            pieces.append(piece)
        if pieces:
            yield to_device(self._joined(pieces), device)

    def _joined(self, pieces: Sequence[Any]) -> Inputs:
        longest = max(main_input(piece).shape[1] for piece in pieces)

        def padded(tokens: torch.Tensor, value: int) -> torch.Tensor:
            lacking = longest - tokens.shape[1]
            return pad(tokens, (lacking, 0) if self.pads_left else (0, lacking), value=value)

        return {
            name: torch.cat([padded(piece[name], self.padding.get(name, 0)) for piece in pieces]) for name in pieces[0]
        }


def prepare_texts(
    path: Path,
    tokenizer: Any,
    classes: list[str] | None,
    model_classes: list[str] | None,
    max_samples: int | None,
) -> Data:
    """The texts of a table with the columns ``text`` and ``label``, or of a folder with a train and a val table."""
    files = _tables_of(path) if path.is_dir() else [path]
    sheets = [_read_sheet(file) for file in files]
    labels = pd.concat([sheet["label"] for sheet in sheets])
    if classes is None and model_classes:
        labels, classes = _as_the_model_s(labels, model_classes)
    is_order_assumed = classes is None and len(model_classes or ()) == labels.nunique()
    codes, classes = encode_labels(labels, classes)

    codes_by_file = np.split(codes, [len(sheets[0])])[: len(files)]
    splits = [
        _tokenised(file, sheet, file_codes, tokenizer, max_samples)
        for file, sheet, file_codes in zip(files, sheets, codes_by_file, strict=True)
    ]
    val = splits[1] if len(splits) > 1 else None
    content = digest([split.details["text"].tolist() for split in splits])
    data = paired(classes, splits[0], val, content, partial(_list_all, files))
    if is_order_assumed:
        data.notes.append(
            f"The model calls its outputs {listing(model_classes or (), 2)}, so they were taken to be the labels in "
            f"sorted order: {listing(classes, 3)}. --classes gives another order."
        )
    return data


def _tables_of(folder: Path) -> list[Path]:
    """The folder's training table, and its held-out one if it has any."""
    tables = {file.stem.lower(): file for file in folder.iterdir() if file.suffix.lower() in SUFFIXES}
    training = [tables[name] for name in TRAIN_NAMES if name in tables]
    held_out = [tables[name] for name in (*VAL_NAMES, "dev") if name in tables]
    if not training:
        raise AtlasError(
            f"The model reads text, but {folder} has no train.csv. Give a table with text and label columns."
        )
    return training[:1] + held_out[:1]


def _read_sheet(path: Path) -> pd.DataFrame:
    for headings in LABEL_HEADINGS:
        if (sheet := read_columns(path, {"text": TEXT_HEADINGS, "label": headings}, ["text", "label"])) is not None:
            return sheet
    raise AtlasError(f"{path.name} needs a header with the columns text and label.")


def _as_the_model_s(labels: pd.Series, model_classes: list[str]) -> tuple[pd.Series, list[str] | None]:
    """The labels and the model's classes, if the labels are their names in any letter case or all their indices."""
    spellings = {name.casefold(): name for name in model_classes}
    folded = labels.str.casefold()
    if set(folded) <= set(spellings):
        return folded.map(spellings), model_classes
    if set(labels) == {str(index) for index in range(len(model_classes))}:
        return labels, model_classes
    return labels, None


def _tokenised(
    file: Path, sheet: pd.DataFrame, labels: np.ndarray, tokenizer: Any, max_samples: int | None
) -> TextSamples:
    """The table's samples from the shortest text to the longest, which needs the least padding."""
    rows = at_most(labels, max_samples)
    lengths = sheet["text"].str.len().to_numpy()
    rows = rows[np.argsort(lengths[rows], kind="stable")]
    texts = sheet["text"].iloc[rows].tolist()
    max_length = min(tokenizer.model_max_length, MOST_TOKENS)
    tokenise = partial(tokenizer, padding=True, truncation=True, max_length=max_length, return_tensors="pt")
    pieces = [dict(tokenise(texts[start : start + PIECE_SIZE])) for start in range(0, len(texts), PIECE_SIZE)]
    return TextSamples(
        ids=_made_ids(file, sheet.index[rows]),
        labels=labels[rows],
        source=lambda: pieces,
        kept=np.ones(len(rows), bool),
        details=as_details(_further_columns(sheet).iloc[rows]),
        mean_tokens=sum(main_input(piece).numel() for piece in pieces) / max(len(texts), 1),
        padding={"input_ids": tokenizer.pad_token_id, "token_type_ids": tokenizer.pad_token_type_id},
        pads_left=tokenizer.padding_side == "left",
    )


def _made_ids(file: Path, row_numbers: Sequence[int]) -> list[str]:
    return [f"{file.name}:{number}" for number in row_numbers]


def _further_columns(sheet: pd.DataFrame) -> pd.DataFrame:
    """All but the label. The text and the id stay as they are written, and other columns of numbers become numbers."""
    further = sheet.loc[:, ~sheet.columns.duplicated()].drop(columns=["label", *INDEX_HEADINGS], errors="ignore")
    verbatim = [name for name in ("text", id_column(further.columns)) if name]
    return further[verbatim].join(typed_columns(further.drop(columns=verbatim)))


def _list_all(files: list[Path]) -> pd.DataFrame:
    parts = []
    for split, file in zip(("train", "val"), files, strict=False):
        sheet = _read_sheet(file)
        parts.append(listed(split, _made_ids(file, sheet.index), as_details(_further_columns(sheet))))
    return pd.concat(parts, ignore_index=True)
