"""Recording a run from inside a training loop."""

import numbers
import os
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any, Literal

import pandas as pd
import torch
from torch import nn

from confusion_atlas.datasets.loaders import feeds_of
from confusion_atlas.datasets.randomness import private_randomness
from confusion_atlas.datasets.samplers import is_first_rank, post_share
from confusion_atlas.experiments.live import Stated, try_live
from confusion_atlas.importers.metadata import without_tables
from confusion_atlas.jobs.client import submit, wait
from confusion_atlas.jobs.queue import Job, find_job
from confusion_atlas.models.checkpoints import identify
from confusion_atlas.models.factories import Model, refuse_sharded, unwrapped
from confusion_atlas.models.weights import weights_digest
from confusion_atlas.pipeline.accuracy_warnings import disagreement
from confusion_atlas.pipeline.allowance import Allowance
from confusion_atlas.pipeline.analysis import Analysis
from confusion_atlas.pipeline.costs import estimate
from confusion_atlas.pipeline.lineage import Lineage, held_checkpoints, held_weights
from confusion_atlas.pipeline.schedule import is_due
from confusion_atlas.pipeline.subject import Subject, prepare
from confusion_atlas.runs.destination import another_out, check_destination
from confusion_atlas.runs.files import replacing
from confusion_atlas.runs.folder import RunFolder, is_run
from confusion_atlas.runs.records import Checkpoint, TimeAxis
from confusion_atlas.tracking.trackers import Tracker, trackers_of
from confusion_atlas.values.errors import AtlasError, AtlasWarning
from confusion_atlas.values.reporter import Reporter
from confusion_atlas.values.specs import AnalysisSpec, checked, checked_epoch, options_of
from confusion_atlas.views.viewed_run import ViewedRun

ORIGIN = "recorder"
"""What a recorded epoch states in the place of its checkpoint's folder."""

_RECORDER_ARGUMENTS = ("every", "overhead", "spec", "model_args", "log")
"""Those that are no options of an analysis."""


