"""Reading a checkpoint without executing it, and fitting its weights to a model, wholly or not at all."""

import argparse
import pickle
import re
import threading
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath, PureWindowsPath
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
"""The entries under which training scripts save a state dict."""
WRAPPERS = ("module", "_orig_mod")
"""What DataParallel and torch.compile add to the keys."""
_EMA = re.compile(r"(^|[._])ema([._]|$)", re.IGNORECASE)
_NUMPY_SCALAR = np.float64(0).__reduce__()[0]
_PATH_CLASSES = [
    (pure_class, f"{module}.{name}")
    for pure_class in (PurePosixPath, PureWindowsPath)
    for name in (pure_class.__name__, pure_class.__name__.removeprefix("Pure"))
    for module in ("pathlib", "pathlib._local")  # the second is Python 3.13's
]
"""A path is read as a pure one, which can be built on any system."""
_HARMLESS_TO_UNPICKLE: list[Any] = [
    argparse.Namespace,
    *_PATH_CLASSES,
    _NUMPY_SCALAR,
    (_NUMPY_SCALAR, "numpy.core.multiarray.scalar"),  # its name in files that NumPy 1 wrote
    np.dtype,
    *{type(np.dtype(code)) for code in "?bhilqBHILQefd"},  # booleans, integers and floats
]
_unpickling = threading.Lock()
"""torch has one list of harmless classes for all threads, and takes ours off it when a reading ends."""


class UnreadableCheckpoint(AtlasError):
    """The file is cut short or is no checkpoint at all."""


@dataclass(frozen=True)
class Weights:
    """``state`` has the model's own keys. ``epoch`` is the one that the file states, if it does."""

    state: State
    note: str | None = None
    epoch: int | None = None


def weights_digest(state: State) -> str:
    """A fingerprint of the tensors' bytes, in the order of their keys."""
    tensors = [state[key] for key in sorted(state) if isinstance(state[key], torch.Tensor)]
    return digest(*map(_tensor_digest, tensors))


def _tensor_digest(tensor: torch.Tensor) -> str:
    return digest(tensor.detach().cpu().flatten().view(torch.uint8).numpy())


def read_weights(path: Path, model: nn.Module) -> Weights:
    """The weights in a checkpoint file or folder. An exponential moving average (EMA) is taken only if it is alone."""
    if path.is_dir():
        return Weights(_read_folder(path, model))
    content = _read_file(path)
    state_dicts = _state_dicts(content, path)
    plain_entries = [entry for entry in state_dicts if not _EMA.search(entry)]
    entry = (plain_entries or list(state_dicts))[0]
    state, prefix = _fit(state_dicts[entry], model, path.name)
    holds_ema = any(isinstance(name, str) and _EMA.search(name) for name in [*content, *state_dicts[entry]])
    note = _ema_note(entry, prefix) if holds_ema else None
    return Weights(state, note, _stated_epoch(content))


def _ema_note(entry: str, prefix: str) -> str:
    place = f"{entry}.{prefix}".strip(".")
    kind = "EMA" if _EMA.search(place) else "plain"
    return f"The checkpoints hold EMA weights. The {kind} ones, under {place or 'the top level'}, were used."


def _stated_epoch(content: Mapping[str, Any]) -> int | None:
    epoch = content.get("epoch")
    return int(epoch) if isinstance(epoch, int | np.integer) and epoch >= 0 else None


def _read_file(path: Path) -> Any:
    try:
        if path.suffix == ".safetensors":
            return safetensors.torch.load_file(path)
        with _unpickling, torch.serialization.safe_globals(_HARMLESS_TO_UNPICKLE):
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


def _read_folder(folder: Path, model: nn.Module) -> State:
    """The weights that transformers or PEFT wrote. They read them too, as they rename some keys on the way."""
    if is_adapter(folder):
        try:
            state = adapted_state(folder, model)
        except safetensors.SafetensorError as error:
            raise UnreadableCheckpoint(f"{folder.name} cannot be read: {error}") from error
        return _fit(state, model, folder.name)[0]
    if not hasattr(model, "from_pretrained") or not (folder / "config.json").exists():
        files = weight_files(folder)
        if not files:
            raise UnreadableCheckpoint(f"{folder.name} holds no weights. Give a checkpoint file or a folder of them.")
        return read_weights(files[0], model).state
    try:
        loaded, report = type(model).from_pretrained(folder, output_loading_info=True)  # type: ignore[attr-defined]
    except Exception as error:
        raise UnreadableCheckpoint(f"{folder.name} cannot be read: {error}") from error
    state = {key: tensor for key, tensor in loaded.state_dict().items() if key not in report["missing_keys"]}
    return _fit(state, model, folder.name)[0]


