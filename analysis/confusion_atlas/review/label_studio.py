"""The queue as tasks for Label Studio, and its export as decisions."""

import base64
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from pydantic import AwareDatetime, BaseModel, TypeAdapter, ValidationError

from confusion_atlas.audit.stored import AUDIT, why_unjudged
from confusion_atlas.importers.sheets import read_json
from confusion_atlas.runs.decision_log import Line, log_of
from confusion_atlas.runs.decisions import DISPUTED, UNDECIDED, Decisions, decisions_of
from confusion_atlas.runs.folder import RunFolder
from confusion_atlas.runs.old_decisions import migrate
from confusion_atlas.values.digests import digest
from confusion_atlas.values.errors import AtlasError

CONTROL = "label"
DROP = "(drop this sample)"
MOST_BUTTONS = 10
"""Label Studio gives the digits to the first ten choices. More go into a drop-down list."""


def _choices(run: RunFolder) -> list[str]:
    """Each class as a choice. Label Studio would take ``$100`` for a variable, so a dollar sign is a wide one."""
    return [name.replace("$", "\N{FULLWIDTH DOLLAR SIGN}") for name in run.labels]


def queue_tasks(run: RunFolder) -> list[dict[str, Any]]:
    """A task for each undecided label of the queue, likeliest first. Every task has the same keys.

    The suggestion is shown and not filled in, so that a task which is submitted unread decides nothing.
    """
    audit = AUDIT.current(run)
    if audit is None or not audit.judged.any():
        raise AtlasError(why_unjudged(run, audit))
    decisions = decisions_of(run)
    index = decisions.index
    samples = [sample for sample in audit.suspects.tolist() if decisions.outcome[sample] == UNDECIDED]
    texts = index.texts.iloc[samples].fillna("").tolist()
    jpegs = index.thumbnails(samples)
    has_texts = any(texts)
    has_images = any(jpegs)
    tasks = []
    for sample, text, jpeg in zip(samples, texts, jpegs, strict=True):
        split, identity = index.identity(sample)
        data = {
            "sample": index.ids[sample],
            "given": run.labels[index.labels[sample]],
            "suggested": run.labels[audit.suggested[sample]],
            "p_wrong": round(float(audit.p_wrong[sample]), 3),
            "split": split,
            "identity": identity,
        }
        if has_texts:
            data["text"] = text
        if has_images:
            data["image"] = f"data:image/jpeg;base64,{base64.b64encode(jpeg or b'').decode()}"
        tasks.append({"data": data})
    return tasks


def labelling_configuration(run: RunFolder, tasks: Sequence[dict[str, Any]]) -> bytes:
    """The XML that shows those tasks, with a choice for each class and one that drops the sample."""
    keys = tasks[0]["data"]
    view = ElementTree.Element("View")
    ElementTree.SubElement(view, "Text", name="sample", value="$sample")
    if "image" in keys:
        ElementTree.SubElement(view, "Image", name="image", value="$image", width="320px")
    if "text" in keys:
        ElementTree.SubElement(view, "Text", name="text", value="$text")
    ElementTree.SubElement(view, "Header", value="Labelled as $given and suggested as $suggested")
    choices = [*_choices(run), DROP]
    subject = next(key for key in ("image", "text", "sample") if key in keys)
    layout = "inline" if len(run.classes) <= MOST_BUTTONS else "select"
    control = ElementTree.SubElement(view, "Choices", name=CONTROL, toName=subject, required="true", layout=layout)
    for choice in choices:
        ElementTree.SubElement(control, "Choice", value=choice)
    ElementTree.indent(view)
    return ElementTree.tostring(view, "unicode").encode() + b"\n"


class _User(BaseModel):
    email: str


class _Value(BaseModel):
    choices: list[str] = []


class _Result(BaseModel):
    from_name: str = ""
    value: _Value = _Value()


class _Annotation(BaseModel):
    id: int
    completed_by: int | _User | None
    updated_at: AwareDatetime
    was_cancelled: bool = False
    result: list[_Result]

    @property
    def choices(self) -> list[str]:
        return [choice for result in self.result if result.from_name == CONTROL for choice in result.value.choices]

    @property
    def reviewer(self) -> str:
        if isinstance(self.completed_by, _User):
            return self.completed_by.email
        return f"Label Studio user {self.completed_by or '(deleted)'}"


