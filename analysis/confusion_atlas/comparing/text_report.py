"""A comparison as plain text for a terminal, and as Markdown for a pull request."""

import re
from typing import Any

import pandas as pd

from confusion_atlas.comparing import tables
from confusion_atlas.comparing.changes import Changes
from confusion_atlas.comparing.verdict import Verdict, check_in_words, points

MOST_ROWS = 20
MOST_EVIDENCED = 3
MOST_EXAMPLES = 5
LONGEST_TEXT = 200
HEAD = ["Samples", "Before", "After", "Points", "95% interval", "Fixed", "Broken", "q"]


def side_names(found: Changes) -> tuple[str, str]:
    old, new = (
        side[0].side.name + (f" and {len(side) - 1} more seed{'s' * (len(side) > 2)}" if len(side) > 1 else "")
        for side in (found.aligned.before, found.aligned.after)
    )
    return old, new


def cells(row: Any) -> list[str]:
    """Under ``HEAD``."""
    samples, fixed, broken = ("" if pd.isna(row[name]) else f"{row[name]:,}" for name in ("samples", "fixed", "broken"))
    interval, q = (
        ("", "") if pd.isna(row["q"]) else (f"{points(row['low'])} to {points(row['high'])}", f"{row['q']:.2g}")
    )
    return [samples, f"{row['before']:.1%}", f"{row['after']:.1%}", points(row["change"]), interval, fixed, broken, q]


def plain_text(found: Changes, verdict: Verdict) -> str:
    old, new = side_names(found)
    check = [check_in_words(found)] if found.aligned.counted else []
    notes = [f"Before: {old}", f"After: {new}", *found.notes]
    return "\n".join([verdict.sentence, *verdict.caveats, *verdict.details, *check, "", *notes])


def markdown(found: Changes, verdict: Verdict) -> str:
    """Short enough for a comment, whatever the number of classes."""
    old, new = map(_text, side_names(found))
    check = f"**{check_in_words(found)}** " if found.aligned.counted else ""
    rows = [["Overall", *cells(found.overall)]]
    for concern in verdict.concerns[:MOST_ROWS]:
        name = _text(concern.name)
        rows.append([f"**{name}**" if concern.row["regression"] else name, *cells(concern.row)])
    rest = len(verdict.concerns) - MOST_ROWS
    parts = [
        f"### {verdict.headline}",
        f"{check}From {old} to {new}.",
        _text(verdict.brief),
        " ".join(map(_text, verdict.caveats + verdict.details)),
        _table(["", *HEAD], rows, numbers=True),
        f"{rest:,} more are worse. The HTML report and `--table` list them all." if rest > 0 else "",
    ]
    for concern in verdict.concerns[: MOST_EVIDENCED if found.aligned.paired else 0]:
        broken = tables.flipped_in(found, concern.kind, concern.row)[0]
        examples = [
            [_text(each) for each in ((flip.text or flip.id)[:LONGEST_TEXT], flip.true, flip.before, flip.after)]
            for flip in tables.flips(found, broken[:MOST_EXAMPLES])
        ]
        title = f"**{_text(concern.name)}**: {len(examples)} of {len(broken):,} broken samples"
        parts += [title, _table(["Sample", "Label", "Before", "After"], examples)]
    parts.append("\n".join(f"- {_text(note)}" for note in found.notes))
    return "\n\n".join(filter(None, parts)) + "\n"


def _table(head: list[str], rows: list[list[str]], numbers: bool = False) -> str:
    rule = ["---", *["--:" if numbers else "---"] * (len(head) - 1)]
    return "\n".join(f"| {' | '.join(row)} |" for row in [head, rule, *rows])


def _text(text: str) -> str:
    """No markup, and on a forge no mention, reference or link. An underscore inside a word is none of those."""
    escaped = re.sub(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(text.split()))
    escaped = escaped.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return re.sub(r"[@#](?=\w)|:(?=//)|(?<=www)(?=\.)", r"\g<0>&#8203;", escaped)
