"""The hardest and easiest classes."""

from typing import Any

import pandas as pd

from confusion_atlas.figures.classes import difficulty
from confusion_atlas.figures.style import Figure
from confusion_atlas.results.tables import classes
from confusion_atlas_app.components import plots, remark
from confusion_atlas_app.panel import Context, Tab, caption_with_classes
from confusion_atlas_app.state import CLASSES_IN_VIEW, DETECTION, FRAME


def _figures(context: Context) -> list[Figure]:
    return [difficulty(context.run, context.key, context.in_view.classes, context.state.node, context.theme)]


def _table(context: Context) -> pd.DataFrame:
    return classes(context.run, [context.key]).iloc[context.in_view.classes or slice(None)]


def _render(context: Context) -> list[Any]:
    return [remark(f"{context.in_view.words or 'All classes'}."), plots(*_figures(context))]


TAB = Tab(
    name="classes",
    title="Classes",
    inputs=(*FRAME, *DETECTION, *CLASSES_IN_VIEW, "node", "theme"),
    render=_render,
    figures=_figures,
    table=_table,
    caption=caption_with_classes,
)
