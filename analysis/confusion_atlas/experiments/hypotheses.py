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
from confusion_atlas.experiments.results import CHANGES, Effect, Outcome, Shown
from confusion_atlas.experiments.stored import weights_of
from confusion_atlas.graphs.significance import paired_interval
from confusion_atlas.pipeline.subject import Subject
from confusion_atlas.probing.capture import batch_length, evaluating, run_model
from confusion_atlas.runs.folder import RunFolder
from confusion_atlas.runs.sample_index import sample_ids
from confusion_atlas.values.errors import AtlasError, unknown
from confusion_atlas.values.specs import Experiment

PAIRS_SHOWN = 6
BATCH_SIZE = 32

Change = Callable[[Inputs], Inputs]


@dataclass(frozen=True)
class Hypothesis:
    """The subject's model has the weights of the experiment's epoch. Each test stores its outcome in the run."""

    run: RunFolder
    subject: Subject
    experiment: Experiment

    def __post_init__(self) -> None:
        subject, data = self.subject, self.subject.data
        if not subject.has_output or subject.targets.name is not None:
            raise AtlasError("Testing a hypothesis needs a model that predicts the run's classes.")
        if self.run.manifest.source.get("dataset") != data.fingerprint:
            raise AtlasError("Testing a hypothesis needs the dataset that the run was made from, as it was then.")
        if self.experiment.split not in subject.targets.splits:
            raise unknown("split", self.experiment.split, subject.targets.splits)

    @cached_property
    def _split(self) -> tuple[Samples, np.ndarray]:
        """The dataset's part that holds the split, and the place there of each of the split's rows."""
        data, targets = self.subject.data, self.subject.targets
        places = targets.order[targets.splits[self.experiment.split]]
        return (data.train, places) if self.experiment.split == "train" else (data.val, places - len(data.train.ids))

    @cached_property
    def _canvas(self) -> Canvas:
        if (canvas := canvas_of(self._split[0])) is None:
            raise AtlasError("That needs images. For other samples, give a function that changes a batch of inputs.")
        return canvas

    @cached_property
    def _chosen(self) -> np.ndarray:
        places, row = self._split[1], self.experiment.sample
        if row >= len(places):
            raise AtlasError(f"The split {self.experiment.split} has no sample {row}: there are {len(places):,}.")
        return places[row : row + 1]

    @property
    def sample_id(self) -> str:
        return sample_ids(self.run, self.experiment.split, [self.experiment.sample])[0]

    def original(self) -> bytes:
        """The chosen sample as the model reads it, as a PNG."""
        as_image(self._canvas.pixels(next(self._batches(self._chosen)))[0]).save(file := io.BytesIO(), "PNG")
        return file.getvalue()

    def named(self) -> Outcome:
        name, degrees = self.experiment.change, self.experiment.degrees
        title = f"Shift the hue by {degrees:+}°" if name == "hue" else CHANGES[name]
        return self.on_both_classes(self._canvas.each_image(lambda pixels: changed(pixels, name, degrees)), title)

    def edit(self, file: bytes) -> Outcome:
        """An edited image in the place of the chosen sample."""
        places, (image, erased), canvas = self._chosen, read_edit(file), self._canvas
        title = f"Your edit of {self.sample_id}" + ", with its transparent parts in grey" * erased
        return self._kept(title, [], self._pairs(places, canvas.each_image(lambda own: canvas.fit(image, own.shape))))

    def on_both_classes(self, change: Change, title: str) -> Outcome:
        (samples, places), true, predicted = self._split, self.experiment.true, self.experiment.predicted
        places = np.sort(places[np.isin(samples.labels[places], (true, predicted))])
        if not len(places):
            raise AtlasError(f"The split {self.experiment.split} has no samples of either class.")
        pairs, labels, effects = self._pairs(places, change), samples.labels[places], []
        was, now = np.array([[shown.predicted for shown in pair] for pair in pairs]).T
        for one, other in ((true, predicted), (predicted, true)):
            if (own := labels == one).any():
                first, second = was[own] == other, now[own] == other
                rates = float(first.mean()), float(second.mean())
                effects.append(Effect(one, other, int(own.sum()), *rates, *paired_interval(first, second)))
        telling = np.lexsort((was != predicted, (was == predicted) == (now == predicted), labels != true))
        return self._kept(title, effects, [pairs[at] for at in telling[:PAIRS_SHOWN]])

    def _batches(self, places: np.ndarray) -> Iterator[Inputs]:
        samples, device = self._split[0], self.subject.device
        if isinstance(samples, ImageSamples):
            return (samples.inputs(places[at : at + BATCH_SIZE], device) for at in range(0, len(places), BATCH_SIZE))
        assert isinstance(samples, BatchedSamples)
        return samples.take(places).batches(BATCH_SIZE, device)

    def _pairs(self, places: np.ndarray, change: Change) -> list[tuple[Shown, Shown]]:
        found: list[tuple[Shown, Shown]] = []
        with evaluating(self.subject.model.module):
            for before in self._batches(places):
                after = change(each_tensor(before, torch.clone))
                if not isinstance(after, torch.Tensor | Mapping) or batch_length(after) != batch_length(before):
                    raise AtlasError("The change must return the model's inputs, with a row for each that it is given.")
                found += zip(self._shown(before), self._shown(after), strict=True)
        return found

    def _shown(self, inputs: Inputs) -> list[Shown]:
        """A run that keeps no thumbnails gains none by this."""
        pictured = self.run.split_file(self.experiment.split, "thumbnails").exists()
        canvas = canvas_of(self._split[0]) if pictured else None
        images = [] if canvas is None else [thumbnail(as_image(own)) for own in canvas.pixels(inputs)]
        jpegs: list[str | None] = [base64.b64encode(jpeg).decode() for jpeg in images]
        jpegs = jpegs or [None] * batch_length(inputs)
        scores = run_model(self.subject.model.module, inputs)
        assert scores is not None
        best = self.subject.outputs.logits(scores).softmax(1).max(1)
        return [Shown(*each) for each in zip(jpegs, best.indices.tolist(), best.values.tolist(), strict=True)]

    def _kept(self, title: str, effects: list[Effect], pairs: list[tuple[Shown, Shown]]) -> Outcome:
        weights = weights_of(self.run, self.experiment.epoch) or ""
        outcome = Outcome(self.experiment, weights, title, time.time(), effects, pairs)
        write_outcome(self.run.path, outcome)
        return outcome
