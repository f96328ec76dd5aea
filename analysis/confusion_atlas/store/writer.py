"""Writing a run. Writers take turns through a lock, and every file appears whole or not at all."""

import warnings
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
from filelock import FileLock

from confusion_atlas.store import archives
from confusion_atlas.store.audits import AUDIT_FILE, DECISIONS_FILE, audit_bytes, decisions_bytes, read_decisions
from confusion_atlas.store.causes import CAUSES_FILE
from confusion_atlas.store.damage import DamagedFile
from confusion_atlas.store.experiments import OUTCOME, outcome_file
from confusion_atlas.store.features import read_compact_features, write_features
from confusion_atlas.store.files import PARTIAL_SUFFIX, replacing
from confusion_atlas.store.folder import RunFolder, is_run, read_manifest
from confusion_atlas.store.gaps import Gap, read_gaps, write_gaps
from confusion_atlas.store.records import MANIFEST, Checkpoint, Manifest
from confusion_atlas.store.samples import combined, write_samples
from confusion_atlas.store.views import update_views
from confusion_atlas.taxonomy.coactivation import Coactivation
from confusion_atlas.values.audits import Audit, Decision
from confusion_atlas.values.causes import Causes
from confusion_atlas.values.errors import AtlasError, AtlasWarning
from confusion_atlas.values.experiments import Outcome
from confusion_atlas.values.features import WIDTHS, CompactFeatures, kept_epochs
from confusion_atlas.values.frames import OUTPUT, Frame


def check_destination(path: Path, wanted: Manifest | None = None) -> Manifest | None:
    """The run at ``path``, if there is one. Refuses a place where ``wanted`` would mix with other things."""
    if not is_run(path):
        if path.is_file() or (path.is_dir() and any(not file.name.startswith(".") for file in path.iterdir())):
            raise AtlasError(f"{path} exists and is not a run. Choose a new or empty folder for --out.")
        return None
    found = read_manifest(path)
    if wanted is not None:
        ours, theirs = ({**manifest.source, "list of classes": manifest.classes} for manifest in (wanted, found))
        differing = [name for name in {**theirs, **ours} if ours.get(name) != theirs.get(name)]
        if differing:
            old, new = theirs.get(differing[0]), ours.get(differing[0])
            if isinstance(old, dict) and isinstance(new, dict):
                changed = [name for name in {**old, **new} if old.get(name) != new.get(name)]
                old, new = (", ".join(f"{name} {side.get(name)}" for name in changed) for side in (old, new))
            values = f" ({old}, not {new})"
            raise AtlasError(
                f"The run {path} was made with another {differing[0]}{values if len(values) < 240 else ''}. "
                "Choose another --out, or delete that run."
            )
    return found


def lock_of(run: Path) -> FileLock:
    """Whoever writes into a run holds this, since a writer deletes the temporary files that it finds."""
    return FileLock(run / ".lock")