class _Sample(BaseModel):
    split: str
    identity: str


class _Task(BaseModel):
    id: int
    data: _Sample
    annotations: list[_Annotation]


@dataclass(frozen=True)
class Tally:
    """Of the ``tasks``, how many were ``answered``, only ``skipped``, ``unanswered``, or of ``unknown`` samples.

    ``disputed`` are those whose reviewers differ now, in Label Studio or here. ``added`` counts lines of the log.
    """

    tasks: int
    added: int
    disputed: int
    answered: int = 0
    skipped: int = 0
    unanswered: int = 0
    unknown: int = 0


def import_annotations(run: RunFolder, file: Path) -> Tally:
    """Add the answers in Label Studio's JSON export to the run's log. On an error, none is added."""
    tasks = _read_export(file)
    log = log_of(run.path)
    with log.locked():
        migrate(run)
        decisions = decisions_of(run)
        kinds: Counter[str] = Counter()
        samples = set()
        lines = []
        for task in tasks:
            sample = decisions.index.sample_with(task.data.split, task.data.identity)
            answers = [each for each in task.annotations if each.result and not each.was_cancelled]
            if sample is None:
                kinds["unknown"] += 1
            elif answers:
                kinds["answered"] += 1
                samples.add(sample)
                lines += _new_lines(run, decisions, sample, answers, f"Task {task.id} of {file.name}")
            else:
                kinds["skipped" if any(each.was_cancelled for each in task.annotations) else "unanswered"] += 1
        if tasks and kinds["unknown"] == len(tasks):
            raise AtlasError(
                f"No task of {file.name} is a sample of {run.path.name}. Give the run that they came from."
            )
        new_lines = sorted({line.entry: line for line in lines}.values(), key=lambda line: line.time or 0)
        log.append(new_lines)
    outcomes = decisions_of(run).outcome[list(samples)]
    return Tally(len(tasks), added=len(new_lines), disputed=int((outcomes == DISPUTED).sum()), **kinds)


def _read_export(file: Path) -> list[_Task]:
    try:
        return TypeAdapter(list[_Task]).validate_python(read_json(file))
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"])) or "its top"
        raise AtlasError(
            f"{file.name} is not Label Studio's export of tasks from --to-label-studio ({first['msg']}, at {place}). "
            "Export the project as JSON, and not as JSON-MIN or CSV."
        ) from error


def _new_lines(run: RunFolder, decisions: Decisions, sample: int, answers: list[_Annotation], task: str) -> list[Line]:
    """A line for each answer, unless the log has it, or has a later one of that reviewer from a newer export."""
    split, identity = decisions.index.identity(sample)
    class_of = dict(zip(_choices(run), range(len(run.classes)), strict=True))
    held = decisions.lines_of_sample(sample)
    lines = []
    for answer in answers:
        if not answer.choices:
            raise AtlasError(
                f"{task} has an answer, but none to the choices called {CONTROL!r}. Keep that name in the labelling "
                "configuration. Nothing was added."
            )
        choice, *others = answer.choices
        if others or (choice != DROP and choice not in class_of):
            raise AtlasError(
                f"{task} has the answer {' and '.join(map(repr, answer.choices))}, which is not one class of "
                f"{run.path.name}. Correct it in Label Studio, and export again. Nothing was added."
            )
        # An annotation is known by its id, since one export gives its author by number and another by address.
        annotation = f"label studio {digest(split, identity, answer.id)}"
        step = f"{annotation} {digest(answer.updated_at.timestamp(), choice)}"
        rivals = [line for line in held if line.step.startswith(annotation) or line.reviewer == answer.reviewer]
        if any(line.step == step or (line.time and line.time > answer.updated_at) for line in rivals):
            continue
        line = Line(
            time=answer.updated_at,
            reviewer=answer.reviewer,
            step=step,
            split=split,
            sample=identity,
            action="drop",
            replaces=tuple(line.step for line in rivals),
        )
        if choice != DROP and class_of[choice] == decisions.index.labels[sample]:
            line = line.model_copy(update={"action": "keep"})
        elif choice != DROP:
            line = line.model_copy(update={"action": "relabel", "label": run.classes[class_of[choice]]})
        lines.append(line)
    return lines
