"""What the set-up check says: the accuracy, and for a mistake the corrected command."""

import itertools
import os
import shlex
import subprocess
from pathlib import Path
from typing import Any

from confusion_atlas.pipeline.setup_check import Comparison, Mistake, Verdict, WrongOrder, WrongPreprocessing
from confusion_atlas.pipeline.subject import Subject
from confusion_atlas.values.errors import AtlasError, listing
from confusion_atlas.values.specs import AnalysisSpec, Options

_PYTHON_OPTIONS = {"batch_size", "probe_rate", "probe_batch_size", "probe_weight_decay"}
"""The options that the command does not have."""


def accuracy_note(verdict: Verdict, checkpoint: str) -> str:
    """The line that the check prints, whatever it found."""
    return f"Set-up check: {checkpoint} is right on {verdict.accuracy:.1%} of {verdict.samples:,} held-out samples."


def refusal(mistake: Mistake, subject: Subject, out: Path, spec: AnalysisSpec | None) -> AtlasError:
    """The error that stops the analysis. For a wrong order, the list of classes is written beside the run ``out``."""
    if isinstance(mistake, WrongOrder):
        file = _write_classes(mistake.classes, out)
        changes: dict[str, Any] = {"classes": file}
        lines = [_order_finding(mistake, file, subject)]
    else:
        changes = _changed_options(mistake)
        lines = [_preprocessing_finding(mistake, changes)]

    lines.append("Nothing was analysed.")
    command = None if spec is None else _command(spec, changes)
    if command is not None:
        lines += ["The corrected command is:", f"    {command}"]
    plain = {name: str(value) if isinstance(value, Path) else value for name, value in changes.items()}
    keywords = ", ".join(f"{name}={value!r}" for name, value in plain.items())
    lines.append(f"In Python, pass {keywords}. --no-setup-check, or setup_check=False, goes on regardless.")
    return AtlasError("\n".join(lines))


def _accuracies(comparison: Comparison) -> str:
    return (
        f"the model is right on {comparison.alternative:.1%} of {comparison.samples:,} held-out samples that had no "
        f"part in this choice, against {comparison.given:.1%} as given"
    )


def _changed_options(mistake: WrongPreprocessing) -> dict[str, Any]:
    given = mistake.given
    better = mistake.better
    changes: dict[str, Any] = {}
    if (better.mean, better.std) != (given.mean, given.std) or better.flipped != given.flipped:
        # With the channels, since statistics that were left to their default would be swapped along with them.
        changes |= {"mean": better.mean, "std": better.std}
    if better.flipped != given.flipped:
        changes["channels"] = "bgr" if better.flipped else "rgb"
    if better.size != given.size and better.size is not None:
        changes["image_size"] = better.size[0]
    return changes


def _preprocessing_finding(mistake: WrongPreprocessing, changes: dict[str, Any]) -> str:
    flags = " ".join(word for name, value in changes.items() for word in _flags(name, value))
    return (
        f"The images are probably not prepared as they were in training. With {flags}, "
        f"{_accuracies(mistake.comparison)}. That is the best of the usual choices, so prefer your training's own if "
        "it differs."
    )


def _order_finding(mistake: WrongOrder, file: Path, subject: Subject) -> str:
    finding = (
        f"The classes are probably in another order than the model's outputs. In the order of {file}, "
        f"{_accuracies(mistake.comparison)}. That order was fitted to the model's answers, so compare it with your "
        "training's."
    )
    if mistake.uncertain:
        finding += f" The places of these classes are uncertain: {listing(mistake.uncertain, 10)}."
    if subject.options.classes or subject.model.classes:
        finding += " If the dataset's labels are indices into the list of classes, renumber the labels instead."
    return finding


def _write_classes(classes: list[str], out: Path) -> Path:
    """The file that holds the list. An earlier file with other content may have been edited, and stays."""
    content = "".join(f"{name}\n" for name in classes).encode()
    out = out.resolve()
    out.parent.mkdir(parents=True, exist_ok=True)
    file = out.with_name(f"{out.name}-classes.txt")
    numbers = itertools.count(2)
    while file.exists() and file.read_bytes() != content:
        file = out.with_name(f"{out.name}-classes-{next(numbers)}.txt")
    file.write_bytes(content)
    return file


def _command(spec: AnalysisSpec, changes: dict[str, Any]) -> str | None:
    """The spec as a command line, with the changed options. ``None`` where only Python can express it."""
    defaults = Options()
    options = {name: value for name, value in spec.options if value != getattr(defaults, name)} | changes
    if options.keys() & _PYTHON_OPTIONS or isinstance(options.get("classes"), tuple):
        return None
    words = ["confusion-atlas", "analyze", "--model", spec.model]
    for name, value in spec.model_args.items():
        words += ["--model-arg", f"{name}={value!r}"]
    places = {"checkpoints": spec.checkpoints, "data": spec.data, "out": spec.out, "cluster": spec.cluster}
    for name, value in (places | options).items():
        if value is not None:
            words += _flags(name, value)
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)


def _flags(option: str, value: Any) -> list[str]:
    """The words of a command line that set the option."""
    name = option.replace("_", "-")
    if isinstance(value, bool):
        return [f"--{name}" if value else f"--no-{name}"]
    if option == "drop_columns":
        return [word for column in value for word in ("--drop-column", column)]
    if isinstance(value, tuple):
        return [
            f"--{name}",
            ",".join(str(item).removesuffix(".0") if isinstance(item, float) else item for item in value),
        ]
    return [f"--{name}", str(value)]
