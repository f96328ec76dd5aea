"""The page's skeleton. The scripts in assets/ and the panels fill it."""

import dash_cytoscape
from dash import dcc, html

from confusion_atlas.exporters.table_files import TABLE_FORMATS
from confusion_atlas.results.tables import TABLES
from confusion_atlas_app.panels.parts import choice, command, link
from confusion_atlas_app.panels.sheet import TITLES

STORES = ("timelines", "detail", "sheet", "jobs", "work")
STYLESHEET = [
    {
        "selector": "node",
        "style": {
            "width": "data(size)",
            "height": "data(size)",
            "background-color": "data(colour)",
            "opacity": "data(opacity)",
        },
    },
    {
        "selector": "edge",
        "style": {
            "curve-style": "straight",
            "width": "data(width)",
            "line-color": "data(colour)",
            "line-opacity": "data(opacity)",
            "target-arrow-shape": "triangle",
            "target-arrow-color": "data(colour)",
            "arrow-scale": "data(arrow)",
            "target-distance-from-node": "data(gap)",
        },
    },
    {
        "selector": "edge[bend > 0]",
        "style": {
            "curve-style": "unbundled-bezier",
            "control-point-distances": "data(bend)",
            "edge-distances": "node-position",
        },
    },
]
KEY = "Curved: confused both ways. Large: attracts errors. Hollow: unsure of its community."


def page(logo: str) -> html.Div:
    sidebar = [
        html.Div(id="search"),
        html.Div(id="controls"),
        html.Div(id="community-filter"),
        html.Div(KEY, id="key"),
    ]
    centre = [html.Div(id="scores"), _graph_panel(), html.Div(id="counts"), html.Div(id="sheet")]
    play = command("", "play", id="play", title="Play the epochs (space)")
    return html.Div(
        [
            _header(logo),
            html.Aside(sidebar, id="sidebar"),
            html.Main(centre, id="centre"),
            html.Div([play, *_slider("epoch"), *_slider("layer")], id="scrubber"),
            html.Div(id="timelines"),
            html.Aside(id="detail"),
            html.Div(id="toast", role="status", hidden=True),
            *(dcc.Store(id=f"{name}-view") for name in STORES),
        ],
        id="app",
    )


def _header(logo: str) -> html.Header:
    tabs = [link(title, {"tab": tab}, id=f"tab-{tab}") for tab, title in TITLES.items()]
    jobs = [
        html.Summary("Jobs", id="jobs-title"),
        html.Div([html.Div(id="job-list"), html.Div(id="more-work")]),
    ]
    return html.Header(
        [
            html.Img(src=logo, alt=""),
            html.H1("Confusion Atlas"),
            html.Div(id="run-picker"),
            html.Nav(tabs, id="tabs"),
            html.Span(className="spacer"),
            html.Details(jobs, className="menu", id="jobs-menu"),
            html.Details([html.Summary("Export"), html.Div(_exports())], className="menu", id="export-menu"),
            command("◐", "theme", id="theme", className="quiet", title="Switch between light and dark"),
        ]
    )


def _exports() -> list[html.Div | html.H2]:
    def buttons(action: str, *formats: str) -> list[html.Button]:
        return [command(name, action, {"format": name.lower()}, id=f"export-{name.lower()}") for name in formats]

    tables = [
        choice(list(TABLES), "metrics", name="table"),
        *buttons("download", *(end[1:].upper() for end in TABLE_FORMATS)),
    ]
    return [
        html.H2("This view"),
        html.Div(buttons("picture", "SVG", "PNG"), className="bar"),
        html.H2("This frame's whole graph"),
        html.Div(buttons("download", "GEXF", "GraphML"), className="bar"),
        html.H2("A table of the run"),
        html.Div(tables, className="form"),
        html.H2("The run as one page that needs no server"),
        html.Div(buttons("download", "HTML"), className="bar"),
    ]


def _graph_panel() -> html.Div:
    graph = dash_cytoscape.Cytoscape(
        id="graph",
        elements=[],
        layout={"name": "preset", "fit": False},
        autoRefreshLayout=False,
        stylesheet=STYLESHEET,
        style={"position": "absolute", "inset": 0},
    )
    zoom = [
        command("−", "zoom-out", title="Zoom out"),
        command("+", "zoom-in", title="Zoom in"),
        command("Fit", "fit"),
    ]
    return html.Div(
        [
            graph,
            html.Div(id="stage"),
            html.Div(id="filters"),
            html.Div(zoom, id="zoom"),
            html.Div(id="notice"),
        ],
        id="graph-panel",
    )


def _slider(name: str) -> list[html.Label | html.Div]:
    slider = dcc.Slider(
        0,
        1,
        1,
        value=0,
        id=f"{name}-slider",
        marks={},
        updatemode="drag",
        allow_direct_input=False,
        included=name == "epoch",
    )
    return [html.Label(name.capitalize()), html.Div(slider, className="track", id=f"{name}-track")]
