"""The model's own output, reduced batch by batch on its device to what a run keeps of it."""

import numpy as np
import torch

from confusion_atlas.pipeline.probes import Diverged
from confusion_atlas.pipeline.targets import Targets
from confusion_atlas.values.frames import OUTPUT, Confusions, Frame, FrameKey
from confusion_atlas.values.scores import LEAST_PROBABILITY, TOP_CLASSES, Scores

_LARGEST_MARGIN = 1e30
"""A model may mask a class with a logit of minus infinity. That margin must not read as a divergence."""


class OutputScores:
    """Give it every batch's logits. Its results are in the order of ``targets``."""

    def __init__(self, targets: Targets, device: torch.device) -> None:
        assert targets.class_of_output is not None
        self.targets = targets
        self._class_of_output = torch.from_numpy(targets.class_of_output).to(device)
        self._labels = torch.from_numpy(np.append(targets.labels, 0)).to(device)  # with one for the spare row
        self._columns: dict[str, torch.Tensor] = {}

    def add(self, logits: torch.Tensor, rows: torch.Tensor) -> None:
        """Take the (samples, outputs) ``logits`` of the samples in these ``rows`` of the targets."""
        true = self._labels[rows, None]
        predicted = self._class_of_output[logits.argmax(1, keepdim=True)]
        log_probabilities = self._log_probabilities(logits)
        # Logits of few bits often tie, and topk breaks a tie otherwise than argmax does.
        likeliest = predicted if self.targets.name is None else log_probabilities.argmax(1, keepdim=True)
        top_count = min(TOP_CLASSES, log_probabilities.shape[1])
        top_classes = log_probabilities.scatter(1, likeliest, torch.inf).topk(top_count).indices
        top_logs = log_probabilities.gather(1, top_classes)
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
            # Small tensors that are kept from each batch would pin the heap between the batches' large ones.
            if name not in self._columns:
                self._columns[name] = values.new_empty(len(self._labels), *values.shape[1:])
            self._columns[name][rows] = values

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
        columns = {name: values[:-1].cpu().numpy() for name, values in self._columns.items()}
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
