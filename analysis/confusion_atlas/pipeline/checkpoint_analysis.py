"""``analyze``: a folder of checkpoints into a run."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import lru_cache, partial
from pathlib import Path

from confusion_atlas.datasets.randomness import private_randomness
from confusion_atlas.importers.metadata import Tables
from confusion_atlas.models.checkpoints import find_checkpoints, identify, saved_classes
from confusion_atlas.models.devices import pick_device
from confusion_atlas.models.factories import Model, build_model
from confusion_atlas.models.weights import UnreadableCheckpoint, Weights, read_weights, weights_digest
from confusion_atlas.pipeline.accuracy_warnings import near_chance
from confusion_atlas.pipeline.analysis import Analysis, Lacking
from confusion_atlas.pipeline.cluster import spread
from confusion_atlas.pipeline.lineage import held_weights, left_behind, refuse_another_training
from confusion_atlas.pipeline.measurer import Measurer
from confusion_atlas.pipeline.probes import Diverged
from confusion_atlas.pipeline.setup_advice import accuracy_note, refusal
from confusion_atlas.pipeline.setup_check import can_check, check_setup
from confusion_atlas.pipeline.storing import Measurement, StoringProcess
from confusion_atlas.pipeline.subject import Subject, prepare
from confusion_atlas.runs.destination import check_destination
from confusion_atlas.runs.folder import RunFolder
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


@dataclass(frozen=True)
class CheckpointList:
    """The readable checkpoints, oldest first.

    ``unreadable`` gives the cause for each other epoch. ``notes`` are about the files that belong to no epoch.
    """

    pieces: list[Piece]
    unreadable: dict[int, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    time_axis: TimeAxis = "epoch"


Work = list[tuple[Piece, Lacking]]
Results = Iterator[tuple[Piece, Measurement | str]]
"""Each piece with its measurement, or with the reason why it has none."""


def model_of(spec: AnalysisSpec) -> Model:
    """The spec's model on its device. With a cluster, it stays on this machine's CPU."""
    with private_randomness():
        model = build_model(spec.model, spec.model_args, spec.checkpoints is None, saved_classes(spec.checkpoints))
    model.module.to(pick_device("cpu" if spec.cluster else spec.options.device))
    return model


def list_pieces(model: Model, checkpoints: Path | None) -> CheckpointList:
    """Every readable checkpoint. One that does not fit the model stops everything."""
    if checkpoints is None:
        weights = weights_digest(model.module.state_dict())
        return CheckpointList([Piece(0, Checkpoint(name="the model", digest=weights, origin=weights), None)])
    folder = find_checkpoints(checkpoints, model.module)
    pieces = []
    unreadable = {}
    for epoch, file in folder.files.items():
        try:
            weights, _ = identify(file, model.module)
        except UnreadableCheckpoint as error:
            unreadable[epoch] = str(error)
        else:
            checkpoint = Checkpoint(name=file.name, digest=weights, origin=digest(file.resolve().parent))
            pieces.append(Piece(epoch, checkpoint, file))
    if not pieces:
        causes = [*unreadable.values(), *folder.notes]
        raise AtlasError(causes[0])
    return CheckpointList(pieces, unreadable, folder.notes, folder.time_axis)


def _read(model: Model, piece: Piece) -> Weights:
    assert piece.file is not None
    weights = read_weights(piece.file, model.module)
    if weights_digest(weights.state) != piece.checkpoint.digest:
        raise AtlasError("The file changed while the job was running. Run the command again.")
    return weights


def load(model: Model, piece: Piece, reporter: Reporter, reading: Future[Weights] | None = None) -> None:
    """Put the piece's weights into the model. ``reading`` gives them, where another thread has begun to read them."""
    if piece.file is None:
        return
    weights = _read(model, piece) if reading is None else reading.result()
    model.module.load_state_dict(weights.state)
    if weights.note:
        reporter.note(weights.note)


