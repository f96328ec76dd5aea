"""A comparison as one HTML file that needs nothing else."""

import base64
from collections.abc import Sequence
from html import escape
from typing import Any

import numpy as np
import pandas as pd

from confusion_atlas.comparing import tables
from confusion_atlas.comparing.changes import Changes
from confusion_atlas.comparing.text_report import HEAD, cells, markdown, side_names
from confusion_atlas.comparing.verdict import Concern, Verdict, check_in_words, figures, row_name
from confusion_atlas.graphs.significance import LEVEL
from confusion_atlas.runs.bundled import assets
from confusion_atlas.values.errors import unknown

FORMATS = (".html", ".md")
MOST_EVIDENCED = 12
MOST_SAMPLES = 40
MOST_ROWS = 2000
LONGEST_TEXT = 600
_SORTED_BY = ["samples", "before", "after", "change", "low", "fixed", "broken", "q"]


def report_bytes(found: Changes, verdict: Verdict, suffix: str) -> bytes:
    if suffix not in FORMATS:
        raise unknown("report format", suffix, FORMATS)
    return (markdown(found, verdict) if suffix == ".md" else _page(found, verdict)).encode()


def _page(found: Changes, verdict: Verdict) -> str:
    old, new = map(escape, side_names(found))
    style, script = ((assets() / "report" / name).read_text("utf-8") for name in ("offline.css", "tables.mjs"))
    check = f'<p class="check">{check_in_words(found)}</p>' if found.aligned.counted else ""
    notes = "".join(f"<li>{escape(note)}</li>" for note in found.notes)
    return f"""<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<title>{verdict.headline}: {old} → {new}</title><link rel="icon" href="data:,"><style>{style}</style></head>
<body><p class="sides"><span>Before</span> {old} <span>After</span> {new}</p>
<header class="{verdict.tone}"><h1>{verdict.headline}</h1><p id="verdict">{escape(verdict.brief)}</p>{check}</header>
<p>{escape(" ".join(verdict.caveats + verdict.details))}</p>
{_summary(found, verdict)}{_evidence(found, verdict)}{_mapping(found)}
{"".join(_section(found, kind) for kind in tables.MEANINGS)}
<h2>Method</h2><ul>{notes}<li>q is the false discovery rate within a table. For the verdict, all tables share one
level of {LEVEL:.0%}. The intervals are not adjusted for the number of rows.</li></ul>
<footer>Made with Confusion Atlas</footer><script type="module">{script}</script></body></html>
"""


def _summary(found: Changes, verdict: Verdict) -> str:
    named = [("Overall", "overall", dict(found.overall))]
    named += [(each.name, each.kind, each.row) for each in verdict.concerns[:MOST_EVIDENCED]]
    return _table(named, "")


def _evidence(found: Changes, verdict: Verdict) -> str:
    if not found.aligned.paired:
        return ""
    shown = verdict.concerns[:MOST_EVIDENCED]
    parts = [
        _samples(found, each, *tables.flipped_in(found, each.kind, each.row), at == 0) for at, each in enumerate(shown)
    ]
    everything = _samples(found, Concern("overall", "All classes", dict(found.overall)), *found.flipped(), False)
    return f"<h2>What was broken and fixed</h2>{''.join(parts)}{everything}"


def _samples(found: Changes, concern: Concern, broken: np.ndarray, fixed: np.ndarray, opened: bool) -> str:
    lists = []
    for word, pairs in (("broken", broken), ("fixed", fixed)):
        spread = pairs[np.linspace(0, len(pairs) - 1, min(len(pairs), MOST_SAMPLES)).astype(int)]
        some = f", of which {len(spread)} are shown" if len(spread) < len(pairs) else ""
        lists.append(f"<h3>{len(pairs):,} {word}{some}</h3>{_listed(tables.flips(found, spread))}")
    title = f"<b>{escape(concern.name)}</b> <span>{figures(concern.row)}</span>"
    return f"<details{' open' * opened}><summary>{title}</summary>{''.join(lists)}</details>"


