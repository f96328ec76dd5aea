"""The exported page: the frames, the scripts and the markup in one file."""

import base64
import gzip
import json
from html import escape
from string import Template

from confusion_atlas.figures.captions import caption
from confusion_atlas.figures.marks import KEY
from confusion_atlas.findings.ranking import findings
from confusion_atlas.runs.bundled import assets
from confusion_atlas.taxonomy.stored import stored_taxonomies
from confusion_atlas.values.frames import FrameKey
from confusion_atlas.values.sharing import Extra
from confusion_atlas.views.statistics import chances, stabilities
from confusion_atlas.views.viewed_run import ViewedRun
from confusion_atlas_app import payloads
from confusion_atlas_app.controls import controls_of
from confusion_atlas_app.library import Library
from confusion_atlas_app.offline import parts
from confusion_atlas_app.panel import Context
from confusion_atlas_app.schema import schema_module
from confusion_atlas_app.scripts import import_map
from confusion_atlas_app.state import DETECTION, State
from confusion_atlas_app.tabs import TABS

STYLES = ("theme", "layout", "graph", "panel-trees", "plan", "offline")
SCRIPT = "text/javascript"
PAGE_EXTRAS: tuple[Extra, ...] = ("ids", "texts", "images")

_UNSHARED_STATE = {"text": "", "sample": None, "experiment": None, "mapping": None}
"""What the user typed or opened in other tabs, which may quote a sample."""


def page_of(run: ViewedRun, key: FrameKey, extras: frozenset[Extra]) -> bytes:
    library = Library(run.path, read_only=True)
    view = State(run=library.first(), epoch=key.epoch, layer=key.layer, lam=key.lam, split=key.split)
    return page_bytes(Context(library, view), extras)


def _sheets(context: Context, picture: str | None) -> dict[str, str]:
    """By its name, the markup of each tab besides the graph. These show the exported view, and no other frame."""
    search = '<input id="table-search" type="search" placeholder="Search" aria-label="Search the table" />'
    words = escape(context.in_view.words or "All classes")
    sheets = {"classes": f'<p>{search} <span class="muted">{words}</span></p>{parts.class_table(context)}'}
    tab = TABS[context.state.tab]
    if tab.name == "taxonomy" and stored_taxonomies(context.plain_run):
        sheets[tab.name] = parts.trees(context)
    elif picture and tab.name not in sheets:
        address = parts.address(picture.encode(), "image/svg+xml")
        sheets[tab.name] = f'<img id="picture" src="{address}" alt="{tab.title}" />'
    return sheets


def page_bytes(context: Context, extras: frozenset[Extra], picture: str | None = None) -> bytes:
    """It opens on the context's view. Frames carry the statistics that are known already, and that one always does.

    ``picture`` is an SVG of a tab that only a server can compute, as it stood on the screen.
    """
    run, start = context.run, context.key
    chances(run, start)
    stabilities(run, start)
    keys = {key[:4]: key for key in reversed(run.records)}.values()
    sheets = _sheets(context, picture)
    opening_tab = context.state.tab if context.state.tab in sheets else "graph"
    view = {"run": None, "tab": opening_tab, "followed": context.followed}
    frame = {"epoch": start.epoch, "layer": start.layer, "lam": context.lam, "split": start.split}
    content = {
        "outline": payloads.outline(run),
        "state": context.state.model_dump() | frame | view | _UNSHARED_STATE,
        "frames": [{"key": key._asdict(), "frame": payloads.frame(run, key)} for key in keys],
    }
    listed, folder = findings(run), assets()
    items = "".join(parts.finding(run, each, extras) for each in listed.found)
    filled = {
        "title": escape(run.path.resolve().name),
        "caption": escape(caption(run, start)),
        "key": KEY,
        "controls": "".join(parts.control(each) for each in controls_of(run) if each.field not in DETECTION),
        "plan": parts.plan(run, extras),
        "findings": items or escape(listed.obstacle or "Nothing stands out from chance in this run."),
        "problems": "".join(f'<p class="warning">{escape(problem)}</p>' for problem in run.problems),
        "unable": "".join(f'<p class="muted">{escape(reason)}</p>' for reason in listed.unable),
        "scores": parts.scores(),
        "tabs": "".join(f'<button id="open-{name}" data-tab="{name}">{TABS[name].title}</button>' for name in sheets),
        "sheets": "".join(f'<section data-sheet="{name}" hidden>{sheet}</section>' for name, sheet in sheets.items()),
        "content": base64.b64encode(gzip.compress(json.dumps(content, separators=(",", ":")).encode(), 6)).decode(),
        "styles": "\n".join((folder / "styles" / f"{name}.css").read_text("utf-8") for name in STYLES),
        "imports": import_map(
            lambda path: parts.address(path.read_bytes(), SCRIPT), parts.address(schema_module().encode(), SCRIPT)
        ),
    }
    return Template((folder / "offline.html").read_text("utf-8")).substitute(filled).encode()