def analyze_checkpoints(
    model: Model,
    checkpoints: Path | None,
    prepare_subject: Callable[[], Subject],
    out: Path,
    reporter: Reporter,
    spec: AnalysisSpec | None = None,
    tables: Tables | None = None,
) -> str:
    """Compute what the run ``out`` lacks, and return a summary of what was done.

    ``spec`` is given where it describes the whole work, which is so unless the model or the data is a live object.
    """
    reporter.progress("Checking the checkpoints", 0)
    listed = list_pieces(model, checkpoints)
    refuse_another_training(out, [piece.checkpoint for piece in listed.pieces])
    load(model, listed.pieces[-1], reporter)
    subject = prepare_subject()
    is_in_training = spec is not None and not spec.complete
    if can_check(subject) and not is_in_training and check_destination(out) is None:
        _stop_a_wrong_setup(subject, listed.pieces, out, reporter, spec)

    analysis = Analysis(subject, out, listed.time_axis, tables)
    if spec is not None:
        reporter.opened(spec)
    source = digest(checkpoints and checkpoints.resolve())
    failures = dict(listed.unreadable)
    analysis.record_gaps(source, listed.notes, failures, tried={piece.epoch for piece in listed.pieces})
    for failure in failures.values():
        reporter.problem(failure)
    for note in listed.notes + analysis.notes + analysis.removals:
        reporter.note(note)

    work = _remaining_work(analysis, listed.pieces, reporter)
    overlaps = gains_from_overlap(subject, work)
    if spec is not None and spec.cluster:
        results = _measure_on_cluster(spec, work, reporter)
    else:
        results = _measure_here(analysis, work, reporter, reads_ahead=overlaps)
    with StoringProcess(out) if overlaps else nullcontext(analysis) as destination:
        for piece, result in results:
            if isinstance(result, str):
                failures[piece.epoch] = result
                analysis.record_gaps(source, listed.notes, failures, tried=())
                reporter.problem(result)
            else:
                destination.store(piece.epoch, piece.checkpoint, result)
            reporter.begin(None)
    analysis.writer.update_views()

    run = RunFolder(out)
    if not run.records:
        raise AtlasError(next(iter(failures.values()), "No checkpoint could be analysed."))
    if warning := near_chance(run):
        reporter.problem(warning)
    return _summary(out, listed, len(work), sorted(failures))


def gains_from_overlap(subject: Subject, work: Work) -> bool:
    """Whether to read and store checkpoints during another's pass. On a CPU that would only take the pass's cores."""
    return subject.device.type != "cpu" and len(work) > 1


def _stop_a_wrong_setup(
    subject: Subject, pieces: list[Piece], out: Path, reporter: Reporter, spec: AnalysisSpec | None
) -> None:
    """Check the set-up with the newest checkpoint that has not diverged. The model holds the newest of all."""
    reporter.progress("Checking the set-up", 0)
    # A cluster does the job far sooner than this machine would, so there the job's size earns the check no time.
    local_checkpoints = 0 if spec is not None and spec.cluster else len(pieces)
    for piece in reversed(pieces):
        if piece is not pieces[-1]:
            load(subject.model, piece, reporter)
        try:
            with private_randomness():
                verdict = check_setup(subject, local_checkpoints)
        except Diverged:
            continue
        except Exception as error:  # the model may fail on this checkpoint alone, and the others are still wanted
            reporter.note(f"The set-up could not be checked. {piece.checkpoint.name}: {type(error).__name__}: {error}")
            return
        reporter.note(accuracy_note(verdict, piece.checkpoint.name))
        if verdict.mistake is not None:
            raise refusal(verdict.mistake, subject, out, spec)
        return


def _remaining_work(analysis: Analysis, pieces: list[Piece], reporter: Reporter) -> Work:
    """The pieces of which the run lacks something."""
    weights = {piece.epoch: piece.checkpoint.digest for piece in pieces}
    if warning := left_behind(analysis.out, analysis.time_axis, held_weights(analysis.out), weights):
        reporter.problem(warning)
    run = RunFolder(analysis.out)
    work = []
    for piece in pieces:
        lacking = analysis.lacking(piece.epoch, piece.checkpoint.digest, run, coming=weights)
        if lacking is not None:
            work.append((piece, lacking))
    return work


