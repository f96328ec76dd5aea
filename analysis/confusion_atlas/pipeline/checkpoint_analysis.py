"""``analyze``: a folder of checkpoints into a run."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache, partial
from pathlib import Path

from confusion_atlas.datasets.randomness import private_randomness
from confusion_atlas.importers.metadata import Tables
from confusion_atlas.models.checkpoints import find_checkpoints, identify, saved_classes
from confusion_atlas.models.devices import pick_device
from confusion_atlas.models.factories import Model, build_model
from confusion_atlas.models.weights import UnreadableCheckpoint, read_weights, weights_digest
from confusion_atlas.pipeline.analysis import Analysis, Lacking
from confusion_atlas.pipeline.cluster import spread
from confusion_atlas.pipeline.measurer import Measurement, Measurer
from confusion_atlas.pipeline.subject import Subject, prepare
from confusion_atlas.runs.destination import another_out
from confusion_atlas.runs.folder import RunFolder, is_run
from confusion_atlas.runs.records import Checkpoint, TimeAxis
from confusion_atlas.values.digests import digest
from confusion_atlas.values.errors import AtlasError, listing
from confusion_atlas.values.reporter import Reporter
from confusion_atlas.values.specs import AnalysisSpec


@dataclass(frozen=True)
class Piece:
    """One checkpoint's share of the work. Without a ``file``, the model's own weights are measured."""

    epoch: int
    checkpoint: Checkpoint
    file: Path | None
    time_axis: TimeAxis = "epoch"


def model_of(spec: AnalysisSpec) -> Model:
    with private_randomness():
        model = build_model(spec.model, spec.model_args, spec.checkpoints is None, saved_classes(spec.checkpoints))
    model.module.to(pick_device("cpu" if spec.cluster else spec.options.device))
    return model


@dataclass(frozen=True)
class Listed:
    """``unreadable`` gives the cause for each such epoch. ``notes`` are about the files that belong to none."""

    pieces: list[Piece]
    unreadable: dict[int, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def list_pieces(model: Model, checkpoints: Path | None) -> Listed:
    """Every readable checkpoint. One that does not fit the model stops everything."""
    if checkpoints is None:
        weights = weights_digest(model.module.state_dict())
        return Listed([Piece(0, Checkpoint(name="the model", digest=weights, origin=weights), None)])
    found, pieces, failures = find_checkpoints(checkpoints, model.module), [], {}
    for epoch, file in found.files.items():
        try:
            weights = identify(file, model.module)[0]
            origin = digest(file.resolve().parent)
            pieces.append(
                Piece(epoch, Checkpoint(name=file.name, digest=weights, origin=origin), file, found.time_axis)
            )
        except UnreadableCheckpoint as error:
            failures[epoch] = str(error)
    if not pieces:
        raise AtlasError([*failures.values(), *found.notes][0])
    return Listed(pieces, failures, found.notes)


def load(model: Model, piece: Piece, reporter: Reporter) -> None:
    if piece.file is not None:
        weights = read_weights(piece.file, model.module)
        if weights_digest(weights.state) != piece.checkpoint.digest:
            raise AtlasError("The file changed while the job was running. Run the command again.")
        model.module.load_state_dict(weights.state)
        if weights.note:
            reporter.note(weights.note)


def refuse_another_training(out: Path, pieces: list[Piece]) -> None:
    """Checkpoints belong to a run if they lie where its own did, or include one of its own."""
    headers = RunFolder(out).headers.values() if is_run(out) else ()
    held = [header.checkpoint for header in headers if header.checkpoint]
    known = {mark for checkpoint in held for mark in (checkpoint.origin, checkpoint.digest)}
    if held and not any({piece.checkpoint.origin, piece.checkpoint.digest} & known for piece in pieces):
        raise AtlasError(f"The run {out} was made with another model's weights. {another_out(out)}")


def measure_piece(
    measurer: Measurer,
    piece: Piece,
    wanted: Lacking,
    reporter: Reporter,
    progress: Callable[[float], None],
) -> Measurement | str:
    """The measurement, or why there is none. The local worker and a cluster's nodes both call this."""
    try:
        load(measurer.subject.model, piece, reporter)
        with private_randomness():
            return measurer.measure(wanted.keys, progress, wanted.features)
    except AtlasError as error:
        return f"{piece.checkpoint.name}: {error}"
    except Exception as error:
        return f"{piece.checkpoint.name}: {type(error).__name__}: {error}"


