"""The hypotheses that were tested on a run, and the images that pass between the page and the worker."""

import base64

from confusion_atlas.experiments.files import read_outcomes
from confusion_atlas.experiments.results import Outcome
from confusion_atlas.runs.caches import keep, recall
from confusion_atlas.runs.folder import RunFolder
from confusion_atlas.values.digests import digest
from confusion_atlas.values.errors import AtlasError
from confusion_atlas.values.specs import Experiment

MOST_UPLOAD_BYTES = 10_000_000


def weights_of(run: RunFolder, epoch: int) -> str | None:
    header = run.headers.get(epoch)
    return header.checkpoint.digest if header and header.checkpoint else None


def outcomes_of(run: RunFolder, true: int, predicted: int) -> list[Outcome]:
    """Newest first. Those of weights that the run no longer has are left out."""
    found = read_outcomes(run.path, true, predicted)
    current = [each for each in found if each.weights == weights_of(run, each.experiment.epoch)]
    return sorted(current, key=lambda each: -each.time)


def keep_upload(encoded: str) -> str:
    """Hold a base64 image for the worker, and give the name under which it finds it."""
    if len(encoded) * 3 / 4 > MOST_UPLOAD_BYTES:
        raise AtlasError(f"The image is larger than {MOST_UPLOAD_BYTES // 10**6} MB. Upload a smaller one.")
    keep(["upload", name := digest(encoded)], encoded)
    return name


def uploaded(name: str) -> bytes:
    return base64.b64decode(recall(["upload", name]) or "")


def _original_key(run: RunFolder, experiment: Experiment) -> list[object]:
    return ["original", run.manifest.id, experiment.split, experiment.sample]


def keep_original(run: RunFolder, experiment: Experiment, png: bytes) -> None:
    keep(_original_key(run, experiment), base64.b64encode(png).decode())


def original(run: RunFolder, experiment: Experiment) -> bytes:
    """The sample as the model reads it, as a PNG. It is empty until a job has fetched it."""
    return base64.b64decode(recall(_original_key(run, experiment)) or "")
