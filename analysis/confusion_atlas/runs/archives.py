"""An epoch's files: NumPy archives with a JSON header, and no pickle."""

import zipfile
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import fields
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

_MEDIUM_BYTES = 2**16
_LARGE_BYTES = 2**19
"""Small arrays are compressed well, since that takes no time. Large ones are compressed quickly."""


def header_of(archive: Any, record: type[R]) -> R:
    """The archive's JSON header, as that kind of record."""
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
    """Write the arrays and the header as one ``.npz`` file, whole or not at all."""
    arrays["header"] = np.frombuffer(header.model_dump_json(by_alias=True).encode(), dtype=np.uint8)
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, array in arrays.items():
            # Scores and features are close to noise: compressing many of them takes seconds and saves a tenth.
            noisy = array.dtype in (np.float32, np.int8) and array.nbytes > _MEDIUM_BYTES
            archive.compression = zipfile.ZIP_STORED if noisy else zipfile.ZIP_DEFLATED
            archive.compresslevel = 1 if array.nbytes > _LARGE_BYTES else None
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


def _narrow(indices: np.ndarray) -> np.ndarray:
    """The indices in the smallest integer type that holds them."""
    return indices.astype(np.min_scalar_type(int(indices.max(initial=0))))


def write_frames(path: Path, checkpoint: Checkpoint | None, frames: Sequence[Frame], splits: Sequence[str]) -> None:
    """Write an epoch's archive. Frames of other samples than the run's ``splits`` are those of the fitting rows."""
    of_splits = [frame for frame in frames if frame.key.split in splits]
    of_fitting_rows = [frame for frame in frames if frame.key.split not in splits]
    arrays: dict[str, np.ndarray] = {}
    for index, frame in enumerate([*of_splits, *of_fitting_rows]):
        arrays |= {f"{index}.{name}": array for name, array in _arrays_of(frame).items()}
    header = EpochHeader(
        checkpoint=checkpoint, frames=list(map(_record_of, of_splits)), fitting=list(map(_record_of, of_fitting_rows))
    )
    write_archive(path, header, arrays)


def _arrays_of(frame: Frame) -> dict[str, np.ndarray]:
    """A prediction for each sample where the frame has those, and else the cells of its confusion matrix."""
    arrays = {}
    if frame.predicted is None:
        cells = frame.confusions
        arrays["cells"] = _narrow(np.stack([cells.true, cells.predicted]))
        arrays["count"] = _narrow(cells.count) if cells.counted else cells.count
    else:
        arrays["predicted"] = _narrow(frame.predicted)
    if frame.confidence is not None:
        arrays["confidence"] = frame.confidence.astype(np.float32 if frame.key.layer == OUTPUT else np.float16)
    if frame.scores is not None:
        arrays |= {**vars(frame.scores), "top": _narrow(frame.scores.top)}
    return arrays


def _record_of(frame: Frame) -> MeasuredFrame:
    series = MeasuredFrame.fields(frame.key)
    return MeasuredFrame(**series, digest=frame.confusions.digest, probe=frame.probe, scored=frame.scores is not None)


def read_scores(archive: Any, header: EpochHeader, key: FrameKey) -> Scores | None:
    """The frame's scores, or ``None`` if it has none."""
    index, record = header.numbered(key.epoch)[key]
    if not record.scored:
        return None
    arrays = {field.name: archive[f"{index}.{field.name}"] for field in fields(Scores)}
    arrays["top"] = arrays["top"].astype(np.int32)
    return Scores(**arrays)


def read_frame(archive: Any, header: EpochHeader, key: FrameKey, classes: int, labels: np.ndarray | None) -> Frame:
    """The frame, checked against its fingerprint. ``labels`` are the split's true classes, where they are listed."""
    index, record = header.numbered(key.epoch)[key]
    predicted = archive.get(f"{index}.predicted")
    confidence = archive.get(f"{index}.confidence")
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
    """Write the correlations between the neurons of the weights with that fingerprint."""
    header = NeuronHeader(checkpoint=checkpoint, layers=coactivation.layers)
    write_archive(path, header, {"correlation": coactivation.correlation})


def read_coactivation(path: Path, checkpoint: str) -> Coactivation | None:
    """The correlations between neurons, or ``None`` where the run holds none for these weights."""
    if not path.exists():
        return None
    with opened(path) as archive:
        header = header_of(archive, NeuronHeader)
        return Coactivation(header.layers, archive["correlation"]) if header.checkpoint == checkpoint else None
