"""Testing a hypothesis: the model run again on changed samples of two classes."""

import base64
import io
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch

from confusion_atlas.datasets.batched import BatchedSamples
from confusion_atlas.datasets.images import ImageSamples, as_image, thumbnail
from confusion_atlas.datasets.samples import Inputs, Samples, each_tensor
from confusion_atlas.experiments.files import write_outcome
from confusion_atlas.experiments.image_changes import Canvas, canvas_of, changed, read_edit
from confusion_atlas.experiments.results import CHANGES, Effect, Outcome, Shown, hue_title
from confusion_atlas.experiments.stored import weights_of
from confusion_atlas.graphs.significance import paired_interval
from confusion_atlas.pipeline.subject import Subject
from confusion_atlas.probing.capture import batch_length, evaluating, run_model
from confusion_atlas.runs.folder import RunFolder
from confusion_atlas.runs.sample_index import sample_ids
from confusion_atlas.values.errors import AtlasError, unknown
from confusion_atlas.values.specs import Experiment

PAIRS_SHOWN = 6
"""An outcome keeps so many samples before and after, to be shown beside the confusion."""
BATCH_SIZE = 32
"""Small, since the model may share its device with a training."""

Change = Callable[[Inputs], Inputs]


@dataclass(frozen=True)
class Hypothesis:
    """An experiment that is ready to run. Each of its ``try_`` methods stores its outcome in the run, and returns it.

    The subject's model must have the weights of the experiment's epoch.
    """

    run: RunFolder
    subject: Subject
    experiment: Experiment

    def __post_init__(self) -> None:
        subject = self.subject
        if not subject.has_output or subject.targets.name is not None:
            raise AtlasError("Testing a hypothesis needs a model that predicts the run's classes.")
        if self.run.manifest.source.get("dataset") != subject.data.fingerprint:
            raise AtlasError("Testing a hypothesis needs the dataset that the run was made from, as it was then.")
        if self.experiment.split not in subject.targets.splits:
            raise unknown("split", self.experiment.split, subject.targets.splits)

    @property
    def sample_id(self) -> str:
        """The id of the experiment's sample."""
        return sample_ids(self.run, self.experiment.split, [self.experiment.sample])[0]

    def original(self) -> bytes:
        """The experiment's sample as the model reads it, as a PNG."""
        canvas = self._require_canvas()
        inputs = next(self._batches(self._sample_index()))
        file = io.BytesIO()
        as_image(canvas.pixels(inputs)[0]).save(file, "PNG")
        return file.getvalue()

    def try_named_change(self) -> Outcome:
        """The outcome of the change that the experiment names, on all images of both classes."""
        name, degrees = self.experiment.change, self.experiment.degrees
        title = hue_title(degrees) if name == "hue" else CHANGES[name]
        change = self._require_canvas().each_image(lambda pixels: changed(pixels, name, degrees))
        return self.try_on_both_classes(change, title)

    def try_edit(self, file: bytes) -> Outcome:
        """The outcome of an edited image in the place of the experiment's sample."""
        index = self._sample_index()
        image, had_transparency = read_edit(file)
        canvas = self._require_canvas()
        title = f"Your edit of {self.sample_id}"
        if had_transparency:
            title += ", with its transparent parts in grey"
        replace_image = canvas.each_image(lambda pixels: canvas.fit(image, pixels.shape))
        return self._store(title, [], self._before_and_after(index, replace_image))

    def try_on_both_classes(self, change: Change, title: str) -> Outcome:
        """The outcome of ``change`` on all samples of both classes, with its effect on each direction."""
        true, predicted = self.experiment.true, self.experiment.predicted
        of_either_class = np.isin(self._samples.labels[self._indices], (true, predicted))
        indices = np.sort(self._indices[of_either_class])
        if not len(indices):
            raise AtlasError(f"The split {self.experiment.split} has no samples of either class.")
        labels = self._samples.labels[indices]
        pairs = self._before_and_after(indices, change)
        before = np.array([original.predicted for original, _ in pairs])
        after = np.array([altered.predicted for _, altered in pairs])

        effects = []
        for label, other in ((true, predicted), (predicted, true)):
            of_class = labels == label
            if of_class.any():
                effects.append(_effect(label, other, before[of_class], after[of_class]))

        # Shown first are the samples of the true class that the change moves out of the confusion, then into it.
        was_confused = before == predicted
        moved = was_confused != (after == predicted)
        order = np.lexsort((~was_confused, ~moved, labels != true))
        return self._store(title, effects, [pairs[index] for index in order[:PAIRS_SHOWN]])

    @property
    def _samples(self) -> Samples:
        """The part of the dataset that holds the experiment's split."""
        data = self.subject.data
        return data.train if self.experiment.split == "train" else data.val

    @cached_property
    def _indices(self) -> np.ndarray:
        """For each row of the split, its index in ``_samples``."""
        data, targets = self.subject.data, self.subject.targets
        in_dataset = targets.order[targets.splits[self.experiment.split]]
        return in_dataset if self.experiment.split == "train" else in_dataset - len(data.train.ids)

    def _sample_index(self) -> np.ndarray:
        """The index in ``_samples`` of the experiment's sample, as an array of one."""
        row = self.experiment.sample
        if row >= len(self._indices):
            raise AtlasError(
                f"The split {self.experiment.split} has no sample {row}: there are {len(self._indices):,}."
            )
        return self._indices[row : row + 1]

    def _require_canvas(self) -> Canvas:
        canvas = canvas_of(self._samples)
        if canvas is None:
            raise AtlasError("That needs images. For other samples, give a function that changes a batch of inputs.")
        return canvas

    def _batches(self, indices: np.ndarray) -> Iterator[Inputs]:
        samples, device = self._samples, self.subject.device
        if isinstance(samples, ImageSamples):
            for start in range(0, len(indices), BATCH_SIZE):
                yield samples.inputs(indices[start : start + BATCH_SIZE], device)
        else:
            assert isinstance(samples, BatchedSamples)
            yield from samples.take(indices).batches(BATCH_SIZE, device)

    def _before_and_after(self, indices: np.ndarray, change: Change) -> list[tuple[Shown, Shown]]:
        """What the model makes of each of those samples as it is, and once it is changed."""
        pairs: list[tuple[Shown, Shown]] = []
        with evaluating(self.subject.model.module):
            for before in self._batches(indices):
                after = change(each_tensor(before, torch.clone))  # a user's function may work in place
                if not isinstance(after, torch.Tensor | Mapping) or batch_length(after) != batch_length(before):
                    raise AtlasError("The change must return the model's inputs, with a row for each that it is given.")
                pairs += zip(self._predict(before), self._predict(after), strict=True)
        return pairs

    def _predict(self, inputs: Inputs) -> list[Shown]:
        jpegs = self._thumbnails(inputs)
        output = run_model(self.subject.model.module, inputs)
        assert output is not None
        confidence, predicted = self.subject.outputs.logits(output).softmax(1).max(1)
        return [Shown(*fields) for fields in zip(jpegs, predicted.tolist(), confidence.tolist(), strict=True)]

    def _thumbnails(self, inputs: Inputs) -> list[str | None]:
        """Each input as a base64 JPEG, or ``None``. A run that keeps no thumbnails must gain none by an experiment."""
        canvas = canvas_of(self._samples)
        if canvas is None or not self.run.split_file(self.experiment.split, "thumbnails").exists():
            return [None] * batch_length(inputs)
        return [base64.b64encode(thumbnail(as_image(pixels))).decode() for pixels in canvas.pixels(inputs)]

    def _store(self, title: str, effects: list[Effect], pairs: list[tuple[Shown, Shown]]) -> Outcome:
        weights = weights_of(self.run, self.experiment.epoch) or ""
        outcome = Outcome(self.experiment, weights, title, time.time(), effects, pairs)
        write_outcome(self.run.path, outcome)
        return outcome


def _effect(true: int, predicted: int, before: np.ndarray, after: np.ndarray) -> Effect:
    """The effect on one confusion, from the predictions for the samples of ``true`` before and after a change."""
    confused_before = before == predicted
    confused_after = after == predicted
    low, high = paired_interval(confused_before, confused_after)
    return Effect(true, predicted, len(before), float(confused_before.mean()), float(confused_after.mean()), low, high)
