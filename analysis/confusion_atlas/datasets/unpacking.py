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
IGNORED = (-100, -1)


class Unpacker:
    """The first batch settles where the labels stand. ``blended`` says whether some were mixed from several classes."""

    def __init__(self, model: nn.Module) -> None:
        self._names, self._required = _parameters(model)
        self._place: int | None = None
        self.blended = False
        self.notes: list[str] = []

    def __call__(self, batch: Any) -> tuple[Inputs, np.ndarray]:
        if isinstance(batch, Mapping):
            key = next((key for key in LABEL_KEYS if key in batch), None)
            if key is None:
                raise AtlasError(
                    f"A batch has the keys {listing(batch)}, and no label. Name it one of: {listing(LABEL_KEYS)}."
                )
            others = {name: value for name, value in batch.items() if name != key}
            return self._by_name(others), self._labels(batch[key])
        if not isinstance(batch, tuple | list) or len(batch) < 2:
            raise AtlasError("A batch holds no labels. The dataset must give (input, label) pairs or dicts.")
        place = self._place = self._place or self._label_place(batch)
        labels = self._labels(batch[place])
        if isinstance(batch[0], Mapping):
            return self._by_name(batch[0]), labels
        before = list(batch[0] if isinstance(batch[0], tuple | list) else batch[:place])
        given = [*before, *batch[place + 1 :]][: max(self._required, min(len(before), len(self._names)), 1)]
        if not isinstance(given[0], torch.Tensor):
            raise AtlasError(f"A batch's input is a {type(given[0]).__name__}. Give tensors, or a dict of them.")
        named = {name: part for name, part in zip(self._names, given, strict=False) if isinstance(part, torch.Tensor)}
        return named if len(named) > 1 else given[0], labels

    def _label_place(self, batch: Sequence[Any]) -> int:
        """Behind the arguments that ``forward`` needs, unless only another entry can be the labels."""
        places = [place for place in range(1, len(batch)) if _may_be_labels(batch[place])]
        needed = self._required if isinstance(batch[0], torch.Tensor) else 1
        later = [place for place in places if place >= needed]
        if len(later) > 1:
            self.notes.append(
                f"Several entries of a batch could be its labels. Entry {later[0] + 1} of {len(batch)} was taken. "
                "In a dict, the entry called label is."
            )
        return (later or places or [min(max(needed, 1), len(batch) - 1)])[0]

    def _by_name(self, batch: Mapping[str, Any]) -> Inputs:
        """The entries that the model's ``forward`` names, or else the one that is plainly the input."""
        tensors = {name: value for name, value in batch.items() if isinstance(value, torch.Tensor)}
        if named := {name: tensors[name] for name in self._names if name in tensors}:
            return named
        key = next(iter(tensors)) if len(tensors) == 1 else next((key for key in INPUT_KEYS if key in tensors), None)
        if key is None:
            raise AtlasError(
                f"It is unclear which of {listing(batch)} is the input. Name it as the model's forward() does."
            )
        return tensors[key]

    def _labels(self, given: Any) -> np.ndarray:
        labels = _as_array(given)
        labels = labels.ravel() if labels.size == len(labels) else labels
        if labels.ndim == 2 and labels.dtype.kind in "iubf":
            refuse_multi_label(labels, "A batch's labels")
            if _are_shares(labels):
                # Smoothing leaves all the other classes equally likely, and mixing does not.
                ranked = np.sort(labels.astype(float), 1)
                self.blended |= bool((ranked[:, -2] > ranked[:, 0] + 1e-4).any())
                labels = labels.argmax(1)
        if labels.ndim > 1:
            raise AtlasError(
                f"A batch's labels have the shape {labels.shape}. Give a class or a one-hot row for each sample."
            )
        if labels.dtype.kind not in "iubf" or (labels % 1 != 0).any() or not np.isin(labels[labels < 0], IGNORED).all():
            raise AtlasError(f"Labels must be class indices from 0, but a batch has: {listing(np.unique(labels), 4)}.")
        return labels.astype(np.int64)


def _as_array(values: Any) -> np.ndarray:
    if isinstance(values, torch.Tensor):
        return (values.float() if values.is_floating_point() else values).detach().cpu().numpy()
    if isinstance(values, tuple | list) and any(np.ndim(part) for part in values[:1] if part is not None):
        raise AtlasError("A batch has several labels for each sample. Multi-label data has no confusion matrix.")
    return np.atleast_1d(values)


def _are_shares(rows: np.ndarray) -> bool:
    return bool((rows >= 0).all() and np.allclose(rows.sum(1), 1, atol=0.02))


def _may_be_labels(entry: Any) -> bool:
    if not isinstance(entry, torch.Tensor | np.ndarray) or entry.ndim not in (1, 2):
        return False
    values = _as_array(entry)
    if values.dtype.kind not in "iubf":
        return False
    return bool((values % 1 == 0).all()) if values.size == len(values) else _are_shares(values)


def _parameters(model: nn.Module) -> tuple[list[str], int]:
    """The names that ``forward`` takes, and how many of them it needs."""
    if hasattr(model, "get_base_model"):  # PEFT hands on what it does not name itself
        model = model.get_base_model()  # type: ignore[operator]
    if isinstance(model, torch.jit.ScriptModule):
        arguments = model.forward.schema.arguments[1:]  # type: ignore[attr-defined]
        return [own.name for own in arguments], sum(not own.has_default_value() for own in arguments)
    named = [
        own
        for own in inspect.signature(model.forward).parameters.values()
        if own.kind not in (own.VAR_POSITIONAL, own.VAR_KEYWORD)
    ]
    return [own.name for own in named], sum(own.default is own.empty for own in named)
