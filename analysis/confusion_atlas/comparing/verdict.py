"""The one result of a comparison, from which the exit status, the sentence, the headline and the reports all come."""

from collections import Counter
from dataclasses import dataclass
from typing import Literal, NamedTuple

from confusion_atlas.comparing.caveats import caveats, details
from confusion_atlas.comparing.changes import Changes
from confusion_atlas.comparing.check import Rule, apply_rules
from confusion_atlas.comparing.concerns import REGRESSION, TOLERATED, UNCLEAR, Concern, find_concerns
from confusion_atlas.comparing.policy import METRICS
from confusion_atlas.comparing.wording import capitalised, figures, missing_in_words, tolerance_in_words
from confusion_atlas.graphs.significance import LEVEL
from confusion_atlas.values.errors import counted, listing

MAX_WITH_FIGURES = 3
MAX_FURTHER_CLASSES = 20
"""So many classes are named after those with figures. Longer lists are for the tables."""

_KIND_NAMES = {"classes": "class", "slices": "slice", "confusions": "confusion"}

Tone = Literal["good", "plain", "wary", "bad"]


@dataclass(frozen=True)
class Verdict:
    """``sentence`` is the verdict, and starts with any failure. ``headline`` is its gist, such as ``Better``.

    Beside a table of the ``concerns``, ``title`` and ``brief`` stand for the sentence.
    """

    changes: Changes
    rules: list[Rule]
    concerns: list[Concern]
    headline: str
    sentence: str
    brief: str
    caveats: list[str]
    details: list[str]

    @property
    def passed(self) -> bool:
        return all(rule.passed for rule in self.rules)

    @property
    def result(self) -> str:
        return "Passes the check" if self.passed else "Fails the check"

    @property
    def title(self) -> str:
        return f"{self.result}: {self.headline[0].lower()}{self.headline[1:]}"

    @property
    def tolerance(self) -> str:
        return f"tolerance: {tolerance_in_words(self.changes)}"

    @property
    def tone(self) -> Tone:
        if not self.passed:
            return "bad"
        if self.concerns or self.changes.overall["worse"] or self.changes.missing or len(self.changes.untestable):
            return "wary"
        return "good" if _is_better(self.changes) else "plain"


class Statement(NamedTuple):
    """A part of the verdict: its ``gist`` for the headline, if any, and its ``sentence``.

    Where the sentence repeats the gist or a table's figures, ``brief`` stands for it under the headline.
    """

    gist: str
    sentence: str
    brief: str | None = None


def judge(changes: Changes) -> Verdict:
    """The verdict on those changes."""
    rules = apply_rules(changes)
    concerns = find_concerns(changes)
    failed = [rule for rule in rules if not rule.passed]
    if not changes.aligned.counted:
        reason = f"A side has row fractions and no counts. Mean recall{_terms(changes)} {figures(changes.overall)}."
        statements = [Statement("cannot be tested", f"Cannot be tested. {reason}", reason)]
    elif failed:
        statements = _failing(changes, failed, concerns)
    else:
        statements = [_passing(changes, concerns)]
    if changes.missing and changes.policy.allow_missing:
        statements.append(Statement("", f"The candidate lacks {missing_in_words(changes.missing)}, which is allowed."))
    return Verdict(
        changes=changes,
        rules=rules,
        concerns=concerns,
        headline=capitalised("; ".join(statement.gist for statement in statements if statement.gist)),
        sentence=" ".join(statement.sentence for statement in statements),
        brief=" ".join(statement.brief or statement.sentence for statement in statements),
        caveats=caveats(changes, rules),
        details=details(changes),
    )


def _failing(changes: Changes, failed: list[Rule], concerns: list[Concern]) -> list[Statement]:
    """Each failure, then the overall figure, and then what is worse without failing."""
    kinds = {rule.kind for rule in failed}
    regressions = [concern for concern in concerns if concern.status == REGRESSION]
    lesser = [concern for concern in concerns if concern.status != REGRESSION]
    statements = []
    if "missing" in kinds:
        lack = f"the candidate lacks {missing_in_words(changes.missing)}."
        statements.append(Statement("incomplete", f"Incomplete: {lack}", capitalised(lack)))
    if "overall" in kinds:
        statements.append(_worse_overall("worse", changes, regressions))
    elif regressions:
        gist = f"worse in {_count_kinds(regressions)}"
        sentence = f"{capitalised(gist)}: {_with_figures(regressions)}."
        statements.append(Statement(gist, sentence, f"Worse in {_names(regressions)}."))
    statements += _other_failures(failed)
    if "overall" not in kinds:
        trend = "On the samples that are left," if "missing" in kinds else f"{_trend(changes)}:"
        statements.append(Statement("", f"{trend} {_overall(changes)}."))
    if lesser:
        start = f"Also worse, {_excuse(lesser)}"
        statements.append(Statement("", f"{start}: {_with_figures(lesser)}.", f"{start}: {_names(lesser)}."))
    return statements


