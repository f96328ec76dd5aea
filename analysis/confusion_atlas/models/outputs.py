"""What a model's outputs mean: whether they are logits, and which class each belongs to."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import torch
from torch import nn
from torch.utils._python_dispatch import TorchDispatchMode

from confusion_atlas.probing.capture import Inputs, evaluating, run_model
from confusion_atlas.runs.folder import imagenet_names
from confusion_atlas.values.scores import LEAST_PROBABILITY

Ending = Literal["logits", "softmax", "sigmoid", "one sigmoid"]
"""The last thing that a model does to its scores. ``one sigmoid`` is a single output for two classes."""

FLOAT32_ROUNDING = 1e-4
HALF_ROUNDING = 0.01
"""How far rounding can move a probability or their sum. bfloat16 keeps eight bits, so its steps below 1 are 0.004."""
MIN_IMAGENET_MATCH = 0.9
"""The share of ImageNet's names that its outputs must have in place. Libraries spell a few of them differently."""


@dataclass(frozen=True)
class Outputs:
    """``columns`` gives the output of each of the dataset's classes, where those are not simply all in order."""

    ending: Ending = "logits"
    columns: tuple[int, ...] | None = None

    def logits(self, scores: torch.Tensor) -> torch.Tensor:
        """(samples, classes) logits, from what ``run_model`` gives. That puts zeros before a single output."""
        if self.ending == "sigmoid":
            scores = scores.logit(eps=1e-7)
        elif self.ending == "softmax":
            scores = scores.clamp(min=LEAST_PROBABILITY).log()
        elif self.ending == "one sigmoid":
            positive = scores[:, 1:]
            scores = torch.cat([1 - positive, positive], 1).clamp(min=LEAST_PROBABILITY).log()
        return scores if self.columns is None else scores[:, self.columns]


class _LastSigmoid(TorchDispatchMode):
    """Sees a sigmoid however it is called: as a module, a function or a method, and in TorchScript."""

    result: torch.Tensor | None = None

    def __torch_dispatch__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = function(*args, **(kwargs or {}))
        if function in (torch.ops.aten.sigmoid.default, torch.ops.aten.sigmoid_.default):
            self.result = result
        return result


def find_ending(model: nn.Module, inputs: Inputs) -> Ending:
    """What the model ends in. Early in a training, logits may all lie between 0 and 1, so a sigmoid has to be seen."""
    with evaluating(model):
        scores = run_model(model, inputs)
        if scores is None or not ((scores >= 0) & (scores <= 1)).all():
            return "logits"
        with _LastSigmoid() as last_sigmoid:
            run_model(model, inputs)
    if last_sigmoid.result is not None and last_sigmoid.result.numel() in (scores.numel(), len(scores)):
        sigmoids = last_sigmoid.result.reshape(len(scores), -1).float()
        width = sigmoids.shape[1]
        if torch.allclose(sigmoids, scores[:, -width:], atol=HALF_ROUNDING):
            return "one sigmoid" if width == 1 else "sigmoid"
    return "softmax" if _rows_sum_to_one(scores) else "logits"


def _rows_sum_to_one(scores: torch.Tensor) -> bool:
    is_half_precision = torch.equal(scores, scores.bfloat16().float()) or torch.equal(scores, scores.half().float())
    tolerance = HALF_ROUNDING if is_half_precision else FLOAT32_ROUNDING
    return bool(((scores.sum(1) - 1).abs() <= tolerance).all())


def match_outputs(classes: Sequence[str], outputs: Sequence[str]) -> list[int | None]:
    """Each class's output, by its whole name, else by one of its synonyms, or by its WordNet id.

    It is ``None`` where no output matches, where several do, and where another class has the same output.
    """
    synonyms = [[_normalised(synonym) for synonym in output.split(",")] for output in outputs]
    whole_names = [[_normalised(output)] for output in outputs]
    wordnet_ids = [[wordnet_id] for wordnet_id in imagenet_names()] if _are_imagenet(synonyms) else []
    columns_named = _columns_by_name(wordnet_ids) | _columns_by_name(synonyms) | _columns_by_name(whole_names)
    columns = []
    for name in classes:
        leading_id = name.partition("-")[0]  # as in n02085620-Chihuahua
        matches = columns_named.get(_normalised(name)) or columns_named.get(leading_id, set())
        columns.append(min(matches) if len(matches) == 1 else None)
    return [column if columns.count(column) == 1 else None for column in columns]


def _are_imagenet(synonyms: list[list[str]]) -> bool:
    """Whether outputs with these synonyms are ImageNet's classes, in its order."""
    first_names = [_normalised(name.split(",")[0]) for name in imagenet_names().values()]
    if len(synonyms) != len(first_names):
        return False
    in_place = sum(name in names for name, names in zip(first_names, synonyms, strict=True))
    return in_place > MIN_IMAGENET_MATCH * len(first_names)


def _columns_by_name(names_of_columns: list[list[str]]) -> dict[str, set[int]]:
    columns = defaultdict(set)
    for column, names in enumerate(names_of_columns):
        for name in names:
            columns[name].add(column)
    return dict(columns)


def _normalised(name: str) -> str:
    return re.sub(r"[\s_-]+", " ", name.casefold()).strip()
