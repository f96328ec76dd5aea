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


@dataclass(frozen=True)
class Outputs:
    """``columns`` gives the output of each of the dataset's classes, where those are not simply all in order."""

    ending: Ending = "logits"
    columns: tuple[int, ...] | None = None

    def logits(self, scores: torch.Tensor) -> torch.Tensor:
        """From what ``run_model`` gives, which for a single score has a column of zeros before it."""
        if self.ending == "one sigmoid":
            scores = torch.cat([1 - scores[:, 1:], scores[:, 1:]], 1)
        if self.ending != "logits":
            scores = scores.logit(1e-7) if self.ending == "sigmoid" else scores.clamp(min=LEAST_PROBABILITY).log()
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
    """Early logits may all lie between 0 and 1 too, so a sigmoid has to be seen."""
    with evaluating(model):
        scores = run_model(model, inputs)
        if scores is None or not ((scores >= 0) & (scores <= 1)).all():
            return "logits"
        with _LastSigmoid() as watch:
            run_model(model, inputs)
    if watch.result is not None and watch.result.numel() in (scores.numel(), len(scores)):
        last = watch.result.reshape(len(scores), -1).float()
        if torch.allclose(last, scores[:, -last.shape[1] :], atol=0.01):
            return "one sigmoid" if last.shape[1] == 1 else "sigmoid"
    halved = torch.equal(scores, scores.bfloat16().float()) or torch.equal(scores, scores.half().float())
    return "softmax" if ((scores.sum(1) - 1).abs() <= (0.01 if halved else 1e-4)).all() else "logits"


def match_outputs(classes: Sequence[str], outputs: Sequence[str]) -> list[int | None]:
    """Each class's output, by its whole name, else by one of its synonyms, or by its WordNet id."""
    ids = imagenet_names()
    synonyms = [[_plain(part) for part in name.split(",")] for name in outputs]
    same = sum(_plain(name.split(",")[0]) in own for name, own in zip(ids.values(), synonyms, strict=False))
    of_imagenet = len(outputs) == len(ids) and same > 0.9 * len(ids)
    spellings = ([[_plain(name)] for name in outputs], synonyms, [[id_] for id_ in ids] if of_imagenet else [])
    places: dict[str, set[int]] = {}
    for spelling in reversed(spellings):
        found = defaultdict(set)
        for place, names in enumerate(spelling):
            for name in names:
                found[name].add(place)
        places |= found
    matches = (places.get(_plain(name)) or places.get(name.partition("-")[0], set()) for name in classes)
    columns = [next(iter(match)) if len(match) == 1 else None for match in matches]
    return [column if columns.count(column) == 1 else None for column in columns]


def _plain(name: str) -> str:
    return re.sub(r"[\s_-]+", " ", name.casefold()).strip()
