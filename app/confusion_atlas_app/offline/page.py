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

STYLES = ("theme", "layout", "graph", "offline")
SCRIPT = "text/javascript"
PAGE_EXTRAS: tuple[Extra, ...] = ("ids", "texts", "images")

_UNSHARED_STATE = {"text": "", "sample": None, "experiment": None, "mapping": None}
"""What the user typed or opened in other tabs, which may quote a sample."""


def page_of(run: ViewedRun, key: FrameKey, extras: frozenset[Extra]) -> bytes:
    library = Library(run.path, read_only=True)
    view = State(run=library.first(), epoch=key.epoch, layer=key.layer, lam=key.lam, split=key.split)
    return page_bytes(Context(library, view), extras)


def page_bytes(context: Context, extras: frozenset[Extra], picture: str | None = None) -> bytes:
    """It opens on the context's view. Frames carry the statistics that are known already, and that one always does.

    ``picture`` is an SVG of a tab that only a server can compute, as it stood on the screen.
    """
    run, start = context.run, context.key
    chances(run, start), stabilities(run, start)
    keys = {key[:4]: key for key in reversed(run.records)}.values()
    ids = {found.id for key in keys for found in run.views.partition(key).communities}
    frame = {"epoch": start.epoch, "layer": start.layer, "lam": context.lam, "split": start.split}
    content = {
        "outline": payloads.outline(run),
        "state": context.state.model_dump() | frame | {"run": None, "tab": "graph"} | _UNSHARED_STATE,
        "frames": [{"key": key._asdict(), "frame": payloads.frame(run, key)} for key in keys],
        "followed": [payloads.followed(run, id_) for id_ in ids],
    }
    listed, folder = findings(run), assets()
    items = "".join(parts.finding(run, each, extras) for each in listed.found)
    tab = TABS[context.state.tab]
    figure = picture and f'<img src="{parts.address(picture.encode(), "image/svg+xml")}" alt="{tab.title}" />'
    filled = {
        "title": escape(run.path.resolve().name),
        "caption": escape(caption(run, start)),
        "key": KEY,
        "controls": "".join(parts.control(each) for each in controls_of(run) if each.field not in DETECTION),
        "findings": items or escape(listed.obstacle or "Nothing stands out from chance in this run."),
        "problems": "".join(f'<p class="warning">{escape(problem)}</p>' for problem in run.problems),
        "unable": "".join(f'<p class="muted">{escape(reason)}</p>' for reason in listed.unable),
        "classes": parts.class_table(run, start),
        "tab": tab.title if picture else "",
        "picture": figure or "",
        "content": base64.b64encode(gzip.compress(json.dumps(content, separators=(",", ":")).encode(), 6)).decode(),
        "styles": "\n".join((folder / "styles" / f"{name}.css").read_text("utf-8") for name in STYLES),
        "imports": import_map(
            lambda path: parts.address(path.read_bytes(), SCRIPT), parts.address(schema_module().encode(), SCRIPT)
        ),
    }
    return Template((folder / "offline.html").read_text("utf-8")).substitute(filled).encode()
