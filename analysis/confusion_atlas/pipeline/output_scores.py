"""The model's own output, reduced batch by batch on its device to what a run keeps of it."""

import numpy as np
import torch

from confusion_atlas.pipeline.probes import Diverged
from confusion_atlas.pipeline.targets import Targets
from confusion_atlas.values.frames import OUTPUT, Confusions, Frame, FrameKey
from confusion_atlas.values.scores import LEAST_PROBABILITY, TOP_CLASSES, Scores


class OutputScores:
    """Give it every batch's logits in the order of the data. Its results are in the order of ``targets``."""

    def __init__(self, targets: Targets, device: torch.device) -> None:
        assert targets.of_output is not None
        self.targets, self._of_output = targets, torch.from_numpy(targets.of_output).to(device)
        self._labels = torch.from_numpy(np.append(targets.labels, 0)).to(device)
        self._batches: list[tuple[torch.Tensor, ...]] = []

    def add(self, logits: torch.Tensor, rows: torch.Tensor) -> None:
        logs, true = logits.log_softmax(1), self._labels[rows, None]
        predicted = self._of_output[logits.argmax(1, keepdim=True)]
        if self.targets.name is not None:  # a group is as likely as its classes together
            groups = logs.new_zeros(len(logs), len(self.targets.classes)).index_add_(1, self._of_output, logs.exp())
            logs = groups.clamp(min=LEAST_PROBABILITY).log()
        best, top = logs.topk(min(TOP_CLASSES, logs.shape[1]))
        own, rival = logs.gather(1, true), torch.where(top[:, :1] == true, best[:, 1:2], best[:, :1])
        numbers = torch.cat(
            [logs.gather(1, predicted).exp(), own.exp(), (own - rival).clamp(-1e30, 1e30), best.exp()], 1
        )
        self._batches.append((torch.cat([predicted, top], 1), numbers))

    def frames(self, epoch: int) -> list[Frame]:
        """Of the fitting rows and then of each split, so that together they cover ``targets`` in order."""
        targets = self.targets
        classes, numbers = (torch.cat(parts).cpu().numpy()[targets.order] for parts in zip(*self._batches, strict=True))
        if not np.isfinite(numbers).all():
            raise Diverged("The model's output")
        scores = Scores(numbers[:, 1], numbers[:, 2], classes[:, 1:], numbers[:, 3:])
        return [
            Frame(
                FrameKey(epoch, OUTPUT, None, split),
                Confusions.of(len(targets.classes), targets.labels[rows], classes[rows, 0]),
                classes[rows, 0],
                numbers[rows, 0],
                scores=scores.take(rows),
            )
            for split, rows in targets.parts.items()
        ]
