"""Telling a batch's labels from the model's inputs."""

import inspect
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import nn

from confusion_atlas.datasets.samples import Inputs
from confusion_atlas.importers.labels import refuse_multi_label
from confusion_atlas.values.errors import AtlasError, listing

LABEL_KEYS = ("label", "labels", "target", "targets", "y")
INPUT_KEYS = ("image", "images", "img", "pixel_values", "input", "inputs", "x", "input_ids")
IGNORE_INDEX = -100
"""The label that PyTorch's losses ignore."""
IGNORED = (IGNORE_INDEX, -1)

_SUM_TOLERANCE = 0.02
"""Probabilities in bfloat16 have under three digits, so they sum to 1 only roughly."""


class Unpacker:
    """Gives a batch's inputs and labels. The first batch settles where the labels stand.

    ``blended`` says whether any labels so far were mixed from several classes.
    """

    def __init__(self, model: nn.Module) -> None:
        self._parameter_names, self._required_count = _parameters(model)
        self._label_place: int | None = None
        self.blended = False
        self.notes: list[str] = []

    def __call__(self, batch: Any) -> tuple[Inputs, np.ndarray]:
        if isinstance(batch, Mapping):
            return self._unpack_dict(batch)
        if not isinstance(batch, tuple | list) or len(batch) < 2:
            raise AtlasError("A batch holds no labels. The dataset must give (input, label) pairs or dicts.")
        if self._label_place is None:
            self._label_place = self._find_label_place(batch)
        labels = self._class_indices(batch[self._label_place])
        if isinstance(batch[0], Mapping):
            return self._inputs_by_name(batch[0]), labels
        return self._inputs_by_place(batch, self._label_place), labels

    def _unpack_dict(self, batch: Mapping[str, Any]) -> tuple[Inputs, np.ndarray]:
        label_key = next((key for key in LABEL_KEYS if key in batch), None)
        if label_key is None:
            raise AtlasError(
                f"A batch has the keys {listing(batch)}, and no label. Name it one of: {listing(LABEL_KEYS)}."
            )
        others = {name: value for name, value in batch.items() if name != label_key}
        return self._inputs_by_name(others), self._class_indices(batch[label_key])

    def _find_label_place(self, batch: Sequence[Any]) -> int:
        """The labels' place: behind the arguments that ``forward`` needs, unless only another entry can be labels."""
        possible = [place for place in range(1, len(batch)) if _may_be_labels(batch[place])]
        arguments = self._required_count if isinstance(batch[0], torch.Tensor) else 1
        behind_arguments = [place for place in possible if place >= arguments]
        if len(behind_arguments) > 1:
            self.notes.append(
                f"Several entries of a batch could be its labels. Entry {behind_arguments[0] + 1} of {len(batch)} was "
                "taken. In a dict, the entry called label is."
            )
        if behind_arguments:
            return behind_arguments[0]
        if possible:
            return possible[0]
        return min(max(arguments, 1), len(batch) - 1)  # the error then says what is wrong with that entry

    def _inputs_by_place(self, batch: Sequence[Any], label_place: int) -> Inputs:
        """The entries before the labels that ``forward`` takes, and as many of those behind them as it needs."""
        before = list(batch[0] if isinstance(batch[0], tuple | list) else batch[:label_place])
        taken = min(len(before), len(self._parameter_names))
        arguments = [*before, *batch[label_place + 1 :]][: max(self._required_count, taken, 1)]
        if not isinstance(arguments[0], torch.Tensor):
            raise AtlasError(f"A batch's input is a {type(arguments[0]).__name__}. Give tensors, or a dict of them.")
        named = zip(self._parameter_names, arguments, strict=False)
        tensors = {name: argument for name, argument in named if isinstance(argument, torch.Tensor)}
        return tensors if len(tensors) > 1 else arguments[0]

    def _inputs_by_name(self, batch: Mapping[str, Any]) -> Inputs:
        """The entries that the model's ``forward`` names, or else the one that is plainly the input."""
        tensors = {name: value for name, value in batch.items() if isinstance(value, torch.Tensor)}
        if named := {name: tensors[name] for name in self._parameter_names if name in tensors}:
            return named
        if len(tensors) == 1:
            return next(iter(tensors.values()))
        for key in INPUT_KEYS:
            if key in tensors:
                return tensors[key]
        raise AtlasError(
            f"It is unclear which of {listing(batch)} is the input. Name it as the model's forward() does."
        )

    def _class_indices(self, entry: Any) -> np.ndarray:
        """Each sample's class, from indices or from one-hot, smoothed or mixed rows."""
        labels = _as_array(entry)
        if labels.size == len(labels):
            labels = labels.ravel()
        if labels.ndim == 2 and _are_numbers(labels):
            refuse_multi_label(labels, "A batch's labels")
            if _are_probabilities(labels):
                self.blended |= _are_mixed(labels)
                labels = labels.argmax(1)
        if labels.ndim > 1:
            raise AtlasError(
                f"A batch's labels have the shape {labels.shape}. Give a class or a one-hot row for each sample."
            )
        if not _are_whole_numbers(labels) or not np.isin(labels[labels < 0], IGNORED).all():
            raise AtlasError(f"Labels must be class indices from 0, but a batch has: {listing(np.unique(labels), 4)}.")
        return labels.astype(np.int64)


def _as_array(values: Any) -> np.ndarray:
    if isinstance(values, torch.Tensor):
        if values.is_floating_point():
            values = values.float()  # NumPy has no bfloat16
        return values.detach().cpu().numpy()
    if isinstance(values, tuple | list) and len(values) and np.ndim(values[0]) > 0:
        raise AtlasError("A batch has several labels for each sample. Multi-label data has no confusion matrix.")
    return np.atleast_1d(values)


def _are_numbers(values: np.ndarray) -> bool:
    return values.dtype.kind in "iubf"


def _are_whole_numbers(values: np.ndarray) -> bool:
    return _are_numbers(values) and bool((values % 1 == 0).all())


def _are_probabilities(rows: np.ndarray) -> bool:
    return _are_numbers(rows) and bool((rows >= 0).all() and np.allclose(rows.sum(1), 1, atol=_SUM_TOLERANCE))


def _are_mixed(probabilities: np.ndarray) -> bool:
    """Whether some row favours a second class. Label smoothing leaves all the other classes equally likely."""
    ascending = np.sort(probabilities.astype(float), 1)
    return bool((ascending[:, -2] > ascending[:, 0] + 1e-4).any())


def _may_be_labels(entry: Any) -> bool:
    if not isinstance(entry, torch.Tensor | np.ndarray) or entry.ndim not in (1, 2):
        return False
    values = _as_array(entry)
    return _are_whole_numbers(values) if values.size == len(values) else _are_probabilities(values)


def _parameters(model: nn.Module) -> tuple[list[str], int]:
    """The names that ``forward`` takes, and how many of them it needs."""
    if hasattr(model, "get_base_model"):  # PEFT hands on what it does not name itself
        model = model.get_base_model()  # type: ignore[operator]
    if isinstance(model, torch.jit.ScriptModule):
        arguments = model.forward.schema.arguments[1:]  # type: ignore[attr-defined]
        required_count = sum(not argument.has_default_value() for argument in arguments)
        return [argument.name for argument in arguments], required_count
    parameters = [
        parameter
        for parameter in inspect.signature(model.forward).parameters.values()
        if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    ]
    required_count = sum(parameter.default is parameter.empty for parameter in parameters)
    return [parameter.name for parameter in parameters], required_count