def _other_failures(failed: list[Rule]) -> list[Statement]:
    statements = []
    if floors := [rule for rule in failed if rule.kind == "floor"]:
        gist = f"below the floor in {counted(len(floors), 'class', 'classes')}"
        recalls = "; ".join(f"{rule.subject} (recall {rule.finding}; floor {100 * rule.limit:g}%)" for rule in floors)
        statements.append(Statement(gist, f"{capitalised(gist)}: {recalls}.", f"Below the floor: {recalls}."))
    for rule in failed:
        if rule.kind == "column":
            question = f"does {rule.subject} describe the samples or a model? Accuracy fell in {rule.finding}."
            statements.append(
                Statement(f"undecided on {rule.subject}", f"Undecided: {question}", capitalised(question))
            )
        elif rule.kind == "groups":
            gist = f"untested in {counted(int(rule.value), 'class', 'classes')}"
            reason = f"there are too few values of {rule.subject} to test the fall of {rule.finding}."
            statements.append(Statement(gist, f"Untested: {reason}", capitalised(reason)))
    return statements


def _passing(changes: Changes, concerns: list[Concern]) -> Statement:
    if changes.overall["worse"]:
        return _worse_overall("worse, within the tolerance", changes, concerns)
    overall = _overall(changes)
    if concerns:
        gist = f"{_trend(changes)}, but worse in {_count_kinds(concerns)}, {_excuse(concerns)}"
        sentence = f"{gist}: {_with_figures(concerns)}. Overall {overall}."
        return Statement(gist, sentence, f"{capitalised(overall)}. Worse in {_names(concerns)}.")
    gist = "Better" if _is_better(changes) else "No clear change"
    parts = "class" if changes.slices is None else "class or slice"
    reason = f"{overall}, and no {parts} is clearly worse."
    return Statement(gist, f"{gist}: {reason}", capitalised(reason))


def _worse_overall(gist: str, changes: Changes, concerns: list[Concern]) -> Statement:
    overall = _overall(changes)
    if not concerns:
        return Statement(gist, f"{capitalised(gist)}: {overall}.", f"{capitalised(overall)}.")
    sentence = f"{capitalised(gist)}: {overall}; most clearly in {_with_figures(concerns)}."
    return Statement(gist, sentence, f"{capitalised(overall)}. Worse in {_names(concerns)}.")


def _trend(changes: Changes) -> str:
    """What an overall change that is no regression amounts to."""
    if changes.overall["worse"]:
        return "Worse overall, within the tolerance"
    return "Better overall" if _is_better(changes) else "No clear change overall"


def _is_better(changes: Changes) -> bool:
    return bool(changes.overall["loss"] < 0 and changes.overall["q"] <= LEVEL)


def _terms(changes: Changes) -> str:
    return " on equal terms" if changes.aligned.mapping else ""


def _overall(changes: Changes) -> str:
    return f"{METRICS[changes.metric]}{_terms(changes)} {figures(changes.overall, changes.metric)}"


def _excuse(concerns: list[Concern]) -> str:
    """Why those do not fail the check."""
    statuses = {concern.status for concern in concerns}
    if statuses == {TOLERATED}:
        return TOLERATED
    return "though not clearly enough to fail" if statuses == {UNCLEAR} else "though not enough to fail"


def _count_kinds(concerns: list[Concern]) -> str:
    """``2 classes, 1 slice and 1 confusion``."""
    counts = Counter(concern.kind for concern in concerns)
    *first, last = [counted(counts[kind], singular, kind) for kind, singular in _KIND_NAMES.items() if counts[kind]]
    return f"{', '.join(first)} and {last}" if first else last


def _with_figures(concerns: list[Concern]) -> str:
    """The first few with their figures, then further classes by name, and the number of the rest."""
    rest = concerns[MAX_WITH_FIGURES:]
    classes = [concern.name for concern in rest if concern.kind == "classes"][:MAX_FURTHER_CLASSES]
    parts = [str(concern) for concern in concerns[:MAX_WITH_FIGURES]]
    if classes:
        parts.append(", ".join(classes))
    if len(rest) > len(classes):
        parts.append(f"and {len(rest) - len(classes):,} more")
    return "; ".join(parts)


def _names(concerns: list[Concern]) -> str:
    return listing((concern.name for concern in concerns), MAX_WITH_FIGURES)
