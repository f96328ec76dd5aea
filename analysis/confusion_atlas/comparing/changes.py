"""Every change between two sides, and which of them are regressions."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from confusion_atlas.comparing import tallies
from confusion_atlas.comparing.alignment import Aligned, align
from confusion_atlas.comparing.columns import Columns, sample_columns
from confusion_atlas.comparing.floors import recalls_against_floors
from confusion_atlas.comparing.groups import Groups, detect_groups, named_groups
from confusion_atlas.comparing.mapping import Renaming
from confusion_atlas.comparing.mapping_files import class_speller
from confusion_atlas.comparing.metrics import Costs, estimate_metric
from confusion_atlas.comparing.missing import Missing, find_missing
from confusion_atlas.comparing.policy import Policy
from confusion_atlas.comparing.sides import Side
from confusion_atlas.comparing.statistics import Estimate, Tally, detectable_fall, estimate_changes
from confusion_atlas.graphs.significance import LEVEL, false_discovery_rates
from confusion_atlas.slices.search import ALL_CLASSES
from confusion_atlas.values.errors import AtlasError, unknown
from confusion_atlas.views import slicing

LEVEL_SHARES = {"overall": 0.5, "classes": 0.3, "slices": 0.1, "slices within classes": 0.05, "confusions": 0.05}
"""Each family's part of the one level that the check's one-sided tests share."""
COLUMNS = [
    *("before", "after", "fixed", "broken", "q", "samples", "change", "low", "high"),
    *("worse", "regression", "q_check"),
]


@dataclass(frozen=True, eq=False)
class Changes:
    """The tables have their keys, with classes as indices, and then the ``COLUMNS``, the clearest harm first.

    ``q`` is two-sided and within one table, and a row is ``worse`` if it fell with a ``q`` of at most 5%. ``q_check``
    is one-sided and allows for all tables. A ``regression`` has that at most 5% too, and exceeds the tolerance.

    ``overall`` is the row of the policy's metric. ``unjudged`` has, by metric, the accuracy and the cost where they
    are not that metric. ``untestable`` are the rows of the classes that would be regressions if their samples were
    independent, but whose groups are too few for any fall to be one. ``detectable`` is the fall of each class that
    would probably have been found, by class.
    """

    aligned: Aligned
    policy: Policy
    missing: Missing
    columns: Columns
    groups: Groups | None
    overall: pd.Series
    unjudged: dict[str, pd.Series]
    classes: pd.DataFrame
    confusions: pd.DataFrame
    slices: pd.DataFrame | None
    floors: pd.DataFrame
    untestable: pd.DataFrame
    detectable: pd.Series
    notes: list[str]

    @property
    def metric(self) -> str:
        """What ``overall`` measures. Row fractions allow only the mean recall."""
        return self.policy.metric if self.aligned.counted else "balanced_accuracy"


def changes(
    before: Sequence[Side],
    after: Sequence[Side],
    mapping: Sequence[Renaming] | None = None,
    policy: Policy | None = None,
    within: tuple[str, str] | None = None,
    drop_columns: Collection[str] = (),
) -> Changes:
    """All that changed. Each side is a model's predictions, followed by those of further seeds.

    ``within`` is a column and a value, which narrow the comparison to one slice.
    """
    policy = policy or Policy()
    if repeated := [old for old in before for new in after if old.is_same_frame(new)]:
        raise AtlasError(f"Both sides are {repeated[0].name}. Choose another run, epoch or layer for one of them.")
    aligned = align(before, after, mapping)
    floors, costs = _floors_and_costs(policy, aligned)
    missing = find_missing(aligned)
    columns = sample_columns(aligned, drop_columns)
    if within is not None:
        aligned, columns = _narrowed(aligned, columns, *within)
    groups = detect_groups(aligned, columns.labels()) if policy.group is None else named_groups(aligned, policy.group)

    class_indices, class_tally = tallies.by_class(aligned, groups)
    if not len(class_indices):
        raise AtlasError("No class has samples of this slice on both sides. Choose another.")
    class_keys = pd.DataFrame({"class": class_indices})
    classes = _tested(class_keys, class_tally, aligned, "classes", policy.tolerance.part)
    class_level = LEVEL * LEVEL_SHARES["classes"] / len(class_indices)
    detectable = detectable_fall(class_tally, class_level, pool_seeds=True) if aligned.counted else np.inf

    reweight = tallies.mixes_differ(aligned, class_tally)
    unjudged = _overall_rows(aligned, groups, class_tally, policy, costs, reweight)
    overall = unjudged.pop(policy.metric if aligned.counted else "accuracy")
    return Changes(
        aligned=aligned,
        policy=policy,
        missing=missing,
        columns=columns,
        groups=groups,
        overall=overall,
        unjudged=unjudged,
        classes=classes,
        confusions=_confusions(aligned, groups, classes, policy.tolerance.part),
        slices=_slices(aligned, groups, columns.values, policy.tolerance.part),
        floors=recalls_against_floors(aligned, groups, floors),
        untestable=_untestable(class_keys, class_tally, aligned, policy.tolerance.part, class_level),
        detectable=pd.Series(detectable, class_indices),
        notes=[*aligned.notes, *columns.notes, *_method_notes(aligned, groups, class_tally, reweight)],
    )


def _narrowed(aligned: Aligned, columns: Columns, column: str, value: str) -> tuple[Aligned, Columns]:
    if column not in columns.values:
        raise AtlasError(f"The two sides cannot both be cut down by {column}. Choose all samples.")
    inside = slicing.mask(columns.values, column, value)
    aligned = aligned.within(inside)
    note = f"Only the {len(aligned.after[0].rows):,} samples in the chosen slice are compared."
    return aligned, replace(columns, values=columns.values[inside].reset_index(drop=True), notes=[*columns.notes, note])


def _floors_and_costs(policy: Policy, aligned: Aligned) -> tuple[dict[int, float], Costs]:
    """The policy's floors and costs, with their classes as indices among the common ones."""
    indices = {label: index for index, label in enumerate(aligned.labels)}
    indices |= {name: index for index, name in enumerate(aligned.classes)}
    spell = class_speller(indices)

    def index_of(given: str) -> int:
        name = spell(given)
        if name in indices:
            return indices[name]
        for entry in aligned.mapping:
            if entry.name == name:
                raise AtlasError(f"The policy names {name!r}, which is scored as {entry.scored_as!r}. Name that class.")
        raise AtlasError(f"The policy does not fit. {unknown('class called', name, aligned.classes)}")

    floors = {index_of(name): floor for name, floor in policy.floors.items()}
    costs = {(index_of(true), index_of(predicted)): cost for (true, predicted), cost in policy.costs.items()}
    return floors, costs


