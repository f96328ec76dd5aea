"""Reading a checkpoint without executing it, and fitting its weights to a model, wholly or not at all."""

import argparse
import pickle
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path, PosixPath, WindowsPath
from typing import Any

import numpy as np
import safetensors.torch
import torch
from torch import nn

from confusion_atlas.models.adapters import adapted_state, is_adapter
from confusion_atlas.values.digests import digest
from confusion_atlas.values.errors import AtlasError, listing

State = Mapping[str, torch.Tensor]

CONTAINERS = ("state_dict", "model_state_dict", "model", "model_state", "net", "network", "weights")
WRAPPERS = ("module", "_orig_mod")
_EMA = re.compile(r"(^|[._])ema([._]|$)", re.IGNORECASE)
_SCALAR = np.float64(0).__reduce__()[0]
_HARMLESS: list[Any] = [
    argparse.Namespace,
    PosixPath,
    WindowsPath,
    _SCALAR,
    (_SCALAR, "numpy.core.multiarray.scalar"),
    np.dtype,
    *{type(np.dtype(code)) for code in "?bhilqBHILQefd"},
]


class UnreadableCheckpoint(AtlasError):
    """The file is cut short or is no checkpoint at all."""


@dataclass(frozen=True)
class Weights:
    """``state`` has the model's own keys. ``epoch`` is the one that the file states, if it does."""

    state: State
    note: str | None = None
    epoch: int | None = None


def weights_digest(state: State) -> str:
    tensors = {key: value for key, value in state.items() if isinstance(value, torch.Tensor)}
    return digest(*(digest(tensors[key].detach().cpu().flatten().view(torch.uint8).numpy()) for key in sorted(tensors)))


def read_weights(path: Path, model: nn.Module) -> Weights:
    if path.is_dir():
        return Weights(_read_saved_pretrained(path, model))
    content = _read(path)
    states = _states(content, path)
    plain = [name for name in states if not _EMA.search(name)]
    chosen = (plain or list(states))[0]
    state, prefix = _fitted(states[chosen], model, path.name)
    both = any(_EMA.search(name) for name in [*content, *states[chosen]] if isinstance(name, str))
    kind = "EMA" if _EMA.search(f"{chosen}.{prefix}") else "plain"
    where = ".".join(filter(None, (chosen, prefix.rstrip(".")))) or "the top level"
    note = f"The checkpoints hold EMA weights. The {kind} ones, under {where}, were used." if both else None
    epoch = content.get("epoch")
    return Weights(state, note, int(epoch) if isinstance(epoch, int | np.integer) and epoch >= 0 else None)


def _read(path: Path) -> Any:
    try:
        if path.suffix == ".safetensors":
            return safetensors.torch.load_file(path)
        with torch.serialization.safe_globals(_HARMLESS):
            return torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:
        refused = re.search(r"GLOBAL (\S+)", str(error)) if isinstance(error, pickle.UnpicklingError) else None
        if "TorchScript" in str(error):
            raise AtlasError(
                f"{path.name} is a TorchScript archive, which is code. Give a function that returns "
                "torch.jit.load(path) as the model, and no checkpoints."
            ) from error
        if refused:
            raise AtlasError(
                f"{path.name} holds a pickled object ({refused[1]}), and opening it could run code. "
                "Save the weights alone: torch.save(model.state_dict(), path)"
            ) from error
        raise UnreadableCheckpoint(
            f"{path.name} cannot be read: it is cut short, still being written, or no checkpoint. "
            "Replace it and run the command again."
        ) from error


def _read_saved_pretrained(folder: Path, model: nn.Module) -> State:
    """A folder written by transformers, which renames some keys as it saves and loads."""
    if is_adapter(folder):
        try:
            return _fitted(adapted_state(folder, model), model, folder.name)[0]
        except safetensors.SafetensorError as error:
            raise UnreadableCheckpoint(f"{folder.name} cannot be read: {error}") from error
    if not hasattr(model, "from_pretrained") or not (folder / "config.json").exists():
        return read_weights(next(iter(weight_files(folder))), model).state
    try:
        loaded, report = type(model).from_pretrained(folder, output_loading_info=True)  # type: ignore[attr-defined]
    except Exception as error:
        raise UnreadableCheckpoint(f"{folder.name} cannot be read: {error}") from error
    state = {key: value for key, value in loaded.state_dict().items() if key not in report["missing_keys"]}
    return _fitted(state, model, folder.name)[0]


