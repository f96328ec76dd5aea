"""What the page's scripts fetch. These routes are internal, and may change with the scripts."""

from typing import Any

from flask import Blueprint, Response, request
from pydantic import ValidationError

from confusion_atlas.exporters import payloads
from confusion_atlas.values.errors import AtlasError
from confusion_atlas_app.library import Library
from confusion_atlas_app.server.downloads import download
from confusion_atlas_app.server.pulse import pulse
from confusion_atlas_app.server.work import start_work
from confusion_atlas_app.state import View


def blueprint(library: Library) -> Blueprint:
    api = Blueprint("api", __name__, url_prefix="/api")

    def view() -> View:
        lists = {name: request.args.getlist(name) for name in ("seeds", "vs_seeds")}
        return View.of({**request.args.to_dict(), **lists})

    @api.errorhandler(AtlasError)
    def refused(error: AtlasError) -> dict[str, str]:
        return {"error": str(error)}

    @api.errorhandler(ValidationError)
    def invalid(error: ValidationError) -> dict[str, str]:
        return {"error": f"The {error.errors()[0]['loc'][0]} is invalid. {error.errors()[0]['msg']}."}

    @api.get("/pulse")
    def news() -> dict[str, Any]:
        return pulse(library, view(), request.args.get("statistics") == "true")

    @api.get("/outline")
    def outline() -> dict[str, Any]:
        run_id = view().run or library.first()
        return {"run": run_id, **payloads.outline(library.open(run_id))}

    @api.get("/frame")
    def frame() -> dict[str, Any]:
        wanted = view()
        run = library.open(wanted.run)
        return payloads.frame(run, wanted.key_in(run), wanted.detection)

    @api.get("/export")
    def export() -> Response:
        content = download(library, view(), request.args.get("table"), "." + request.args.get("format", "csv"))
        return Response(content, mimetype="application/octet-stream", headers={"Content-Disposition": "attachment"})

    @api.post("/jobs/<kind>")
    def work(kind: str) -> dict[str, str] | tuple[str, int]:
        if library.read_only:
            return "This server is read-only, and starts no jobs.", 403
        given = request.get_json()
        return start_work(library, view().run, kind, given if isinstance(given, dict) else {})

    return api