def _summary(out: Path, listed: CheckpointList, attempted: int, failed_epochs: list[int]) -> str:
    if not attempted and not failed_epochs:
        return f"{out} is up to date. Nothing was computed."
    total = len(listed.pieces) + len(listed.unreadable)
    summary = f"Analysed {total - len(failed_epochs)} of {total} checkpoints into {out}"
    if attempted < len(listed.pieces):
        summary += f", {len(listed.pieces) - attempted} of them earlier"
    if not failed_epochs:
        return f"{summary}."
    epochs = "epoch" if len(failed_epochs) == 1 else "epochs"
    return f"{summary}. It lacks {epochs} {listing(failed_epochs)}."


def _measure_piece(
    measurer: Measurer,
    piece: Piece,
    lacking: Lacking,
    reporter: Reporter,
    progress: Callable[[float], None],
    reading: Future[Weights] | None = None,
) -> Measurement | str:
    """The measurement, or why there is none. The local worker and a cluster's nodes both call this."""
    try:
        load(measurer.subject.model, piece, reporter, reading)
        with private_randomness():
            return measurer.measure(lacking.keys, progress, lacking.features)
    except AtlasError as error:
        return f"{piece.checkpoint.name}: {error}"
    except Exception as error:
        return f"{piece.checkpoint.name}: {type(error).__name__}: {error}"


def _measure_here(analysis: Analysis, work: Work, reporter: Reporter, reads_ahead: bool) -> Results:
    def progress(done: int, name: str, share: float) -> None:
        reporter.progress(f"Probing {name} ({done + 1} of {len(work)})", (done + share) / len(work))

    if work:
        reporter.note(_estimate(analysis, len(work)))
    readings: dict[int, Future[Weights]] = {}
    with ThreadPoolExecutor(1) as reader:
        for done, (piece, lacking) in enumerate(work):
            reading = readings.pop(done, None)
            if reads_ahead and done + 1 < len(work):
                following, _ = work[done + 1]
                # transformers reads a folder under settings of the whole process, which no thread may change.
                if following.file is not None and following.file.is_file():
                    readings[done + 1] = reader.submit(_read, analysis.subject.model, following)
            name = piece.checkpoint.name
            if reporter.begin(name):
                report = partial(progress, done, name)
                yield piece, _measure_piece(analysis.measurer, piece, lacking, reporter, report, reading)
            else:
                yield piece, f"{name} was skipped: the process died on it twice. It may be short of memory."


def _estimate(analysis: Analysis, checkpoint_count: int) -> str:
    """A note on what will be probed, and the time and the room that it needs."""
    budget = analysis.budget
    seconds = analysis.measurer.forward_seconds() * checkpoint_count
    duration = f"{seconds / 60:.0f} min" if seconds > 120 else f"{max(seconds, 1):.0f} s"
    disk = f" and {budget.features / 1e9:.1f} GB of disk" if budget.place == "disk" else ""
    return (
        f"Probing {', '.join(layer.name for layer in analysis.subject.layers)} on {analysis.subject.device}. "
        f"Estimate: {duration} of forward passes, plus the probes, in {budget.memory / 1e9:.1f} GB of memory{disk}."
    )


def _measure_on_cluster(spec: AnalysisSpec, work: Work, reporter: Reporter) -> Results:
    assert spec.cluster is not None
    tasks = [(spec.model_dump_json(), piece, lacking) for piece, lacking in work]
    reporter.progress(f"Sending {len(work)} checkpoints to the cluster", 0)
    for done, (index, result) in enumerate(spread(spec.cluster, _measure_on_node, tasks, spec.options.device), 1):
        reporter.progress(f"The cluster has finished {done} of {len(work)}", done / len(work))
        piece, _ = work[index]
        if isinstance(result, Exception):
            yield piece, f"{piece.checkpoint.name}: {result}"
        else:
            yield piece, result


def _measure_on_node(spec_json: str, piece: Piece, lacking: Lacking) -> Measurement | str:
    return _measure_piece(_node_measurer(spec_json), piece, lacking, Reporter(), lambda share: None)


@lru_cache(maxsize=1)
def _node_measurer(spec_json: str) -> Measurer:
    """Cached, so that a node builds the model and reads the data once for all its checkpoints."""
    spec = AnalysisSpec.model_validate_json(spec_json).model_copy(update={"cluster": None})
    model = model_of(spec)
    load(model, list_pieces(model, spec.checkpoints).pieces[-1], Reporter())
    return Measurer(prepare(model, spec.data, None, spec.options, Reporter()))
