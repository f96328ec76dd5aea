"""Which comparison the state asks for. The frame in view is the side after."""

import threading
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from confusion_atlas.comparing.changes import Changes, changes
from confusion_atlas.comparing.figures import Shown
from confusion_atlas.comparing.mapping_files import mapping_of_text
from confusion_atlas.comparing.sides import Side, counterpart, earlier
from confusion_atlas.comparing.tables import KEYS
from confusion_atlas.comparing.verdict import Verdict, verdict
from confusion_atlas.values.errors import AtlasError
from confusion_atlas.values.frames import FrameKey
from confusion_atlas.views.viewed_run import ViewedRun
from confusion_atlas_app.panel import Context
from confusion_atlas_app.state import CLASSES_IN_VIEW, DETECTION, FRAME

COMPARED = (
    *(*FRAME, *DETECTION, *CLASSES_IN_VIEW),
    *("vs_run", "vs_epoch", "vs_layer", "vs_lam", "seeds", "vs_seeds", "mapping", "tolerance"),
)
Seeds = tuple[tuple[str | None, ViewedRun, FrameKey], ...]

# The sheet, the side panel and the graph ask at the same moment, and one computation serves all three.
_computing = threading.Lock()


def before_of(context: Context) -> Shown | None:
    """By default the frame's own past, or the most similar frame of another run. Never the frame itself."""
    run, key, state = context.plain_run, context.key, context.state
    other = context.library.open(state.vs_run or state.run)
    wanted = key._replace(layer=state.vs_layer or key.layer, lam=key.lam if state.vs_lam is None else state.vs_lam)
    if state.vs_epoch is not None:
        wanted = wanted._replace(epoch=state.vs_epoch)
    elif other.path != run.path and key.epoch == max(run.headers):
        wanted = wanted._replace(epoch=max(other.headers, default=0))
    found: FrameKey | None = counterpart(other, wanted)
    if other.path == run.path and found == key:
        found = earlier(run, key)
    return None if found is None else (other, found)


def compared(context: Context) -> tuple[Changes, Verdict]:
    before, state = before_of(context), context.state
    if before is None:
        raise AtlasError("This run has no earlier frame.")

    def seeds(name: str | None, run: ViewedRun, key: FrameKey, further: list[str]) -> Seeds:
        others = {each: context.library.open(each) for each in further if each != name}
        return (name, run, key), *((each, own, counterpart(own, key)) for each, own in others.items())

    old = seeds(state.vs_run or state.run, *before, state.vs_seeds)
    new = seeds(state.run, context.plain_run, context.key, state.seeds)
    with _computing:
        return _compared(old, new, state.mapping, state.tolerance, context.sliced.slice)


@lru_cache(maxsize=8)
def _compared(
    before: Seeds, after: Seeds, mapping: str | None, tolerance: str | None, within: tuple[str, str] | None
) -> tuple[Changes, Verdict]:
    old, new = ([Side.of(run, key, name) for name, run, key in side] for side in (before, after))
    rules = None if mapping is None else mapping_of_text(mapping, {*old[0].classes, *new[0].classes})
    found = changes(old, new, rules, tolerance, within)
    return found, verdict(found)


def classes_in_view(context: Context, found: Changes) -> list[int]:
    """Among the common classes. Empty where all are in view."""
    return np.unique(found.aligned.after[0].index[context.in_view.classes]).tolist()


def selecting(found: Changes, kind: str, row: dict[str, Any]) -> dict[str, Any]:
    """The change of view that opens a row's samples. Where the graph has the class or edge, it is selected there."""
    keys = [row[key] for key in KEYS[kind]]
    if kind != "slices" and (own := found.aligned.own_classes[keys]).min() >= 0:
        return {"node": int(own[0])} if kind == "classes" else {"edge": own.tolist()}
    return {"vs_row": [kind, *map(str, keys)]}


def selected(context: Context, found: Changes) -> tuple[str, dict[str, Any]] | None:
    """The table and the keys of the selected row."""
    if classes := found.aligned.after[0].index[context.selection].tolist():
        kind = "classes" if len(classes) == 1 else "confusions"
        return kind, dict(zip(KEYS[kind], classes, strict=True))
    kind, *texts = context.state.vs_row or [""]
    if kind == "overall":
        return kind, {}
    if kind not in KEYS or len(texts) != len(KEYS[kind]):
        return None
    numbers = {str(at): at for at in range(-(kind == "slices"), len(found.aligned.classes))}
    keys = {
        key: text if key in ("column", "value") else numbers.get(text)
        for key, text in zip(KEYS[kind], texts, strict=True)
    }
    return None if None in keys.values() else (kind, keys)


def row_of(table: pd.DataFrame | None, keys: dict[str, Any]) -> dict[str, Any] | None:
    rows = [] if table is None else table[(table[list(keys)] == pd.Series(keys)).all(axis=1)].to_dict("records")
    return rows[0] if rows else None
