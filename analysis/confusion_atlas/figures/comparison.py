"""Two frames' timelines in one figure."""

from confusion_atlas.figures.style import Figure, styled, text
from confusion_atlas.results.viewed_run import ViewedRun
from confusion_atlas.values.frames import FrameKey

MORE, FEWER = "#d55e00", "#0072b2"

Shown = tuple[ViewedRun, FrameKey]


def overlaid(ours: Shown, theirs: Shown, metric: str, theme: str) -> Figure:
    traces = [
        {
            "x": [own.epoch for own in run.keys_of(key.series)],
            "y": [run.views.metrics(own)[metric] for own in run.keys_of(key.series)],
            "name": name,
            "line": {"color": colour},
        }
        for (run, key), name, colour in ((theirs, "before", FEWER), (ours, "after", MORE))
    ]
    title = text(ours[0].metrics[metric].title)
    return styled(traces, theme, title, hovermode="x unified", xaxis={"title": {"text": "epoch"}})
