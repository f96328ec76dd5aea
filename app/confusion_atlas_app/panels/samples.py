"""Samples as thumbnails, texts or rows. A click on any of them enlarges it."""

import base64
import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from dash import html

from confusion_atlas.values.frames import FrameKey
from confusion_atlas.views import samples
from confusion_atlas.views.samples import OWN_COLUMNS, Filter
from confusion_atlas.views.viewed_run import ViewedRun
from confusion_atlas_app.components import link, remark
from confusion_atlas_app.state import ANY

MOST_LINES = 5
MOST_COLUMNS = 12
LONGEST_TEXT = 300


def image(jpeg: bytes | str, title: str = "") -> html.Img:
    """A text is in base64 already."""
    encoded = jpeg if isinstance(jpeg, str) else base64.b64encode(jpeg).decode()
    return html.Img(src=f"data:image/jpeg;base64,{encoded}", title=title, alt=title)


def enlarging(split: str, row: int) -> dict[str, str]:
    """The change of view that enlarges a sample."""
    return {"sample": f"{split}:{row}"}


def shown(value: Any, longest: int = LONGEST_TEXT) -> str:
    text = "" if pd.isna(value) is True else f"{value:.6g}" if isinstance(value, float) else str(value)
    return text if len(text) <= longest else text[:longest] + "…"


def sure(confidence: float) -> str:
    return "" if np.isnan(confidence) else f"{confidence:.0%}"


def browsing(wanted: Filter) -> dict[str, Any]:
    """The change of view that opens the browser on just those samples."""
    true, predicted = (ANY if index is None else index for index in (wanted.true, wanted.predicted))
    rest = {"confidence": wanted.confidence, "text": wanted.text, "fitting": False, "subgroup": None}
    return {"tab": "samples", "label": true, "prediction": predicted, "outcome": wanted.outcome, **rest}


def gallery(run: ViewedRun, key: FrameKey, title: str, wanted: Filter, most: int, name: str) -> list[Any]:
    """The surest few, for the side panel, and the way to all of them."""
    rows = samples.matching(run, key, wanted)
    if not len(rows):
        return [html.H2(title), remark("None in this frame.")]
    more = link(
        f"Open all {len(rows):,}" if len(rows) > 1 else "Open it", browsing(wanted), className=f"link all-{name}"
    )
    return [html.H2([title, more], className="split"), examples(run, key, rows[:most], name)]


def examples(run: ViewedRun, key: FrameKey, rows: np.ndarray, name: str = "") -> html.Div:
    """Of texts, only the first few."""
    jpegs = samples.thumbnails(run, key.split, rows)
    first = rows if any(jpegs) else rows[:MOST_LINES]
    items = [
        preview(key.split, row, record, jpeg, sure(record["confidence"]))
        for row, record, jpeg in zip(first.tolist(), _records(run, key, first), jpegs, strict=False)
    ]
    return html.Div(items, className=f"samples {name}")


def preview(split: str, row: int, record: Mapping[str, Any], jpeg: bytes | None, note: str) -> html.Button:
    if jpeg:
        return link(image(jpeg, f"{record['sample']} {note}"), enlarging(split, row))
    words = shown(record.get("text")) or shown(record["sample"]).rpartition("/")[2]
    return link([words, " ", html.Small(note)], enlarging(split, row), title=shown(record["sample"]), className="line")


def _records(run: ViewedRun, key: FrameKey, rows: np.ndarray) -> list[dict[str, Any]]:
    """With the classes' short names."""
    own, labels = samples.predictions(run.default, key), np.array(run.labels, dtype=object)
    named = {"true": labels[own.true[rows]], "predicted": labels[own.predicted[rows]]}
    return samples.sample_rows(run, key, rows).assign(**named).to_dict("records")


def tiles(run: ViewedRun, key: FrameKey, rows: np.ndarray, jpegs: Sequence[bytes | None]) -> html.Div:
    def tile(row: int, record: Mapping[str, Any], jpeg: bytes | None) -> html.Button:
        wrong = record["true"] != record["predicted"]
        verdict = [html.Span(f"→ {record['predicted']}" if wrong else "✓"), sure(record["confidence"])]
        return link(
            [
                image(jpeg, shown(record["sample"])) if jpeg else html.I("no image"),
                html.Span(record["true"]),
                html.Small(verdict, className="wrong" if wrong else ""),
            ],
            enlarging(key.split, row),
            className="sample",
        )

    return html.Div(list(map(tile, rows.tolist(), _records(run, key, rows), jpegs)), className="tiles")


def rows_of(run: ViewedRun, key: FrameKey, rows: np.ndarray) -> html.Table:
    records = _records(run, key, rows)
    further = [name for name in records[0] if name not in OWN_COLUMNS][:MOST_COLUMNS]
    first = "text" if "text" in records[0] else "sample"
    scored = any(sure(record["confidence"]) for record in records)

    def line(row: int, record: Mapping[str, Any]) -> html.Tr:
        cells = [
            html.Td(html.Button(shown(record[first]), className="plain"), className=first),
            html.Td(record["true"], className="class"),
            html.Td(record["predicted"], className="class" if record["true"] == record["predicted"] else "class wrong"),
            *([html.Td(sure(record["confidence"]))] if scored else []),
            *(html.Td(shown(record[name], 40)) for name in further),
        ]
        return html.Tr(cells, className="sample", **{"data-go": json.dumps(enlarging(key.split, row))})

    head = [first.capitalize(), "Label", "Prediction", *(["Confidence"] if scored else []), *further]
    return html.Table(
        [html.Thead(html.Tr(list(map(html.Th, head)))), html.Tbody(list(map(line, rows.tolist(), records)))]
    )
