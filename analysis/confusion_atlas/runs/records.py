"""The JSON parts of a run, as docs/run-format.md describes them."""

import uuid
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from confusion_atlas.frames import FrameKey, ProbeReport
from confusion_atlas.graphs.metrics import Metrics
from confusion_atlas.graphs.views import Community
from confusion_atlas.names import MAX_CLASSES, Groupings

FORMAT_VERSION = 1
MANIFEST = "manifest.json"


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, populate_by_name=True)


class Manifest(Record):
    """``source`` says what was measured and how. Work that differs in it does not belong in the run."""

    format: int = FORMAT_VERSION
    id: str = Field(default_factory=lambda: uuid.uuid4().hex)
    classes: list[str] = Field(min_length=1, max_length=MAX_CLASSES)
    groupings: Groupings = {}
    layers: list[str]
    splits: list[str]
    source: dict[str, Any]
    notes: list[str] = []


class Checkpoint(Record):
    """``origin`` fingerprints the folder that it came from, without naming it."""

    name: str
    digest: str
    origin: str


class FrameRecord(Record):
    layer: str
    lam: float | None = Field(alias="lambda")
    split: str
    seed: int
    digest: str

    def key(self, epoch: int) -> FrameKey:
        return FrameKey(epoch, self.layer, self.lam, self.split, self.seed)

    @staticmethod
    def fields(key: FrameKey) -> dict[str, Any]:
        return key.series._asdict()


class MeasuredFrame(FrameRecord):
    probe: ProbeReport | None = None


class ViewedFrame(FrameRecord):
    communities: tuple[Community, ...]
    metrics: Metrics


class EpochHeader(Record):
    checkpoint: Checkpoint | None = None
    frames: list[MeasuredFrame]


class ViewHeader(Record):
    """``follows`` fingerprints the earlier epochs that these views were carried forward from."""

    follows: str
    next_community: int
    frames: list[ViewedFrame]
