"""What the Review tab fetches and sends. assets/model/review.mjs describes the shapes."""

import base64
from collections import Counter
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
from pydantic import BaseModel

from confusion_atlas.jobs.audits import audits_of
from confusion_atlas.results import audits
from confusion_atlas.results.review import Choice, decide, decisions, estimate
from confusion_atlas.results.review_lists import review_lists
from confusion_atlas.results.roster import roster_of
from confusion_atlas.results.viewed_run import ViewedRun
from confusion_atlas.values.audits import Audit, ListName
from confusion_atlas.values.errors import AtlasError
from confusion_atlas_app.panel import Context

PAGE = 24
PAIRS_OFFERED = 200
LONGEST_TEXT = 2000
READ_ONLY = "This server is read-only, so it stores no decisions."
NOT_STORED = "This run has no stored audit, and a read-only server makes none."


class Decisions(BaseModel):
    """``samples`` is the fingerprint of the numbering that the page was given."""

    samples: str
    choices: dict[int, Choice | None]


def review_page(context: Context) -> dict[str, Any]:
    """Without a page in the state, the first that has something to decide."""
    run, state, read_only = context.plain_run, context.state, context.library.read_only
    job, audit = next(reversed(audits_of(run)), None), audits.stored_audit(run)
    due = not audits.is_current(run, audit)
    status = {
        "readOnly": read_only,
        "working": job.message if job and job.active else None,
        "canAudit": due and not read_only and not (job and job.active),
    }
    if audit is None:
        failure = [f"The audit did not finish. {job.message}"] if job and job.state in ("failed", "cancelled") else []
        return {**status, "warnings": [NOT_STORED] if read_only else failure, "listing": None}
    roster, decided, lists = roster_of(run), decisions(run), review_lists(run, audit)
    entries = lists[state.review]
    kinds = np.column_stack([roster.labels[entries.samples], entries.suggested])
    pairs = Counter((given, other) for given, other in kinds.tolist() if other >= 0)
    if state.review_pair in pairs:
        entries = entries.take((kinds == state.review_pair).all(1))
    pages, waiting = max(-(-len(entries.samples) // PAGE), 1), ~np.isin(entries.samples, list(decided))
    first = int(waiting.argmax()) // PAGE if waiting.any() else 0
    page = min(first if state.review_page is None else state.review_page, pages - 1)
    shown = entries.take(slice(page * PAGE, (page + 1) * PAGE))
    classes = {*roster.labels[shown.samples].tolist(), *shown.suggested.tolist()} - {-1}
    typical = {index: _typical(run, audit, index) for index in classes} if (shown.other < 0).any() else {}
    cards = _cards(run, [*shown.samples.tolist(), *shown.other[shown.other >= 0].tolist()])
    listing = {
        "samples": roster.digest,
        "name": state.review,
        "page": page,
        "pages": pages,
        "counts": {name: len(each.samples) for name, each in lists.items()},
        "pairs": [[*pair, count] for pair, count in pairs.most_common(PAIRS_OFFERED)],
        "entries": [
            {**cards[sample], "suggested": None if to < 0 else to, "other": cards.get(other), "score": score}
            for sample, to, other, score in zip(*(column.tolist() for column in vars(shown).values()), strict=True)
        ],
        "choices": {sample: decided[sample] for sample in shown.samples.tolist() if sample in decided},
        "typical": typical,
        "classes": run.labels,
        "empty": _why_empty(run, audit, state.review),
        "progress": _progress(run, audit, decided),
    }
    older = [f"This audit is of {run.time_axis} {audit.header.epoch}, and the run has changed since."] * due
    return {**status, "warnings": [*older, *audit.header.warnings], "listing": listing}


def store_decisions(run: ViewedRun, given: Decisions) -> dict[str, Any]:
    audit = audits.stored_audit(run)
    if audit is None or given.samples != roster_of(run).digest:
        raise AtlasError("The run's samples have changed, so the decision was not stored.")
    decide(run, given.choices)
    return {"progress": _progress(run, audit, decisions(run))}


def _progress(run: ViewedRun, audit: Audit, decided: Mapping[int, Choice]) -> dict[str, Any]:
    actions = Counter(action for action, _ in decided.values())
    return {**vars(estimate(run, audit, decided)), "actions": actions}


def _why_empty(run: ViewedRun, audit: Audit, name: ListName) -> str:
    if name == "labels":
        return "No label is likely to be wrong." if audit.judged.any() else "No label could be audited."
    if run.feature_layers:
        return "The audit found none."
    if name != "outliers" and audits.has_texts(run):
        return "No identical texts were found. Finding similar ones needs features, and this run keeps none."
    return "Finding these needs features, and this run keeps none."


@lru_cache(maxsize=256)
def _typical(run: ViewedRun, audit: Audit, index: int) -> list[dict[str, Any]]:
    return list(_cards(run, [sample for sample in audit.typical[index].tolist() if sample >= 0]).values())


def _cards(run: ViewedRun, samples: list[int]) -> dict[int, dict[str, Any]]:
    roster = roster_of(run)
    return {
        sample: {
            "sample": sample,
            "id": roster.ids[sample],
            "split": roster.split[sample],
            "label": int(roster.labels[sample]),
            "text": None if pd.isna(text := roster.texts[sample]) else text[:LONGEST_TEXT],
            "jpeg": jpeg and base64.b64encode(jpeg).decode(),
        }
        for sample, jpeg in zip(samples, roster.thumbnails(samples), strict=True)
    }
