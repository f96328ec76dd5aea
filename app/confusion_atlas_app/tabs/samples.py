"""The one browser of samples, as images, texts or rows. It follows the selected class or edge."""

from typing import Any

import dash_mantine_components as dmc
import numpy as np
import pandas as pd
from dash import html

from confusion_atlas.causes.stored import subgroup_rows
from confusion_atlas.figures.captions import caption
from confusion_atlas.values.errors import AtlasError
from confusion_atlas.values.frames import FITTING, FrameKey
from confusion_atlas.views import samples
from confusion_atlas.views.samples import Filter
from confusion_atlas.views.viewed_run import ViewedRun
from confusion_atlas_app.components import bar, choice, command, link, remark, setting, sign
from confusion_atlas_app.panel import Context, Tab
from confusion_atlas_app.panels.samples import rows_of, tiles
from confusion_atlas_app.state import ANY, CLASSES_IN_VIEW, DETECTION, FRAME, SELECTION

PAGE = 60
OUTCOMES = {"all": "Right and wrong", "wrong": "Mistakes", "right": "Correct"}
ORDERS = {"surest": "Surest first", "unsurest": "Least sure first", "stored": "As stored"}


def lacks_samples(run: ViewedRun) -> str | None:
    return None if run.listed_splits else samples.ONLY_TOTALS


def _key(context: Context) -> FrameKey:
    fitting = samples.nearest_key(context.sliced, context.key, FITTING) if context.state.fitting else None
    return fitting or context.key


def _filter(context: Context) -> Filter:
    state, selected = context.state, [*context.selection, None, None]
    chosen = [
        own if own is not None else other for own, other in zip((state.label, state.prediction), selected, strict=False)
    ]
    if any(index is not None and index >= len(context.sliced.classes) for index in chosen):
        raise AtlasError("That class is not in this run. Press Escape.")
    true, predicted = (None if index == ANY else index for index in chosen)
    # A class that is asked for by name is shown, whichever classes are in view.
    labels = tuple(context.in_view.classes) if true is None and predicted is None else ()
    return Filter(
        true, predicted, state.outcome, state.confidence, state.text.strip(), _subgroup(context), labels or None
    )


def _subgroup(context: Context) -> tuple[int, ...] | None:
    edge = context.state.subgroup
    return None if edge is None else subgroup_rows(context.plain_run, _key(context).split, *edge)


def _rows(context: Context) -> np.ndarray:
    return samples.matching(context.sliced, _key(context), _filter(context), context.state.order)


def _controls(context: Context, key: FrameKey) -> list[Any]:
    run, state, wanted = context.sliced, context.state, _filter(context)
    names = dict(sorted(enumerate(run.labels), key=lambda item: item[1].casefold()))
    sure = not np.isnan(samples.predictions(run.default, key).confidence).all()
    stored = run.samples(key.split)
    searched = [name for name in ("text", "id") if stored is not None and name in stored.column_names]

    def of_class(chosen: int | None, field: str) -> html.Div:
        options = {ANY: f"Any {field}", **names}
        return choice(options, ANY if chosen is None else chosen, field, field.capitalize(), w=140, limit=200)

    search = dmc.TextInput(
        id=setting("text", "panel"),
        value=state.text,
        placeholder=f"Search the {' and '.join(f'{name}s' for name in searched)}",
        debounce=True,
        size="xs",
        w=180,
        **{"aria-label": "Search the samples"},
    )
    span = {"min": 0, "max": 1, "step": 0.01, "minRange": 0.01, "precision": 2, "size": "sm", "w": 120}
    thumbs = {"thumbFromLabel": "Least confidence", "thumbToLabel": "Highest confidence"}
    confidence = dmc.RangeSlider(id=setting("confidence", "panel"), value=list(state.confidence), **span | thumbs)
    among = {False: key.split if key.split != FITTING else context.key.split, True: "fitting rows"}
    return [
        bar(
            of_class(wanted.true, "label"),
            "taken for",
            of_class(wanted.predicted, "prediction"),
            choice(OUTCOMES, state.outcome, "outcome", "Outcome"),
            choice(among, key.split == FITTING, "fitting", "Among") if run.fitting_records else None,
        ),
        bar(
            html.Div(search, **{"data-choice": "text"}) if searched else None,
            choice(ORDERS, state.order, "order", "Order") if sure else None,
            remark("Confidence {:.0%} to {:.0%}".format(*state.confidence)) if sure else None,
            html.Div(confidence, **{"data-choice": "confidence"}) if sure else None,
        ),
    ]


def _pager(page: int, pages: int) -> list[html.Button]:
    steps = {"«": (0, "First"), "‹": (page - 1, "Previous"), "›": (page + 1, "Next"), "»": (pages - 1, "Last")}
    return [
        link(
            change={"page": to},
            id=f"page-{name.lower()}",
            disabled=to == page or not 0 <= to < pages,
            **sign(arrow, f"{name} page"),
        )
        for arrow, (to, name) in steps.items()
    ]


def _render(context: Context) -> list[Any]:
    run, key, rows = context.sliced, _key(context), _rows(context)
    pages = -(-len(rows) // PAGE)
    page = min(context.state.page, max(pages - 1, 0))
    shown = rows[page * PAGE : (page + 1) * PAGE]
    part = f"{page * PAGE + 1:,} to {page * PAGE + len(shown):,} of " if pages > 1 else ""
    clear: dict[str, Any] = {"node": None, "edge": None, "slice": None, "label": None, "prediction": None, "text": ""}
    clear |= {"subgroup": None, "community": None, "only": [], "around": None}
    head = bar(
        html.B(f"{part}{len(rows):,} sample{'s' * (len(rows) != 1)}", id="sample-count"),
        link("In the subgroup ×", {"subgroup": None}, className="chip strong") if context.state.subgroup else None,
        remark(f"{context.in_view.words}.") if _filter(context).labels else None,
        remark(f"as predicted in {run.name_of(key)}") if key != context.key else None,
        link("Clear the filters", {**clear, "outcome": "all", "confidence": [0, 1]}, className="link")
        if _filter(context) != Filter() or run.slice
        else None,
        html.Span(className="spacer"),
        *(_pager(page, pages) if pages > 1 else []),
        command("Save as CSV", "export", {"what": "rows", "format": "csv"}, id="save-samples", disabled=not len(rows)),
    )
    if not len(rows):
        return [*_controls(context, key), head, remark("No sample passes these filters.")]
    jpegs = samples.thumbnails(run, key.split, shown)
    listed = tiles(run, key, shown, jpegs) if any(jpegs) else rows_of(run, key, shown)
    return [*_controls(context, key), head, html.Div(listed, id="browser")]


def _table(context: Context) -> pd.DataFrame:
    return samples.sample_rows(context.sliced, _key(context), _rows(context))


TAB = Tab(
    name="samples",
    title="Browse",
    section="Samples",
    inputs=(
        *FRAME,
        *DETECTION,
        *CLASSES_IN_VIEW,
        *SELECTION,
        "label",
        "prediction",
        "subgroup",
        "outcome",
        "confidence",
        "text",
        "order",
        "fitting",
        "page",
    ),
    render=_render,
    lacks=lacks_samples,
    table=_table,
    caption=lambda context: caption(context.sliced, _key(context)),
)
