"""Finding a training's checkpoints and putting them in order."""

import json
import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from torch import nn

from confusion_atlas.models.adapters import ADAPTER_CONFIG, head_size
from confusion_atlas.models.weights import UnreadableCheckpoint, read_weights, weight_files, weights_digest
from confusion_atlas.runs.caches import derived
from confusion_atlas.runs.records import TimeAxis
from confusion_atlas.values.errors import AtlasError, listing
from confusion_atlas.values.specs import CHECKPOINT_SUFFIXES

_NOT_WEIGHTS = re.compile(r"^\.|^(optimi[sz]er|optim|scheduler|scaler|rng_state)(?![a-z])", re.IGNORECASE)
_NAME_OF_A_COPY = re.compile(r"(?<![a-z])(best|last|latest|final)(?![a-z])", re.IGNORECASE)
_EPOCH = re.compile(r"(?<![a-z])ep(?:och)?[ _=-]?(\d+)|(\d+)[_-]?epochs?(?![s _=-]?\d)", re.IGNORECASE)
_STEP = re.compile(r"(?:step|iter|iteration)[ _=-]?(\d+)", re.IGNORECASE)
_WHOLE_NUMBER = re.compile(r"(?<![\d.])(\d+)(?![\d.])")
_ENDS_IN_A_SEPARATE_NUMBER = re.compile(r"(^|[_=-])\d+$")


@dataclass(frozen=True)
class Checkpoints:
    """``files`` are keyed by epoch, in order. ``notes`` name the files that were left out."""

    files: dict[int, Path]
    notes: list[str]
    time_axis: TimeAxis


def find_checkpoints(path: Path, model: nn.Module) -> Checkpoints:
    """The checkpoints at ``path``, which is one of them or their folder. A copy of another is left out."""
    if not path.exists():
        raise AtlasError(f"The checkpoints {path} do not exist. Give a checkpoint file or a folder of them.")
    candidates = _candidates(path)
    if not candidates:
        raise AtlasError(f"{path} holds no checkpoints (files ending in {listing(CHECKPOINT_SUFFIXES)}).")

    numbers, time_axis = _numbers_in_names(candidates)
    by_epoch = defaultdict(list)
    for file, number in numbers.items():
        by_epoch[number].append(file)
    files = {epoch: _original(epoch, namesakes, model) for epoch, namesakes in by_epoch.items()}

    notes = []
    unnumbered = [file for file in candidates if file not in numbers]
    for file in unnumbered:
        try:
            fingerprint, epoch = identify(file, model)
        except UnreadableCheckpoint as error:
            if len(candidates) == 1:
                raise
            notes.append(str(error))
            continue
        if any(_fingerprint_if_readable(other, model) == fingerprint for other in files.values()):
            continue
        if epoch is None and not numbers:
            epoch = max(files, default=-1) + 1
            if len(candidates) > 1:
                notes.append(f"{file.name} has no epoch number, and is shown as epoch {epoch}.")
        if epoch is None or epoch in files:
            notes.append(f"{file.name} was left out: its name gives no epoch. Rename it as in epoch_12.pth.")
        else:
            files[epoch] = file
    return Checkpoints(dict(sorted(files.items())), notes, time_axis)


def saved_classes(path: Path | None) -> list[str] | None:
    """The classes of the head that transformers or PEFT saved there. An adapter knows only how many there are."""
    if path is None or not path.is_dir():
        return None
    folders = [candidate for candidate in _candidates(path) if candidate.is_dir()]
    for folder in [*reversed(folders), path]:
        with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
            names = json.loads((folder / "config.json").read_bytes())["id2label"]
            return [str(names[index]) for index in sorted(names, key=int)]
    for folder in folders:
        if count := head_size(folder):
            return [f"LABEL_{index}" for index in range(count)]
    return None


