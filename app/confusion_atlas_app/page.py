"""The page's skeleton. The scripts in assets/ and the panels fill it."""

from typing import Any

import dash_cytoscape
import dash_mantine_components as dmc
from dash import dcc, html

from confusion_atlas.exporters.table_files import TABLE_FORMATS
from confusion_atlas.exporters.tables import all_tables
from confusion_atlas.figures.marks import KEY
from confusion_atlas_app.components import command, form, form_choice, link, remark, select, setting, sign, term
from confusion_atlas_app.panel import Tab
from confusion_atlas_app.regions import REGIONS
from confusion_atlas_app.schema import STYLESHEET
from confusion_atlas_app.server.downloads import SLICED_TABLES
from confusion_atlas_app.tabs import TABS
from confusion_atlas_app.terms import HEADER_SCORES

THEME = {"fontFamily": "inherit", "primaryShade": {"light": 8, "dark": 5}, "defaultRadius": 6}


def page(logo: str) -> dmc.MantineProvider:
    search = dmc.Select(
        id=setting("search", "sidebar"),
        placeholder="Find a class",
        size="xs",
        searchable=True,
        comboboxProps={"width": 280, "position": "bottom-start"},
        rightSection=" ",
        **{"aria-label": "Find a class"},
    )
    sidebar = [html.Div(search, id="search"), html.Div(id="community-filter"), _region("slices"), _region("controls")]
    within = [
        link(tab.title, {"tab": name}, id=f"tab-{name}", hidden=True) for name, tab in TABS.items() if tab.section
    ]
    subtabs = html.Nav(within, id="subtabs", **{"aria-label": "Parts of this tab"})
    centre = [
        _scores(),
        html.Div([subtabs, html.Div(id="filters"), html.Div(id="unused")], id="toolbar"),
        _region("sheet", tabIndex=0, role="region", **{"aria-label": "The open tab"}),
        _graph_panel(),
        html.Div(id="notice"),
    ]
    play = command(name="play", id="play", **sign("", "Play the epochs (space)"))
    parts = [
        _header(logo),
        html.Aside(sidebar, id="sidebar", **{"aria-label": "Communities and controls"}),
        html.Main(centre, id="centre"),
        html.Div([play, _slider("epoch"), _slider("layer")], id="scrubber"),
        _region("timelines"),
        _region("detail", tabIndex=0, role="complementary", **{"aria-label": "Findings and evidence"}),
        command("", "enlarge", {}, id="enlarge", **{"aria-label": "Enlarge the findings", "aria-pressed": "false"}),
        _region("images"),
        html.Div([html.P(id=name, hidden=True) for name in ("connection", "toast")], id="messages", role="status"),
        *(dcc.Store(id=f"{name}-request") for name in REGIONS),
    ]
    return dmc.MantineProvider(html.Div(parts, id="app"), id="mantine", theme=THEME)


def _region(name: str, **props: Any) -> html.Div:
    return html.Div(id=name, **{"data-shows": ""}, **props)


def _scores() -> html.Div:
    """Whose predictions the frame holds, and its figures."""
    where = [term(html.B(id="predictor"), "frame"), html.Span(id="frame-name"), html.Span(id="slice-in-view")]
    figures = [
        html.Span(term([f"{label} ", html.B()], name), id=f"score-{name}", className="score", hidden=True)
        for name, label in HEADER_SCORES.items()
    ]
    rows = [html.Div(where, className="where"), html.Div([*figures, html.Span(id="by-chance")], className="figures")]
    return html.Div(rows, id="scores")


def _menu(name: str, title: Any, content: list[Any]) -> dmc.Popover:
    button = html.Button(title, id=f"{name}-button", **{"aria-haspopup": "true"})
    parts = [dmc.PopoverTarget(button), dmc.PopoverDropdown(content, className="menu")]
    # Mantine would give its roles to a box around the button. Outside a portal, Tab leads from the button into it.
    look = {"position": "bottom-end", "width": 350, "shadow": "md", "withRoles": False, "withinPortal": False}
    return dmc.Popover(parts, id=f"{name}-menu", keepMounted=True, **look)


