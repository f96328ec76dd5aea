"""The only way to build the Dash app."""

from collections.abc import Callable
from typing import Any

from dash import ClientsideFunction, Dash, Input, Output, html
from pydantic import ValidationError

from confusion_atlas.store.bundled import assets
from confusion_atlas.values.errors import AtlasError
from confusion_atlas_app.library import Library
from confusion_atlas_app.page import page
from confusion_atlas_app.panels import detail, jobs, sheet, timelines
from confusion_atlas_app.server import routes
from confusion_atlas_app.server.access import HEALTH, Access
from confusion_atlas_app.state import View

Panel = Callable[[Library, View], list[Any]]
PANELS: dict[str, Panel] = {"timelines": timelines.panel, "detail": detail.panel, "sheet": sheet.panel}


def create_app(library: Library, access: Access = Access()) -> Dash:  # noqa: B008
    """The view lives in the browser, which writes each panel's part of it to that panel's store."""
    app = Dash(
        __name__,
        title="Confusion Atlas",
        update_title="",
        assets_folder=str(assets()),
        assets_ignore=r"\.mjs$",
        external_scripts=[{"src": f"{access.prefix}assets/main.mjs", "type": "module"}],
        requests_pathname_prefix=access.prefix,
        routes_pathname_prefix="/",
        health_endpoint=HEALTH,
        enable_mcp=False,
        prevent_initial_callbacks=True,
    )
    app.index_string = app.index_string.replace(
        "{%favicon%}", f'<link rel="icon" href="{app.get_asset_url("logo.svg")}">'
    )
    app.layout = page(app.get_asset_url("logo.svg"))
    access.guard(app.server)
    app.server.register_blueprint(routes.blueprint(library))
    app.clientside_callback(
        ClientsideFunction("atlas", "slid"), Input("epoch-slider", "value"), Input("layer-slider", "value")
    )
    for name, panel in PANELS.items():
        app.callback(Output(name, "children"), Input(f"{name}-view", "data"))(_shown(library, panel))
    app.callback(Output("jobs-title", "children"), Output("job-list", "children"), Input("jobs-view", "data"))(
        lambda _: jobs.listing(library)
    )
    app.callback(Output("more-work", "children"), Input("work-view", "data"))(_shown(library, jobs.more_work))
    return app


def _shown(library: Library, panel: Panel) -> Callable[[dict[str, Any] | None], list[Any]]:
    def show(fields: dict[str, Any] | None) -> list[Any]:
        try:
            return panel(library, View.of(fields)) if fields else []
        except AtlasError as error:
            return [html.P(str(error), className="warning")]
        except ValidationError as error:
            return [html.P(f"The address has an invalid {error.errors()[0]['loc'][0]}.", className="warning")]

    return show
