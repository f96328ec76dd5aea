"""The hypotheses that were tested on a run, and the images that pass between the page and the worker."""

import base64

from confusion_atlas.experiments.files import read_outcomes
from confusion_atlas.experiments.results import Outcome
from confusion_atlas.runs.caches import keep, recall
from confusion_atlas.runs.folder import RunFolder
from confusion_atlas.values.digests import digest
from confusion_atlas.values.errors import AtlasError
from confusion_atlas.values.specs import Experiment

MAX_UPLOAD_BYTES = 10_000_000
"""An upload waits in the cache, where a larger one would push out results."""


def weights_of(run: RunFolder, epoch: int) -> str | None:
    """The fingerprint of the model's weights in that epoch, if the run knows them."""
    header = run.headers.get(epoch)
    return header.checkpoint.digest if header and header.checkpoint else None


def outcomes_of(run: RunFolder, true: int, predicted: int) -> list[Outcome]:
    """The outcomes for one confusion, newest first. Those of weights that the run no longer has are left out."""
    outcomes = read_outcomes(run.path, true, predicted)
    current = [outcome for outcome in outcomes if outcome.weights == weights_of(run, outcome.experiment.epoch)]
    return sorted(current, key=lambda outcome: -outcome.time)


def keep_upload(encoded: str) -> str:
    """Hold a base64 image for the worker, and give the name under which it finds it."""
    if len(encoded) * 3 / 4 > MAX_UPLOAD_BYTES:
        raise AtlasError(f"The image is larger than {MAX_UPLOAD_BYTES // 10**6} MB. Upload a smaller one.")
    name = digest(encoded)
    keep(["upload", name], encoded)
    return name


def uploaded(name: str) -> bytes:
    """The image that ``keep_upload`` holds under that name. It is empty if the cache has dropped it."""
    return base64.b64decode(recall(["upload", name]) or "")


def _original_key(run: RunFolder, experiment: Experiment) -> list[object]:
    return ["original", run.manifest.id, experiment.split, experiment.sample]


def keep_original(run: RunFolder, experiment: Experiment, png: bytes) -> None:
    """Hold the experiment's sample for the page to download."""
    keep(_original_key(run, experiment), base64.b64encode(png).decode())


def original(run: RunFolder, experiment: Experiment) -> bytes:
    """The sample as the model reads it, as a PNG. It is empty until a job has fetched it."""
    return base64.b64decode(recall(_original_key(run, experiment)) or "")
