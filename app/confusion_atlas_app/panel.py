"""How a part of the page is declared, and what it is given to draw from."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import pandas as pd

from confusion_atlas.figures.captions import caption
from confusion_atlas.figures.style import Figure
from confusion_atlas.values.errors import AtlasError
from confusion_atlas.values.frames import FrameKey
from confusion_atlas.values.sharing import Extra
from confusion_atlas.views.focus import ClassesInView, classes_of_community, following, neighbourhood
from confusion_atlas.views.viewed_run import ViewedRun
from confusion_atlas_app.library import Library
from confusion_atlas_app.state import State

Condition = Mapping[str, Sequence[Any] | Literal["set"]]
"""For each field, the values that it may have, or that it must not have its default."""

News = Literal["revision", "options", "runs", "jobs", "finished", "findings", "chances", "measured", "audit", "review"]
"""What changes on the server. The browser hears of it through server/status.py."""


@dataclass(frozen=True)
class Context:
    """The state's meaning in the served runs.

    In an export, ``rows_on_screen`` has the index of each row that a sortable table shows, by the table's name.
    """

    library: Library
    state: State
    rows_on_screen: Mapping[str, Sequence[int]] = field(default_factory=dict)

    @cached_property
    def plain_run(self) -> ViewedRun:
        """For what does not depend on the communities or the slice."""
        return self.library.open(self.state.run)

    @cached_property
    def sliced(self) -> ViewedRun:
        return self.plain_run.within(self.state.slice)

    @cached_property
    def run(self) -> ViewedRun:
        return self.sliced.under(self.state.detection)

    @cached_property
    def key(self) -> FrameKey:
        return self.key_at(self.state.epoch)

    def key_at(self, epoch: int | None) -> FrameKey:
        run = self.plain_run
        state = self.state
        # A link keeps its λ while it shows the output, for the layers beside that. So the λ chooses no layer here.
        layer = state.layer or run.find(split=state.split).layer
        return run.find(epoch, layer, state.lam, state.split)

    @property
    def lam(self) -> float | None:
        return self.plain_run.lambda_beside(self.key, self.state.lam)

    @property
    def theme(self) -> str:
        return self.state.theme or "light"

    @cached_property
    def selection(self) -> list[int]:
        """The selected edge's two classes, or the selected class."""
        chosen = list(self.state.edge or ([] if self.state.node is None else [self.state.node]))
        if not all(0 <= index < len(self.plain_run.classes) for index in chosen):
            raise AtlasError("The selected class is not in this run. Press Escape.")
        return chosen

    @cached_property
    def in_view(self) -> ClassesInView:
        """The neighbourhood, the picked classes or the followed community, whichever the state asks for."""
        run = self.run
        state = self.state
        if state.around is not None and self._known([state.around]):
            return neighbourhood(run, self.key, state.around)
        picked = self._known(state.only)
        if picked:
            return ClassesInView(picked, f"Only the picked classes ({len(picked)})")
        if state.community is None:
            return ClassesInView([])
        if not self.followed:
            return ClassesInView([], "All classes: the run has no such community")
        return following(run, self.key, self.followed)

    @cached_property
    def followed(self) -> list[int]:
        """The classes that are followed. A link may name only their community."""
        if self.state.community is None:
            return []
        return self._known(self.state.followed) or classes_of_community(self.run, self.key, self.state.community)

    def as_on_screen(self, name: str, table: pd.DataFrame) -> pd.DataFrame:
        """The rows that the sortable table of that name shows, after its search and in its order."""
        if name not in self.rows_on_screen:
            return table
        return table.loc[[row for row in self.rows_on_screen[name] if row in table.index]]

    def _known(self, classes: Sequence[int]) -> list[int]:
        return sorted({index for index in classes if 0 <= index < len(self.plain_run.classes)})


@dataclass(frozen=True, kw_only=True)
class Panel:
    """``render`` is called again when one of its ``inputs`` or ``news`` changes, and may read no other field.

    A region of the page shows the first of its panels whose ``when`` holds.
    """

    inputs: tuple[str, ...]
    render: Callable[[Context], list[Any]]
    news: tuple[News, ...] = ("revision",)
    when: Condition = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Tab(Panel):
    """Tabs of one ``section`` share a place in the header. A control shows where its field is among the inputs.

    ``lacks`` says why a run has nothing for it. ``figures`` and ``table`` are what it exports, under ``caption``.
    ``report`` gives a file of that ending, with those extras; its HTML takes the place of the run's page.
    While ``stage`` holds, the graph is drawn beneath it, with the fields of the frame that ``overlay`` replaces.
    """

    name: str
    title: str
    section: str | None = None
    lacks: Callable[[ViewedRun], str | None] = lambda run: None
    figures: Callable[[Context], list[Figure]] | None = None
    table: Callable[[Context], pd.DataFrame] | None = None
    report: Callable[[Context, str, frozenset[Extra]], bytes] | None = None
    caption: Callable[[Context], str] = lambda context: caption(context.run, context.key, context.lam)
    stage: Condition | None = None
    overlay: Callable[[Context], dict[str, Any]] | None = None
    timelines: bool = False
    shows_all_layers: bool = False


def caption_with_classes(context: Context) -> str:
    return " · ".join(filter(None, [caption(context.run, context.key), context.in_view.words]))