def weight_files(folder: Path) -> list[Path]:
    patterns = ("adapter_model.safetensors", "adapter_model.bin", "model*.safetensors", "pytorch_model*.bin")
    return next((files for pattern in patterns if (files := sorted(folder.glob(pattern)))), [])


def _is_state(value: object) -> bool:
    return isinstance(value, Mapping) and any(isinstance(item, torch.Tensor) for item in value.values())


def _states(content: Any, path: Path) -> dict[str, State]:
    if isinstance(content, Mapping):
        names = [*CONTAINERS, *(name for name in content if isinstance(name, str) and _EMA.search(name))]
        nested = {name: content[name] for name in names if _is_state(content.get(name))}
        if nested or _is_state(content):
            bare = {"": content} if _is_state(content) and not set(nested) & set(CONTAINERS) else {}
            return {**bare, **nested}
    found = f"the entries {listing(content)}" if isinstance(content, Mapping) else f"a {type(content).__name__}"
    raise AtlasError(
        f"{path.name} holds {found}, and no weights. Save a state dict, bare or under one of: {listing(CONTAINERS, 3)}."
    )


def _plain(key: str) -> str:
    return ".".join(part for part in key.split(".") if part not in WRAPPERS)


def _fitted(state: State, model: nn.Module, name: str) -> tuple[State, str]:
    """``state`` under the model's keys, and the prefix that it had."""
    wanted = model.state_dict()
    # Wrappers' names are dropped on both sides, unless that makes two of the model's own keys equal.
    respell = _plain if len(set(map(_plain, wanted))) == len(wanted) else lambda key: key.replace("_orig_mod.", "")
    own = {respell(key): key for key in wanted}
    given = {respell(key): value for key, value in state.items() if isinstance(value, torch.Tensor)}
    prefixes = {key[:at] for key in given for at in range(1, len(key)) if key[at - 1] == "." and key[at:] in own}

    def under(prefix: str) -> dict[str, torch.Tensor]:
        return {key[len(prefix) :]: value for key, value in given.items() if key.startswith(prefix)}

    prefix = min(
        {"", *prefixes},
        key=lambda prefix: (len(under(prefix).keys() ^ own.keys()), bool(_EMA.search(prefix)), prefix),
    )
    found = under(prefix)
    fitted = {own[key]: value for key, value in found.items() if key in own}
    # safetensors stores tied weights once.
    tied = {wanted[key].data_ptr(): value for key, value in fitted.items()}
    fitted |= {
        key: tied[value.data_ptr()] for key, value in wanted.items() if key not in fitted and value.data_ptr() in tied
    }

    missing, extra = [key for key in wanted if key not in fitted], [key for key in found if key not in own]
    if missing or extra:
        lacks = [f"it lacks {listing(missing, 4)}"] if missing else []
        has = [f"the model has no {listing(extra, 4)}"] if extra else []
        raise AtlasError(
            f"{name} does not fit the model: {'; '.join(lacks + has)}. Give the model that it was saved from."
        )
    misshapen = [
        f"{key} is {_shape(fitted[key])} in the file and {_shape(value)} in the model"
        for key, value in wanted.items()
        if fitted[key].shape != value.shape
    ]
    if misshapen:
        raise AtlasError(
            f"{name} does not fit the model: {listing(misshapen, 2)}. "
            "Build the model as it was trained, passing its arguments with --model-arg NAME=VALUE."
        )
    return fitted, prefix


def _shape(tensor: torch.Tensor) -> str:
    return "×".join(map(str, tensor.shape)) or "a scalar"
