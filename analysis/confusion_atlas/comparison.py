"""Comparing two models from Python."""

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from confusion_atlas.comparing import tables
from confusion_atlas.comparing.changes import changes
from confusion_atlas.comparing.mapping_files import read_mapping
from confusion_atlas.comparing.policy import Policy, Tolerance, read_policy
from confusion_atlas.comparing.reports import report_bytes
from confusion_atlas.comparing.sources import read_sides
from confusion_atlas.comparing.text_report import markdown, plain_text
from confusion_atlas.comparing.verdict import Verdict, judge
from confusion_atlas.importers.columns import named_columns
from confusion_atlas.run import Run
from confusion_atlas.runs.files import replacing
from confusion_atlas.values.errors import AtlasError
from confusion_atlas.values.sharing import extras_of

Compared = str | os.PathLike[str] | Run
FileOrDict = str | os.PathLike[str] | Mapping[Any, Any]


class Comparison:
    """What ``compare`` found. Printed, it is what the command prints."""

    def __init__(self, verdict: Verdict) -> None:
        self._verdict = verdict

    def __repr__(self) -> str:
        return plain_text(self._verdict)

    def _repr_markdown_(self) -> str:
        return markdown(self._verdict)

    @property
    def verdict(self) -> str:
        """The verdict as a sentence, which starts with any failure."""
        return self._verdict.sentence

    @property
    def regressed(self) -> bool:
        """Whether the check fails: for a regression, a floor, or something that is missing or could not be checked.

        Without counts this is an error.
        """
        if not self._verdict.changes.aligned.counted:
            raise AtlasError("Row fractions cannot be checked for a regression. Give counts, or the predictions.")
        return not self._verdict.passed

    def table(self, name: str) -> pd.DataFrame:
        """One of: classes, confusions, slices, samples, overall, mapping, missing."""
        return tables.table(self._verdict.changes, name)

    def save(self, path: str | os.PathLike[str], *, include: str | Iterable[str] | None = None) -> None:
        """Write a self-contained ``.html`` report, ``.md`` for a pull request, or ``.json`` for a program.

        It holds nothing of single samples but what ``include`` names: ``ids``, ``texts`` or ``images``.
        """
        content = report_bytes(self._verdict, Path(path).suffix.lower(), extras_of(include))
        with replacing(Path(path)) as file:
            file.write(content)


def compare(
    before: Compared | Sequence[Compared],
    after: Compared | Sequence[Compared],
    *,
    tolerance: float | tuple[float, float] | str | None = None,
    mapping: FileOrDict | None = None,
    policy: FileOrDict | None = None,
    group: str | None = None,
    allow_missing: bool = False,
    columns: Mapping[str, str] | None = None,
    drop_columns: Collection[str] = (),
) -> Comparison:
    """Say whether ``after`` is better or worse than ``before``, overall and in each class, slice and confusion.

    A side is a run or a file of predictions, or a list of them that differ in their training seed. ``"runs/a@3"``
    chooses an epoch. ``tolerance`` is the fall that is no regression, as a share: one for everything, or the overall
    one and that of a class or slice. ``mapping`` gives old classes their new names.

    ``policy`` is a TOML file, or a dict of that form. ``group`` names the column whose values are the independent
    units; it and ``tolerance`` replace the policy's. ``allow_missing`` lets ``after`` lack samples and classes.
    ``columns`` gives the column of each role in a file, and ``drop_columns`` are not sliced by.

    >>> assert not compare("runs/live", "runs/candidate", tolerance=(0.01, 0.1)).regressed
    """
    rules = Policy() if policy is None else read_policy(_path_or_dict(policy))
    rules = replace(
        rules,
        tolerance=rules.tolerance if tolerance is None else Tolerance.of(tolerance),
        group=rules.group if group is None else group,
        allow_missing=allow_missing,
    )
    roles = named_columns([f"{role}={name}" for role, name in columns.items()]) if columns else None
    old, new = read_sides(_paths(before), _paths(after), roles)
    renamings = None if mapping is None else read_mapping(_path_or_dict(mapping), {*old[0].classes, *new[0].classes})
    dropped = [drop_columns] if isinstance(drop_columns, str) else drop_columns
    return Comparison(judge(changes(old, new, renamings, rules, drop_columns=dropped)))


def _path_or_dict(given: FileOrDict) -> Path | Mapping[Any, Any]:
    return Path(given) if isinstance(given, str | os.PathLike) else given


def _paths(side: Any) -> list[str | Path]:
    seeds = side if isinstance(side, list | tuple) else [side]
    for seed in seeds:
        if not isinstance(seed, str | os.PathLike | Run):
            raise AtlasError(
                f"compare() takes runs and files, and was given a {type(seed).__name__}. "
                "Make a run of arrays with from_predictions()."
            )
    return [seed.path if isinstance(seed, Run) else os.fspath(seed) for seed in seeds]
