"""The fields of the browser's view that the server reads. assets/state.mjs holds them all."""

from collections.abc import Mapping
from typing import Any, Literal

from pydantic import BaseModel, Field

from confusion_atlas.graphs.communities import Detection
from confusion_atlas.results.viewed_run import ViewedRun
from confusion_atlas.values.errors import AtlasError
from confusion_atlas.values.frames import FrameKey


class View(BaseModel):
    run: str | None = None
    epoch: int | None = None
    layer: str | None = None
    lam: float | None = None
    split: str | None = None
    method: str = "louvain"
    resolution: float = Field(default=1.0, ge=0.1, le=10)
    theme: Literal["light", "dark"] = "light"
    community: int | None = None
    only: list[int] = []
    node: int | None = None
    edge: tuple[int, int] | None = None
    alone: bool = False
    tab: str = "graph"
    metric: str = "modularity"
    grouping: str | None = None
    across: str = "epochs"
    vs_run: str | None = None
    vs_epoch: int | None = None
    vs_layer: str | None = None
    vs_lam: float | None = None
    seeds: list[str] = []
    vs_seeds: list[str] = []
    taxonomy: str | None = None
    source: str | None = None
    clustering: str = "cosine average"
    change: str = "hue 60"
    experiment: str | None = None

    @classmethod
    def of(cls, fields: Mapping[str, Any]) -> "View":
        return cls(**{name: value for name, value in fields.items() if value is not None})

    @property
    def detection(self) -> Detection:
        return Detection(self.method, self.resolution if self.method == "louvain" else 1.0)

    def key_in(self, run: ViewedRun) -> FrameKey:
        unprobed = any(key.layer == self.layer and key.lam is None for key in run.records)
        return run.find(self.epoch, self.layer, None if unprobed else self.lam, self.split)

    def selection(self, run: ViewedRun) -> list[int]:
        """The selected edge's two classes, or the selected class."""
        chosen = list(self.edge or ([] if self.node is None else [self.node]))
        if not all(0 <= index < len(run.classes) for index in chosen):
            raise AtlasError("The selected class is not in this run. Press Escape.")
        return chosen

    def classes_in_view(self, run: ViewedRun, key: FrameKey) -> list[int]:
        """Empty where all are."""
        if self.community is not None:
            return (run.view(key, self.detection).community == self.community).nonzero()[0].tolist()
        return sorted({index for index in self.only if 0 <= index < len(run.classes)})
