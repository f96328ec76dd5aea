"""What every importer returns."""

from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from confusion_atlas.importers.labels import Labelled
from confusion_atlas.values.frames import Confusions, Frame, FrameKey
from confusion_atlas.values.names import Groupings

DEFAULT_SPLIT = "val"


@dataclass(frozen=True)
class Imported:
    """``frames`` name their layers in order of depth. ``samples`` has the splits whose frames are per sample.

    ``dropped`` names the columns of those that are not to be stored. ``reading`` has the lines that say how
    each column was read and how accurate the predictions are. They are printed, and not stored.
    """

    classes: list[str]
    frames: list[Frame]
    samples: dict[str, pa.Table] = field(default_factory=dict)
    groupings: Groupings = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    dropped: list[str] = field(default_factory=list)
    reading: list[str] = field(default_factory=list)


def frame_of(key: FrameKey, labelled: Labelled, rows: np.ndarray | slice) -> Frame:
    """The frame of some of the samples, which must have predictions."""
    assert labelled.predicted is not None
    return Frame(
        key,
        Confusions.of(len(labelled.classes), labelled.true[rows], labelled.predicted[rows]),
        labelled.predicted[rows],
        None if labelled.confidence is None else labelled.confidence[rows],
        scores=None if labelled.scores is None else labelled.scores.take(rows),
    )
