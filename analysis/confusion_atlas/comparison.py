"""Comparing two models from Python."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from confusion_atlas.comparing import tables
from confusion_atlas.comparing.changes import Changes, Tolerance, changes
from confusion_atlas.comparing.html_report import report_bytes
from confusion_atlas.comparing.mapping_files import read_mapping
from confusion_atlas.comparing.sources import read_sides
from confusion_atlas.comparing.text_report import markdown, plain_text
from confusion_atlas.comparing.verdict import verdict
from confusion_atlas.run import Run
from confusion_atlas.runs.files import replacing
from confusion_atlas.values.errors import AtlasError

Compared = str | os.PathLike[str] | Run


class Comparison:
    """What ``compare`` found. Printed, it is what the command prints."""

    def __init__(self, found: Changes) -> None:
        self._found, self._verdict = found, verdict(found)

    def __repr__(self) -> str:
        return plain_text(self._found, self._verdict)

    def _repr_markdown_(self) -> str:
        return markdown(self._found, self._verdict)

    @property
    def verdict(self) -> str:
        return self._verdict.sentence

    @property
    def regressed(self) -> bool:
        """Whether anything fell significantly and by more than the tolerance. Without counts this is an error."""
        if not self._found.aligned.counted:
            raise AtlasError("Row fractions cannot be checked for a regression. Give counts, or the predictions.")
        return self._found.regressed

    def table(self, name: str) -> pd.DataFrame:
        """One of: classes, confusions, slices, samples, overall, mapping."""
        return tables.table(self._found, name)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a self-contained ``.html`` report, or ``.md`` for a pull request."""
        content = report_bytes(self._found, self._verdict, Path(path).suffix.lower())
        with replacing(Path(path)) as file:
            file.write(content)


def compare(
    before: Compared | Sequence[Compared],
    after: Compared | Sequence[Compared],
    *,
    tolerance: float | tuple[float, float] | str | None = None,
    mapping: str | os.PathLike[str] | Mapping[Any, Any] | None = None,
) -> Comparison:
    """Say whether ``after`` is better or worse than ``before``, overall and in each class, slice and confusion.

    A side is a run or a file of predictions, or a list of them that differ in their training seed. ``"runs/a@3"``
    chooses an epoch. ``tolerance`` is the fall that is no regression, as a share: one for everything, or the overall
    one and that of a class or slice. ``mapping`` gives old classes their new names.

    >>> assert not compare("runs/live", "runs/candidate", tolerance=(0.01, 0.1)).regressed
    """
    allowed = Tolerance.of(tolerance)
    old, new = read_sides(_paths(before), _paths(after))
    source = Path(mapping) if isinstance(mapping, str | os.PathLike) else mapping
    rules = None if source is None else read_mapping(source, {*old[0].classes, *new[0].classes})
    return Comparison(changes(old, new, rules, allowed))


def _paths(side: Any) -> list[str | Path]:
    seeds = side if isinstance(side, list | tuple) else [side]
    if odd := [seed for seed in seeds if not isinstance(seed, str | os.PathLike | Run)]:
        raise AtlasError(
            f"compare() takes runs and files, and was given a {type(odd[0]).__name__}. "
            "Make a run of arrays with from_predictions()."
        )
    return [seed.path if isinstance(seed, Run) else os.fspath(seed) for seed in seeds]
