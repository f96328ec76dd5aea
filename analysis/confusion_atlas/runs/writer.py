"""Writing a run. Writers take turns through a lock, and every file appears whole or not at all."""

import shutil
import warnings
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import pyarrow as pa
from filelock import FileLock

from confusion_atlas.probing.coactivation import Coactivation
from confusion_atlas.runs import archives
from confusion_atlas.runs.damage import DamagedFile
from confusion_atlas.runs.destination import check_destination
from confusion_atlas.runs.features import read_compact_features, write_features
from confusion_atlas.runs.files import PARTIAL_SUFFIX, replacing, replacing_together
from confusion_atlas.runs.folder import RunFolder, read_manifest
from confusion_atlas.runs.gaps import Gap, read_gaps, write_gaps
from confusion_atlas.runs.left_out import write_left_out
from confusion_atlas.runs.old_decisions import OLD_FILE, migrate, read_old_decisions
from confusion_atlas.runs.records import MANIFEST, Checkpoint, Manifest
from confusion_atlas.runs.reordering import stage_reordering
from confusion_atlas.runs.sample_updates import held_samples, plan_update, without_columns
from confusion_atlas.runs.samples import write_samples
from confusion_atlas.runs.stored_views import update_views
from confusion_atlas.values.errors import AtlasError, AtlasWarning, without_examples
from confusion_atlas.values.features import WIDTHS, CompactFeatures, kept_epochs
from confusion_atlas.values.frames import OUTPUT, Frame

RESULTS_STEM = "results"
"""Each derived result is a file of this name in a folder of its own."""

EXPERIMENTS_FOLDER = "experiments"


def lock_of(run: Path) -> FileLock:
    """The run's lock. Whoever writes into a run holds it, since a writer deletes the temporary files that it finds."""
    return FileLock(run / ".lock")


def write_file(path: Path, content: bytes, run: Path) -> None:
    """Put one file into the run, in the place of any earlier one."""
    with lock_of(run), replacing(path) as file:
        file.write(content)


