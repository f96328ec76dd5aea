"""A comparison as one HTML file that needs nothing else."""

import base64
from collections.abc import Collection, Sequence
from html import escape
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from confusion_atlas.comparing import tables
from confusion_atlas.comparing.changes import Changes
from confusion_atlas.comparing.flips import Flip, broken_and_fixed, flips
from confusion_atlas.comparing.text_report import notes_to_share, sample_rows
from confusion_atlas.comparing.verdict import Verdict
from confusion_atlas.comparing.wording import TABLE_HEAD, figures, overall_name, row_name, side_names, table_cells
from confusion_atlas.graphs.significance import LEVEL
from confusion_atlas.runs.bundled import assets
from confusion_atlas.values.sharing import Extra

# These keep the file small enough to mail, whatever the number of classes and samples.
MAX_CONCERNS = 12
MAX_SAMPLES = 40
MAX_ROWS = 2000
MAX_TEXT_LENGTH = 600

_SORT_KEYS = ["samples", "before", "after", "change", "low", "fixed", "broken", "q"]


class NamedRow(NamedTuple):
    name: str
    row: dict[str, Any]
    metric: str = "accuracy"


def html_page(verdict: Verdict, extras: Collection[Extra] = ()) -> str:
    """The verdict, the rules and every table. With any ``extras``, also broken and fixed samples."""
    changes = verdict.changes
    before, after = map(escape, side_names(changes.aligned))
    style = (assets() / "report" / "offline.css").read_text("utf-8")
    script = (assets() / "report" / "tables.mjs").read_text("utf-8")
    summary = [NamedRow(overall_name(changes), dict(changes.overall), changes.metric)]
    summary += [NamedRow(concern.name, concern.row) for concern in verdict.concerns[:MAX_CONCERNS]]
    notes = "".join(f"<li>{escape(note)}</li>" for note in notes_to_share(changes, extras))
    return f"""<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<title>{escape(verdict.title)}: {before} → {after}</title><link rel="icon" href="data:,"><style>{style}</style></head>
<body><p class="sides"><span>Before</span> {before} <span>After</span> {after}</p>
<header class="{verdict.tone}"><h1>{escape(verdict.title)} <small>{verdict.tolerance}</small></h1>
<p id="verdict">{escape(verdict.brief)}</p></header>
<p>{escape(" ".join(verdict.caveats + verdict.details))}</p>
{_changes_table(summary, "summary", sortable=False)}{_rules(verdict)}{_evidence(verdict, extras)}{_mapping(changes)}
{"".join(_section(changes, kind) for kind in tables.MEANINGS)}
<h2>Method</h2><ul>{notes}<li>q is the false discovery rate within a table, and a row is coloured where it is at most
{LEVEL:.0%}. The check is stricter, since all its tables share one level of {LEVEL:.0%}. The intervals are not adjusted
for the number of rows.</li></ul>
<footer>Made with Confusion Atlas</footer><script type="module">{script}</script></body></html>
"""


def _rules(verdict: Verdict) -> str:
    rows = []
    for rule in verdict.rules:
        result = rule.result if rule.passed else f"<mark>{rule.result}</mark>"
        rows.append(f"<tr><td>{result}</td><td>{escape(rule.requirement)}</td><td>{escape(rule.finding)}</td></tr>")
    return f'<h2>Rules</h2><div id="rules">{_words_table(["Result", "Rule", "Found"], rows)}</div>'


def _evidence(verdict: Verdict, extras: Collection[Extra]) -> str:
    changes = verdict.changes
    if not extras or not changes.aligned.paired:
        return ""
    subjects = [NamedRow(concern.name, concern.row) for concern in verdict.concerns[:MAX_CONCERNS]]
    subjects.append(NamedRow("All classes", dict(changes.overall), changes.metric))
    parts = ["<h2>What was broken and fixed</h2>"]
    for position, (name, row, metric) in enumerate(subjects):
        broken, fixed = broken_and_fixed(changes, row)
        lists = _samples(changes, broken, "broken", extras) + _samples(changes, fixed, "fixed", extras)
        tag = "details open" if position == 0 and verdict.concerns else "details"
        parts.append(f"<{tag}><summary><b>{escape(name)}</b> <span>{figures(row, metric)}</span></summary>{lists}")
        parts.append("</details>")
    return "".join(parts)


