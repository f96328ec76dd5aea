"""An epoch's files: NumPy archives with a JSON header, and no pickle."""

import zipfile
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from confusion_atlas.probing.coactivation import Coactivation
from confusion_atlas.runs.damage import opened
from confusion_atlas.runs.files import replacing
from confusion_atlas.runs.records import Checkpoint, EpochHeader, MeasuredFrame, NeuronHeader, Record
from confusion_atlas.values.digests import digest
from confusion_atlas.values.frames import OUTPUT, Confusions, Frame, FrameKey
from confusion_atlas.values.scores import Scores

R = TypeVar("R", bound=Record)


def header_of(archive: Any, record: type[R]) -> R:
    return record.model_validate_json(archive["header"].tobytes())


def member_checksums(archive: Any) -> dict[str, int]:
    """The CRC-32 of each of the archive's arrays. The zip's directory holds them, so no array is read."""
    return {entry.filename.removesuffix(".npy"): entry.CRC for entry in archive.zip.infolist()}


def content_digests(archive: Any, header: EpochHeader, epoch: int) -> dict[FrameKey, str]:
    """A fingerprint of all the arrays of each frame. A frame's ``digest`` covers only its confusion matrix."""
    checksums_by_frame: dict[str, dict[str, int]] = defaultdict(dict)
    for member, checksum in member_checksums(archive).items():
        index, _, array = member.partition(".")
        checksums_by_frame[index][array] = checksum
    return {
        key: digest(record.digest, checksums_by_frame[str(index)])
        for key, (index, record) in header.numbered(epoch).items()
    }


def write_archive(path: Path, header: Record, arrays: dict[str, Any]) -> None:
    arrays["header"] = np.frombuffer(header.model_dump_json(by_alias=True).encode(), dtype=np.uint8)
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, array in arrays.items():
            # Scores and features are close to noise: compressing many of them takes seconds and saves a tenth.
            noisy = array.dtype in (np.float32, np.int8) and array.nbytes > 2**16
            archive.compression = zipfile.ZIP_STORED if noisy else zipfile.ZIP_DEFLATED
            archive.compresslevel = 1 if array.nbytes > 2**19 else None
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


def _narrow(indices: np.ndarray) -> np.ndarray:
    return indices.astype(np.min_scalar_type(int(indices.max(initial=0))))


def write_frames(path: Path, checkpoint: Checkpoint | None, frames: Sequence[Frame], splits: Sequence[str]) -> None:
    """Frames of other rows than the run's ``splits`` are those of the fitting rows."""
    arrays: dict[str, Any] = {}
    frames = sorted(frames, key=lambda frame: frame.key.split not in splits)
    for index, frame in enumerate(frames):
        if frame.predicted is None:
            cells = frame.confusions
            arrays[f"{index}.cells"] = _narrow(np.stack([cells.true, cells.predicted]))
            arrays[f"{index}.count"] = _narrow(cells.count) if cells.counted else cells.count
        else:
            arrays[f"{index}.predicted"] = _narrow(frame.predicted)
        if frame.confidence is not None:
            precision = np.float32 if frame.key.layer == OUTPUT else np.float16
            arrays[f"{index}.confidence"] = frame.confidence.astype(precision)
        if (scores := frame.scores) is not None:
            arrays |= {
                f"{index}.{name}": values for name, values in {**vars(scores), "top": _narrow(scores.top)}.items()
            }
    records = [
        MeasuredFrame(**MeasuredFrame.fields(f.key), digest=f.confusions.digest, probe=f.probe, scored=bool(f.scores))
        for f in frames
    ]
    count = sum(record.split in splits for record in records)
    write_archive(path, EpochHeader(checkpoint=checkpoint, frames=records[:count], fitting=records[count:]), arrays)


def read_scores(archive: Any, header: EpochHeader, key: FrameKey) -> Scores | None:
    index, record = header.numbered(key.epoch)[key]
    if not record.scored:
        return None
    own, margin, top, probability = (archive[f"{index}.{name}"] for name in ("own", "margin", "top", "probability"))
    return Scores(own, margin, top.astype(np.int32), probability)


def read_frame(archive: Any, header: EpochHeader, key: FrameKey, classes: int, labels: np.ndarray | None) -> Frame:
    """``labels`` are the true classes of the split's samples, where the run lists them."""
    index, record = header.numbered(key.epoch)[key]
    predicted, confidence = archive.get(f"{index}.predicted"), archive.get(f"{index}.confidence")
    if predicted is None:
        true, taken_for = archive[f"{index}.cells"]
        confusions = Confusions.of(classes, true, taken_for, archive[f"{index}.count"])
    elif labels is None or labels.shape != predicted.shape:
        raise LookupError("the split's samples are missing, or are others")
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