class Recorder:
    """Call it once an epoch. The training's weights, modes and random numbers stay exactly as they were.

    ``data`` is a Dataset or DataLoader, with ``val`` beside it, or a dataset's path. ``val`` may be a list or a
    dict of them, each of which becomes a split. Given a model ``spec`` and a path, it only saves the weights,
    in ``<out>-checkpoints``, and the worker does the rest.
    ``every`` is a number of epochs, or ``"auto"``: often while accuracy moves fast, and seldom afterwards.
    ``overhead=0.1`` holds it to that share of the wall time from now on, by using fewer samples and skipping epochs.
    ``metadata`` is a file or a DataFrame with an id column, or a DataFrame that goes row for row with a Dataset.
    ``log`` is a TensorBoard ``SummaryWriter``, ``"mlflow"`` or ``"wandb"``, which is sent each epoch's results.

    >>> record = Recorder(model, train_loader, val_loader, out="runs/first")
    >>> record(epoch)
    """

    _time_axis: TimeAxis = "epoch"

    def __init__(
        self,
        model: nn.Module,
        data: Any,
        val: Any = None,
        *,
        out: str | os.PathLike[str],
        every: int | Literal["auto"] = 1,
        overhead: float | None = None,
        spec: str | None = None,
        model_args: dict[str, Any] | None = None,
        metadata: Any = None,
        log: Any = None,
        **options: Any,
    ) -> None:
        if not isinstance(model, nn.Module):
            raise AtlasError(f"The model is a {type(model).__name__}. Give the torch module that is being trained.")
        if every != "auto" and not (isinstance(every, int) and every > 0):
            raise AtlasError(f"every cannot be {every!r}. Give a number of epochs, or 'auto'.")
        refuse_sharded(model)
        self._model = Model(unwrapped(model))
        self._every = every
        self._out = Path(out).absolute()
        self._data = os.fspath(data) if isinstance(data, os.PathLike) else data
        self._val = val
        options, self._tables = without_tables({**options, "metadata": metadata})
        self._options = options_of(options)
        _check_overhead(overhead, spec, self._options.recipe)
        self._allowance = None if overhead is None else Allowance(float(overhead))
        self._budget_note: str | None = None
        self._spec = None if spec is None else self._spec_for_worker(spec, model_args or {})
        self._analysis: Analysis | None = None
        self._lineage: Lineage | None = None
        self._start_weights: str | None = None
        self._recorded: list[int] = []
        self._trackers = trackers_of(log)
        self._unsent: dict[int, Job | None] = {}  # recorded epochs, with the worker's job if that is to measure them
        self._last_sent: tuple[int, dict[str, float]] | None = None
        self._warned: set[str] = set()
        self._shares = f"confusion-atlas/{os.fspath(out)}"
        if is_first_rank():
            check_destination(self._out)
            self._start_weights = start_weights(model, self._out)
        elif not isinstance(self._data, str):
            self._post_own_samples()

    def _spec_for_worker(self, model_spec: str, model_args: dict[str, Any]) -> AnalysisSpec:
        if not isinstance(self._data, str) or self._val is not None or self._tables is not None:
            raise AtlasError(
                "The worker cannot be sent a Dataset or a DataFrame. With spec, give data and metadata as paths, "
                "and no val."
            )
        return checked(
            AnalysisSpec,
            out=self._out,
            model=model_spec,
            model_args=model_args,
            checkpoints=_checkpoint_folder(self._out),
            data=self._data,
            options=self._options,
            complete=False,
        )

    def _post_own_samples(self) -> None:
        """Tell the first rank, which alone records, which samples this rank's loaders draw."""
        with suppress(Exception):  # the first rank meets the same mistake, and reports it
            for split, feed in feeds_of(self._data, self._val).items():
                if drawn := feed.drawn():
                    post_share(f"{self._shares}/{split}", drawn)

    def __call__(self, epoch: int, *, force: bool = False) -> bool:
        """Record this epoch if it is due, or with ``force``, and say whether it was. A failure only warns."""
        with only_warning(f"{self._time_axis.title()} {epoch} was not recorded."), self._charged():
            epoch = checked_epoch(epoch)
            last = self._recorded[-1] if self._recorded else None
            if not is_first_rank() or not (force or is_due(epoch, last, self._every, self._out)):
                return False
            refuse_sharded(self._model.module)
            with private_randomness(self._data, self._val):
                if self._allowance is not None and not self._has_time(self._allowance, force):
                    return False
                job = None
                if self._spec is None:
                    self._measure(epoch)
                else:
                    job = self._hand_over(epoch, self._spec)
            self._recorded.append(epoch)
            if self._trackers:
                self._unsent[epoch] = job
                self._send_epochs(waiting=False)
            return True
        return False

    def finish(self) -> None:
        """Send the plan and the offline page to ``log``, which waits for the audit. A failure only warns.

        Without ``log`` it does nothing.
        """
        if not self._trackers or not self._recorded:
            return
        self._send_epochs(waiting=True)
        with only_warning("The plan was not logged."):
            plan = _results().plan_with_remarks(self._out)
            self._send("The plan", lambda tracker: tracker.send_plan(plan))
        with only_warning("The page was not logged."):
            page = _results().offline_page(self._out)
            self._send("The page", lambda tracker: tracker.send_page(page))

    def _send_epochs(self, waiting: bool) -> None:
        """Send the unsent epochs in their order. Those that the worker still has are left, unless ``waiting``."""
        for epoch, job in list(self._unsent.items()):
            name = f"{self._time_axis.title()} {epoch}"
            with only_warning(f"{name} was not logged."):
                if job is not None and not waiting and (find_job(job.id) or job).active:
                    return
                del self._unsent[epoch]
                if job is not None:
                    wait(job)
                self._send_epoch(name, epoch)

    def _send_epoch(self, name: str, epoch: int) -> None:
        run = ViewedRun(self._out)
        scores = _results().epoch_scores(run, epoch)
        if (epoch, scores) == self._last_sent:  # as when the last epoch is forced once more
            return
        self._last_sent = epoch, scores
        graph = _results().graph_picture(run, epoch)
        self._send(name, lambda tracker: tracker.send_epoch(self._time_axis, epoch, scores, graph))

    def _send(self, what: str, send: Callable[[Tracker], None]) -> None:
        for tracker in self._trackers:
            # The libraries draw names from Python's generator, which the training may use too.
            with only_warning(f"{what} was not sent to {tracker.name}."), private_randomness():
                send(tracker)

    def test_hypothesis(
        self,
        true: str | int,
        predicted: str | int,
        change: Stated = None,
        *,
        split: str | None = None,
        sample: str | None = None,
        save: str | os.PathLike[str] | None = None,
    ) -> pd.DataFrame:
        """Run the live model on changed samples of two classes. The result is kept with that edge of the run.

        ``change`` is ``"hue 60"`` (any degrees), ``"greyscale"``, ``"blur"``, ``"centre"``, ``"border"``, or a function
        from a batch of inputs to another. For one ``sample``, by its id, ``save`` writes the image as a PNG, and
        ``change`` is the edited file. The weights must be those of a recorded epoch.

        >>> record.test_hypothesis("maple_tree", "oak_tree", "greyscale")
        """
        with private_randomness(self._data, self._val):
            run = RunFolder(self._out)
            subject = self._analysis.subject if self._analysis else self._subject()
            return try_live(run, subject, (true, predicted), change, split, sample, save)

    def _subject(self) -> Subject:
        return prepare(self._model, self._data, self._val, self._options, Reporter(), self._shares, self._tables)

    def _charged(self, new_epoch: bool = True) -> AbstractContextManager[None]:
        return nullcontext() if self._allowance is None else self._allowance.charged(new_epoch)

    def _has_time(self, allowance: Allowance, force: bool) -> bool:
        """Whether the allowance pays for a recording now. The first that it pays for settles the samples."""
        if self._budget_note is not None:
            return force or allowance.can_record()
        held = check_destination(self._out)
        max_samples = self._options.max_samples
        if held is not None and held.max_samples:
            max_samples = held.max_samples
        estimate_costs = partial(estimate, self._model, self._data, self._val, self._options, self._shares)
        samples = allowance.choose_samples(estimate_costs, max_samples, fixed=held is not None, force=force)
        if samples is None:
            if not allowance.is_early:
                self._warn_once(
                    "waiting",
                    f"Nothing is recorded yet: overhead={allowance.share:g} has not left time for the fewest samples. "
                    "Recording starts once it has, and skips epochs. force=True records all the same.",
                )
            return False
        assert allowance.costs is not None
        if held is None and samples < max(allowance.costs.sizes):
            max_samples = samples
        self._options = self._options.model_copy(update={"max_samples": max_samples})
        self._budget_note = allowance.described(samples)
        print(self._budget_note, file=sys.stderr)
        return True

    def _measure(self, epoch: int) -> None:
        if self._analysis is None:
            subject = self._subject()
            if self._budget_note is not None and not is_run(self._out):
                subject.data.notes.append(self._budget_note)
            self._analysis = Analysis(subject, self._out, self._time_axis, self._tables)
        with nullcontext() if self._allowance is None else self._allowance.recording():
            self._add_epoch(epoch, self._analysis)

    def _add_epoch(self, epoch: int, analysis: Analysis) -> None:
        weights = weights_digest(self._model.module.state_dict())
        held = held_checkpoints(self._out).get(epoch)
        if held is not None and held.origin != ORIGIN and held.digest != weights:
            raise AtlasError(
                f"The run {self._out} has that epoch from a folder of checkpoints. {another_out(self._out)}"
            )
        self._warn_of_another_training(epoch, weights)
        lacking = analysis.lacking(epoch, weights, RunFolder(self._out))
        if lacking is not None:
            measurement = analysis.measurer.measure(lacking.keys, keep_features=lacking.features)
            checkpoint = Checkpoint(name=f"{self._time_axis} {epoch}", digest=weights, origin=ORIGIN)
            analysis.store(epoch, checkpoint, measurement)

    def _hand_over(self, epoch: int, spec: AnalysisSpec) -> Job:
        state = self._model.module.state_dict()
        self._warn_of_another_training(epoch, weights_digest(state))
        with replacing(_checkpoint_folder(self._out) / f"epoch_{epoch}.pth") as file:
            torch.save(state, file)
        return submit(spec)

    def _warn_of_another_training(self, epoch: int, weights: str) -> None:
        if self._lineage is None:
            held = held_weights(self._out)
            if self._spec is not None:  # the worker may not have come to every saved epoch yet
                held |= _saved_weights(_checkpoint_folder(self._out), self._model.module)
            self._lineage = Lineage(self._out, self._time_axis, held, self._start_weights)
        self._warn_once("another training", self._lineage.add(epoch, weights))

    def _warn_once(self, kind: str, text: str | None) -> None:
        if text is not None and kind not in self._warned:
            self._warned.add(kind)
            warn(text)


