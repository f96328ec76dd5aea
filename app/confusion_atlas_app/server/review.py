"""What the Review tab fetches and sends. assets/model/review.mjs describes the shapes."""

import base64
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
from pydantic import BaseModel

from confusion_atlas.audit.progress import progress_of
from confusion_atlas.audit.results import Audit
from confusion_atlas.audit.stored import AUDIT, has_texts
from confusion_atlas.jobs.analyses import jobs_of
from confusion_atlas.review.lists import NONE, ListName, ReviewList, review_lists
from confusion_atlas.review.steps import RefusedStep, Step, store_step
from confusion_atlas.runs.decision_log import Line
from confusion_atlas.runs.decisions import DISPUTED, OUTCOMES, UNDECIDED, Decisions, decisions_of
from confusion_atlas.runs.sample_index import index_samples
from confusion_atlas.views.viewed_run import ViewedRun
from confusion_atlas_app.panel import Context

PAGE = 24
"""Entries. Their tiles fit under the sample in hand on a laptop's screen."""
PAIRS_OFFERED = 200
LONGEST_TEXT = 2000
MOST_NEW_LINES = 5000
"""A window that is further behind fetches its pages again, which is less to send."""

READ_ONLY = "This server is read-only, so it stores no decisions."
NOT_STORED = "This run has no stored audit, and a read-only server makes none."


class Steps(BaseModel):
    steps: list[Step]


def review_page(context: Context) -> dict[str, Any]:
    """The audit's status and a page of a list. Without a page in the state, the first with something to decide."""
    run = context.plain_run
    read_only = context.library.read_only
    job = next(reversed(jobs_of(run, AUDIT.name)), None)
    working = job.message if job and job.active else None
    status = {
        "readOnly": read_only,
        "working": working,
        "canAudit": AUDIT.is_due(run) and not read_only and working is None,
    }
    audit = AUDIT.latest(run)
    if audit is None:
        failure = [f"The audit did not finish. {job.message}"] if job and job.state in ("failed", "cancelled") else []
        return {**status, "warnings": [NOT_STORED] if read_only else failure, "listing": None}
    warnings = list(audit.warnings)
    if AUDIT.is_due(run):
        warnings.insert(0, f"This audit is of {run.time_axis} {audit.epoch}, and the run has grown since.")
    return {**status, "warnings": warnings, "listing": _listing(context, audit)}