def weight_files(folder: Path) -> list[Path]:
    """The files in which transformers or PEFT saved weights there. A large model has several."""
    for pattern in ("adapter_model.safetensors", "adapter_model.bin", "model*.safetensors", "pytorch_model*.bin"):
        if files := sorted(folder.glob(pattern)):
            return files
    return []


def _is_state_dict(value: object) -> bool:
    return isinstance(value, Mapping) and any(isinstance(item, torch.Tensor) for item in value.values())


def _state_dicts(content: Any, path: Path) -> dict[str, State]:
    """The state dicts in a file's content by their entries, the likeliest first. The top level's entry is empty."""
    state_dicts: dict[str, State] = {}
    if isinstance(content, Mapping):
        containers = [name for name in CONTAINERS if _is_state_dict(content.get(name))]
        averages = [name for name in content if isinstance(name, str) and _EMA.search(name)]
        if not containers and _is_state_dict(content):
            state_dicts[""] = content
        state_dicts |= {name: content[name] for name in containers + averages if _is_state_dict(content[name])}
    if not state_dicts:
        held = f"the entries {listing(content)}" if isinstance(content, Mapping) else f"a {type(content).__name__}"
        raise AtlasError(
            f"{path.name} holds {held}, and no weights. "
            f"Save a state dict, bare or under one of: {listing(CONTAINERS, 3)}."
        )
    return state_dicts


def _fit(state: State, model: nn.Module, file_name: str) -> tuple[State, str]:
    """``state`` under the model's keys, and the prefix that its own keys had."""
    wanted = model.state_dict()
    # Wrappers' names are dropped on both sides, unless that makes two of the model's own keys equal.
    keys_stay_distinct = len(set(map(_without_wrappers, wanted))) == len(wanted)
    respell = _without_wrappers if keys_stay_distinct else _without_compile_wrapper
    model_keys = {respell(key): key for key in wanted}
    saved = {respell(key): tensor for key, tensor in state.items() if isinstance(tensor, torch.Tensor)}

    prefix = _best_prefix(saved, set(model_keys))
    saved = _under(prefix, saved)
    fitted = {model_keys[key]: tensor for key, tensor in saved.items() if key in model_keys}
    fitted |= _tied_weights(fitted, wanted)
    unexpected = [key for key in saved if key not in model_keys]
    _refuse_misfit(fitted, wanted, unexpected, file_name)
    return fitted, prefix


def _without_wrappers(key: str) -> str:
    return ".".join(part for part in key.split(".") if part not in WRAPPERS)


def _without_compile_wrapper(key: str) -> str:
    return key.replace("_orig_mod.", "")


def _best_prefix(saved: State, model_keys: set[str]) -> str:
    """The prefix under which the saved keys differ least from the model's, as ``net.`` does in a LightningModule's."""
    prefixes = {""}
    for key in saved:
        for dot in re.finditer(r"\.", key):
            if key[dot.end() :] in model_keys:
                prefixes.add(key[: dot.end()])

    def badness(prefix: str) -> tuple[int, bool, str]:
        differing_keys = _under(prefix, saved).keys() ^ model_keys
        return len(differing_keys), _EMA.search(prefix) is not None, prefix

    return min(prefixes, key=badness)


def _under(prefix: str, state: State) -> dict[str, torch.Tensor]:
    return {key.removeprefix(prefix): tensor for key, tensor in state.items() if key.startswith(prefix)}


def _tied_weights(fitted: State, wanted: State) -> dict[str, torch.Tensor]:
    """The lacking weights that share their memory in the model with a fitted one. safetensors stores those once."""
    by_address = {wanted[key].data_ptr(): tensor for key, tensor in fitted.items()}
    lacking = {key: tensor.data_ptr() for key, tensor in wanted.items() if key not in fitted}
    return {key: by_address[address] for key, address in lacking.items() if address in by_address}


def _refuse_misfit(fitted: State, wanted: State, unexpected: list[str], file_name: str) -> None:
    missing = [key for key in wanted if key not in fitted]
    differences = []
    if missing:
        differences.append(f"it lacks {listing(missing, 4)}")
    if unexpected:
        differences.append(f"the model has no {listing(unexpected, 4)}")
    if differences:
        raise AtlasError(
            f"{file_name} does not fit the model: {'; '.join(differences)}. Give the model that it was saved from."
        )
    misshapen = [
        f"{key} is {_shape_text(fitted[key])} in the file and {_shape_text(tensor)} in the model"
        for key, tensor in wanted.items()
        if fitted[key].shape != tensor.shape
    ]
    if misshapen:
        raise AtlasError(
            f"{file_name} does not fit the model: {listing(misshapen, 2)}. "
            "Build the model as it was trained, passing its arguments with --model-arg NAME=VALUE."
        )


def _shape_text(tensor: torch.Tensor) -> str:
    return "×".join(map(str, tensor.shape)) or "a scalar"