class RunWriter:
    """Creates the run, or joins one that was made from the same ``source``."""

    def __init__(self, path: Path, wanted: Manifest) -> None:
        wanted = Manifest.model_validate_json(wanted.model_dump_json())
        check_destination(path, wanted)
        path.mkdir(parents=True, exist_ok=True)
        self.path = path
        self._lock = lock_of(path)
        with self._lock:
            for leftover in path.rglob(f".*{PARTIAL_SUFFIX}"):
                leftover.unlink(missing_ok=True)
            found = check_destination(path, wanted)
            if found is not None:
                wanted = _extended(found, wanted)
            if wanted != found:
                with replacing(path / MANIFEST) as file:
                    file.write(wanted.model_dump_json(indent=1).encode())

    def add_samples(self, split: str, samples: pa.Table, dropped: Collection[str] = ()) -> None:
        """The columns that the run already has of these samples stay, unless they are ``dropped``."""
        with self._lock:
            run, held = RunFolder(self.path, only=()), None
            with suppress(DamagedFile):
                held = run.samples(split)
            samples = combined(held, samples, dropped)
            if held is not None and set(held.column_names) & set(dropped):
                (self.path / CAUSES_FILE).unlink(missing_ok=True)  # which quotes slices and words
            if held is None or samples.shape != held.shape or not samples.equals(held.select(samples.column_names)):
                write_samples(run.split_file(split, "samples"), samples)

    def add_features(self, epoch: int, checkpoint: Checkpoint | None, layers: Mapping[str, CompactFeatures]) -> None:
        """Call it after ``add_epoch``. Only the deepest layers of a few epochs stay."""
        with self._lock:
            run = RunFolder(self.path)
            path = run.epoch_file(epoch, "features")
            if not set(run.feature_layers.get(epoch, ())) <= set(layers):
                with suppress(DamagedFile):
                    layers = {**read_compact_features(path), **layers}
            deepest = [layer for layer in run.manifest.layers if layer in layers][-len(WIDTHS) :]
            write_features(path, _weights(checkpoint), {layer: layers[layer] for layer in deepest})
            held = sorted({*run.feature_layers, epoch})
            # Where a wanted epoch has none, as after a resume, the nearest that has stands in for it.
            nearest = {min(held, key=lambda other: abs(other - wanted)) for wanted in kept_epochs(run.headers)}
            self.keep_features(nearest)

    def keep_features(self, epochs: Collection[int]) -> None:
        """Delete those of every other epoch."""
        with self._lock:
            for file in (self.path / "features").glob("*.npz"):
                if file.stem.isdecimal() and int(file.stem) not in epochs:
                    file.unlink()

    def add_epoch(self, epoch: int, frames: Sequence[Frame], checkpoint: Checkpoint | None = None) -> None:
        """Add to the epoch's frames if they came from the same weights, and replace them if not."""
        with self._lock:
            run = RunFolder(self.path, only=[epoch])
            header = run.headers.get(epoch)
            kept = {}
            if header and _weights(header.checkpoint) == _weights(checkpoint):
                with suppress(DamagedFile):
                    keys = (key for key in (*run.records, *run.fitting_records) if key.epoch == epoch)
                    kept = {key: replace(run.frame(key), scores=run.scores(key)) for key in keys}
            if checkpoint is None and any(kept.get(f.key, f).confusions.digest != f.confusions.digest for f in frames):
                message = f"Epoch {epoch} of {self.path} held other predictions, and these replace them."
                warnings.warn(message, AtlasWarning, stacklevel=4)
            merged = {**kept, **{frame.key: frame for frame in frames}}
            archives.write_frames(run.epoch_file(epoch), checkpoint, list(merged.values()), run.manifest.splits)
            self.update_views()

    def add_coactivation(self, epoch: int, checkpoint: Checkpoint, coactivation: Coactivation) -> None:
        with self._lock:
            path = RunFolder(self.path, only=()).epoch_file(epoch, "neurons")
            archives.write_coactivation(path, checkpoint.digest, coactivation)

    def add_epochs(self, epochs: Mapping[int, Sequence[Frame]], progress: Callable[[float], None]) -> None:
        """Write many epochs of a new run, and view them once."""
        with self._lock:
            run = RunFolder(self.path)
            for epoch, frames in epochs.items():
                archives.write_frames(run.epoch_file(epoch), None, frames, run.manifest.splits)
            self.update_views(progress)

    def change_gaps(self, edit: Callable[[list[Gap]], list[Gap]]) -> None:
        with self._lock:
            write_gaps(self.path, edit(read_gaps(self.path)))

    def add_audit(self, audit: Audit) -> None:
        with self._lock, replacing(self.path / AUDIT_FILE) as file:
            file.write(audit_bytes(audit))

    def add_causes(self, causes: Causes) -> None:
        with self._lock, replacing(self.path / CAUSES_FILE) as file:
            file.write(causes.model_dump_json(exclude_defaults=True).encode())

    def add_outcome(self, outcome: Outcome) -> None:
        with self._lock, replacing(self.path / outcome_file(outcome)) as file:
            file.write(OUTCOME.dump_json(outcome))

    def change_decisions(self, edit: Callable[[list[Decision]], list[Decision]]) -> None:
        with self._lock:
            decisions = edit(read_decisions(self.path))
            with replacing(self.path / DECISIONS_FILE) as file:
                file.write(decisions_bytes(decisions))

    def update_views(self, progress: Callable[[float], None] = lambda share: None) -> None:
        """Bring the stored views up to date."""
        with self._lock:
            update_views(self.path, progress)


def _weights(checkpoint: Checkpoint | None) -> str | None:
    return checkpoint.digest if checkpoint else None


def _extended(found: Manifest, wanted: Manifest) -> Manifest:
    return found.model_copy(
        update={
            "groupings": {**found.groupings, **wanted.groupings},
            "layers": _merged(found.layers, wanted.layers),
            "splits": list(dict.fromkeys([*found.splits, *wanted.splits])),
            "notes": list(dict.fromkeys([*found.notes, *wanted.notes])),
            "train_counts": wanted.train_counts or found.train_counts,
            "time_axis": "step" if "step" in (found.time_axis, wanted.time_axis) else "epoch",
        }
    )


def _merged(found: list[str], wanted: list[str]) -> list[str]:
    """Both are in order of depth. A new layer goes before the next deeper one of ``wanted`` that the run has."""
    layers = list(wanted if set(found) <= set(wanted) else found)
    for at, layer in reversed(list(enumerate(wanted))):
        if layer not in layers:
            layers.insert(layers.index(wanted[at + 1]) if wanted[at + 1 :] else len(layers), layer)
    return sorted(layers, key=lambda layer: layer == OUTPUT)
