"""An epoch's files: NumPy archives with a JSON header, and no pickle."""

import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from confusion_atlas.store.files import replacing
from confusion_atlas.store.records import (
    Checkpoint,
    EpochHeader,
    MeasuredFrame,
    NeuronHeader,
    Record,
)
from confusion_atlas.taxonomy.coactivation import Coactivation
from confusion_atlas.values.errors import AtlasError
from confusion_atlas.values.frames import Confusions, Frame, FrameKey

R = TypeVar("R", bound=Record)


class DamagedFile(AtlasError):
    def __init__(self, path: Path) -> None:
        super().__init__(
            f"{path.parent.name}/{path.name} in the run {path.parent.parent.name} is damaged. "
            "Restore it, or repeat the command that made the run."
        )


@contextmanager
def opened(path: Path) -> Iterator[Any]:
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as archive:
            yield archive
    except (OSError, ValueError, TypeError, LookupError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise DamagedFile(path) from error


def header_of(archive: Any, record: type[R]) -> R:
    return record.model_validate_json(archive["header"].tobytes())


def write_archive(path: Path, header: Record, arrays: dict[str, Any]) -> None:
    arrays["header"] = np.frombuffer(header.model_dump_json(by_alias=True).encode(), dtype=np.uint8)
    with replacing(path) as file:
        np.savez_compressed(file, **arrays)


def _narrow(indices: np.ndarray) -> np.ndarray:
    return indices.astype(np.min_scalar_type(int(indices.max(initial=0))))


def write_frames(path: Path, checkpoint: Checkpoint | None, frames: Sequence[Frame]) -> None:
    arrays: dict[str, Any] = {}
    for index, frame in enumerate(frames):
        if frame.predicted is None:
            cells = frame.confusions
            arrays[f"{index}.cells"] = _narrow(np.stack([cells.true, cells.predicted]))
            arrays[f"{index}.count"] = _narrow(cells.count) if cells.counted else cells.count
        else:
            arrays[f"{index}.predicted"] = _narrow(frame.predicted)
        if frame.confidence is not None:
            arrays[f"{index}.confidence"] = frame.confidence.astype(np.float16)
    records = [MeasuredFrame(**MeasuredFrame.fields(f.key), digest=f.confusions.digest, probe=f.probe) for f in frames]
    write_archive(path, EpochHeader(checkpoint=checkpoint, frames=records), arrays)


def read_frame(archive: Any, header: EpochHeader, key: FrameKey, classes: int, labels: np.ndarray | None) -> Frame:
    """``labels`` are the true classes of the split's samples, where the run lists them."""
    index = [record.key(key.epoch) for record in header.frames].index(key)
    record = header.frames[index]
    predicted, confidence = archive.get(f"{index}.predicted"), archive.get(f"{index}.confidence")
    if predicted is None:
        true, taken_for = archive[f"{index}.cells"]
        confusions = Confusions.of(classes, true, taken_for, archive[f"{index}.count"])
    elif labels is None:
        raise LookupError("the split's samples are missing")
    else:
        confusions = Confusions.of(classes, labels, predicted)
    if confusions.digest != record.digest or confusions.true.max(initial=0) >= classes:
        raise ValueError("the frame does not match its fingerprint")
    return Frame(key, confusions, predicted, confidence, record.probe, labels)


def write_coactivation(path: Path, checkpoint: str, coactivation: Coactivation) -> None:
    header = NeuronHeader(checkpoint=checkpoint, layers=coactivation.layers)
    write_archive(path, header, {"correlation": coactivation.correlation})


def read_coactivation(path: Path, checkpoint: str) -> Coactivation | None:
    """``None`` where the run holds none for these weights."""
    if not path.exists():
        return None
    with opened(path) as archive:
        header = header_of(archive, NeuronHeader)
        return Coactivation(header.layers, archive["correlation"]) if header.checkpoint == checkpoint else None