def _samples(changes: Changes, pairs: np.ndarray, word: str, extras: Collection[Extra]) -> str:
    """A heading with the pairs' number, and some from all over them."""
    shown = flips(changes, pairs[np.linspace(0, len(pairs) - 1, min(len(pairs), MAX_SAMPLES)).astype(int)])
    selection = f", of which {len(shown)} are shown" if len(shown) < len(pairs) else ""
    heading = f"<h3>{len(pairs):,} {word}{selection}</h3>"
    if "images" in extras and any(flip.jpeg for flip in shown):
        return f'{heading}<ul class="samples">{"".join(_card(flip, extras) for flip in shown)}</ul>'
    head, rows = sample_rows(shown, extras, MAX_TEXT_LENGTH)
    return heading + _words_table(head, list(map(_words_row, rows)))


def _card(flip: Flip, extras: Collection[Extra]) -> str:
    image = "<span></span>"
    if flip.jpeg:
        image = f'<img alt="" src="data:image/jpeg;base64,{base64.b64encode(flip.jpeg).decode()}">'
    lines = {"Label": flip.true, "Before": flip.before, "After": flip.after}
    definitions = "".join(f"<dt>{term}</dt><dd>{escape(text)}</dd>" for term, text in lines.items())
    tooltip = f' title="{escape(flip.id)}"' if "ids" in extras else ""
    return f"<li{tooltip}>{image}<dl>{definitions}</dl></li>"


def _words_row(cells: Sequence[str]) -> str:
    return "<tr>" + "".join(f"<td>{escape(cell)}</td>" for cell in cells) + "</tr>"


def _words_table(head: list[str], rows: list[str]) -> str:
    """A table of rows that are HTML already. Without rows it is nothing."""
    if not rows:
        return ""
    titles = "".join(f"<th>{title}</th>" for title in head)
    return f'<div class="scroll"><table class="words"><thead><tr>{titles}</tr></thead>{"".join(rows)}</table></div>'


def _mapping(changes: Changes) -> str:
    rows = list(map(_words_row, changes.aligned.mapping))
    return f"<h2>Mapping</h2>{_words_table(['Class', 'Scored as', 'Side'], rows)}" if rows else ""


def _section(changes: Changes, kind: str) -> str:
    heading = f"<h2>{kind.capitalize()}</h2>"
    table = getattr(changes, kind)
    if table is None or table.empty:
        return f"{heading}<p>{tables.NO_SLICES if table is None else 'Neither side has any.'}</p>"
    meaning = tables.MEANINGS[kind]
    if len(table) > MAX_ROWS:
        meaning += f" These are the {MAX_ROWS:,} of {len(table):,} that changed most; --table {kind} lists all."
        table = tables.most_changed(table, MAX_ROWS)
    rows = [NamedRow(row_name(kind, row, changes.aligned.labels), row) for row in table.to_dict("records")]
    search = f'<input type="search" placeholder="Filter" aria-label="Filter the {kind}" data-filters="{kind}">'
    return f'{heading}<p class="about"><span>{meaning}</span>{search}</p>{_changes_table(rows, kind, sortable=True)}'


def _changes_table(rows: list[NamedRow], element_id: str, sortable: bool) -> str:
    extents = np.abs([[named.row[key] for key in ("change", "low", "high")] for named in rows])
    scale = max(float(extents[np.isfinite(extents)].max()), 1e-3)
    titles = [f"<button>{title}</button>" for title in ["Name", *TABLE_HEAD]] if sortable else ["", *TABLE_HEAD]
    head = "".join(f"<th>{title}</th>" for title in titles)
    body = "".join(_changes_row(named, scale) for named in rows)
    return (
        f'<div class="scroll"><table id="{element_id}"><thead><tr>{head}<th class="bar">Change</th></tr></thead>'
        f"<tbody>{body}</tbody></table></div>"
    )


def _changes_row(named: NamedRow, scale: float) -> str:
    """A row's figures, and its change and interval as a bar whose half-width stands for ``scale``."""
    name, row, metric = named

    def position(key: str) -> float:
        return float(50 + 50 * (row["change"] if pd.isna(row[key]) else row[key]) / scale)

    cells = "".join(
        f'<td data-sort="{0 if pd.isna(row[key]) else row[key]:.4g}">{text}</td>'
        for key, text in zip(_SORT_KEYS, table_cells(row, metric), strict=True)
    )
    low, high = position("low"), position("high")
    bar = f'<i style="left:{low:.1f}%;width:{high - low:.1f}%"></i><b style="left:{position("change"):.1f}%"></b>'
    mark = " <mark>regression</mark>" if row["regression"] else ""
    return (
        f'<tr class="{tables.tone(row)}"><td>{escape(name)}{mark}</td>{cells}<td class="bar"><div>{bar}</div></td></tr>'
    )
