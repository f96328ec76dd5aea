"""Testing a hypothesis: the model run again on changed images of two classes."""

import base64
import io

import numpy as np
import torch
from PIL import Image

from confusion_atlas.datasets.changes import changed
from confusion_atlas.datasets.corrections import relabelled
from confusion_atlas.datasets.images import UNREADABLE, ImageSamples, as_image, fitted, thumbnail
from confusion_atlas.graphs.significance import paired_interval
from confusion_atlas.models.factories import Model
from confusion_atlas.models.outputs import Outputs
from confusion_atlas.pipeline.checkpoint_analysis import list_pieces, load, model_of
from confusion_atlas.pipeline.subject import device_of, load_data, outputs_of, traced
from confusion_atlas.probing.capture import evaluating, run_model
from confusion_atlas.results.experiments import Effect, Outcome, Shown, keep_outcome, uploaded
from confusion_atlas.store.folder import RunFolder
from confusion_atlas.values.errors import AtlasError
from confusion_atlas.values.reporter import Reporter
from confusion_atlas.values.specs import Experiment, ExperimentSpec

PAIRS_SHOWN = 6
BATCH_SIZE = 32


def run_experiment(spec: ExperimentSpec, reporter: Reporter) -> str:
    run, experiment = RunFolder(spec.out), spec.experiment
    analysis = spec.analysis.model_copy(update={"cluster": None})
    reporter.progress("Running the model on changed images", 0)
    model = model_of(analysis)
    header = run.headers.get(experiment.epoch)
    weights = header.checkpoint.digest if header and header.checkpoint else None
    piece = next(
        (piece for piece in list_pieces(model, analysis.checkpoints).pieces if piece.checkpoint.digest == weights),
        None,
    )
    if piece is None:
        raise AtlasError(f"The checkpoint of epoch {experiment.epoch} is no longer in {analysis.checkpoints}.")
    load(model, piece, reporter)
    data = relabelled(load_data(model, analysis.data, None, analysis.options, reporter), analysis.options.labels)
    if not isinstance(data.val, ImageSamples) or data.fingerprint != run.manifest.source["dataset"]:
        raise AtlasError("Changing images needs the image dataset that the run was made from, as it was then.")
    outputs = outputs_of(model, data, traced(model, data)[1], analysis.options) or Outputs()
    keep_outcome(run, experiment, try_out(model, data.val, experiment, outputs))
    return f"Tried the change on {run.labels[experiment.true]} and {run.labels[experiment.predicted]}."


def try_out(model: Model, images: ImageSamples, experiment: Experiment, outputs: Outputs) -> Outcome:
    true, predicted = experiment.true, experiment.predicted
    if experiment.change == "upload":
        rows = np.array([min(experiment.sample, len(images.ids) - 1)])
    else:
        rows = np.flatnonzero(np.isin(images.labels, (true, predicted)))
    before = images.pixels[images.rows[rows]]
    after = np.stack([_edited(pixels, images, experiment) for pixels in before])
    (was, sure_before), (now, sure_after) = (_predict(model, outputs, images, pixels) for pixels in (before, after))

    labels, effects = images.labels[rows], []
    for one, other in ((true, predicted), (predicted, true)) if experiment.change != "upload" else ():
        if (own := labels == one).any():
            first, second = was[own] == other, now[own] == other
            effects.append(
                Effect(one, other, int(own.sum()), first.mean(), second.mean(), *paired_interval(first, second))
            )
    telling = np.lexsort((was != predicted, (was == predicted) == (now == predicted), labels != true))[:PAIRS_SHOWN]
    pairs = [
        (_shown(before[at], was[at], sure_before[at]), _shown(after[at], now[at], sure_after[at])) for at in telling
    ]
    return Outcome(effects, pairs)


def _edited(pixels: np.ndarray, images: ImageSamples, experiment: Experiment) -> np.ndarray:
    if experiment.change != "upload":
        return changed(pixels, experiment.change, experiment.degrees)
    try:
        with Image.open(io.BytesIO(uploaded(experiment.upload)), formats=("PNG", "JPEG", "WEBP", "BMP")) as image:
            return fitted(image, images.preprocessing)
    except UNREADABLE as error:
        raise AtlasError("The upload cannot be read as an image. Upload a PNG, JPEG, WebP or BMP file.") from error


def _predict(model: Model, outputs: Outputs, images: ImageSamples, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    batches = (
        images.normalised(pixels[at : at + BATCH_SIZE], device_of(model)) for at in range(0, len(pixels), BATCH_SIZE)
    )
    with evaluating(model.module):
        scores = [found for batch in batches if (found := run_model(model.module, batch)) is not None]
    best = outputs.logits(torch.cat(scores)).softmax(1).cpu().max(1)
    return best.indices.numpy(), best.values.numpy()


def _shown(pixels: np.ndarray, predicted: int, confidence: float) -> Shown:
    return Shown(base64.b64encode(thumbnail(as_image(pixels))).decode(), int(predicted), float(confidence))
