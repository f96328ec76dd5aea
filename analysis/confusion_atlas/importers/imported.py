"""What every importer returns."""

from dataclasses import dataclass, field

import pyarrow as pa

from confusion_atlas.values.frames import Frame
from confusion_atlas.values.names import Groupings

DEFAULT_SPLIT = "val"


@dataclass(frozen=True)
class Imported:
    """``frames`` name their layers in order of depth. ``samples`` has the splits whose frames are per sample."""

    classes: list[str]
    frames: list[Frame]
    samples: dict[str, pa.Table] = field(default_factory=dict)
    groupings: Groupings = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