def _header(logo: str) -> html.Header:
    first_of_section: dict[str, Tab] = {}
    for tab in TABS.values():
        first_of_section.setdefault(tab.section or tab.title, tab)
    tabs = [
        link(title, {"tab": tab.name}, id=f"section-{title.lower()}" if tab.section else f"tab-{tab.name}")
        for title, tab in first_of_section.items()
    ]
    runs = select([], None, "Run", id=setting("run", "header"), searchable=True, w="100%")
    return html.Header(
        [
            html.Img(src=logo, alt=""),
            html.H1("Confusion Atlas"),
            html.Div(runs, id="run-picker", **{"data-choice": "run"}),
            html.Nav(tabs, id="tabs", **{"aria-label": "Tabs"}),
            html.Span(className="spacer"),
            _menu("jobs", _region("jobs-title"), [_region("job-list"), _region("more-work")]),
            _menu("export", "Export", _exports()),
            command(name="theme", id="theme", className="quiet", **sign("◐", "Switch between light and dark")),
        ]
    )


def _exports() -> list[Any]:
    def buttons(what: str, *formats: str) -> list[html.Button]:
        return [
            command(name, "export", {"what": what, "format": name.lower()}, id=f"export-{what}-{name.lower()}")
            for name in formats
        ]

    def page_with(title: str, name: str, *extras: str) -> html.Button:
        return command(title, "export", {"what": "page", "format": "html", "extras": extras}, id=f"export-page-{name}")

    tables = [end[1:].upper() for end in TABLE_FORMATS]
    return [
        html.H2("What this tab shows"),
        form(*buttons("picture", "SVG", "PNG"), *buttons("rows", "CSV"), *buttons("drawn", "GEXF", "GraphML")),
        html.H2("This frame with all classes and edges"),
        form(*buttons("graph", "CSV", "GEXF", "GraphML")),
        html.H2("A table of the run"),
        form(form_choice(list(all_tables()), "metrics", "table"), *buttons("table", *tables)),
        html.P(
            f"The slice applies to {', '.join(SLICED_TABLES)}. The other tables are of all samples.",
            id="sliced-tables",
            className="muted",
            hidden=True,
        ),
        html.H2("The run as one page that needs no server"),
        form(
            page_with("HTML", "html"),
            page_with("With ids and texts", "texts", "ids", "texts"),
            page_with("With images", "images", "images"),
        ),
        remark("It holds counts, and the names of classes and slices. The other two buttons add single samples."),
    ]


def _graph_panel() -> html.Div:
    graph = dash_cytoscape.Cytoscape(
        id="graph",
        elements=[],
        layout={"name": "preset", "fit": False},
        autoRefreshLayout=False,
        stylesheet=STYLESHEET,
        style={"position": "absolute", "inset": 0},
        minZoom=0.005,
        maxZoom=8,
        boxSelectionEnabled=True,
        autounselectify=True,
    )
    zoom = [
        command(name="zoom", given={"by": 1 / 1.5}, id="zoom-out", **sign("−", "Zoom out")),
        command(name="zoom", given={"by": 1.5}, id="zoom-in", **sign("+", "Zoom in")),
        command("Fit", "fit", id="fit", title="Show everything, and put dragged classes back"),
    ]
    stage = [html.Canvas(id="edges"), graph, html.Canvas(id="labels"), html.Div(id="tip"), html.Div(zoom, id="zoom")]
    below = [html.Div(id="counts"), html.Div(KEY, id="key"), html.Div(id="invitation")]
    return html.Div([html.Div(stage, id="stage"), *below], id="graph-panel")


def _slider(name: str) -> html.Div:
    look = {"marks": {}, "updatemode": "drag", "allow_direct_input": False, "included": name == "epoch"}
    slider = dcc.Slider(0, 1, 1, value=0, id=f"{name}-slider", **look)
    track = html.Div(slider, className="track", id=f"{name}-track")
    return html.Div([html.Label(name.capitalize(), id=f"{name}-label"), track], id=f"{name}-control")
