"""From batched training and held-out samples to a dataset, with the user's own ids where those tell samples apart."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import pandas as pd

from confusion_atlas.datasets.batched import BatchedSamples
from confusion_atlas.datasets.samples import ROW, SOURCE, Data, WholeDataset, positions_in
from confusion_atlas.datasets.splits import CARVED_NOTE, carve_validation
from confusion_atlas.values.digests import digest

Listing = Callable[[], pd.DataFrame]
"""Gives the ``listed`` form of every sample that a source has, in use or not."""


def listed(split: str, made_ids: list[str], details: pd.DataFrame) -> pd.DataFrame:
    """What names each sample of a split: the id that is made from its place, and the ``id`` among its details."""
    return details.filter(["id", SOURCE, ROW]).assign(split=split, made_id=made_ids)


def paired(
    classes: list[str], train: BatchedSamples, val: BatchedSamples | None, content: str, list_all: Listing
) -> Data:
    """The dataset of those splits. Without ``val``, a fifth of each class is held out.

    The samples come with ids that are made from their places. Those enter the fingerprint, beside the digest of the
    ``content``, and are then replaced by the ``id`` among the details.
    """
    notes = []
    if val is None:
        train_rows, val_rows = carve_validation(train.labels)
        val = train.take(val_rows)
        train = train.take(train_rows)
        notes.append(CARVED_NOTE)
    fingerprint = digest(content, train.ids, train.labels, val.ids, val.labels)
    in_use = pd.concat([listed("train", train.ids, train.details), listed("val", val.ids, val.details)])
    made_ids = train.ids + val.ids
    own_ids = _own_ids(in_use)
    ids = own_ids or made_ids
    return Data(
        classes=classes,
        train=_with_ids(train, ids[: len(train.ids)]),
        val=_with_ids(val, ids[len(train.ids) :]),
        fingerprint=fingerprint,
        list_whole=partial(_list_whole, list_all, made_ids),
        notes=notes,
        own_ids=own_ids is not None,
    )


def _with_ids(samples: BatchedSamples, ids: list[str]) -> BatchedSamples:
    return replace(samples, ids=ids, details=samples.details.drop(columns="id", errors="ignore"))


def _own_ids(samples: pd.DataFrame) -> list[str] | None:
    """The user's ids of the ``listed`` samples, or ``None`` unless each has one that tells it from the others."""
    if "id" not in samples or samples["id"].isna().any():
        return None
    ids = samples["id"].astype(str)
    if not ids.is_unique:  # each split counts from 0, or two of them share samples
        loader_or_file = samples["made_id"].str.replace(r"[:/].*", "", regex=True)
        ids = loader_or_file + "/" + ids
    return ids.tolist() if ids.is_unique else None


def _list_whole(list_all: Listing, made_ids_in_use: list[str]) -> WholeDataset:
    samples = list_all()
    own_ids = _own_ids(samples)
    made_ids = samples.pop("made_id").tolist()
    samples = samples.assign(id=own_ids or made_ids, position=positions_in(made_ids_in_use, made_ids))
    return WholeDataset(samples, own_ids is not None)
