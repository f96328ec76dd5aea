"""The files that the page offers."""

import json
from typing import Any, Literal

from plotly.utils import PlotlyJSONEncoder
from pydantic import BaseModel

from confusion_atlas.causes.tables import merge_mapping
from confusion_atlas.experiments.stored import original
from confusion_atlas.exporters import tables
from confusion_atlas.exporters.catalogue import frame_bytes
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
from confusion_atlas_app.tabs.taxonomy import chosen_trees


class Download(BaseModel):
    """``picture`` and ``rows`` are of the state's tab. ``drawing`` is the graph as it stands on the screen.

    A ``page`` or a ``report`` holds the ``extras`` of single samples, and a page the SVG of the tab's ``picture``.
    An ``image`` is the row ``sample`` of the state's split, as the model reads it.
    """

    what: Literal["picture", "rows", "graph", "table", "tree", "page", "report", "mapping", "image"]
    format: str
    state: dict[str, Any]
    table: str = "metrics"
    drawing: Drawing | None = None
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
    whole, suffix = Context(library, State(**wanted.state)), f".{wanted.format}"
    run, key = whole.run, whole.key
    if wanted.what == "table":
        if not library.read_only:
            prepare_table(whole.plain_run, wanted.table)
            run = Context(library, whole.state).run
        return file_stem(run, wanted.table), table_bytes(tables.table(run, wanted.table), suffix)
    if wanted.what == "mapping":
        if len(whole.selection) != 2:
            raise AtlasError("Select the confusion whose two classes are to be merged.")
        return file_stem(run, "mapping"), merge_mapping(run, *whole.selection)
    if wanted.what == "image":
        return file_stem(run, f"{key.split}-{wanted.sample}"), _image(library, whole.plain_run, key, wanted.sample)
    if wanted.what == "graph":
        return file_stem(run, "graph", key), frame_bytes(run, key, suffix)
    if whole.state.tab not in TABS:
        raise unknown("tab", whole.state.tab, TABS)
    tab = TABS[whole.state.tab]
    if wanted.what == "page" and tab.report is None:
        return file_stem(run, "page", key), page_bytes(whole, wanted.extras, wanted.picture)
    context, stem = Context(library, State.declared(wanted.state, tab.inputs)), file_stem(run, tab.name, key, whole.lam)
    if lack := tab.lacks(run):
        raise AtlasError(lack)
    if wanted.what in ("page", "report") and tab.report:
        return stem, tab.report(context, suffix, wanted.extras)
    if wanted.what == "tree":
        return stem, chosen_trees(whole).newick().encode()
    if wanted.what == "rows" and tab.table:
        return stem, table_bytes(tab.table(context), suffix)
    if wanted.what == "picture" and wanted.drawing:
        return stem, svg_bytes(wanted.drawing, tab.caption(context))
    if wanted.what == "picture" and tab.figures:
        figures = {"caption": tab.caption(context), "figures": tab.figures(context)}
        return stem, json.dumps(figures, cls=PlotlyJSONEncoder).encode()
    raise AtlasError(f"The tab {tab.title} has no {wanted.what} to export.")
