"""Two frames on one layout, and the graph of what differs."""

import numpy as np

from confusion_atlas.figures.classes import drawn_edges, network
from confusion_atlas.figures.palette import NO_COMMUNITY, colours_of
from confusion_atlas.figures.style import Figure, clipped, styled, text
from confusion_atlas.figures.timelines import lines, metric_score, title_of
from confusion_atlas.graphs.comparison import renumbered
from confusion_atlas.graphs.metrics import degrees
from confusion_atlas.graphs.significance import LEVEL
from confusion_atlas.results.comparison import Comparison
from confusion_atlas.results.viewed_run import ViewedRun
from confusion_atlas.values.frames import FrameKey

MORE, FEWER = "#d55e00", "#0072b2"
MOST_CHANGES = 60
LABELLED = 14

Shown = tuple[ViewedRun, FrameKey]


def side_by_side(comparison: Comparison, ours: Shown, theirs: Shown, theme: str) -> list[Figure]:
    """Their frame, our frame and the difference, all with our positions."""
    position, size = ours[0].views[ours[1]].position[comparison.ours], len(comparison.classes)
    labels, figures = [ours[0].labels[at] for at in comparison.ours], []
    for (run, key), own, name in ((theirs, comparison.theirs, "Before"), (ours, comparison.ours, "After")):
        index = np.full(len(run.classes), -1)
        index[own] = np.arange(size)
        cells, palette = renumbered(run.confusions(key), index, size), colours_of(run.views[key], theme)
        colours = [palette[at] for at in own]
        edges = [edge for edge in drawn_edges(cells, [*colours, NO_COMMUNITY]) if max(edge[:2]) < size]
        figures.append(
            network(
                position,
                labels,
                colours,
                degrees(cells)[0][:size],
                edges,
                theme,
                f"{name}: {clipped(run.path.name)}<br><sub>{text(str(key))}</sub>",
                LABELLED,
            )
        )

    found = comparison.changes
    kept = np.flatnonzero((found.q <= LEVEL) | np.isnan(found.q))[:MOST_CHANGES]
    change = (found.after - found.before)[kept]
    edges = [
        (int(a), int(b), abs(c), MORE if c > 0 else FEWER)
        for a, b, c in zip(found.true[kept], found.predicted[kept], change, strict=True)
    ]
    touched = np.bincount(found.true[kept], abs(change), size) + np.bincount(found.predicted[kept], abs(change), size)
    title = "Significant changes<br><sub>orange grew, blue shrank</sub>"
    return [
        *figures,
        network(
            position,
            labels,
            [NO_COMMUNITY] * size,
            touched,
            edges,
            theme,
            title,
            min(LABELLED, int(np.count_nonzero(touched))),
        ),
    ]


def overlaid(ours: Shown, theirs: Shown, metric: str, theme: str) -> Figure:
    """The timelines of the two frames' layers."""
    traces = []
    for (run, key), name, colour in ((theirs, "before", FEWER), (ours, "after", MORE)):
        score = metric_score(run, metric)
        own = lines(run, key, lambda at, score=score, key=key: score(at) if at.layer == key.layer else None, theme)  # type: ignore[misc]
        traces += [
            {**trace, "name": name, "customdata": None, "line": {"color": colour}} for trace in own if trace["x"]
        ]
    return styled(traces, theme, text(title_of(metric)), hovermode="x unified", xaxis={"title": {"text": "epoch"}})
