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

SUFFIXES = (".pth.tar", ".pt", ".pth", ".ckpt", ".safetensors")
_NOT_WEIGHTS = re.compile(r"^\.|^(optimi[sz]er|optim|scheduler|scaler|rng_state)(?![a-z])", re.IGNORECASE)
_COPY = re.compile(r"(?<![a-z])(best|last|latest|final)(?![a-z])", re.IGNORECASE)
_EPOCH = re.compile(r"(?<![a-z])ep(?:och)?[ _=-]?(\d+)|(\d+)[_-]?epochs?(?![s _=-]?\d)", re.IGNORECASE)
_STEP = re.compile(r"(?:step|iter|iteration)[ _=-]?(\d+)", re.IGNORECASE)
_NUMBER = re.compile(r"(?<![\d.])(\d+)(?![\d.])")


@dataclass(frozen=True)
class Checkpoints:
    """``files`` are keyed by epoch, in order. ``notes`` name the files that were left out."""

    files: dict[int, Path]
    notes: list[str]
    time_axis: TimeAxis


def find_checkpoints(path: Path, model: nn.Module) -> Checkpoints:
    if not path.exists():
        raise AtlasError(f"The checkpoints {path} do not exist. Give a checkpoint file or a folder of them.")
    paths = _candidates(path)
    if not paths:
        raise AtlasError(f"{path} holds no checkpoints (files ending in {listing(SUFFIXES)}).")

    by_epoch, time_axis = _numbered(paths)
    files = {epoch: _one_of(epoch, same, model) for epoch, same in by_epoch.items()}
    notes = []
    for file in (file for file in paths if not any(file in same for same in by_epoch.values())):
        try:
            weights, epoch = identify(file, model)
        except UnreadableCheckpoint as error:
            if len(paths) == 1:
                raise
            notes.append(str(error))
            continue
        if any(_digest_or_none(other, model) == weights for other in files.values()):
            continue
        if epoch is None and not by_epoch:
            epoch = max(files, default=-1) + 1
            if len(paths) > 1:
                notes.append(f"{file.name} has no epoch number, and is shown as epoch {epoch}.")
        if epoch is None or epoch in files:
            notes.append(f"{file.name} was left out: its name gives no epoch. Rename it as in epoch_12.pth.")
        else:
            files[epoch] = file
    return Checkpoints(dict(sorted(files.items())), notes, time_axis)


def _candidates(path: Path) -> list[Path]:
    saved = any((path / name).exists() for name in ("config.json", ADAPTER_CONFIG)) and not _listed(path, True)
    return [path] if path.is_file() or saved else _listed(path, any(map(_is_trainers, _listed(path, True))))


def _is_trainers(path: Path) -> bool:
    return path.is_dir() and re.fullmatch(r"checkpoint-\d+", path.name) is not None


def saved_classes(path: Path | None) -> list[str] | None:
    """The classes of the head that transformers or PEFT saved there. An adapter knows only how many there are."""
    if path is None or not path.is_dir():
        return None
    folders = [folder for folder in _candidates(path) if folder.is_dir()]
    for config in (folder / "config.json" for folder in (*reversed(folders), path)):
        with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
            names = json.loads(config.read_bytes())["id2label"]
            return [str(names[key]) for key in sorted(names, key=int)]
    count = next(filter(None, map(head_size, folders)), None)
    return [f"LABEL_{index}" for index in range(count)] if count else None


def identify(path: Path, model: nn.Module) -> tuple[str, int | None]:
    """The fingerprint of a checkpoint's weights and the epoch that it states. Read again only if it changed."""

    def compute() -> str:
        weights = read_weights(path, model)
        return json.dumps([weights_digest(weights.state), weights.epoch])

    try:
        stats = [file.stat() for file in (weight_files(path) if path.is_dir() else [path])]
    except OSError as error:
        raise UnreadableCheckpoint(f"{path.name} cannot be read: {error.strerror}.") from error
    version = [(stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for stat in stats]
    fitted_to = [getattr(model, "name_or_path", None), list(model.state_dict())]
    weights, epoch = json.loads(derived(["checkpoint", path.resolve(), version, fitted_to], compute))
    return weights, epoch


def _digest_or_none(path: Path, model: nn.Module) -> str | None:
    try:
        return identify(path, model)[0]
    except UnreadableCheckpoint:
        return None


def _listed(folder: Path, folders_only: bool = False) -> list[Path]:
    return [
        path
        for path in sorted(folder.iterdir())
        if not _NOT_WEIGHTS.search(path.name)
        and (weight_files(path) if path.is_dir() else path.name.lower().endswith(SUFFIXES) and not folders_only)
    ]


def _stem(path: Path) -> str:
    return next((path.name[: -len(end)] for end in SUFFIXES if path.name.lower().endswith(end)), path.name)


def _numbered(paths: list[Path]) -> tuple[dict[int, list[Path]], TimeAxis]:
    """By epoch; by step where an epoch was saved at several; else by the number that varies among the names."""
    epochs = {path: int(found[1] or found[2]) for path in paths if (found := _EPOCH.search(_stem(path)))}
    steps = {path: int(found[1]) for path in paths if (found := _STEP.search(_stem(path)))}
    steps |= {path: int(path.name.partition("-")[2]) for path in paths if _is_trainers(path)}
    numbers = steps if len(set(steps.values())) > len(set(epochs.values())) else epochs
    if not numbers:
        digits = {path: _NUMBER.findall(_stem(path)) for path in paths if not _COPY.search(_stem(path))}
        digits = {path: found for path, found in digits.items() if found}
        if len(digits) == 1:  # alone, the 18 of resnet18.pth is no epoch
            digits = {path: found for path, found in digits.items() if re.search(r"(^|[_=-])\d+$", _stem(path))}
        places = range(-1, -1 - min(map(len, digits.values()), default=0), -1)
        place = max(places, key=lambda place: len({found[place] for found in digits.values()}), default=-1)
        numbers = {path: int(found[place]) for path, found in digits.items()}
    grouped = defaultdict(list)
    for path, number in numbers.items():
        grouped[number].append(path)
    return grouped, "step" if numbers is steps else "epoch"


def _one_of(epoch: int, paths: list[Path], model: nn.Module) -> Path:
    originals = [path for path in paths if not _COPY.search(_stem(path))] or paths
    if len(originals) > 1 and len({_digest_or_none(path, model) for path in originals}) > 1:
        raise AtlasError(
            f"{listing(path.name for path in originals)} are all number {epoch} but hold different weights. "
            "Keep each training's checkpoints in a folder of its own."
        )
    return originals[0]
