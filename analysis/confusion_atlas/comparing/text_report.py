"""A comparison as plain text for a terminal, and as Markdown for a pull request."""

import re
from collections.abc import Collection, Sequence

from confusion_atlas.comparing.changes import Changes
from confusion_atlas.comparing.concerns import REGRESSION, Concern
from confusion_atlas.comparing.flips import Flip, broken_and_fixed, flips
from confusion_atlas.comparing.verdict import Verdict
from confusion_atlas.comparing.wording import TABLE_HEAD, overall_name, side_names, table_cells
from confusion_atlas.values.errors import listing, without_examples
from confusion_atlas.values.sharing import Extra

# These keep a comment to a screen or two, whatever the number of classes.
MAX_ROWS = 20
MAX_CONCERNS_WITH_EXAMPLES = 3
MAX_EXAMPLES = 5
MAX_TEXT_LENGTH = 200


def plain_text(verdict: Verdict) -> str:
    """The sentence, the rules, and how the sides were read and compared."""
    changes = verdict.changes
    before, after = side_names(changes.aligned)
    lines = [verdict.sentence, *verdict.caveats, *verdict.details, ""]
    lines.append(f"{verdict.result} ({verdict.tolerance}).")
    lines += [f"  {rule.result}  {rule.requirement}: {rule.finding}" for rule in verdict.rules]
    lines += ["", f"Before: {before}", f"After: {after}", *all_notes(changes)]
    for side in (seed.side for seed in changes.aligned.seeds if seed.side.reading):
        lines += ["", f"How {side.name} was read:", *(f"  {line}" for line in side.reading)]
    return "\n".join(lines)


def all_notes(changes: Changes) -> list[str]:
    """The notes for the person who has the files. They may quote ids and answers."""
    return _missing_ids(changes) + changes.notes + _notes_on_files(changes)


def notes_to_share(changes: Changes, extras: Collection[Extra]) -> list[str]:
    """The notes for a report. They quote nothing of single samples, but for missing ids if ids are asked for."""
    missing = _missing_ids(changes) if "ids" in extras else []
    return missing + changes.notes + [without_examples(note) for note in _notes_on_files(changes)]


def _missing_ids(changes: Changes) -> list[str]:
    ids = changes.missing.ids
    return [f"The candidate lacks samples, such as {listing(ids, MAX_EXAMPLES)}."] if ids else []


def _notes_on_files(changes: Changes) -> list[str]:
    return [f"{seed.side.name}: {note}" for seed in changes.aligned.seeds for note in seed.side.notes]


def markdown(verdict: Verdict, extras: Collection[Extra] = ()) -> str:
    """A summary for a pull request. With ids or texts among the ``extras``, it lists some broken samples."""
    changes = verdict.changes
    before, after = side_names(changes.aligned)
    rules = [
        [rule.result if rule.passed else f"**{rule.result}**", _escaped(rule.requirement), _escaped(rule.finding)]
        for rule in verdict.rules
    ]
    rows = [[overall_name(changes), *table_cells(changes.overall, changes.metric)]]
    for concern in verdict.concerns[:MAX_ROWS]:
        name = _escaped(concern.name)
        rows.append([f"**{name}**" if concern.status == REGRESSION else name, *table_cells(concern.row)])

    parts = [
        f"### {_escaped(verdict.title)}",
        _escaped(f"From {before} to {after} ({verdict.tolerance})."),
        _escaped(verdict.brief),
        _escaped(" ".join(verdict.caveats + verdict.details)),
        _table(["Result", "Rule", "Found"], rules),
        _table(["", *TABLE_HEAD], rows, alignment="--:"),
    ]
    if len(verdict.concerns) > MAX_ROWS:
        parts.append(
            f"{len(verdict.concerns) - MAX_ROWS:,} more are worse. The HTML report and `--table` list them all."
        )
    if extras and changes.aligned.paired:
        parts += [_examples(changes, concern, extras) for concern in verdict.concerns[:MAX_CONCERNS_WITH_EXAMPLES]]
    parts.append("\n".join(f"- {_escaped(note)}" for note in notes_to_share(changes, extras)))
    return "\n\n".join(filter(None, parts)) + "\n"


def sample_rows(
    samples: Sequence[Flip], extras: Collection[Extra], text_length: int
) -> tuple[list[str], list[list[str]]]:
    """The head and the rows of a table of samples, with their ids and texts only where those are asked for."""
    columns = {}
    if "ids" in extras:
        columns["Sample"] = [flip.id for flip in samples]
    if "texts" in extras and any(flip.text for flip in samples):
        columns["Text"] = [(flip.text or "")[:text_length] for flip in samples]
    columns["Label"] = [flip.true for flip in samples]
    columns["Before"] = [flip.before for flip in samples]
    columns["After"] = [flip.after for flip in samples]
    return list(columns), [list(row) for row in zip(*columns.values(), strict=True)]


def _examples(changes: Changes, concern: Concern, extras: Collection[Extra]) -> str:
    broken, _ = broken_and_fixed(changes, concern.row)
    head, rows = sample_rows(flips(changes, broken[:MAX_EXAMPLES]), extras, MAX_TEXT_LENGTH)
    title = f"**{_escaped(concern.name)}**: {len(rows)} of {len(broken):,} broken samples"
    return f"{title}\n\n{_table(head, [list(map(_escaped, row)) for row in rows])}"


def _table(head: list[str], rows: list[list[str]], alignment: str = "---") -> str:
    separator = ["---"] + [alignment] * (len(head) - 1)
    return "\n".join(f"| {' | '.join(row)} |" for row in [head, separator, *rows])


def _escaped(text: str) -> str:
    """The text with no markup, and on a forge no mention, reference or link. An underscore inside a word is none."""
    escaped = re.sub(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(text.split()))
    escaped = escaped.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return re.sub(r"[@#](?=\w)|:(?=//)|(?<=www)(?=\.)", r"\g<0>&#8203;", escaped)
