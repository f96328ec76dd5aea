"""A run as the scripts read it, from the server or from inside an exported page. assets/model/types.mjs types these."""

from typing import Any

import numpy as np

from confusion_atlas.causes.readings import account_of
from confusion_atlas.causes.results import TITLES
from confusion_atlas.causes.stored import CAUSES
from confusion_atlas.figures.marks import MARKS
from confusion_atlas.graphs.significance import LEVEL, edge_tests
from confusion_atlas.plan.stored import CHECKS
from confusion_atlas.values.digests import digest
from confusion_atlas.values.frames import FrameKey
from confusion_atlas.views.statistics import chances, stabilities
from confusion_atlas.views.viewed_run import ViewedRun
from confusion_atlas_app.tabs import TABS


def outline(run: ViewedRun) -> dict[str, Any]:
    """What a run with frames holds. A frame that the browser keeps is good while ``naming`` and its digest last."""
    series: dict[tuple[Any, ...], dict[int, str]] = {}
    for key, record in run.records.items():
        # An epoch that is added in the middle changes the ids and colours of later frames, but not their counts.
        communities = [(community.id, community.colour) for community in run.default.views[key].communities]
        series.setdefault(key[1:4], {}).setdefault(key.epoch, digest(record.digest, communities)[:6])
    first = run.find()
    causes = _causes(run.default)
    splits = sorted({split for _, _, split in series})
    return {
        "revision": revision(run),
        "naming": digest(run.manifest.id, run.groupings_digest, run.labels),
        "options": digest(run.lambdas(), splits, list(run.manifest.groupings), causes is None),
        "causes": causes,
        "labels": run.labels,
        "names": {at: name for at, name in enumerate(run.classes) if name != run.labels[at]},
        "groupings": run.manifest.groupings,
        "layers": run.layers,
        "unit": run.time_axis,
        "few": run.has_few_classes,
        "series": [
            {"layer": layer, "lam": lam, "split": split, "epochs": list(digests), "digests": list(digests.values())}
            for (layer, lam, split), digests in series.items()
        ],
        "first": {"layer": first.layer, "lam": run.deepest_probe().lam, "split": first.split},
        "bounds": _bounds(run.default),
        "tabs": [name for name, tab in TABS.items() if tab.lacks(run) is None],
    }


def revision(run: ViewedRun) -> str:
    """Changes with the outline. Causes or a plan that went to the cache do not change the run's own."""
    return digest(run.revision, CAUSES.stamp(run.default), CHECKS.stamp(run.default))


def _causes(run: ViewedRun) -> dict[str, Any] | None:
    account = account_of(run) if CAUSES.latest(run) else None
    if account is None:
        return None
    return {
        "frame": run.name_of(account.key),
        "edges": [[each.true, each.predicted, each.cause] for each in account.examined],
        "shares": [{"cause": cause, "title": TITLES[cause], "share": share} for cause, share in account.shares.items()],
    }


def _bounds(run: ViewedRun) -> list[float]:
    """Left, top, right and bottom of the first frame shown and of most others. The rest fit in the margin."""
    extents = np.array([[*-view.position.min(0), *view.position.max(0)] for view in run.views.values()], float)
    opening = extents[list(run.views).index(run.find())]
    reach = np.max([np.quantile(extents, 0.7, axis=0), extents.max(0) * 0.93, opening], axis=0) + 0.3
    return (reach * [-1, -1, 1, 1] * MARKS.unit).tolist()


def frame(run: ViewedRun, key: FrameKey) -> dict[str, Any]:
    """Edges are the parallel lists ``from``, ``to`` and ``count``; ``significant`` indexes them."""
    cells, view = run.confusions(key), run.views[key]
    errors = cells.errors
    return {
        "from": cells.true[errors].tolist(),
        "to": cells.predicted[errors].tolist(),
        "count": np.round(cells.count[errors], 6).tolist(),
        "significant": np.flatnonzero(edge_tests(cells).q[errors] <= LEVEL).tolist() if cells.counted else None,
        "errors": int(cells.count[errors].sum()) if cells.counted else None,
        "support": np.round(cells.support, 6).tolist(),
        "community": view.community.tolist(),
        "x": view.position[:, 0].astype(float).round(2).tolist(),
        "y": view.position[:, 1].astype(float).round(2).tolist(),
        "communities": [
            {"id": community.id, "colour": community.colour, "name": run.community_name(community)}
            for community in view.communities
        ],
        "metrics": view.metrics,
        "statistics": statistics(run, key),
    }


def statistics(run: ViewedRun, key: FrameKey) -> dict[str, Any] | None:
    """``None`` until the worker has computed them."""
    shares = stabilities(run, key, wait=False)
    levels = None if shares is None else chances(run, key, wait=False)
    if levels is None or shares is None:
        return None
    structure = levels.structure
    return {
        "chance": structure and structure.chance.mean,
        "real": structure and structure.is_real(),
        "stability": [None if np.isnan(share) else share for share in shares.tolist()],
    }
