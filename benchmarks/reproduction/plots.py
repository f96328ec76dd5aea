"""The dashboard's figures, arranged for the report and saved as pictures."""

import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright
from plotly.io import to_html

from confusion_atlas.figures import timelines
from confusion_atlas.figures.drawing import draw
from confusion_atlas.figures.graph import graph as graph_figure
from confusion_atlas.figures.marks import MUTED
from confusion_atlas.figures.style import Figure, layer_colour, styled
from confusion_atlas.views.statistics import chances
from confusion_atlas.views.viewed_run import ViewedRun
from reproduction.claims import course, taxonomy_of

THEME = "light"
CHARTS, GRAPHS = (1100, 340), (1500, 700)


def titled(figure: Figure, title: str) -> Figure:
    figure["layout"]["title"]["text"] = title
    return figure


def graph(run: ViewedRun, title: str) -> Figure:
    return graph_figure(draw(run, run.deepest_probe()), title)


def timeline(run: ViewedRun, metric: str, lam: float = 0) -> Figure:
    key = run.find(lam=lam)
    if metric != "accuracy":
        for own in run.keys_of(key.series):
            chances(run, own)  # the timeline draws only those that have been computed
    return timelines.timeline(run, key, lam, run.metrics[metric])


def by_lambda(run: ViewedRun, lambdas: Sequence[float]) -> Figure:
    layer, names = run.deepest_probe().layer, [f"λ={lam:g}" for lam in lambdas]
    traces = [
        {
            "x": list(run.headers),
            "y": course(run, "accuracy", layer, lam).tolist(),
            "name": name,
            "mode": "lines",
            "line": {"color": layer_colour(name, names, THEME), "width": 1.7},
        }
        for name, lam in zip(names, lambdas, strict=True)
    ]
    return styled(traces, THEME, f"Accuracy of {layer}", xaxis={"title": {"text": "epoch"}})


def losses(runs: Mapping[str, ViewedRun]) -> Figure:
    traces = [
        {
            **timelines.probe_losses(run, run.deepest_probe(), run.deepest_probe().lam)["data"][0],
            "name": name,
            "line": {"width": 1.5},
        }
        for name, run in runs.items()
    ]
    return styled(traces, THEME, "The probe's held-out loss", xaxis={"title": {"text": "passes over the data"}})


def adequacy(runs: Mapping[str, Sequence[ViewedRun]], score: str) -> Figure:
    """A point for each clustering of each training, beside the mean of their chance levels."""
    scores = {name: [row for run in own for row in taxonomy_of(run).scores] for name, own in runs.items()}
    points = {"type": "box", "boxpoints": "all", "pointpos": 0, "line": {"color": "#0072b2", "width": 1}}
    chance = {
        "x": list(scores),
        "y": [float(np.mean([row[f"{score}_chance"] for row in rows])) for rows in scores.values()],
        "mode": "lines",
        "name": "chance",
        "line": {"color": MUTED[THEME], "dash": "dot"},
    }
    boxes = [
        {**points, "name": name, "y": [row[score] for row in rows], "showlegend": False}
        for name, rows in scores.items()
    ]
    return styled([*boxes, chance], THEME, f"{score.removesuffix('_f').capitalize()} F")


def save(figures: Sequence[Figure], path: Path, width: int, height: int) -> None:
    """Side by side in one PNG."""
    size = {"default_width": width // len(figures), "default_height": height, "config": {"staticPlot": True}}
    parts = (to_html(figure, include_plotlyjs=not at, full_html=False, **size) for at, figure in enumerate(figures))
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.set_viewport_size({"width": width, "height": height})
        page.set_content(f'<body style="margin:0;display:flex">{"".join(parts)}</body>')
        page.wait_for_function(f"document.querySelectorAll('.gtitle').length === {len(figures)}")
        page.screenshot(path=path)
