"""What each layer took one sample for, through training."""

from collections import Counter

from confusion_atlas.figures.marks import COMMUNITIES, NO_COMMUNITY, RIGHT
from confusion_atlas.figures.style import Figure, clipped, go_to, layer_label, styled, text
from confusion_atlas.values.frames import FrameKey
from confusion_atlas.views.viewed_run import ViewedRun

MOST_COLOURS = 4
"""The side panel has room for so many names in the legend."""


def history_grid(run: ViewedRun, predicted: dict[FrameKey, int], true: int, theme: str) -> Figure:
    """A square for each frame: green where it is right, and a colour for each of the commonest mistakes."""
    epochs = sorted({key.epoch for key in predicted})
    layers = sorted({key.layer for key in predicted}, key=run.manifest.layers.index)
    counts = Counter(predicted.values())
    mistakes = sorted(counts.keys() - {true}, key=lambda index: (-counts[index], index))
    not_green = [colour for colour in COMMUNITIES[theme][1:] if colour not in (RIGHT, COMMUNITIES[theme][2])]
    groups = [(f"✓ {run.labels[true]}", [true], RIGHT)]
    for index, colour in zip(mistakes[:MOST_COLOURS], not_green, strict=False):
        groups.append((run.labels[index], [index], colour))
    groups.append(("others", mistakes[MOST_COLOURS:], NO_COMMUNITY))

    traces = []
    for name, classes, colour in groups:
        keys = [key for key, index in predicted.items() if index in classes]
        if not keys:
            continue
        traces.append(
            {
                "x": [epochs.index(key.epoch) for key in keys],
                "y": [layers.index(key.layer) for key in keys],
                "name": clipped(name, 16),
                "text": [f"{run.time_axis} {key.epoch}: {text(run.labels[predicted[key]])}" for key in keys],
                "customdata": [go_to(epoch=key.epoch, layer=key.layer) for key in keys],
                "mode": "markers",
                "hoverinfo": "text",
                "marker": {"symbol": "square", "size": 12, "color": colour},
            }
        )

    def axis(names: list[str]) -> dict[str, object]:
        span = [-0.6, len(names) - 0.4]
        return {"tickvals": list(range(len(names))), "ticktext": names, "range": span, "showgrid": False}

    return styled(
        traces,
        theme,
        xaxis=axis(list(map(str, epochs))),
        yaxis=axis([clipped(layer_label(layer, run.layers), 12) for layer in layers]),
        showlegend=True,
        legend={"orientation": "h", "yref": "container", "xref": "container", "x": 0, "y": 0, "font": {"size": 10}},
        margin={"l": 8, "r": 6, "t": 4, "b": 20},
        height=86 + 17 * len(layers),
    )
