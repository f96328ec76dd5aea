"""What an experiment on changed images found. It is kept in the cache of derived results."""

import base64
from dataclasses import dataclass

from pydantic import TypeAdapter

from confusion_atlas.store.caches import derived, recall
from confusion_atlas.store.folder import RunFolder
from confusion_atlas.values.digests import digest
from confusion_atlas.values.errors import AtlasError
from confusion_atlas.values.specs import Experiment

MOST_UPLOAD_BYTES = 10_000_000


@dataclass(frozen=True)
class Effect:
    """How often ``true`` is taken for ``predicted``, with the 95% interval of the change on the same images."""

    true: int
    predicted: int
    samples: int
    before: float
    after: float
    low: float
    high: float


@dataclass(frozen=True)
class Shown:
    """An image as a base64 JPEG, and what the model makes of it."""

    jpeg: str
    predicted: int
    confidence: float


@dataclass(frozen=True)
class Outcome:
    effects: list[Effect]
    pairs: list[tuple[Shown, Shown]]


_OUTCOME = TypeAdapter(Outcome)


def _key(run: RunFolder, experiment: Experiment) -> list[object]:
    header = run.headers.get(experiment.epoch)
    return ["outcome", run.manifest.id, header and header.checkpoint, experiment.model_dump()]


def keep_outcome(run: RunFolder, experiment: Experiment, outcome: Outcome) -> None:
    derived(_key(run, experiment), lambda: _OUTCOME.dump_json(outcome).decode())


def outcome_of(run: RunFolder, experiment: Experiment) -> Outcome | None:
    text = recall(_key(run, experiment))
    return None if text is None else _OUTCOME.validate_json(text)


def keep_upload(encoded: str) -> str:
    """Hold a base64 image for the worker, and give the name under which it finds it."""
    if len(encoded) * 3 / 4 > MOST_UPLOAD_BYTES:
        raise AtlasError(f"The image is larger than {MOST_UPLOAD_BYTES // 10**6} MB. Upload a smaller one.")
    derived(["upload", name := digest(encoded)], lambda: encoded)
    return name


def uploaded(name: str) -> bytes:
    return base64.b64decode(recall(["upload", name]) or "")