def _overall_rows(
    aligned: Aligned, groups: Groups | None, class_tally: Tally, policy: Policy, costs: Costs, reweight: bool
) -> dict[str, pd.Series]:
    """By metric, the row of the accuracy, of the policy's metric, and of its costs if it has any."""
    keys, tolerance = pd.DataFrame(index=[0]), policy.tolerance.overall
    total = tallies.overall(aligned, groups, class_tally, reweight)
    rows = {"accuracy": _tested(keys, total, aligned, "overall", tolerance).iloc[0]}
    if not aligned.counted:
        return rows
    for metric in [policy.metric, "cost"] if costs else [policy.metric]:
        if metric not in rows:
            estimate = estimate_metric(aligned, groups, metric, costs, reweight)
            rows[metric] = _table(keys, total, estimate, "overall", tolerance, rise_is_harm=metric == "cost").iloc[0]
    return rows


def _confusions(aligned: Aligned, groups: Groups | None, classes: pd.DataFrame, tolerance: float) -> pd.DataFrame:
    """Mistakes that only moved from one wrong class to another have made nothing worse."""
    confusions = _tested(*tallies.by_confusion(aligned, groups), aligned, "confusions", tolerance)
    fall_of_class = -classes.set_index("class")["change"].reindex(confusions["true"]).to_numpy()
    confusions["worse"] &= fall_of_class > 0
    confusions["regression"] &= exceeds(fall_of_class, tolerance)
    return _clearest_harm_first(confusions)


def _slices(aligned: Aligned, groups: Groups | None, columns: pd.DataFrame, tolerance: float) -> pd.DataFrame | None:
    """Within a class, only the slices that changed significantly are listed."""
    if groups is not None and not groups.detected:
        columns = columns.drop(columns=groups.column, errors="ignore")
    counted = tallies.by_slice(aligned, groups, columns)
    if counted is None:
        return None
    keys, tally = counted

    def family(name: str, belongs: pd.Series) -> pd.DataFrame:
        return _tested(keys[belongs], tally.take(np.flatnonzero(belongs)), aligned, name, tolerance)

    across = family("slices", keys["class"] == ALL_CLASSES)
    within = family("slices within classes", keys["class"] != ALL_CLASSES)
    return _clearest_harm_first(pd.concat([across, within[within["q"] <= LEVEL]]))


