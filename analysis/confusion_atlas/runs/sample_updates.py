"""What becomes of a split's samples, and of all that is stored about them, when they are given again."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from confusion_atlas.runs.damage import DamagedFile
from confusion_atlas.runs.decisions import decided_count
from confusion_atlas.runs.destination import another_out
from confusion_atlas.runs.folder import RunFolder
from confusion_atlas.runs.identity import (
    IDENTITY,
    Match,
    basis_of,
    identities,
    is_shuffled,
    match_samples,
    with_identities,
)
from confusion_atlas.runs.samples import METADATA, has_own_ids, with_own_ids
from confusion_atlas.values.errors import AtlasError, listing
from confusion_atlas.values.frames import Frame


@dataclass(frozen=True)
class SampleUpdate:
    """``table`` is to take the place of the ``held`` one. Without a ``match``, nothing of the held samples stays."""

    table: pa.Table
    held: pa.Table | None = None
    match: Match | None = None
    note: str | None = None

    @property
    def changes_table(self) -> bool:
        return self.held is None or not self.table.equals(self.held, check_metadata=True)

    @property
    def moves_rows(self) -> bool:
        """Whether what is stored row for row with the held samples no longer lines up with the new table."""
        return self.held is not None and (self.match is None or not self.match.keeps_order)


def plan_update(
    run: RunFolder, split: str, new: pa.Table, dropped: Collection[str], coming: Sequence[Frame] = ()
) -> SampleUpdate:
    """How the split gets the samples ``new``, without the ``dropped`` columns. It writes nothing.

    ``coming`` are the frames that will be written with them. An update is refused if it would cut decisions, or frames
    that stay, off from their samples.
    """
    held = held_samples(run, split)
    if held is None:
        return SampleUpdate(without_columns(new, dropped))
    match = same_samples(run, split, held, new, coming)
    relabelled = match is not None and not held["true"].take(match.rows).equals(new["true"])
    if match is None or relabelled:
        _refuse_to_cut_off(run, split, coming)
        lost = _columns_only_in(held, new, dropped)
        if run.split_file(split, "thumbnails").exists():
            lost.append("the images")
        return SampleUpdate(without_columns(new, dropped), held, None, _loss_note(split, lost))
    reordered = held.take(match.rows)
    carried, lost = _columns_only_in(held, new, dropped), []
    if not match.unique and not match.keeps_order:
        _refuse_to_cut_off(run, split, coming, decisions_follow=match.basis == "text")
        carried, lost = [], carried
    if not match.keeps_order and not has_own_ids(held):
        carried = [name for name in carried if name != "id"]  # which are row numbers
    table = _with_columns(new, reordered, carried).drop_columns([name for name in dropped if name in new.column_names])
    if not match.keeps_order or not table.equals(held, check_metadata=True):
        table = with_identities(table, identities(held)[match.rows], basis_of(held))
    return SampleUpdate(table, held, match, _loss_note(split, lost))


def held_samples(run: RunFolder, split: str) -> pa.Table | None:
    """The split's table, or ``None`` if the run has no such split or its file is damaged."""
    with suppress(DamagedFile):
        return run.samples(split) if split in run.listed_splits else None
    return None


def same_samples(run: RunFolder, split: str, held: pa.Table, new: pa.Table, coming: Sequence[Frame]) -> Match | None:
    """Where each new sample stands among the held ones, or ``None`` unless they are known to be the same samples."""
    if run.kind_of_input == "model" and held["true"].equals(new["true"]):
        return Match(np.arange(len(new)), "position")  # the run's source vouches for the dataset and its order
    match = match_samples(held, new)
    if match is None or match.basis != "position":
        return match
    shuffled = any(_is_shuffled_frame(run, frame) for frame in coming if frame.key.split == split)
    return None if shuffled else match


def without_columns(samples: pa.Table, dropped: Collection[str]) -> pa.Table:
    """The table without those columns. Its samples keep their identities."""
    present = [name for name in dropped if name in samples.column_names]
    if not present:
        return samples
    rest = samples.select([name for name in samples.column_names if name not in (*present, IDENTITY)])
    return with_identities(rest, identities(samples), basis_of(samples))


def _is_shuffled_frame(run: RunFolder, frame: Frame) -> bool:
    """Whether the run holds the same predictions in another order, which shows that the rows have moved."""
    if frame.key not in run.records or run.records[frame.key].digest != frame.confusions.digest:
        return False
    try:
        held = run.frame(frame.key)
    except DamagedFile:
        return False
    if held.predicted is None or frame.predicted is None:
        return False
    if not np.array_equal(held.predicted, frame.predicted):
        return True
    if held.confidence is None or frame.confidence is None:
        return False
    return is_shuffled(held.confidence, frame.confidence.astype(held.confidence.dtype))


def _refuse_to_cut_off(run: RunFolder, split: str, coming: Sequence[Frame], decisions_follow: bool = False) -> None:
    replaced = {frame.key for frame in coming}
    staying = [key for key in run.records if key.split == split and key not in replaced]
    if staying or (not decisions_follow and decided_count(run, split)):
        stake = f"its other frames, such as {staying[0]}," if staying else "its decisions"
        raise AtlasError(
            f"The run {run.path} was made with another dataset, or its rows have moved: the samples of its {split} "
            f"split cannot be matched to these by id or text, so {stake} would apply to the wrong ones. "
            f"{another_out(run.path)}"
        )


def _columns_only_in(held: pa.Table, new: pa.Table, dropped: Collection[str]) -> list[str]:
    """The columns that ``new`` lacks. Row numbers are no substitute for a user's ids."""
    names = [name for name in held.column_names if name not in (*new.column_names, IDENTITY)]
    if has_own_ids(held) and not has_own_ids(new) and "id" not in names:
        names.append("id")
    return [name for name in names if name not in dropped]


def _with_columns(new: pa.Table, held: pa.Table, names: Sequence[str]) -> pa.Table:
    """``new`` with those columns of ``held``, whose rows line up with it."""
    table = new.drop_columns([name for name in names if name in new.column_names])
    for name in names:
        table = table.append_column(name, held[name])
    return with_own_ids(table, has_own_ids(held)) if "id" in names else table


def _loss_note(split: str, lost: Sequence[str]) -> str | None:
    if not lost:
        return None
    names = listing(name.removeprefix(METADATA) for name in lost)
    return f"The {split} split's rows could not all be matched to the earlier ones, so these were removed: {names}."
