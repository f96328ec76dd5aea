"""A frame's resampling statistics, kept in the cache of derived results."""

from dataclasses import dataclass
from typing import Literal, overload

import numpy as np
from pydantic import TypeAdapter

from confusion_atlas.graphs.resampling import (
    Chance,
    Structure,
    assortativity_chances,
    stability,
    structure_of,
)
from confusion_atlas.runs.caches import derived, recall
from confusion_atlas.values.frames import FrameKey
from confusion_atlas.views.viewed_run import ViewedRun

VERSION = 4


@dataclass(frozen=True)
class Chances:
    """``structure`` is ``None`` for a frame with no errors, or with fractions in the place of counts."""

    structure: Structure | None
    assortativity: dict[str, Chance]

    def columns(self) -> dict[str, float]:
        """The values under their names in the ``metrics`` table."""
        scores = {f"assortativity_{name}_chance": chance.mean for name, chance in self.assortativity.items()}
        if self.structure is None:
            return scores
        return {**scores, "modularity_chance": self.structure.chance.mean, "modularity_p": self.structure.p}


_CHANCES = TypeAdapter(Chances)
_STABILITIES = TypeAdapter(list[float | None])


@overload
def chances(run: ViewedRun, key: FrameKey, wait: Literal[True] = True) -> Chances: ...
@overload
def chances(run: ViewedRun, key: FrameKey, wait: Literal[False]) -> Chances | None: ...
def chances(run: ViewedRun, key: FrameKey, wait: bool = True) -> Chances | None:
    """The frame's chance levels. Without ``wait``, ``None`` until someone has computed them.

    A slice has none, since its communities are those of all samples.
    """
    if run.slice:
        return Chances(None, {})

    def compute() -> str:
        cells = run.confusions(key)
        observed = run.views.metrics(key)["modularity"]
        structure = structure_of(cells, observed, run.detection) if cells.counted and observed is not None else None
        return _CHANCES.dump_json(Chances(structure, assortativity_chances(cells, run.manifest.groupings))).decode()

    cache_key = ["chances", VERSION, run.records[key].digest, run.groupings_digest, run.detection]
    text = derived(cache_key, compute) if wait else recall(cache_key)
    return None if text is None else _CHANCES.validate_json(text)


@overload
def stabilities(run: ViewedRun, key: FrameKey, wait: Literal[True] = True) -> np.ndarray: ...
@overload
def stabilities(run: ViewedRun, key: FrameKey, wait: Literal[False]) -> np.ndarray | None: ...
def stabilities(run: ViewedRun, key: FrameKey, wait: bool = True) -> np.ndarray | None:
    """Each class's stability in its community. NaN where there is none."""
    if run.slice:
        return np.full(len(run.classes), np.nan)

    def compute() -> str:
        cells = run.confusions(key)
        community = run.views.partition(key).community
        shares = stability(cells, community, run.detection) if cells.counted else np.full(cells.classes, np.nan)
        return _STABILITIES.dump_json(shares.tolist()).decode()

    cache_key = ["stability", VERSION, run.records[key].digest, run.detection]
    text = derived(cache_key, compute) if wait else recall(cache_key)
    return None if text is None else np.array(_STABILITIES.validate_json(text), dtype=float)
