"""Which columns describe the samples, and so may be sliced, and which describe a model.

A model's own loss or confidence picks out that model's mistakes, so the other would always look better there.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from confusion_atlas.comparing.alignment import Aligned, Scored
from confusion_atlas.values.errors import listing, unknown
from confusion_atlas.views.slicing import FEW_NUMBERS

MAX_DISAGREEMENT = 0.01
"""The share of samples whose metadata may have been corrected between two evaluations."""
MIN_OUTCOME_AUC = 0.95
"""A column that tells a model's errors from its hits this well all but states them, as its loss does."""

_OUTCOME_NAME = re.compile(
    r"(?i)(^|[\W_])(loss|correct|wrong|error|score|prob(a|ability|abilities)?|conf(idence)?|margin|entropy|logit)s?"
    r"($|[\W_])"
)


@dataclass(frozen=True, eq=False)
class Columns:
    """``values`` has the columns that are not known to describe a model, laid out as for ``Aligned.per_seed``.

    Of those, the user gave the ``given`` ones. The values of the ``undecided`` ones do not tell what they describe.
    """

    values: pd.DataFrame
    given: list[str] = field(default_factory=list)
    undecided: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def labels(self) -> pd.DataFrame:
        """The given columns that could name groups: those of the samples that hold no measurement."""
        names = [name for name in self.given if name not in self.undecided and not _is_fractional(self.values[name])]
        return self.values[names]


def sample_columns(aligned: Aligned, dropped: Collection[str] = ()) -> Columns:
    """The columns to slice by. The user says that the ``dropped`` ones are not to be used."""
    if not aligned.has_samples:
        return Columns(pd.DataFrame())
    tables = _tables(aligned)
    names = list(dict.fromkeys(name for table in tables.values() for name in table))
    for name in dropped:
        if name not in names:
            raise unknown("column to drop called", name, names)
    given = {name for seed in tables for name in seed.side.given_columns}

    kept, undecided, of_a_model, one_sided = {}, [], [], []
    for name in (name for name in names if name not in dropped):
        copies = {seed: table[name] for seed, table in tables.items() if name in table}
        on_both = len(copies) == len(tables)
        if not aligned.paired and not on_both:
            one_sided.append(name)
            continue
        # Only a column that two models' files agree on, sample by sample, is sure to describe the samples.
        confirmed = aligned.paired and on_both
        named_as_outcome = name in given and bool(_OUTCOME_NAME.search(name))
        in_question = name in given and (named_as_outcome or not confirmed)
        states_errors = in_question and any(_states_errors(column, seed.correct) for seed, column in copies.items())
        if (confirmed and not _agree(*copies.values())) or (named_as_outcome and states_errors):
            of_a_model.append(name)
            continue
        kept[name] = next(iter(copies.values())) if aligned.paired else pd.concat(copies.values(), ignore_index=True)
        if in_question and not confirmed and (named_as_outcome or states_errors or _is_fractional(kept[name])):
            undecided.append(name)

    notes = []
    if of_a_model:
        notes.append(
            "These columns differ between the sides, or state a model's errors, so they describe a model and are not "
            f"sliced: {listing(of_a_model)}."
        )
    if one_sided:
        notes.append(f"Without pairs, a column that one side lacks is not sliced: {listing(one_sided)}.")
    rows = len(aligned.after[0].rows) if aligned.paired else sum(len(seed.rows) for seed in aligned.seeds)
    return Columns(pd.DataFrame(kept, pd.RangeIndex(rows)), [name for name in kept if name in given], undecided, notes)


def _tables(aligned: Aligned) -> dict[Scored, pd.DataFrame]:
    """The metadata of the compared samples: of the first seed after and before, or without pairs of every seed."""
    if aligned.paired:
        new, old = aligned.after[0], aligned.before[0]
        measure_images = {new: True, old: not new.side.has_images}
    else:
        measure_images = dict.fromkeys(aligned.seeds, all(seed.side.has_images for seed in aligned.seeds))
    return {
        seed: seed.side.metadata(measure).iloc[seed.rows].reset_index(drop=True)
        for seed, measure in measure_images.items()
    }


def _is_number(column: pd.Series) -> bool:
    return column.dtype.kind in "iuf"


def _is_fractional(column: pd.Series) -> bool:
    return column.dtype.kind == "f" and bool((column.dropna() % 1 != 0).any())


def _agree(first: pd.Series, second: pd.Series) -> bool:
    """Whether two copies of a column hold the same values, apart from rounding and a few corrections."""
    known = first.notna() & second.notna()
    if _is_number(first) and _is_number(second):
        same = np.isclose(first[known].astype(float), second[known].astype(float), rtol=1e-4, atol=0)
    else:
        same = first[known].astype(str).to_numpy() == second[known].astype(str).to_numpy()
    return bool((~same).sum() <= MAX_DISAGREEMENT * len(same))


def _states_errors(column: pd.Series, correct: np.ndarray) -> bool:
    """Whether the column's values all but separate a model's errors from its hits."""
    hits, errors = np.count_nonzero(correct), np.count_nonzero(~correct)
    if not hits or not errors:
        return False
    if not _is_number(column) or column.isna().any():
        codes, distinct = pd.factorize(column.astype("string"), use_na_sentinel=False)
        if len(distinct) <= FEW_NUMBERS:
            column = pd.Series(correct).groupby(codes).transform("mean")
        elif not _is_number(column):  # values that are nearly unique would separate anything
            return False
    ranks = column.rank(na_option="top").to_numpy(float)
    auc = (ranks[correct].mean() - (hits + 1) / 2) / errors
    return bool(max(auc, 1 - auc) >= MIN_OUTCOME_AUC)