def _listed(flips: list[tables.Flip]) -> str:
    if any(flip.jpeg for flip in flips):
        return f'<ul class="samples">{"".join(map(_card, flips))}</ul>'
    texts = any(flip.text for flip in flips)
    rows = [
        [flip.id, *[(flip.text or "")[:LONGEST_TEXT]] * texts, flip.true, flip.before, flip.after] for flip in flips
    ]
    return _words(["Sample", *["Text"] * texts, "Label", "Before", "After"], rows)


def _card(flip: tables.Flip) -> str:
    source = base64.b64encode(flip.jpeg or b"").decode()
    image = f'<img alt="" src="data:image/jpeg;base64,{source}">' if source else "<span></span>"
    lines = {"Label": flip.true, "Before": flip.before, "After": flip.after}
    told = "".join(f"<dt>{word}</dt><dd>{escape(text)}</dd>" for word, text in lines.items())
    return f'<li title="{escape(flip.id)}">{image}<dl>{told}</dl></li>'


def _words(head: list[str], rows: Sequence[Sequence[str]]) -> str:
    titles = "".join(f"<th>{title}</th>" for title in head)
    body = "".join("<tr>" + "".join(f"<td>{escape(cell)}</td>" for cell in row) + "</tr>" for row in rows)
    return body and f'<div class="scroll"><table class="words"><thead><tr>{titles}</tr></thead>{body}</table></div>'


def _mapping(found: Changes) -> str:
    table = _words(["Class", "Scored as", "Side"], found.aligned.rules)
    return table and f"<h2>Mapping</h2>{table}"


def _section(found: Changes, kind: str) -> str:
    title, meaning, table = kind.capitalize(), tables.MEANINGS[kind], getattr(found, kind)
    if table is None or table.empty:
        return f"<h2>{title}</h2><p>{tables.NO_SLICES if table is None else 'Neither side has any.'}</p>"
    if len(table) > MOST_ROWS:
        meaning += f" These are the {MOST_ROWS:,} of {len(table):,} that changed most; --table {kind} lists all."
        table = tables.foremost(table, MOST_ROWS)
    named = [(row_name(kind, row, found.aligned.labels), kind, row) for row in table.to_dict("records")]
    search = f'<input type="search" placeholder="Filter" aria-label="Filter the {kind}" data-filters="{kind}">'
    return f'<h2>{title}</h2><p class="about"><span>{meaning}</span>{search}</p>{_table(named, kind)}'


def _table(named: list[tuple[str, str, dict[str, Any]]], id_: str) -> str:
    ends = [abs(row[name]) for _, _, row in named for name in ("change", "low", "high")]
    reach = max(float(np.nanmax(ends)), 1e-3)
    head = "".join(
        f"<th><button>{title}</button></th>" if id_ else f"<th>{title}</th>" for title in ["Name" if id_ else "", *HEAD]
    )
    rows = "".join(_row(name, kind, row, reach) for name, kind, row in named)
    return (
        f'<div class="scroll"><table id="{id_ or "summary"}"><thead><tr>{head}<th class="bar">Change</th></tr></thead>'
        f"<tbody>{rows}</tbody></table></div>"
    )


def _row(name: str, kind: str, row: dict[str, Any], reach: float) -> str:
    numbers = "".join(
        f'<td data-sort="{0 if pd.isna(row[key]) else row[key]:.4g}">{text}</td>'
        for key, text in zip(_SORTED_BY, cells(row), strict=True)
    )
    low, middle, high = (
        50 + 50 * (row["change"] if pd.isna(row[key]) else row[key]) / reach for key in ("low", "change", "high")
    )
    bar = f'<i style="left:{low:.1f}%;width:{high - low:.1f}%"></i><b style="left:{middle:.1f}%"></b>'
    mark = " <mark>regression</mark>" * bool(row["regression"])
    tone = tables.tone(kind, row)
    return f'<tr class="{tone}"><td>{escape(name)}{mark}</td>{numbers}<td class="bar"><div>{bar}</div></td></tr>'
