"""Samples as thumbnails, texts or ids."""

import base64
from collections.abc import Sequence

from dash import html

from confusion_atlas.results.evidence import Sample
from confusion_atlas_app.components import remark

MOST_LINES = 8
LONGEST_TEXT = 300


def image(jpeg: str, title: str = "") -> html.Img:
    return html.Img(src=f"data:image/jpeg;base64,{jpeg}", title=title, alt=title)


def gallery(samples: Sequence[Sample], name: str) -> html.Div | html.P:
    if not samples:
        return remark("None in this frame.")
    pictured = any(sample.jpeg for sample in samples)
    return html.Div(
        [_one(sample) for sample in (samples if pictured else samples[:MOST_LINES])],
        className=f"samples {name}",
    )


def _one(sample: Sample) -> html.Img | html.P:
    sure = "" if sample.confidence is None else f" {sample.confidence:.0%}"
    if sample.jpeg:
        return image(base64.b64encode(sample.jpeg).decode(), sample.id + sure)
    return html.P([(sample.text or sample.id.rpartition("/")[2])[:LONGEST_TEXT], html.Small(sure)], title=sample.id)
