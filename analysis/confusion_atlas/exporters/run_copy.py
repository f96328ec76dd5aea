"""A copy of a run that is fit to send. It is built from what was asked for, so a new kind of file cannot slip in."""

import shutil
import tempfile
import zipfile
from collections.abc import Collection
from pathlib import Path

import pyarrow as pa

from confusion_atlas.runs import archives
from confusion_atlas.runs.decision_log import DecisionLog
from confusion_atlas.runs.decisions import decisions_of
from confusion_atlas.runs.files import replacing
from confusion_atlas.runs.folder import RunFolder
from confusion_atlas.runs.gaps import Gap, read_gaps, write_gaps
from confusion_atlas.runs.identity import IDENTITY
from confusion_atlas.runs.left_out import read_left_out, write_left_out
from confusion_atlas.runs.old_decisions import read_old_decisions
from confusion_atlas.runs.records import MANIFEST
from confusion_atlas.runs.sample_updates import without_columns
from confusion_atlas.runs.samples import write_samples
from confusion_atlas.values.frames import Frame
from confusion_atlas.values.sharing import Extra

_FOLDERS: dict[Extra | None, tuple[str, ...]] = {
    None: ("views", "taxonomies"),
    "images": ("thumbnails",),
    "features": ("features", "neurons"),
}
"""Those that are copied as they are: always, or with an extra."""

_EXTRA_OF_COLUMN: dict[str, Extra] = {"id": "ids", "text": "texts"}
"""Any other column but the label is metadata."""


def write_copy(run: RunFolder, out: Path, extras: Collection[Extra]) -> None:
    """Write a zip file that holds one run folder. Without extras, its frames are only confusion matrices."""
    with tempfile.TemporaryDirectory() as scratch:
        copy = Path(scratch, run.path.resolve().name)
        copy.mkdir()
        _copy_description(run, copy)
        _copy_frames(run, copy, per_sample=bool(extras))
        for split in run.listed_splits if extras else ():
            name = run.split_file(split, "samples").name
            write_samples(copy / "samples" / name, _shared_columns(run.samples(split), extras))
        for extra in (None, *extras):
            for folder in _FOLDERS.get(extra, ()):
                if (run.path / folder).is_dir():
                    shutil.copytree(run.path / folder, copy / folder, ignore=shutil.ignore_patterns(".*"))
        if "decisions" in extras:
            _copy_decisions(run, copy, with_ids="ids" in extras)
        with replacing(out) as file, zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            for path in sorted(copy.rglob("[!.]*")):
                archive.write(path, path.relative_to(scratch))


def _copy_description(run: RunFolder, copy: Path) -> None:
    """The manifest and the list of missing epochs. Their free text stays behind, since it can quote anything."""
    train_counts = None if run.train_counts is None else run.train_counts.tolist()
    manifest = run.manifest.model_copy(update={"notes": [], "train_counts": train_counts})
    (copy / MANIFEST).write_text(manifest.model_dump_json(indent=1), "utf-8")
    missing = [gap for gap in read_gaps(run.path) if gap.epoch is not None]
    write_gaps(copy, [Gap(source="", epoch=gap.epoch, text=f"Epoch {gap.epoch} was not analysed.") for gap in missing])


def _copy_frames(run: RunFolder, copy: Path, per_sample: bool) -> None:
    (copy / "epochs").mkdir()
    for epoch, header in run.headers.items():
        file = run.epoch_file(epoch)
        if per_sample:
            shutil.copyfile(file, copy / "epochs" / file.name)
            continue
        frames = [run.frame(key) for key in run.records if key.epoch == epoch]
        totals = [Frame(frame.key, frame.confusions, probe=frame.probe) for frame in frames]
        archives.write_frames(copy / "epochs" / file.name, header.checkpoint, totals, run.manifest.splits)


def _shared_columns(samples: pa.Table, extras: Collection[Extra]) -> pa.Table:
    described = [name for name in samples.column_names if name not in ("true", IDENTITY)]
    private = [name for name in described if _EXTRA_OF_COLUMN.get(name, "metadata") not in extras]
    return without_columns(samples, private)


def _copy_decisions(run: RunFolder, copy: Path, with_ids: bool) -> None:
    DecisionLog(copy).append(decisions_of(run).lines)
    if with_ids:
        write_left_out(copy, [*read_left_out(run.path), *read_old_decisions(run).left_out])
