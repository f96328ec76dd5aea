"""Storing what a reviewer does. A step is all that one key or click decides."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Annotated, Literal

from pydantic import BaseModel, StringConstraints

from confusion_atlas.runs.decision_log import Action, Line, log_of
from confusion_atlas.runs.decisions import UNDECIDED, Decisions, decisions_of
from confusion_atlas.runs.folder import RunFolder
from confusion_atlas.runs.old_decisions import migrate
from confusion_atlas.values.errors import AtlasError

Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=100)]


class Choice(BaseModel):
    """About the sample with the identity ``sample`` in ``split``. ``label`` is the class of a ``relabel``.

    ``replaces`` names other reviewers' steps that this one settles or clears, having seen them.
    """

    split: str
    sample: str
    action: Action | Literal["clear"]
    label: int | None = None
    replaces: tuple[str, ...] = ()


class Step(BaseModel):
    """Either ``choices``, or the undoing of the reviewer's step ``undoes``. No two steps have one ``id``.

    With ``only_undecided``, it passes over the samples that have a decision when it is stored.
    """

    id: Name
    reviewer: Name
    choices: list[Choice] = []
    only_undecided: bool = False
    undoes: str | None = None


class RefusedStep(AtlasError):
    """A step that can never be stored, so that trying again is of no use."""


def store_step(run: RunFolder, step: Step) -> list[Line]:
    """Append the step to the run's log, and return its lines there. Storing it again changes nothing."""
    log = log_of(run.path)
    try:
        with log.locked():
            migrate(run)
            log.append(_lines(step, decisions_of(run), run.classes))
            return decisions_of(run).lines_of_step(step.id)
    except OSError as error:
        raise AtlasError(
            f"The decision was not stored: {run.path.name} cannot be written ({error.strerror}). Review a copy of it."
        ) from error


def _lines(step: Step, decisions: Decisions, classes: Sequence[str]) -> list[Line]:
    """What the step adds to the log. It is refused as a whole if it names a sample or a class that the run lacks."""
    signed = Line(time=datetime.now(UTC), reviewer=step.reviewer, step=step.id, split="", sample="", action="undo")
    if step.undoes is not None:
        undone = [line for line in decisions.lines_of_step(step.undoes) if line.reviewer == step.reviewer]
        return [
            signed.model_copy(update={"split": line.split, "sample": line.sample, "undoes": step.undoes})
            for line in undone
        ]
    lines = []
    for choice in step.choices:
        sample = decisions.index.sample_with(choice.split, choice.sample)
        if sample is None:
            raise RefusedStep("That sample is no longer in this run, so the decision was not stored.")
        if step.only_undecided and decisions.outcome[sample] != UNDECIDED:
            continue
        action, label = choice.action, None
        if action == "relabel":
            if choice.label is None or not 0 <= choice.label < len(classes):
                raise RefusedStep("That class is not in this run, so the decision was not stored.")
            if choice.label == decisions.index.labels[sample]:
                action = "keep"
            else:
                label = classes[choice.label]
        lines.append(signed.model_copy(update={**dict(choice), "action": action, "label": label}))
    return lines