def analyze_checkpoints(
    model: Model,
    checkpoints: Path | None,
    subject_of: Callable[[], Subject],
    out: Path,
    reporter: Reporter,
    opened: Callable[[], None] = lambda: None,
    remote: AnalysisSpec | None = None,
    tables: Tables | None = None,
) -> str:
    """Compute what ``out`` lacks, and say what was done. ``remote`` names a cluster to do it on."""
    reporter.progress("Checking the checkpoints", 0)
    listed = list_pieces(model, checkpoints)
    pieces, failures = listed.pieces, dict(listed.unreadable)
    refuse_another_training(out, pieces)
    load(model, pieces[-1], reporter)
    analysis = Analysis(subject_of(), out, pieces[-1].time_axis, tables)
    opened()
    source = digest(checkpoints and checkpoints.resolve())
    analysis.record_gaps(source, listed.notes, failures, {piece.epoch for piece in pieces})
    for failure in failures.values():
        reporter.problem(failure)
    for note in listed.notes + analysis.notes + analysis.removals:
        reporter.note(note)
    run = RunFolder(out)
    weights = {piece.epoch: piece.checkpoint.digest for piece in pieces}
    work = [
        (piece, lacks)
        for piece in pieces
        if (lacks := analysis.lacking(piece.epoch, weights[piece.epoch], run, weights))
    ]
    if warning := analysis.left_behind(weights, run):
        reporter.problem(warning)
    if work and remote is None:
        reporter.note(_estimate(analysis, len(work)))

    for piece, result in _on_cluster(remote, work, reporter) if remote else _here(analysis, work, reporter):
        if isinstance(result, str):
            failures[piece.epoch] = result
            analysis.record_gaps(source, listed.notes, failures, ())
            reporter.problem(result)
        else:
            analysis.store(piece.epoch, piece.checkpoint, result)
        reporter.begin(None)
    analysis.writer.update_views()
    if not RunFolder(out).records:
        raise AtlasError(next(iter(failures.values()), "No checkpoint could be analysed."))
    if suspicion := analysis.suspicion():
        reporter.problem(suspicion)
    if not work and not failures:
        return f"{out} is up to date. Nothing was computed."
    total, earlier = len(pieces) + len(listed.unreadable), len(pieces) - len(work)
    before = f", {earlier} of them earlier" if earlier else ""
    rest = f" It lacks epoch{'s' * (len(failures) > 1)} {listing(sorted(failures))}." if failures else ""
    return f"Analysed {total - len(failures)} of {total} checkpoints into {out}{before}.{rest}"


def _estimate(analysis: Analysis, checkpoints: int) -> str:
    budget, seconds = analysis.budget, analysis.measurer.forward_seconds() * checkpoints
    duration = f"{seconds / 60:.0f} min" if seconds > 120 else f"{max(seconds, 1):.0f} s"
    disk = f" and {budget.features / 1e9:.1f} GB of disk" if budget.place == "disk" else ""
    return (
        f"Probing {', '.join(layer.name for layer in analysis.subject.layers)} on {analysis.subject.device}. "
        f"Estimate: {duration} of forward passes, plus the probes, in {budget.memory / 1e9:.1f} GB of memory{disk}."
    )


Work = list[tuple[Piece, Lacking]]


def _here(analysis: Analysis, work: Work, reporter: Reporter) -> Iterator[tuple[Piece, Measurement | str]]:
    def progress(done: int, name: str, share: float) -> None:
        reporter.progress(f"Probing {name} ({done + 1} of {len(work)})", (done + share) / len(work))

    for done, (piece, wanted) in enumerate(work):
        name = piece.checkpoint.name
        if reporter.begin(name):
            yield (
                piece,
                measure_piece(analysis.measurer, piece, wanted, reporter, partial(progress, done, name)),
            )
        else:
            yield piece, f"{name} was skipped: the process died on it twice. It may be short of memory."


def _on_cluster(spec: AnalysisSpec, work: Work, reporter: Reporter) -> Iterator[tuple[Piece, Measurement | str]]:
    assert spec.cluster is not None
    tasks = [(spec.model_dump_json(), *item) for item in work]
    reporter.progress(f"Sending {len(work)} checkpoints to the cluster", 0)
    for done, (index, result) in enumerate(spread(spec.cluster, _measure_remotely, tasks, spec.options.device), 1):
        reporter.progress(f"The cluster has finished {done} of {len(work)}", done / len(work))
        piece = work[index][0]
        yield piece, f"{piece.checkpoint.name}: {result}" if isinstance(result, Exception) else result


def _measure_remotely(spec: str, piece: Piece, wanted: Lacking) -> Measurement | str:
    return measure_piece(_node_measurer(spec), piece, wanted, Reporter(), lambda share: None)


@lru_cache(maxsize=1)
def _node_measurer(spec_json: str) -> Measurer:
    spec = AnalysisSpec.model_validate_json(spec_json).model_copy(update={"cluster": None})
    model = model_of(spec)
    load(model, list_pieces(model, spec.checkpoints).pieces[-1], Reporter())
    return Measurer(prepare(model, spec.data, None, spec.options, Reporter()))
