"""Tables that the user sorts and searches. assets/shell/tables.mjs draws their special cells."""

from typing import Any, Literal

import dash_ag_grid
import pandas as pd
from dash import html

Kind = Literal["text", "count", "share", "points", "q", "course"]

_LOOK = (
    "themeQuartz.withParams({backgroundColor: 'var(--paper)', foregroundColor: 'var(--ink)', "
    "borderColor: 'var(--line)', accentColor: 'var(--accent)', headerTextColor: 'var(--muted)', "
    "headerBackgroundColor: 'var(--paper)', fontFamily: 'inherit', fontSize: 12, headerFontSize: 11.5, "
    "browserColorScheme: 'inherit', cellHorizontalPadding: 7, wrapperBorder: false})"
)


def column(field: str, title: str, kind: Kind = "text", width: int = 80, **more: Any) -> dict[str, Any]:
    """A cell links to the change of view in the field ``<field>_go``, and shows ``<field>_note`` beside its value.

    ``points`` is a signed difference of shares, and ``course`` a list of shares that is drawn as a line.
    """
    own: dict[str, Any] = {"sortable": kind != "course"} if kind in ("text", "course") else {"type": "numericColumn"}
    look = {"cellRenderer": "Cell", "cellRendererParams": {"kind": kind}, "minWidth": width, "flex": width}
    return {"field": field, "headerName": title, "cellDataType": False, **look, **own, **more}


def sortable(name: str, rows: pd.DataFrame, columns: list[dict[str, Any]], height: int = 280) -> html.Div:
    """It fills the room that is left, and at least ``height``. Its order and search outlast a change of frame."""
    options = {"theme": {"function": _LOOK}, "rowHeight": 26, "headerHeight": 28, "context": name}
    if pd.api.types.is_integer_dtype(rows.index):
        rows = rows.assign(row_index=rows.index)  # by which an export names the rows that are on the screen
    grid = dash_ag_grid.AgGrid(
        id=f"{name}-table",
        rowData=rows.astype(object).where(rows.notna(), None).to_dict("records"),
        columnDefs=columns,
        defaultColDef={"suppressMovable": True},
        dashGridOptions={
            **options,
            "animateRows": False,
            "rowBuffer": 2,
            "suppressColumnVirtualisation": True,
            "tooltipShowDelay": 200,
            "suppressFieldDotNotation": True,
        },
        style={"position": "absolute", "inset": 0, "height": "100%"},
    )
    # The scripts fill it. Without an id, React would reuse it in another tab, with what they put there.
    search = html.Div(id=f"{name}-search", className="table-search", **{"data-table": name})
    return html.Div([search, html.Div(grid)], className="sortable", style={"--height": f"{height}px"})