def identify(path: Path, model: nn.Module) -> tuple[str, int | None]:
    """The fingerprint of a checkpoint's weights and the epoch that it states. It is read again only if it changed."""

    def read() -> str:
        weights = read_weights(path, model)
        return json.dumps([weights_digest(weights.state), weights.epoch])

    files = weight_files(path) if path.is_dir() else [path]
    try:
        stats = [file.stat() for file in files]
    except OSError as error:
        raise UnreadableCheckpoint(f"{path.name} cannot be read: {error.strerror}.") from error
    version = [(stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for stat in stats]
    fitted_to = [getattr(model, "name_or_path", None), list(model.state_dict())]
    fingerprint, epoch = json.loads(derived(["checkpoint", path.resolve(), version, fitted_to], read))
    return fingerprint, epoch


def _fingerprint_if_readable(path: Path, model: nn.Module) -> str | None:
    try:
        return identify(path, model)[0]
    except UnreadableCheckpoint:
        return None


def _candidates(path: Path) -> list[Path]:
    """The files and folders that may be checkpoints, in the order of their names."""
    if path.is_file():
        return [path]
    entries = [entry for entry in sorted(path.iterdir()) if _may_hold_weights(entry)]
    folders = [entry for entry in entries if entry.is_dir()]
    is_saved_model = (path / "config.json").exists() or (path / ADAPTER_CONFIG).exists()
    if is_saved_model and not folders:
        return [path]
    # Beside its checkpoints, a Trainer leaves the final model's files.
    return folders if any(map(_is_trainer_checkpoint, folders)) else entries


def _may_hold_weights(path: Path) -> bool:
    if _NOT_WEIGHTS.search(path.name):
        return False
    return bool(weight_files(path)) if path.is_dir() else path.name.lower().endswith(CHECKPOINT_SUFFIXES)


def _is_trainer_checkpoint(path: Path) -> bool:
    """Whether it is one of the ``checkpoint-N`` folders that the Trainer of transformers writes."""
    return path.is_dir() and re.fullmatch(r"checkpoint-\d+", path.name) is not None


def _stem(path: Path) -> str:
    for suffix in CHECKPOINT_SUFFIXES:
        if path.name.lower().endswith(suffix):
            return path.name[: -len(suffix)]
    return path.name


def _numbers_in_names(paths: list[Path]) -> tuple[dict[Path, int], TimeAxis]:
    """The number of each path whose name has one, and what those count.

    They are epochs, or steps where an epoch was saved at several. If no name says either, a bare number is the epoch.
    """
    epochs = {}
    steps = {}
    for path in paths:
        if match := _EPOCH.search(_stem(path)):
            epochs[path] = int(match[1] or match[2])
        if _is_trainer_checkpoint(path):
            steps[path] = int(path.name.removeprefix("checkpoint-"))
        elif match := _STEP.search(_stem(path)):
            steps[path] = int(match[1])
    if len(set(steps.values())) > len(set(epochs.values())):
        return steps, "step"
    return epochs or _varying_numbers(paths), "epoch"


def _varying_numbers(paths: list[Path]) -> dict[Path, int]:
    """Of the numbers in each name, the one that varies most among the names; of those that vary equally, the last."""
    numbers_in = {}
    for path in paths:
        numbers = _WHOLE_NUMBER.findall(_stem(path))
        if numbers and not _NAME_OF_A_COPY.search(_stem(path)):
            numbers_in[path] = numbers
    if not numbers_in:
        return {}
    if len(numbers_in) == 1:
        (only,) = numbers_in
        if not _ENDS_IN_A_SEPARATE_NUMBER.search(_stem(only)):  # alone, the 18 of resnet18.pth is no epoch
            return {}

    def distinct_values(position: int) -> int:
        return len({numbers[position] for numbers in numbers_in.values()})

    fewest_numbers = min(map(len, numbers_in.values()))
    positions_from_the_end = range(-1, -fewest_numbers - 1, -1)
    position = max(positions_from_the_end, key=distinct_values)
    return {path: int(numbers[position]) for path, numbers in numbers_in.items()}


def _original(epoch: int, namesakes: list[Path], model: nn.Module) -> Path:
    """The one to read of the checkpoints that are named after this epoch. Copies aside, they must be equal."""
    originals = [path for path in namesakes if not _NAME_OF_A_COPY.search(_stem(path))] or namesakes
    if len(originals) > 1 and len({_fingerprint_if_readable(path, model) for path in originals}) > 1:
        raise AtlasError(
            f"{listing(path.name for path in originals)} are all number {epoch} but hold different weights. "
            "Keep each training's checkpoints in a folder of its own."
        )
    return originals[0]
