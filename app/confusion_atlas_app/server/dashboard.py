"""The only way to build the Dash app."""

import logging
import mimetypes
from functools import partial
from typing import Any

from dash import MATCH, ClientsideFunction, Dash, Input, Output, html
from dash import State as StateOf
from pydantic import ValidationError

from confusion_atlas.runs.bundled import assets
from confusion_atlas.values.errors import AtlasError
from confusion_atlas_app.components import remark, warning
from confusion_atlas_app.library import Library
from confusion_atlas_app.page import page
from confusion_atlas_app.panel import Context, Panel, Tab
from confusion_atlas_app.regions import REGIONS
from confusion_atlas_app.scripts import import_map
from confusion_atlas_app.server import routes
from confusion_atlas_app.server.access import HEALTH, Access
from confusion_atlas_app.state import State


def create_app(library: Library, access: Access = Access()) -> Dash:  # noqa: B008
    """The view lives in the browser, which asks for each region's panel through that region's store."""
    mimetypes.add_type("text/javascript", ".mjs")  # Windows takes types from its registry
    app = Dash(
        __name__,
        title="Confusion Atlas",
        update_title="",
        assets_folder=str(assets()),
        assets_ignore=r"\.mjs$|^offline",
        external_scripts=[{"src": f"{access.prefix}assets/shell/main.mjs", "type": "module"}],
        requests_pathname_prefix=access.prefix,
        routes_pathname_prefix="/",
        health_endpoint=HEALTH,
        enable_mcp=False,
        prevent_initial_callbacks=True,
        suppress_callback_exceptions=True,
    )
    imports = import_map(
        lambda path: app.get_asset_url(path.relative_to(assets()).as_posix()), f"{access.prefix}api/schema.mjs"
    )
    icon = f'<link rel="icon" href="{app.get_asset_url("logo.svg")}">'
    app.index_string = app.index_string.replace("{%favicon%}", icon + imports).replace("<html>", '<html lang="en">')
    app.layout = page(app.get_asset_url("logo.svg"))
    access.guard(app.server)
    app.server.register_blueprint(routes.blueprint(library))

    sliders = Input("epoch-slider", "value"), Input("layer-slider", "value")
    app.clientside_callback(ClientsideFunction("atlas", "slid"), *sliders)
    control = {"field": MATCH, "place": MATCH}
    # Dash leaves a component that has just been rendered alone only if the callback's output is new too.
    app.clientside_callback(
        ClientsideFunction("atlas", "chose"),
        Output(control, "className"),
        Input(control, "value"),
        StateOf(control, "id"),
    )
    for name, panels in REGIONS.items():
        outputs = Output(name, "children"), Output(name, "data-shows")
        app.callback(*outputs, Input(f"{name}-request", "data"))(partial(_answer, library, panels))
    return app


def _answer(library: Library, panels: dict[str, Panel], request: dict[str, Any]) -> tuple[list[Any], str]:
    """The panel, and the request's stamp, by which the browser tells whether it is still up to date."""
    if request["panel"] is None:
        return [], request["stamp"]
    try:
        content = rendered(library, panels[request["panel"]], request["state"])
    except AtlasError as error:
        content = [warning(str(error))]
    except ValidationError as error:
        content = [warning(f"The address has an invalid {error.errors()[0]['loc'][0]}.")]
    except Exception:
        logging.exception("The panel %s failed.", request["panel"])
        content = [html.P("Confusion Atlas failed to draw this. The server's output has the cause.", className="fault")]
    return content, request["stamp"]


def rendered(library: Library, panel: Panel, given: dict[str, Any]) -> list[Any]:
    context = Context(library, State.declared(given, panel.inputs))
    lack = panel.lacks(context.plain_run) if isinstance(panel, Tab) else None
    return [remark(lack)] if lack else panel.render(context)
