"""Which comparison the state asks for. The frame in view is the side after."""

import threading
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from confusion_atlas.comparing.changes import Changes, changes
from confusion_atlas.comparing.figures import RunFrame
from confusion_atlas.comparing.mapping_files import mapping_of_text
from confusion_atlas.comparing.policy import Policy, Tolerance
from confusion_atlas.comparing.sides import Side, counterpart, earlier
from confusion_atlas.comparing.tables import KEYS
from confusion_atlas.comparing.verdict import Verdict, judge
from confusion_atlas.slices.search import ALL_CLASSES
from confusion_atlas.values.errors import AtlasError
from confusion_atlas.values.frames import FrameKey
from confusion_atlas.views.viewed_run import ViewedRun
from confusion_atlas_app.panel import Context
from confusion_atlas_app.state import CLASSES_IN_VIEW, DETECTION, FRAME

COMPARED = (
    *(*FRAME, *DETECTION, *CLASSES_IN_VIEW),
    *("vs_run", "vs_epoch", "vs_layer", "vs_lam", "seeds", "vs_seeds", "mapping", "tolerance"),
)
"""The fields of the state on which a comparison depends."""

# The sheet, the side panel and the graph ask at the same moment, and one computation serves all three.
_computing = threading.Lock()


class Seed(NamedTuple):
    run: ViewedRun
    key: FrameKey
    name: str | None


def before_of(context: Context) -> RunFrame | None:
    """By default the frame's own past, or the most similar frame of another run. Never the frame itself."""
    run, key, state = context.plain_run, context.key, context.state
    other = context.library.open(state.vs_run or state.run)
    wanted = key._replace(layer=state.vs_layer or key.layer, lam=key.lam if state.vs_lam is None else state.vs_lam)
    if state.vs_epoch is not None:
        wanted = wanted._replace(epoch=state.vs_epoch)
    elif other.path != run.path and key.epoch == max(run.headers):
        wanted = wanted._replace(epoch=max(other.headers, default=0))
    before: FrameKey | None = counterpart(other, wanted)
    if other.path == run.path and before == key:
        before = earlier(run, key)
    return None if before is None else (other, before)


def verdict_of(context: Context) -> Verdict:
    """The verdict on the two sides that the state names."""
    before, state = before_of(context), context.state
    if before is None:
        raise AtlasError("This run has no earlier frame.")

    def with_further_seeds(first: Seed, names: list[str]) -> tuple[Seed, ...]:
        runs = {name: context.library.open(name) for name in names if name != first.name}
        return first, *(Seed(run, counterpart(run, first.key), name) for name, run in runs.items())

    old = with_further_seeds(Seed(*before, state.vs_run or state.run), state.vs_seeds)
    new = with_further_seeds(Seed(context.plain_run, context.key, state.run), state.seeds)
    with _computing:
        return _judged(old, new, state.mapping, state.tolerance, context.sliced.slice)


@lru_cache(maxsize=8)
def _judged(
    before: tuple[Seed, ...],
    after: tuple[Seed, ...],
    mapping_text: str | None,
    tolerance: str | None,
    within: tuple[str, str] | None,
) -> Verdict:
    old = [Side.of(*seed) for seed in before]
    new = [Side.of(*seed) for seed in after]
    mapping = None if mapping_text is None else mapping_of_text(mapping_text, {*old[0].classes, *new[0].classes})
    return judge(changes(old, new, mapping, Policy(tolerance=Tolerance.of(tolerance)), within))


def classes_in_view(context: Context, changes: Changes) -> list[int]:
    """The classes in view, among the common ones. Empty where all are in view."""
    return np.unique(changes.aligned.after[0].common_class[context.in_view.classes]).tolist()


def selecting(changes: Changes, kind: str, row: dict[str, Any]) -> dict[str, Any]:
    """The change of view that opens a row's samples. Where the graph has the class or edge, it is selected there."""
    keys = [row[key] for key in KEYS[kind]]
    if kind != "slices":
        nodes = changes.aligned.class_after[keys].tolist()
        if min(nodes) >= 0:
            return {"node": nodes[0]} if kind == "classes" else {"edge": nodes}
    return {"vs_row": [kind, *map(str, keys)]}


def selected(context: Context, changes: Changes) -> tuple[str, dict[str, Any]] | None:
    """The table and the keys of the selected row. ``None`` without one, or for a link that names no row."""
    if classes := changes.aligned.after[0].common_class[context.selection].tolist():
        kind = "classes" if len(classes) == 1 else "confusions"
        return kind, dict(zip(KEYS[kind], classes, strict=True))
    kind, *texts = context.state.vs_row or [""]
    if kind == "overall":
        return kind, {}
    if kind not in KEYS or len(texts) != len(KEYS[kind]):
        return None
    first_class = ALL_CLASSES if kind == "slices" else 0
    class_of_text = {str(index): index for index in range(first_class, len(changes.aligned.classes))}
    keys = {
        key: text if key in ("column", "value") else class_of_text.get(text)
        for key, text in zip(KEYS[kind], texts, strict=True)
    }
    return None if None in keys.values() else (kind, keys)


def row_of(table: pd.DataFrame | None, keys: dict[str, Any]) -> dict[str, Any] | None:
    """The row with those keys, if the table has one."""
    if table is None:
        return None
    rows = table[(table[list(keys)] == pd.Series(keys)).all(axis=1)].to_dict("records")
    return rows[0] if rows else None
