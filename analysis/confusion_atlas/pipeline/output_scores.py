"""The model's own output, reduced batch by batch on its device to what a run keeps of it."""

from collections import defaultdict

import numpy as np
import torch

from confusion_atlas.pipeline.probes import Diverged
from confusion_atlas.pipeline.targets import Targets
from confusion_atlas.values.frames import OUTPUT, Confusions, Frame, FrameKey
from confusion_atlas.values.scores import LEAST_PROBABILITY, TOP_CLASSES, Scores

_LARGEST_MARGIN = 1e30
"""A model may mask a class with a logit of minus infinity. That margin must not read as a divergence."""


class OutputScores:
    """Give it every batch's logits in the order of the data. Its results are in the order of ``targets``."""

    def __init__(self, targets: Targets, device: torch.device) -> None:
        assert targets.class_of_output is not None
        self.targets = targets
        self._class_of_output = torch.from_numpy(targets.class_of_output).to(device)
        self._labels = torch.from_numpy(np.append(targets.labels, 0)).to(device)  # with one for the spare row
        self._batches: dict[str, list[torch.Tensor]] = defaultdict(list)

    def add(self, logits: torch.Tensor, rows: torch.Tensor) -> None:
        """Take the (samples, outputs) ``logits`` of the samples in these ``rows`` of the targets."""
        true = self._labels[rows, None]
        predicted = self._class_of_output[logits.argmax(1, keepdim=True)]
        log_probabilities = self._log_probabilities(logits)
        top_logs, top_classes = log_probabilities.topk(min(TOP_CLASSES, log_probabilities.shape[1]))
        true_log = log_probabilities.gather(1, true)
        rival_log = torch.where(top_classes[:, :1] == true, top_logs[:, 1:2], top_logs[:, :1])
        columns = {
            "predicted": predicted[:, 0],
            "confidence": log_probabilities.gather(1, predicted).exp()[:, 0],
            "true_probability": true_log.exp()[:, 0],
            "margin": (true_log - rival_log).clamp(-_LARGEST_MARGIN, _LARGEST_MARGIN)[:, 0],
            "top_classes": top_classes,
            "top_probabilities": top_logs.exp(),
        }
        for name, values in columns.items():
            self._batches[name].append(values)

    def _log_probabilities(self, logits: torch.Tensor) -> torch.Tensor:
        """Shaped (samples, classes of the targets). A group is as likely as its classes together."""
        log_probabilities = logits.log_softmax(1)
        if self.targets.name is None:
            return log_probabilities
        groups = log_probabilities.new_zeros(len(logits), len(self.targets.classes))
        groups.index_add_(1, self._class_of_output, log_probabilities.exp())
        return groups.clamp(min=LEAST_PROBABILITY).log()

    def frames(self, epoch: int) -> list[Frame]:
        """The frames of the fitting rows and then of each split, so that together they cover ``targets`` in order."""
        targets = self.targets
        columns = {name: torch.cat(batches).cpu().numpy()[targets.order] for name, batches in self._batches.items()}
        if not all(np.isfinite(values).all() for values in columns.values()):
            raise Diverged("The model's output")
        scores = Scores(
            columns["true_probability"], columns["margin"], columns["top_classes"], columns["top_probabilities"]
        )
        frames = []
        for split, rows in targets.parts.items():
            predicted = columns["predicted"][rows]
            confusions = Confusions.of(len(targets.classes), targets.labels[rows], predicted)
            key = FrameKey(epoch, OUTPUT, None, split)
            frames.append(Frame(key, confusions, predicted, columns["confidence"][rows], scores=scores.take(rows)))
        return frames
