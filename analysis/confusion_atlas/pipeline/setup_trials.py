"""Running the model on a few samples under any preprocessing, for the set-up check."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np
import torch
from torch import nn

from confusion_atlas.datasets.batched import BatchedSamples
from confusion_atlas.datasets.images import ImageSamples, prepare_images
from confusion_atlas.datasets.samples import Inputs, Samples
from confusion_atlas.pipeline.measurer import batch_size_for
from confusion_atlas.pipeline.probes import Diverged
from confusion_atlas.pipeline.subject import Subject
from confusion_atlas.probing.capture import Capture, run_model
from confusion_atlas.values.preprocessing import Preprocessing

LOWEST_LOG_PROBABILITY = -30.0
"""A masked class has minus infinity, and one such sample would outweigh all others in a mean."""

BATCH_NORM_IMAGES = 32
"""Each has hundreds of pixels, so few are needed for the statistics of a first layer."""


class Trials:
    """The model's answers for held-out samples. Each is computed once. Use it while ``evaluating``.

    ``given`` is the preprocessing that the analysis would use, and ``None`` for texts.
    """

    def __init__(self, subject: Subject) -> None:
        self.subject = subject
        self.labels = subject.data.val.labels
        self.given = subject.data.val.preprocessing if isinstance(subject.data.val, ImageSamples) else None
        self.batch_size = batch_size_for(subject)
        self._capture = Capture(subject.model.module, [], subject.device)
        self._answers: dict[Preprocessing | None, dict[int, np.ndarray]] = {}

    def log_probabilities(self, rows: np.ndarray, preprocessing: Preprocessing | None = None) -> np.ndarray:
        """Shaped (rows, classes), under the given preprocessing unless another is named."""
        preprocessing = preprocessing or self.given
        answers = self._answers.setdefault(preprocessing, {})
        new_rows = np.setdiff1d(rows, list(answers))
        if len(new_rows):
            computed = self._run(self._held_out_batches(new_rows, preprocessing))
            answers.update(zip(new_rows.tolist(), computed, strict=True))
        return np.stack([answers[row] for row in rows.tolist()])

    def hits(self, rows: np.ndarray, preprocessing: Preprocessing | None = None) -> np.ndarray:
        """Whether the model gets each of the rows right."""
        return self.log_probabilities(rows, preprocessing).argmax(1) == self.labels[rows]

    def training_log_probabilities(self, rows: np.ndarray) -> np.ndarray:
        """Shaped (rows, classes), for ascending rows of the training split."""
        return self._run(self._batches(self.subject.data.train, rows))

    def _run(self, batches: Iterator[Inputs]) -> np.ndarray:
        parts = []
        for inputs in batches:
            scores, _ = self._capture(inputs)
            assert scores is not None
            parts.append(self.subject.outputs.logits(scores).log_softmax(1).cpu().numpy())
        log_probabilities = np.concatenate(parts)
        if np.isnan(log_probabilities).any():
            raise Diverged("The model's output")
        return log_probabilities.clip(min=LOWEST_LOG_PROBABILITY)

    def _held_out_batches(self, rows: np.ndarray, preprocessing: Preprocessing | None) -> Iterator[Inputs]:
        samples = self.subject.data.val
        if preprocessing is None or not isinstance(samples, ImageSamples):
            return self._batches(samples, rows)
        if preprocessing.size == samples.preprocessing.size:
            return self._batches(replace(samples, preprocessing=preprocessing), rows)
        return self._batches(self._decoded_again(rows, preprocessing), np.arange(len(rows)))

    def _decoded_again(self, rows: np.ndarray, preprocessing: Preprocessing) -> Samples:
        """Those held-out images at another size. They come from their files, and stay out of the cache."""
        catalogue = self.subject.catalogue
        assert catalogue is not None
        position = {id_: index for index, id_ in enumerate(catalogue.val.ids)}
        images = catalogue.val.take(np.array([position[self.subject.data.val.ids[row]] for row in rows]))
        few = replace(catalogue, train=images.take(np.arange(1)), val=images)
        return prepare_images(few, preprocessing, cached=False).val

    def _batches(self, samples: Samples, rows: np.ndarray) -> Iterator[Inputs]:
        if isinstance(samples, BatchedSamples):
            yield from samples.take(rows).batches(self.batch_size, self.subject.device)
            return
        assert isinstance(samples, ImageSamples)
        for start in range(0, len(rows), self.batch_size):
            yield samples.inputs(rows[start : start + self.batch_size], self.subject.device)


class _Reached(Exception):
    """Ends a forward pass at the first batch norm."""


class FirstBatchNorm:
    """The statistics that a model's first batch norm stored in training. They tell what its inputs were like."""

    def __init__(self, subject: Subject, norm: nn.BatchNorm2d) -> None:
        assert isinstance(subject.data.train, ImageSamples)
        self._subject = subject
        self._norm = norm
        self._stored_mean, self._stored_variance = _statistics_of_training(norm)
        self._images = subject.data.train
        rows = np.unique(np.linspace(0, len(self._images.ids) - 1, BATCH_NORM_IMAGES).astype(int))
        self._pixels = self._images.pixels[self._images.rows[rows]]

    @classmethod
    def of(cls, subject: Subject) -> "FirstBatchNorm | None":
        """``None`` unless the model has a batch norm with statistics that can be watched."""
        norms = (module for module in subject.model.module.modules() if isinstance(module, nn.BatchNorm2d))
        norm = next(norms, None)
        if norm is None or norm.running_var is None or bool((norm.running_var == 1).all()):
            return None
        return cls(subject, norm)

    def mismatch(self, preprocessing: Preprocessing) -> float:
        """How far training images of the given size, so preprocessed, are from the stored statistics.

        It is the median over the channels of the symmetric Kullback-Leibler divergence between two normal
        distributions, and 0 if the model never calls the batch norm.
        """
        reached = []

        def stop(module: nn.Module, arguments: tuple[torch.Tensor, ...]) -> None:
            reached.append(arguments[0])
            raise _Reached

        inputs = replace(self._images, preprocessing=preprocessing).normalised(self._pixels, self._subject.device)
        with self._norm.register_forward_pre_hook(stop), suppress(_Reached):
            run_model(self._subject.model.module, inputs)
        if not reached:
            return 0.0
        activations = reached[0].float()
        mean = activations.mean((0, 2, 3))
        variance = activations.square().mean((0, 2, 3)) - mean.square()
        variance = variance.clamp(min=0) + self._norm.eps
        shift = (mean - self._stored_mean).square()
        divergence = (variance + shift) / self._stored_variance + (self._stored_variance + shift) / variance - 2
        return float(divergence.cpu().median()) / 2


def _statistics_of_training(norm: nn.BatchNorm2d) -> tuple[torch.Tensor, torch.Tensor]:
    """Each channel's mean and variance in the batches that the norm has seen.

    The stored ones are moving averages that start at 0 and 1. After few batches they are still near that, and would
    speak for whichever inputs are, so the share of the start is taken off.
    """
    assert norm.running_mean is not None and norm.running_var is not None
    mean = norm.running_mean.float()
    variance = norm.running_var.float()
    batches = 0 if norm.num_batches_tracked is None else int(norm.num_batches_tracked)
    if batches and norm.momentum:
        share_of_start = (1 - norm.momentum) ** batches
        if variance.min() >= share_of_start:  # or else it started from a pretrained model's
            mean = mean / (1 - share_of_start)
            variance = (variance - share_of_start) / (1 - share_of_start)
    return mean, variance + norm.eps
