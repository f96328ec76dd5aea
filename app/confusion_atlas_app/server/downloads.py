"""The files that the page offers."""

import json
from typing import Any, Literal

from plotly.utils import PlotlyJSONEncoder
from pydantic import BaseModel

from confusion_atlas.causes.tables import merge_mapping
from confusion_atlas.experiments.stored import original
from confusion_atlas.exporters import tables
from confusion_atlas.exporters.catalogue import frame_bytes
from confusion_atlas.exporters.graph_files import DrawnGraph, drawn_digraph, graph_bytes
from confusion_atlas.exporters.svg import svg_bytes
from confusion_atlas.exporters.table_files import table_bytes
from confusion_atlas.figures.captions import file_stem
from confusion_atlas.figures.drawing import Drawing
from confusion_atlas.jobs import client
from confusion_atlas.jobs.analyses import prepare_table
from confusion_atlas.values.errors import AtlasError, unknown
from confusion_atlas.values.frames import FrameKey
from confusion_atlas.values.sharing import Extra
from confusion_atlas.values.specs import Experiment
from confusion_atlas.views.viewed_run import ViewedRun, verified
from confusion_atlas_app.library import Library
from confusion_atlas_app.offline.page import page_bytes
from confusion_atlas_app.panel import Context
from confusion_atlas_app.panels.jobs import why_not_more
from confusion_atlas_app.state import State
from confusion_atlas_app.tabs import TABS
from confusion_atlas_app.tabs.graph import drawn_edges
from confusion_atlas_app.tabs.taxonomy import chosen_trees

SLICED_TABLES = ("confusions", "metrics", "classes", "samples", "edges")
"""Those that count only a slice's samples. All others rest on an analysis of the whole run."""


class Download(BaseModel):
    """``picture`` and ``rows`` are of the state's tab. ``graph`` is the whole frame, and ``drawn`` its part on screen.

    What only the browser knows comes along: the graph's shapes as ``drawing``, its nodes and edges as ``drawn``, and
    the rows that each sortable table shows.
    A ``page`` or a ``report`` holds the ``extras`` of single samples, and a page the SVG of the tab's ``picture``.
    An ``image`` is the row ``sample`` of the state's split, as the model reads it.
    """

    what: Literal["picture", "rows", "drawn", "graph", "table", "tree", "page", "report", "mapping", "image"]
    format: str
    state: dict[str, Any]
    table: str = "metrics"
    drawing: Drawing | None = None
    drawn: DrawnGraph | None = None
    rows_on_screen: dict[str, list[int]] = {}
    extras: frozenset[Extra] = frozenset()
    picture: str | None = None
    sample: int = 0


def _image(library: Library, run: ViewedRun, key: FrameKey, sample: int) -> bytes:
    """A run keeps only thumbnails, so the worker fetches it from the dataset."""
    if reason := why_not_more(library, run):
        raise AtlasError(reason)
    fetch = Experiment(epoch=key.epoch, split=key.split, true=0, predicted=0, change="none", sample=sample)
    if not original(run, fetch):
        client.wait(client.try_change(run, fetch))
    return original(run, fetch)


def download(library: Library, wanted: Download) -> tuple[str, bytes]:
    """The file's name without its ending, and its content. Only a browser can draw a tab's figures, so it gets them."""
    if wanted.what in ("table", "page"):
        verified(library.open(wanted.state.get("run")))  # from here on, the library leaves damaged epochs out
    whole = Context(library, State(**wanted.state), wanted.rows_on_screen)
    suffix = f".{wanted.format}"
    run = whole.run
    key = whole.key
    if wanted.what == "table":
        return _table_file(whole, wanted.table, suffix)
    if wanted.what == "mapping":
        if len(whole.selection) != 2:
            raise AtlasError("Select the confusion whose two classes are to be merged.")
        return file_stem(whole.plain_run, "mapping"), merge_mapping(run, *whole.selection)
    if wanted.what == "image":
        stem = file_stem(whole.plain_run, f"{key.split}-{wanted.sample}")
        return stem, _image(library, whole.plain_run, key, wanted.sample)
    if wanted.what == "graph":
        content = table_bytes(tables.edges(run, [key]), suffix) if suffix == ".csv" else frame_bytes(run, key, suffix)
        return file_stem(run, "whole-graph", key), content
    if whole.state.tab not in TABS:
        raise unknown("tab", whole.state.tab, TABS)
    if wanted.what == "page" and TABS[whole.state.tab].report is None:
        return file_stem(run, "page", key), page_bytes(whole, wanted.extras, wanted.picture)
    return _stem_of_tab(whole), _content_of_tab(whole, wanted, suffix)


def _table_file(context: Context, name: str, suffix: str) -> tuple[str, bytes]:
    if not context.library.read_only:
        prepare_table(context.plain_run, name)
    run = Context(context.library, context.state).run  # opened afresh, with what has just been prepared
    if name not in SLICED_TABLES:
        run = run.within(None)
    return file_stem(run, name), table_bytes(tables.table(run, name), suffix)


def _stem_of_tab(context: Context) -> str:
    """It names only what the tab uses."""
    tab = TABS[context.state.tab]
    run = context.sliced if "slice" in tab.inputs else context.plain_run
    if "method" in tab.inputs:
        run = run.under(context.state.detection)
    if "layer" not in tab.inputs:
        return file_stem(run, tab.name)
    return file_stem(run, tab.name, context.key, context.lam if tab.shows_all_layers else None)


def _content_of_tab(whole: Context, wanted: Download, suffix: str) -> bytes:
    tab = TABS[whole.state.tab]
    context = Context(whole.library, State.declared(wanted.state, tab.inputs), wanted.rows_on_screen)
    lack = tab.lacks(whole.run)
    if lack:
        raise AtlasError(lack)
    if wanted.what in ("page", "report") and tab.report:
        return tab.report(context, suffix, wanted.extras)
    if wanted.what == "tree":
        return chosen_trees(whole).newick().encode()
    if wanted.what == "rows" and tab.table:
        return table_bytes(tab.table(context), suffix)
    if wanted.what == "rows" and wanted.drawn:
        return table_bytes(drawn_edges(whole, wanted.drawn), suffix)
    if wanted.what == "drawn" and wanted.drawn:
        return graph_bytes(drawn_digraph(whole.run, whole.key, wanted.drawn), suffix)
    if wanted.what == "picture" and wanted.drawing:
        return svg_bytes(wanted.drawing, tab.caption(context))
    if wanted.what == "picture" and tab.figures:
        figures = {"caption": tab.caption(context), "figures": tab.figures(context)}
        return json.dumps(figures, cls=PlotlyJSONEncoder).encode()
    raise AtlasError(f"The tab {tab.title} has no {wanted.what} to export.")
