"""The page that browser.py compares with: dash-cytoscape, replacing its elements, with arrowed bezier edges."""

import sys
from pathlib import Path

import dash_cytoscape
import waitress
from dash import Dash, Input, Output, dcc, html

from confusion_atlas.views.viewed_run import ViewedRun

run = ViewedRun(Path(sys.argv[1]))
keys = run.keys_of(run.deepest_probe().series)
edge_style = {"curve-style": "bezier", "target-arrow-shape": "triangle", "width": "mapData(weight, 0, 0.3, 0.7, 5)"}
app = Dash(__name__, enable_mcp=False)
app.layout = html.Div(
    [
        dash_cytoscape.Cytoscape(
            id="graph",
            layout={"name": "preset"},
            autoRefreshLayout=False,
            stylesheet=[
                {"selector": "node", "style": {"label": "data(label)"}},
                {"selector": "edge", "style": edge_style},
            ],
            zoom=0.6,
            pan={"x": 420, "y": 250},
            style={"width": "850px", "height": "490px"},
        ),
        dcc.Slider(keys[0].epoch, keys[-1].epoch, 1, value=keys[-1].epoch, id="epoch-slider", updatemode="drag"),
    ]
)


@app.callback(Output("graph", "elements"), Input("epoch-slider", "value"))
def elements(epoch: int) -> list[dict]:
    key = keys[0]._replace(epoch=epoch)
    edges, places = run.confusions(key).adjacency.tocoo(), (40 * run.views[key].position).tolist()
    nodes = [
        {"data": {"id": str(at), "label": run.labels[at], "epoch": epoch}, "position": {"x": x, "y": y}}
        for at, (x, y) in enumerate(places)
    ]
    links = zip(edges.row.tolist(), edges.col.tolist(), edges.data.tolist(), strict=True)
    return nodes + [
        {"data": {"id": f"{a}-{b}", "source": str(a), "target": str(b), "weight": weight}} for a, b, weight in links
    ]


waitress.serve(app.server, host="127.0.0.1", port=int(sys.argv[2]))
