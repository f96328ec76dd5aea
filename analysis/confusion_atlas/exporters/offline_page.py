"""A run as one HTML file that scrubs with no server."""

import base64
import gzip
import json
from dataclasses import asdict
from html import escape
from string import Template

from confusion_atlas.exporters import payloads
from confusion_atlas.results.findings import findings
from confusion_atlas.results.statistics import chances, stabilities
from confusion_atlas.results.viewed_run import ViewedRun
from confusion_atlas.store.bundled import assets
from confusion_atlas.values.frames import FrameKey

SCRIPTS = (
    *("dom", "state", "pruning", "focus", "scene", "geometry", "labels", "painter", "camera", "readout"),
    *("stage", "controls", "search", "explorer", "inputs", "offline"),
)
STYLES = ("theme", "explorer")


def page_bytes(run: ViewedRun, start: FrameKey) -> bytes:
    """It opens on ``start``. Frames carry the statistics that are known already, and that frame always does."""
    chances(run, start), stabilities(run, start)
    keys = {key[:4]: key for key in reversed(run.records)}.values()
    content = {
        "outline": payloads.outline(run),
        "start": start._asdict(),
        "findings": [{**asdict(found), "key": found.key._asdict()} for found in findings(run) or ()],
        "frames": [{"key": key._asdict(), "frame": payloads.frame(run, key)} for key in keys],
    }
    folder = assets()
    return (
        Template((folder / "offline.html").read_text("utf-8"))
        .substitute(
            title=escape(run.path.resolve().name),
            content=base64.b64encode(gzip.compress(json.dumps(content, separators=(",", ":")).encode(), 6)).decode(),
            styles="\n".join((folder / f"{name}.css").read_text("utf-8") for name in STYLES),
            scripts="\n".join(_inlined((folder / f"{name}.mjs").read_text("utf-8")) for name in SCRIPTS),
        )
        .encode()
    )


def _inlined(module: str) -> str:
    """The modules share one scope in the page, so they need not import each other."""
    return "\n".join(line for line in module.splitlines() if not line.startswith("import "))