def _untestable(keys: pd.DataFrame, tally: Tally, aligned: Aligned, tolerance: float, level: float) -> pd.DataFrame:
    if tally.groups is None:
        return pd.DataFrame()
    fewest_groups = -np.log2(level)  # at which it is significant that they all fell
    if tally.groups.min() >= fewest_groups:
        return pd.DataFrame()
    keys = keys.assign(groups=tally.groups)
    grouped = _tested(keys, tally, aligned, "classes", tolerance)
    independent = _tested(keys, tally.without_groups(), aligned, "classes", tolerance)
    would_fail = grouped["class"].isin(independent.loc[independent["regression"], "class"])
    return grouped[would_fail & (grouped["groups"] < fewest_groups) & ~grouped["regression"]]


def _tested(keys: pd.DataFrame, tally: Tally, aligned: Aligned, family: str, tolerance: float) -> pd.DataFrame:
    """The table of a family of shares."""
    if not aligned.counted:
        estimate = Estimate.untested(tally.shares_before.mean(axis=0), tally.shares_after.mean(axis=0))
    else:
        estimate = estimate_changes(tally, pool_seeds=family in ("classes", "confusions"))
    return _table(keys, tally, estimate, family, tolerance, rise_is_harm=family == "confusions")


def _table(
    keys: pd.DataFrame, tally: Tally, estimate: Estimate, family: str, tolerance: float, rise_is_harm: bool
) -> pd.DataFrame:
    """The keys, the ``COLUMNS``, and ``p_harm`` and ``loss`` to order by."""
    p_harm = estimate.p_rise if rise_is_harm else estimate.p_fall
    loss = estimate.change if rise_is_harm else -estimate.change
    tested = ~np.isnan(p_harm)
    q = np.where(tested, 1.0, np.nan)
    q_check = q.copy()
    samples = np.where(tested, tally.size_after.mean(axis=0), np.nan)
    fixed, broken = tally.gained, tally.lost
    if family == "confusions":
        fixed, broken = broken, fixed  # a hit is a sample in the cell, so one that enters it is broken
        tested &= tally.informative >= tallies.MIN_INFORMATIVE  # the rest could not be significant (Tarone 1990)
    q[tested] = false_discovery_rates(estimate.p[tested], tested.sum())
    q_check[tested] = np.minimum(false_discovery_rates(p_harm[tested], tested.sum()) / LEVEL_SHARES[family], 1)

    def whole_numbers(counts: np.ndarray | None) -> pd.api.extensions.ExtensionArray:
        return pd.array(np.full(len(keys), np.nan) if counts is None else np.rint(counts), "Int64")

    figures = {
        "before": estimate.before,
        "after": estimate.after,
        "fixed": whole_numbers(fixed),
        "broken": whole_numbers(broken),
        "q": q,
        "samples": whole_numbers(samples),
        "change": estimate.change,
        "low": estimate.low,
        "high": estimate.high,
        "worse": (q <= LEVEL) & (loss > 0),
        "regression": (q_check <= LEVEL) & exceeds(loss, tolerance),
        "q_check": q_check,
        "p_harm": p_harm,
        "loss": loss,
    }
    return _clearest_harm_first(pd.DataFrame(dict(keys.items()) | figures))


def _clearest_harm_first(table: pd.DataFrame) -> pd.DataFrame:
    order = np.lexsort([-table["loss"].to_numpy(), table["p_harm"].to_numpy(), ~table["regression"].to_numpy()])
    return table.take(order).reset_index(drop=True)


def exceeds(loss: np.ndarray, tolerance: float) -> np.ndarray:
    """Whether a loss is beyond the tolerance by more than rounding."""
    return loss > tolerance + 1e-9


def _method_notes(aligned: Aligned, groups: Groups | None, class_tally: Tally, reweight: bool) -> list[str]:
    if not aligned.counted:
        return ["A matrix of row fractions has no counts, so nothing is tested, and the score is the mean recall."]
    notes = []
    if reweight:
        unweighted = (class_tally.hits_before.sum(axis=1) / class_tally.size_before.sum(axis=1)).mean()
        notes.append(
            "The two test sets differ in their mix of classes, so the samples before are weighted to the mix after. "
            f"Unweighted, the accuracy before is {unweighted:.1%}."
        )
    if groups is not None:
        notes.append(
            f"The {groups.count:,} values of {groups.column} are the independent units: a change must also pass a "
            "cluster-robust test over them, and its interval allows for them."
        )
    if len(aligned.seeds) > 2:
        notes.append(
            f"The figures are means over training seeds ({len(aligned.before)} before, {len(aligned.after)} after), "
            "and a change must also stand out from their spread. The samples shown are those of each side's first."
        )
    else:
        notes.append(
            "The tests allow for the choice of samples, not for the luck of one training. For that, give several seeds."
        )
    return notes
