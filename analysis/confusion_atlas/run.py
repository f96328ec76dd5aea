"""A run, as users of the library see it."""

import os
import warnings
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from confusion_atlas.exporters.tables import table
from confusion_atlas.jobs.analyses import prepare_table
from confusion_atlas.runs.folder import revision
from confusion_atlas.values.errors import AtlasWarning
from confusion_atlas.views.viewed_run import ViewedRun, verified

if TYPE_CHECKING:
    from networkx import DiGraph
    from plotly.graph_objects import Figure


class Run:
    """A run folder. It follows the folder, so epochs that arrive later show in later calls."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).absolute()
        self._opened: ViewedRun | None = None

    def __repr__(self) -> str:
        return f"Run({str(self.path)!r})"

    def _current(self) -> ViewedRun:
        if self._opened is None or self._opened.revision != revision(self.path):
            self._opened = ViewedRun(self.path)
        return self._opened

    def table(self, name: str) -> pd.DataFrame:
        """One of: plan, confusions, metrics, classes, samples, slices, edges, probes, findings, suspects, relabel,
        duplicates, outliers, unusable, labels, decisions, causes, taxonomy.

        One that needs the audit or the causes waits for them.
        """
        prepare_table(self._current(), name)
        self._opened = run = verified(self._current())
        for problem in run.problems:
            warnings.warn(problem, AtlasWarning, stacklevel=2)
        return table(run, name)

    def figure(
        self,
        name: str = "graph",
        *,
        epoch: int | None = None,
        layer: str | None = None,
        lam: float | None = None,
        split: str | None = None,
    ) -> "Figure":
        """A Plotly figure: graph, matrix, flow, difficulty, probes, modularity_accuracy, or a metric's timeline.

        What is left open is the last epoch, the model's output, λ=0 and the held-out split.
        """
        from confusion_atlas.figures.catalogue import figure

        run = self._current()
        return figure(run, name, run.find(epoch, layer, lam, split), lam)

    def graph(
        self, *, epoch: int | None = None, layer: str | None = None, lam: float | None = None, split: str | None = None
    ) -> "DiGraph":
        """A frame as a networkx graph of class names. An edge has a ``count``, and as ``weight`` its share of the
        true class. A node has its ``community``, ``colour``, ``x``, ``y`` and number ``correct``."""
        from confusion_atlas.exporters.graph_files import digraph

        run = self._current()
        return digraph(run, run.find(epoch, layer, lam, split))

    def show(self, *, height: int = 760) -> str:
        """Open the dashboard, inside the notebook if there is one, for as long as Python runs. Returns its URL."""
        from confusion_atlas.jobs.dashboard import show

        return show(self.path, height)


def open_run(path: str | os.PathLike[str]) -> Run:
    """Open a run folder. Nothing in it is executed."""
    run = Run(path)
    run._current()
    return run
