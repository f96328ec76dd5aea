"""The JSON parts of a run, as docs/run-format.md describes them."""

import uuid
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from confusion_atlas.runs.splits import Role
from confusion_atlas.values.frames import FrameKey, ProbeReport
from confusion_atlas.values.names import MAX_CLASSES, Groupings

FORMAT_VERSION = 1
MANIFEST = "manifest.json"

TimeAxis = Literal["epoch", "step"]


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
    roles: dict[str, Role | None] = {}
    source: dict[str, Any]
    notes: list[str] = []
    available_layers: list[str] = []
    train_counts: list[int] | None = None
    time_axis: TimeAxis = "epoch"
    max_samples: int | None = None


class Checkpoint(Record):
    """``origin`` fingerprints the folder that it came from, without naming it."""

    name: str
    digest: str
    origin: str
    precision: str = "float32"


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
    scored: bool = False


class EpochHeader(Record):
    """``fitting`` has the frames of the probes' fitting rows. Their arrays are numbered on from ``frames``."""

    checkpoint: Checkpoint | None = None
    frames: list[MeasuredFrame]
    fitting: list[MeasuredFrame] = []

    def numbered(self, epoch: int) -> dict[FrameKey, tuple[int, MeasuredFrame]]:
        return {record.key(epoch): (index, record) for index, record in enumerate([*self.frames, *self.fitting])}


class FeatureHeader(Record):
    checkpoint: str | None
    layers: list[str]


class NeuronHeader(Record):
    """``layers`` gives each layer's number of neurons, in order. The output neurons come last."""

    checkpoint: str
    layers: dict[str, int]