class CallbackRecorder(Recorder):
    """A Recorder with what the callbacks of training frameworks need beyond it."""

    def watches(self, model: nn.Module) -> bool:
        """Whether this is the module that it records."""
        return self._model.module is model

    def has_recorded(self, epoch: int) -> bool:
        """Whether this Recorder has recorded that epoch."""
        return epoch in self._recorded

    def send_to(self, trackers: list[Tracker]) -> None:
        """Log to these from now on, as a further training of the same model has other runs."""
        self._trackers = trackers
        self._last_sent = None

    def backdate(self, started: float, spent_seconds: float, weights: str | None) -> None:
        """Act as if it had been built when the training ``started``, with the digest of the ``weights`` of then."""
        self._start_weights = weights
        if self._allowance is not None:
            self._allowance.backdate(started, spent_seconds)

    def check_accuracy(self, epoch: int, loader: int, logged: Mapping[str, float], share_seen: float = 1) -> None:
        """Warn unless the framework ``logged`` the run's accuracy for the validation loader of that index."""
        if self._analysis is None or self._options.target or self._options.labels:
            return
        with only_warning("The logged accuracy could not be checked."), self._charged(new_epoch=False):
            split, size = list(self._analysis.subject.data.held_out.items())[loader]
            if self._options.max_samples and size >= self._options.max_samples:
                share_seen = min(share_seen, 0.5)  # we have only a part too, which adds its whole sampling error
            warning = disagreement(RunFolder(self._out), epoch, split, logged, share_seen)
            self._warn_once(f"accuracy {split}", warning)


