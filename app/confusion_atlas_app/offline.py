"""A run as one HTML file that scrubs with no server."""

import base64
import gzip
import json
from html import escape
from string import Template

from confusion_atlas.figures.captions import caption
from confusion_atlas.figures.marks import KEY
from confusion_atlas.results.findings import findings, title_of
from confusion_atlas.results.statistics import chances, stabilities
from confusion_atlas.results.viewed_run import ViewedRun
from confusion_atlas.store.bundled import assets
from confusion_atlas.values.frames import FrameKey
from confusion_atlas_app import payloads
from confusion_atlas_app.components import as_text
from confusion_atlas_app.controls import Control, controls_of
from confusion_atlas_app.library import Library
from confusion_atlas_app.panel import Context
from confusion_atlas_app.panels.findings import view_of
from confusion_atlas_app.schema import schema_module
from confusion_atlas_app.scripts import import_map
from confusion_atlas_app.state import DETECTION, State

STYLES = ("theme", "layout", "graph", "offline")


def page_of(run: ViewedRun, key: FrameKey) -> bytes:
    library = Library(run.path, read_only=True)
    view = State(run=library.first(), epoch=key.epoch, layer=key.layer, lam=key.lam, split=key.split)
    return page_bytes(Context(library, view))


def page_bytes(context: Context) -> bytes:
    """It opens on the context's view. Frames carry the statistics that are known already, and that one always does."""
    run, start = context.run, context.key
    chances(run, start), stabilities(run, start)
    keys = {key[:4]: key for key in reversed(run.records)}.values()
    ids = {found.id for key in keys for found in run.views.partition(key).communities}
    frame = {"epoch": start.epoch, "layer": start.layer, "lam": context.lam, "split": start.split}
    content = {
        "outline": payloads.outline(run),
        "state": context.state.model_dump() | frame | {"run": None, "tab": "graph"},
        "frames": [{"key": key._asdict(), "frame": payloads.frame(run, key)} for key in keys],
        "followed": [payloads.followed(run, id_) for id_ in ids],
    }
    listed, folder = findings(run), assets()
    items = (
        f'<button class="finding" data-go="{escape(view_of(each))}"><small>{title_of(each)}</small>'
        f"{escape(each.text)}</button>"
        for each in listed.found
    )
    parts = {
        "title": escape(run.path.resolve().name),
        "caption": escape(caption(run, start)),
        "key": KEY,
        "controls": "".join(_control(control) for control in controls_of(run) if control.field not in DETECTION),
        "findings": "".join(items) or escape(listed.obstacle or "Nothing stands out from chance in this run."),
        "content": base64.b64encode(gzip.compress(json.dumps(content, separators=(",", ":")).encode(), 6)).decode(),
        "styles": "\n".join((folder / "styles" / f"{name}.css").read_text("utf-8") for name in STYLES),
        "imports": import_map(lambda path: _address(path.read_bytes()), _address(schema_module().encode())),
    }
    return Template((folder / "offline.html").read_text("utf-8")).substitute(parts).encode()


def _address(script: bytes) -> str:
    return f"data:text/javascript;base64,{base64.b64encode(script).decode()}"


def _control(control: Control) -> str:
    """With the browser's own widgets, as the page has no React."""
    if control.span:
        widget = '<input type="range" min="{}" max="{}" step="{}" />'.format(*control.span)
    else:
        options = (
            f'<option value="{escape(as_text(value))}"{" disabled" if value in control.disabled else ""}>'
            f"{escape(text)}</option>"
            for value, text in control.options.items()
        )
        widget = f"<select>{''.join(options)}</select>"
    marks = f'data-choice="{control.field}" data-when="{escape(json.dumps(control.when))}" data-label="{control.label}"'
    return f'<label class="control" {marks} title="{escape(control.hint)}"><span></span>{widget}</label>'
