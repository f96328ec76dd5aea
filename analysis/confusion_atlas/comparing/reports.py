"""A comparison as a file to send. It holds nothing of single samples unless that is asked for."""

from collections.abc import Collection

from confusion_atlas.comparing.html_report import html_page
from confusion_atlas.comparing.json_report import json_text
from confusion_atlas.comparing.text_report import markdown
from confusion_atlas.comparing.verdict import Verdict
from confusion_atlas.values.errors import unknown
from confusion_atlas.values.sharing import Extra

FORMATS: dict[str, tuple[Extra, ...]] = {
    ".html": ("ids", "texts", "images"),
    ".md": ("ids", "texts"),
    ".json": ("ids",),
}
"""For each ending, what such a report can hold of single samples."""

_WRITERS = {".html": html_page, ".md": markdown, ".json": json_text}


def report_bytes(verdict: Verdict, suffix: str, extras: Collection[Extra] = ()) -> bytes:
    """The report with that ending, holding those of the ``extras`` that it can."""
    if suffix not in FORMATS:
        raise unknown("report format", suffix, FORMATS)
    return _WRITERS[suffix](verdict, frozenset(extras) & frozenset(FORMATS[suffix])).encode()
