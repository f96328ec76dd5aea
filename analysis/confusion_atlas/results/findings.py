"""A run's findings: each phenomenon once, the weightiest first."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from pydantic import TypeAdapter

from confusion_atlas.graphs import trends
from confusion_atlas.graphs.findings import Finding, misfits, movers, pair_findings
from confusion_atlas.graphs.significance import LEVEL
from confusion_atlas.results.statistics import chances, stabilities
from confusion_atlas.results.suspects import relabelling
from confusion_atlas.results.viewed_run import ViewedRun
from confusion_atlas.store.caches import derived, recall
from confusion_atlas.values.frames import OUTPUT, FrameKey

VERSION = 2
MOST_OF_A_KIND = {"two_way": 6, "one_way": 6}
MOST_OF_OTHER_KINDS = 3
_FINDINGS = TypeAdapter(list[Finding])


def findings(run: ViewedRun, level: float = LEVEL, wait: bool = True) -> list[Finding] | None:
    """``level`` is shared equally by the pair tests and the test of community structure.

    Without ``wait``, ``None`` until someone has computed them.
    """
    inputs = [(*key, record.digest) for key, record in run.records.items()]
    key = ["findings", VERSION, level, run.manifest.id, run.groupings_digest, inputs]
    text = derived(key, lambda: _FINDINGS.dump_json(_ranked(run, level)).decode()) if wait else recall(key)
    return None if text is None else _FINDINGS.validate_json(text)


def _ranked(run: ViewedRun, level: float) -> list[Finding]:
    kept: dict[object, Finding] = {}
    kinds: Counter[str] = Counter()
    for found in sorted(_candidates(run, level) if run.records else (), key=lambda found: -found.score):
        is_pair = found.kind in MOST_OF_A_KIND
        phenomenon = frozenset((found.true, found.predicted)) if is_pair else found
        if phenomenon not in kept and kinds[found.kind] < MOST_OF_A_KIND.get(found.kind, MOST_OF_OTHER_KINDS):
            kept[phenomenon] = found
            kinds[found.kind] += 1
    return list(kept.values())


def _candidates(run: ViewedRun, level: float) -> Iterator[Finding]:
    main, names = run.outcome(), run.labels
    if not run.confusions(main).counted:
        return
    view = run.find()
    probed = [key for layer in run.layers if layer != OUTPUT and (key := view._replace(layer=layer)) in run.records]
    yield from _pairs(run, list(dict.fromkeys([main, *probed[::-1]])), level / 2)
    yield from _communities(run, main, probed, level / 2)
    series = {key: run.confusions(key) for key in run.keys_of(main.series)}
    yield from trends.hubs(series, names, level)
    yield from trends.late_confusions(series, names, level)
    by_layer = [run.keys_of(key._replace(lam=1.0).series) for key in probed]
    accuracies = [{key: run.views[key].metrics["accuracy"] or 0.0 for key in keys} for keys in by_layer if keys]
    yield from trends.separability(accuracies, float(run.confusions(main).count.sum()), level)
    yield from _samples(run, main)


def _pairs(run: ViewedRun, keys: list[FrameKey], level: float) -> Iterator[Finding]:
    """A pair that the output does not show may still show in a layer, where it counts for less."""
    seen: set[frozenset[int | None]] = set()
    for key in keys:
        found = list(pair_findings(key, run.confusions(key), run.labels, level / len(keys)))
        for pair in found:
            if key == keys[0]:
                yield pair
            elif frozenset((pair.true, pair.predicted)) not in seen:
                yield replace(pair, score=pair.score / 2, text=f"In {key.layer}: {pair.text}")
        seen |= {frozenset((pair.true, pair.predicted)) for pair in found}


def _communities(run: ViewedRun, main: FrameKey, probed: list[FrameKey], level: float) -> Iterator[Finding]:
    structure, view = chances(run, main).structure, run.views[main]
    if structure is None:
        return
    scores = f"modularity is {view.metrics['modularity']:.2f}, and shuffled errors give {structure.chance.mean:.2f}"
    if not structure.is_real(level):
        yield Finding("no_structure", main, 1, f"The communities are no better than chance: {scores}.")
        return
    yield Finding(
        "structure",
        main,
        0.05,
        f"The errors form {len(view.communities)} communities beyond chance: {scores}.",
    )
    if groupings := run.manifest.groupings:
        closest = max(groupings.items(), key=lambda item: view.metrics.get(f"ami_{item[0]}") or 0)
        yield from misfits(main, run.confusions(main), view.community, stabilities(run, main), closest, run.labels)
    if len(probed) > 1:
        early, late = probed[(len(probed) - 1) // 2], probed[-1]
        yield from movers(
            (early, late),
            (run.confusions(early), run.confusions(late)),
            (run.views[early].community, run.views[late].community),
            (stabilities(run, early), stabilities(run, late)),
            run.labels,
        )


def _samples(run: ViewedRun, main: FrameKey) -> Iterator[Finding]:
    suspects = relabelling(run, main.split)
    if suspects is not None and len(suspects.rows):
        (true, predicted), most = Counter(
            zip(suspects.true.tolist(), suspects.predicted.tolist(), strict=True)
        ).most_common(1)[0]
        text = (
            f"{len(suspects.rows)} samples get the same other label in all {suspects.frames} late frames, most "
            f"often {run.labels[true]} as {run.labels[predicted]} ({most}). The relabel table lists them for review."
        )
        yield Finding("relabel", main, most / float(run.confusions(main).support[true]), text, true, predicted)
    if repeats := repeat_agreement(run, main):
        text = f"Shown a sample again, a rater gave the same label {repeats[0]:.1%} of the time ({repeats[1]} pairs)."
        yield Finding("repeat_agreement", main, 1 - repeats[0], text)


def repeat_agreement(run: ViewedRun, key: FrameKey) -> tuple[float, int] | None:
    """Among the pairs of labellings of one sample by one rater: the share that agree, and their number."""
    samples = run.samples(key.split)
    if samples is None or not {"id", "rater"} <= set(samples.column_names):
        return None
    rows = pd.DataFrame(
        {name: samples[name].to_numpy() for name in ("id", "rater")} | {"label": run.frame(key).predicted}
    )
    sizes = (rows.groupby(by).size().to_numpy(np.int64) for by in (["id", "rater"], ["id", "rater", "label"]))
    pairs, agreeing = (int((size * (size - 1)).sum()) // 2 for size in sizes)
    return (agreeing / pairs, pairs) if pairs else None
