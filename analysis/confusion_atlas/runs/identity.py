"""Which sample is this? An identity follows a sample through a new order, a new import and dropped columns.

It is a hash of the sample's id, or without ids of its text and label, or without texts of its position. The hash is
keyed with all the split's ids together, and that key is never stored. So once the ids are dropped, an identity cannot
be checked against a guessed id unless every other id of the split is guessed too.
"""

import hashlib
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from confusion_atlas.runs.samples import METADATA, has_own_ids

Basis = Literal["id", "text", "position"]
BASES: tuple[Basis, ...] = ("id", "text", "position")
"""What tells samples apart, from the most reliable to the least."""

IDENTITY = "identity"
"""The column that holds the identities, where the other columns no longer give them."""

_BASIS = b"identity_basis"


@dataclass(frozen=True)
class Match:
    """``rows`` has, for each row of a new table, the row of the same sample in the held one.

    It is not ``unique`` where samples repeat an id or a text, since those may have changed places among themselves.
    """

    rows: np.ndarray
    basis: Basis
    unique: bool = True

    @property
    def keeps_order(self) -> bool:
        return bool(np.array_equal(self.rows, np.arange(len(self.rows))))


def identities(samples: pa.Table) -> np.ndarray:
    """Each sample's identity, as a 64-bit number that is unique within the split."""
    if IDENTITY in samples.column_names:
        return samples[IDENTITY].to_numpy()
    return _hashed(_descriptions(samples, basis_of(samples)))


def basis_of(samples: pa.Table) -> Basis:
    """What the samples' identities were made from."""
    stored = (samples.schema.metadata or {}).get(_BASIS) if IDENTITY in samples.column_names else None
    return next(basis for basis in BASES if (basis.encode() == stored if stored else _offers(samples, basis)))


def with_identities(samples: pa.Table, wanted: np.ndarray, basis: Basis) -> pa.Table:
    """The table with those identities. They are stored only if its other columns do not give them."""
    if np.array_equal(identities(samples), wanted):
        return samples
    marked = samples.replace_schema_metadata({**(samples.schema.metadata or {}), _BASIS: basis})
    return marked.append_column(IDENTITY, pa.array(wanted))


def match_samples(held: pa.Table, new: pa.Table) -> Match | None:
    """Where each new sample stands in ``held``, or ``None`` unless both tables are known to list the same samples."""
    if len(held) != len(new):
        return None
    comparable = [basis for basis in BASES[:2] if _offers(new, basis) and _knows(held, basis)]
    for basis in comparable:
        if match := _match_by(basis, held, new):
            return match
    if comparable or not held["true"].equals(new["true"]) or _has_shuffled_metadata(held, new):
        return None
    return Match(np.arange(len(new)), "position")


def is_shuffled(before: np.ndarray, after: np.ndarray) -> bool:
    """Whether two arrays hold the same values in another order."""
    first, second = pd.util.hash_array(before), pd.util.hash_array(after)  # which sort whatever the values' type
    return not np.array_equal(first, second) and np.array_equal(np.sort(first), np.sort(second))


def _offers(samples: pa.Table, basis: Basis) -> bool:
    """Whether the table's columns tell the samples apart in that way."""
    if basis == "id":
        return has_own_ids(samples)
    if basis == "text":
        return "text" in samples.column_names and samples["text"].null_count == 0
    return True


def _knows(held: pa.Table, basis: Basis) -> bool:
    """Whether the table has that column, or identities that were made from it."""
    return _offers(held, basis) or basis_of(held) == basis


def _match_by(basis: Basis, held: pa.Table, new: pa.Table) -> Match | None:
    descriptions = _descriptions(new, basis)
    candidates = []
    if _offers(held, basis):
        candidates.append((_numbered(_descriptions(held, basis)), _numbered(descriptions)))
    if IDENTITY in held.column_names:
        candidates.append((identities(held), _hashed(descriptions)))
    for held_keys, new_keys in candidates:
        rows = pd.Index(held_keys).get_indexer(new_keys)
        if (rows >= 0).all():
            return Match(rows, basis, descriptions.is_unique)
    return None


def _has_shuffled_metadata(held: pa.Table, new: pa.Table) -> bool:
    shared = [name for name in new.column_names if name.startswith(METADATA) and name in held.column_names]
    return any(is_shuffled(held[name].to_numpy(), new[name].to_numpy()) for name in shared)


def _descriptions(samples: pa.Table, basis: Basis) -> pd.Series:
    """For each sample, a text that holds what tells it from the others."""
    columns = {"id": ["id", "rater"], "text": ["text", "true"], "position": ["true"]}[basis]
    parts = [samples[name].cast(pa.string()).fill_null("") for name in columns if name in samples.column_names]
    if basis == "position":
        parts.append(pa.chunked_array([np.arange(len(samples))]).cast(pa.string()))
    return pc.binary_join_element_wise(basis, *parts, "\x1f").to_pandas().astype(object)


def _numbered(descriptions: pd.Series) -> pd.Series:
    """The descriptions made unique: repeats of one are numbered in their order."""
    if descriptions.is_unique:
        return descriptions
    repeat = descriptions.groupby(descriptions).cumcount()
    return descriptions.where(repeat == 0, descriptions + "\x1e" + repeat.astype(str).astype(object))


def _hashed(descriptions: pd.Series) -> np.ndarray:
    encoded = [description.encode() for description in _numbered(descriptions)]
    key = hashlib.blake2b(b"\x1d".join(sorted(encoded)), digest_size=32).digest()
    hashes = b"".join(hashlib.blake2b(key + description, digest_size=8).digest() for description in encoded)
    return np.frombuffer(hashes, "<u8")