def _results() -> ModuleType:
    """What the trackers are sent. It needs the packages that draw, which a Recorder without ``log`` does not."""
    from confusion_atlas.tracking import results

    return results


def start_weights(model: nn.Module, out: Path) -> str | None:
    """The digest of the model's weights, where ``out`` has epochs that a training may be resumed from."""
    if not is_run(out) and not _checkpoint_folder(out).is_dir():
        return None
    try:
        return weights_digest(unwrapped(model).state_dict())
    except (ValueError, RuntimeError):  # a lazy module, or one on the meta device, has no weights yet
        return None


def _checkpoint_folder(out: Path) -> Path:
    return out.with_name(f"{out.name}-checkpoints")


def _saved_weights(folder: Path, model: nn.Module) -> dict[int, str]:
    """The digest of each epoch's file. It is empty for a file that is damaged, or of another network."""
    digests = {}
    for file in folder.glob("epoch_*.pth"):
        epoch = file.stem.removeprefix("epoch_")
        if not epoch.isdecimal():
            continue
        try:
            digests[int(epoch)], _ = identify(file, model)
        except AtlasError:
            digests[int(epoch)] = ""
    return digests


def check_options(options: Mapping[str, Any]) -> None:
    """Refuse what the Recorder would, so that a callback reports a mistake at once and not after the first epoch."""
    of_analysis, _ = without_tables({name: value for name, value in options.items() if name not in _RECORDER_ARGUMENTS})
    _check_overhead(options.get("overhead"), options.get("spec"), options_of(of_analysis).recipe)
    if options.get("log") is not True:
        trackers_of(options.get("log"))


def trackers_of_trainer(find: Callable[[], list[Tracker]]) -> list[Tracker]:
    """What ``log=True`` stands for: the trackers that a callback can ``find`` in its trainer, on the first rank."""
    with only_warning("Nothing will be logged."), private_randomness():
        if not is_first_rank():
            return []
        if trackers := find():
            return trackers
        raise AtlasError("log=True needs a trainer that logs to TensorBoard, MLflow or W&B. Give it such a logger.")
    return []


def _check_overhead(overhead: object, spec: str | None, recipe: str) -> None:
    if overhead is None:
        return
    if not isinstance(overhead, numbers.Real) or not 0 < float(overhead) < 1:
        raise AtlasError(f"overhead cannot be {overhead!r}. Give a share of the time between 0 and 1, such as 0.1.")
    if spec is not None:
        raise AtlasError("With spec the worker does the probing, and the training does not wait. Leave overhead out.")
    if recipe == "paper":
        raise AtlasError("How long the paper's recipe takes cannot be foreseen. Use max_samples in place of overhead.")


@contextmanager
def only_warning(consequence: str) -> Iterator[None]:
    """Turn any failure inside into a warning that starts with its ``consequence``, so that the training goes on."""
    try:
        yield
    except AtlasError as error:
        warn(f"{consequence} {error}")
    except Exception as error:
        warn(f"{consequence} {type(error).__name__}: {error}")


def warn(text: str) -> None:
    """Show a warning. Even where warnings are errors it is only shown, since the training must go on."""
    with warnings.catch_warnings():
        warnings.simplefilter("always")
        warnings.warn(text, AtlasWarning, stacklevel=3)
