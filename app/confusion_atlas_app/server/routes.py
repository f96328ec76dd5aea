"""What the page's scripts fetch. These routes are internal, and may change with the scripts."""

import json
from functools import partial
from typing import Any
from urllib.parse import quote

from flask import Blueprint, Response, request
from pydantic import ValidationError

from confusion_atlas.values.errors import AtlasError
from confusion_atlas_app import payloads
from confusion_atlas_app.library import Library
from confusion_atlas_app.panel import Context
from confusion_atlas_app.panels.jobs import READ_ONLY
from confusion_atlas_app.schema import schema_module
from confusion_atlas_app.server import review
from confusion_atlas_app.server.background import BackgroundTasks
from confusion_atlas_app.server.downloads import Download, download
from confusion_atlas_app.server.status import status
from confusion_atlas_app.server.work import start_work
from confusion_atlas_app.state import State
from confusion_atlas_app.tabs import TABS


def blueprint(library: Library) -> Blueprint:
    api = Blueprint("api", __name__, url_prefix="/api")
    exports = BackgroundTasks[tuple[str, bytes]]()

    def context() -> Context:
        """Of the fields in the query. Without a run, it means the first."""
        return Context(library, State.model_validate({"run": library.first(), **request.args.to_dict()}))

    @api.errorhandler(AtlasError)
    def refused(error: AtlasError) -> dict[str, str]:
        return {"error": str(error)}

    @api.errorhandler(ValidationError)
    def invalid(error: ValidationError) -> dict[str, str]:
        problem = error.errors()[0]
        return {"error": f"The {problem['loc'][0] if problem['loc'] else 'request'} is invalid. {problem['msg']}."}

    @api.get("/schema.mjs")
    def schema() -> Response:
        return Response(schema_module(), mimetype="text/javascript")

    @api.get("/status")
    def polled() -> dict[str, Any]:
        return status(context(), request.args.get("statistics") == "true")

    @api.get("/outline")
    def outline() -> dict[str, Any]:
        asked = context()
        return {"run": asked.state.run, **payloads.outline(asked.plain_run)}

    @api.get("/frame")
    def frame() -> dict[str, Any]:
        asked = context()
        return payloads.frame(asked.run, asked.key)

    @api.get("/followed")
    def followed() -> dict[str, Any]:
        return {"classes": context().followed}

    @api.get("/overlay")
    def overlay() -> dict[str, Any]:
        given = json.loads(request.args["state"])
        tab = TABS[given["tab"]]
        return tab.overlay(Context(library, State.declared(given, tab.inputs))) if tab.overlay else {}

    @api.get("/review")
    def listed() -> dict[str, Any]:
        state = State.model_validate_json(request.args.get("state", "{}"))
        return review.review_page(Context(library, state.model_copy(update={"run": context().state.run})))

    @api.get("/review/news")
    def review_news() -> dict[str, Any]:
        return review.review_news(context().plain_run, request.args.get("since", 0, int))

    @api.post("/review")
    def decided() -> dict[str, Any] | tuple[dict[str, str], int]:
        if library.read_only:
            return {"error": review.READ_ONLY}, 403
        return review.store_steps(context().plain_run, review.Steps.model_validate(request.get_json()))

    @api.post("/export")
    def export() -> dict[str, str]:
        return {"ticket": exports.start(partial(download, library, Download.model_validate(request.get_json())))}

    @api.get("/export/<ticket>")
    def exported(ticket: str) -> Response | dict[str, str]:
        if (result := exports.result(ticket)) is None:
            return {"ticket": ticket}
        stem, content = result
        headers = {"Content-Disposition": "attachment", "X-Stem": quote(stem)}
        return Response(content, mimetype="application/octet-stream", headers=headers)

    @api.post("/jobs/<kind>")
    def work(kind: str) -> dict[str, Any] | tuple[dict[str, str], int]:
        if library.read_only:
            return {"error": READ_ONLY}, 403
        given = request.get_json()
        return start_work(library, request.args.get("run"), kind, given if isinstance(given, dict) else {})

    return api