class RunWriter:
    """Creates the run, or joins one that was made from the same ``source``."""

    def __init__(self, path: Path, wanted: Manifest) -> None:
        wanted = Manifest.model_validate_json(wanted.model_dump_json())  # so that tuples compare as stored lists
        check_destination(path, wanted)
        path.mkdir(parents=True, exist_ok=True)
        self.path = path
        self._lock = lock_of(path)
        with self._lock:
            for leftover in path.rglob(f".*{PARTIAL_SUFFIX}"):
                leftover.unlink(missing_ok=True)
            held = check_destination(path, wanted)
            manifest = wanted if held is None else _extended(held, wanted)
            if manifest != held:
                self._write_manifest(manifest)

    def set_notes(self, notes: Sequence[str]) -> None:
        """Put these remarks in the place of the run's earlier ones."""
        with self._lock:
            manifest = read_manifest(self.path)
            if manifest.notes != list(notes):
                self._write_manifest(manifest.model_copy(update={"notes": list(dict.fromkeys(notes))}))

    def add_samples(
        self, samples: Mapping[str, pa.Table], dropped: Collection[str] = (), coming: Sequence[Frame] = ()
    ) -> list[str]:
        """Store each split's samples, and return notes on what was lost by that.

        What the run has of the same samples follows them into their new order: further columns, images, frames and
        decisions. ``coming`` are the frames that will be written next. ``dropped`` columns go from the whole run.
        """
        with self._lock:
            run = RunFolder(self.path)
            updates = {split: plan_update(run, split, table, dropped, coming) for split, table in samples.items()}
            changed = {split: update for split, update in updates.items() if update.changes_table or update.moves_rows}
            if "id" in dropped:
                _refuse_to_drop_ids_of_unmatched_decisions(run)
            if dropped or any(update.held is not None for update in changed.values()):
                migrate(run)  # while the old file's rows and ids still mean what they did
            for split, update in changed.items():
                with replacing_together() as staging:
                    if update.moves_rows:
                        rows = None if update.match is None else update.match.rows
                        stage_reordering(RunFolder(self.path), split, rows, staging)
                    write_samples(staging.instead_of(run.split_file(split, "samples")), update.table)
            if dropped:
                self._drop_columns(run, dropped)
            return [update.note for update in updates.values() if update.note]

    def _drop_columns(self, before: RunFolder, dropped: Collection[str]) -> None:
        """Remove the columns from the splits that still have them, and remove whatever may quote their values."""
        tables_before = [held_samples(before, split) for split in before.listed_splits]
        was_stored = any(table is None or set(table.column_names) & set(dropped) for table in tables_before)
        run = RunFolder(self.path, only=())
        for split in run.listed_splits:
            table = held_samples(run, split)
            if table is not None and set(table.column_names) & set(dropped):
                write_samples(run.split_file(split, "samples"), without_columns(table, dropped))
        if was_stored:
            self._remove_derived_results()
        if "id" in dropped:
            write_left_out(self.path, [])
            self.set_notes([without_examples(note) for note in run.manifest.notes])
            if was_stored:
                shutil.rmtree(self.path / EXPERIMENTS_FOLDER, ignore_errors=True)  # an edit is named after its sample

    def remove_thumbnails(self) -> bool:
        """Delete every image, those of tested hypotheses included. Returns whether there were any."""
        with self._lock:
            if not (self.path / "thumbnails").exists():
                return False
            shutil.rmtree(self.path / EXPERIMENTS_FOLDER, ignore_errors=True)
            self._remove_derived_results()
            shutil.rmtree(self.path / "thumbnails")
            return True

    def _remove_derived_results(self) -> None:
        for file in self.path.glob(f"*/{RESULTS_STEM}.*"):
            file.unlink()

    def add_features(self, epoch: int, checkpoint: Checkpoint | None, layers: Mapping[str, CompactFeatures]) -> None:
        """Store an epoch's features, after ``add_epoch``. Only the deepest layers of a few epochs stay."""
        with self._lock:
            run = RunFolder(self.path)
            path = run.epoch_file(epoch, "features")
            if not set(run.feature_layers.get(epoch, ())) <= set(layers):
                with suppress(DamagedFile):
                    layers = {**read_compact_features(path), **layers}
            deepest = [layer for layer in run.manifest.layers if layer in layers][-len(WIDTHS) :]
            write_features(path, _weights(checkpoint), {layer: layers[layer] for layer in deepest})
            available = sorted({*run.feature_layers, epoch})
            # Where a wanted epoch has none, as after a resume, the nearest that has stands in for it.
            nearest = {min(available, key=lambda other: abs(other - wanted)) for wanted in kept_epochs(run.headers)}
            self.keep_features(nearest)

    def keep_features(self, epochs: Collection[int]) -> int:
        """Delete the features of every other epoch. Returns the number of files that went."""
        with self._lock:
            files = (self.path / "features").glob("*.npz")
            unwanted = [file for file in files if file.stem.isdecimal() and int(file.stem) not in epochs]
            for file in unwanted:
                file.unlink()
            if unwanted and not epochs:
                self._remove_derived_results()  # which were found in the features
            return len(unwanted)

    def add_epoch(self, epoch: int, frames: Sequence[Frame], checkpoint: Checkpoint | None = None) -> None:
        """Add to the epoch's frames if they came from the same weights, and replace them if not."""
        with self._lock:
            self._write_epoch(epoch, frames, checkpoint)
            self.update_views()

    def add_epochs(self, epochs: Mapping[int, Sequence[Frame]], progress: Callable[[float], None]) -> None:
        """As ``add_epoch``, for many epochs without weights. The views are computed once."""
        with self._lock:
            for epoch, frames in epochs.items():
                self._write_epoch(epoch, frames, None)
            self.update_views(progress)

    def _write_epoch(self, epoch: int, frames: Sequence[Frame], checkpoint: Checkpoint | None) -> None:
        run = RunFolder(self.path, only=[epoch])
        header = run.headers.get(epoch)
        held = {}
        if header and _weights(header.checkpoint) == _weights(checkpoint):
            with suppress(DamagedFile):
                held = {frame.key: frame for frame in run.frames_of(epoch)}
        replaces_others = any(
            new.key in held and held[new.key].confusions.digest != new.confusions.digest for new in frames
        )
        if checkpoint is None and replaces_others:
            message = f"Epoch {epoch} of {self.path} held other predictions, and these replace them."
            warnings.warn(message, AtlasWarning, stacklevel=5)
        merged = held | {frame.key: frame for frame in frames}
        archives.write_frames(run.epoch_file(epoch), checkpoint, list(merged.values()), run.manifest.splits)

    def add_coactivation(self, epoch: int, checkpoint: Checkpoint, coactivation: Coactivation) -> None:
        """Store the correlations between the neurons of that epoch's weights."""
        with self._lock:
            path = RunFolder(self.path, only=()).epoch_file(epoch, "neurons")
            archives.write_coactivation(path, checkpoint.digest, coactivation)

    def change_gaps(self, edit: Callable[[list[Gap]], list[Gap]]) -> None:
        """Replace the run's gaps with what ``edit`` makes of them."""
        with self._lock:
            write_gaps(self.path, edit(read_gaps(self.path)))

    def update_views(self, progress: Callable[[float], None] = lambda share: None) -> None:
        """Bring the stored views up to date."""
        with self._lock:
            update_views(self.path, progress)

    def _write_manifest(self, manifest: Manifest) -> None:
        with replacing(self.path / MANIFEST) as file:
            file.write(manifest.model_dump_json(indent=1).encode())


def _refuse_to_drop_ids_of_unmatched_decisions(run: RunFolder) -> None:
    if unmatched := read_old_decisions(run).unmatched:
        raise AtlasError(
            f"{OLD_FILE.as_posix()} in the run {run.path.name} names the ids of {len(unmatched):,} decided samples "
            "that the run does not have. Move that file out of the run before dropping the ids."
        )


def _weights(checkpoint: Checkpoint | None) -> str | None:
    return checkpoint.digest if checkpoint else None


def _extended(held: Manifest, wanted: Manifest) -> Manifest:
    """The held manifest, with all that the wanted one adds."""
    return held.model_copy(
        update={
            "groupings": held.groupings | wanted.groupings,
            "layers": _merged_layers(held.layers, wanted.layers),
            "splits": list(dict.fromkeys([*held.splits, *wanted.splits])),
            "roles": wanted.roles | held.roles,
            "notes": list(dict.fromkeys([*held.notes, *wanted.notes])),
            "train_counts": wanted.train_counts or held.train_counts,
            "time_axis": "step" if "step" in (held.time_axis, wanted.time_axis) else "epoch",
        }
    )


def _merged_layers(held: list[str], wanted: list[str]) -> list[str]:
    """The layers of both lists in order of depth. A new one goes before the next deeper one of ``wanted``."""
    layers = list(wanted if set(held) <= set(wanted) else held)
    deeper = None
    for layer in reversed(wanted):
        if layer not in layers:
            layers.insert(len(layers) if deeper is None else layers.index(deeper), layer)
        deeper = layer
    return sorted(layers, key=lambda layer: layer == OUTPUT)