def _listing(context: Context, audit: Audit) -> dict[str, Any]:
    run, state = context.plain_run, context.state
    decided = decisions_of(run)
    progress = _progress(run, audit, decided)  # before the lines, so that the window is sent any that follow
    labels = decided.index.labels
    entries = review_lists(run, audit)[state.review]
    queued = np.arange(len(entries)) < (audit.queue_length if state.review == "labels" else len(entries))
    changes = np.column_stack([labels[entries.samples], entries.suggested])
    class_pairs = Counter((given, to) for given, to in changes[queued].tolist() if to not in (NONE, given))
    if state.review == "spot_check":
        class_pairs.clear()  # it counts only as a whole
    if state.review_pair in class_pairs:
        of_pair = (changes == state.review_pair).all(1)
        entries, queued = entries.take(of_pair), queued[of_pair]
    pages = max(-(-len(entries) // PAGE), 1)
    page = _first_open_page(entries, state.review, decided) if state.review_page is None else state.review_page
    page = min(page, pages - 1)
    shown = entries.take(slice(page * PAGE, (page + 1) * PAGE))
    samples = [*shown.samples.tolist(), *shown.other[shown.other != NONE].tolist()]
    cards = _cards(run, samples)
    single = shown.take(shown.other == NONE)
    classes = {*labels[single.samples].tolist(), *single.suggested.tolist()} - {NONE}
    return {
        "runId": run.manifest.id,
        "name": state.review,
        "page": page,
        "pages": pages,
        "queuedPages": -(-int(queued.sum()) // PAGE),
        "pairs": [[*pair, count] for pair, count in class_pairs.most_common(PAIRS_OFFERED)],
        "entries": [
            {
                **cards[sample],
                "suggested": None if suggested == NONE else suggested,
                "other": cards.get(other),
                "score": None if np.isnan(score) else score,
            }
            for sample, suggested, other, score in zip(*(each.tolist() for each in vars(shown).values()), strict=True)
        ],
        "lines": _sent(decided, (line for sample in samples for line in decided.lines_of_sample(sample))),
        "typical": {label: _typical(run, audit, label) for label in classes},
        "classes": run.labels,
        "empty": _why_empty(run, state.review),
        "progress": progress,
    }


def _first_open_page(entries: ReviewList, name: ListName, decided: Decisions) -> int:
    is_open = decided.outcome == (DISPUTED if name == "disputes" else UNDECIDED)
    open_entries = is_open[entries.samples] | ((entries.other != NONE) & is_open[entries.other])
    return int(open_entries.argmax()) // PAGE if open_entries.any() else 0


def store_steps(run: ViewedRun, given: Steps) -> dict[str, Any]:
    """The lines that the steps became, and the reasons for those that never can be stored."""
    lines: list[Line] = []
    refusals = []
    for step in given.steps:
        try:
            lines += store_step(run, step)
        except RefusedStep as error:
            refusals.append(str(error))
    return {"lines": _sent(decisions_of(run), lines), "refusals": refusals}


def review_news(run: ViewedRun, since: int) -> dict[str, Any]:
    """The progress, and the log's lines after the first ``since``. Those are ``None`` if there are too many."""
    audit, decided = AUDIT.latest(run), decisions_of(run)
    if audit is None or not 0 <= len(decided.lines) - since <= MOST_NEW_LINES:
        return {"lines": None}
    progress = _progress(run, audit, decided)
    return {"progress": progress, "lines": _sent(decided, decided.lines[since:])}


def _sent(decided: Decisions, lines: Iterable[Line]) -> list[dict[str, Any]]:
    """The lines as the page reads them, with times in seconds and classes by number."""
    return [
        {
            **dict(line),
            "time": line.time.timestamp() if line.time else 0,
            "label": None if line.label is None else decided.class_of[line.label],
        }
        for line in lines
        if line.label is None or line.label in decided.class_of
    ]


def _progress(run: ViewedRun, audit: Audit, decided: Decisions) -> dict[str, Any]:
    logged = len(decided.lines)
    progress = progress_of(audit, decided)
    lengths = {name: len(entries) for name, entries in review_lists(run, audit).items()}
    counts = np.bincount(decided.outcome, minlength=len(OUTCOMES)).tolist()
    return {
        "waiting": progress.waiting,
        "spotWaiting": progress.spot_waiting,
        "sentences": progress.sentences(),
        "outcomes": {name: count for name, count in zip(OUTCOMES, counts, strict=True) if name},
        "counts": {**lengths, "labels": progress.queued},
        "unmatched": decided.unmatched,
        "logged": logged,
    }


def _why_empty(run: ViewedRun, name: ListName) -> str:
    if name == "disputes":
        return "No two reviewers have differed on a sample."
    if name in ("labels", "spot_check"):
        return "No label could be audited."
    if run.feature_layers:
        return "The audit found none."
    if name != "outliers" and has_texts(run):
        return "No identical texts were found. Finding similar ones needs features, and this run keeps none."
    return "Finding these needs features, and this run keeps none."


@lru_cache(maxsize=256)
def _typical(run: ViewedRun, audit: Audit, label: int) -> list[dict[str, Any]]:
    return list(_cards(run, [sample for sample in audit.typical[label].tolist() if sample >= 0]).values())


def _cards(run: ViewedRun, samples: list[int]) -> dict[int, dict[str, Any]]:
    index = index_samples(run)
    cards = {}
    for sample, jpeg in zip(samples, index.thumbnails(samples), strict=True):
        split, identity = index.identity(sample)
        text = index.texts[sample]
        cards[sample] = {
            "split": split,
            "sample": identity,
            "id": index.ids[sample],
            "splitName": index.split[sample],
            "heldOut": not index.training[sample],
            "label": int(index.labels[sample]),
            "text": None if pd.isna(text) else text[:LONGEST_TEXT],
            "jpeg": jpeg and base64.b64encode(jpeg).decode(),
        }
    return cards
