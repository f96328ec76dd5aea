"""The picture that shows a cause."""

from confusion_atlas.causes.colours import CAUSE_COLOURS
from confusion_atlas.causes.results import Cause, Chart
from confusion_atlas.figures.marks import MUTED, NO_COMMUNITY
from confusion_atlas.figures.style import Figure, clipped, layer_label, styled, text, translucent
from confusion_atlas.views.viewed_run import ViewedRun


def cause_chart(run: ViewedRun, chart: Chart, cause: Cause, theme: str) -> Figure:
    """A bar for each share, with its 95% interval. Where no bar is marked, all make the point."""
    bars = chart.bars
    places = list(range(len(bars)))
    any_is_marked = any(bar.marked for bar in bars)
    grey = translucent(NO_COMMUNITY, 0.5)
    by_layer = chart.chance is not None
    trace = {
        "type": "bar",
        "orientation": "h",
        "x": [bar.value for bar in bars],
        "y": places,
        "width": 0.62,
        "marker": {
            "color": [grey if any_is_marked and not bar.marked else CAUSE_COLOURS[theme][cause] for bar in bars]
        },
        "error_x": {
            "array": [bar.high - bar.value for bar in bars],
            "arrayminus": [bar.value - bar.low for bar in bars],
            "color": MUTED[theme],
            "thickness": 1,
            "width": 2,
        },
        "hovertext": [f"{text(bar.label)}: {bar.value:.0%} ({bar.low:.0%} to {bar.high:.0%})" for bar in bars],
        "hoverinfo": "text",
    }
    values = [
        {"text": f"{bar.value:.0%}", "x": 1, "xref": "paper", "xanchor": "left", "y": place, "showarrow": False}
        for place, bar in enumerate(bars)
    ]
    line = {"color": MUTED[theme], "width": 1, "dash": "dot"}
    chance = {"type": "line", "x0": chart.chance, "x1": chart.chance, "yref": "paper", "y0": 0, "y1": 1, "line": line}
    return styled(
        [trace],
        theme,
        xaxis={
            "range": [0, 1 if by_layer else min(1.1 * max(bar.high for bar in bars), 1)],
            "tickformat": ".0%",
            "nticks": 4,
            "fixedrange": True,
        },
        yaxis={
            "tickvals": places,
            "ticktext": [clipped(layer_label(bar.label, run.layers) if by_layer else bar.label) for bar in bars],
            "autorange": "reversed",
            "showgrid": False,
            "fixedrange": True,
            "ticksuffix": " ",
        },
        annotations=values,
        shapes=[chance] if by_layer else [],
        margin={"l": 4, "r": 34, "t": 2, "b": 18},
        height=26 + 21 * len(bars),
    )
