"""Recording a run from inside a training loop."""

import numbers
import os
import sys
import warnings
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import Any, Literal

import pandas as pd
import torch
from torch import nn

from confusion_atlas.datasets.loaders import feeds_of
from confusion_atlas.datasets.randomness import private_randomness
from confusion_atlas.datasets.samplers import is_first_rank, post_share
from confusion_atlas.experiments.live import Stated, try_live
from confusion_atlas.importers.metadata import without_tables
from confusion_atlas.jobs.client import submit
from confusion_atlas.models.checkpoints import identify
from confusion_atlas.models.factories import Model, refuse_sharded, unwrapped
from confusion_atlas.models.weights import read_weights, weights_digest
from confusion_atlas.pipeline.allowance import Allowance
from confusion_atlas.pipeline.analysis import Analysis
from confusion_atlas.pipeline.costs import estimate
from confusion_atlas.pipeline.lineage import descends, mixing, signs_of
from confusion_atlas.pipeline.logged_accuracy import disagreement
from confusion_atlas.pipeline.schedule import is_due
from confusion_atlas.pipeline.subject import Subject, prepare
from confusion_atlas.runs.destination import check_destination
from confusion_atlas.runs.files import replacing
from confusion_atlas.runs.folder import RunFolder, is_run
from confusion_atlas.runs.records import Checkpoint, TimeAxis
from confusion_atlas.values.errors import AtlasError, AtlasWarning
from confusion_atlas.values.reporter import Reporter
from confusion_atlas.values.specs import AnalysisSpec, checked, checked_epoch, options_of

ORIGIN = "recorder"
_OWN_ARGUMENTS = ("every", "overhead", "spec", "model_args")


class Recorder:
    """Call it once an epoch. The training's weights, modes and random numbers stay exactly as they were.

    ``data`` is a Dataset or DataLoader, with ``val`` beside it, or a dataset's path. ``val`` may be a list or a
    dict of them, each of which becomes a split. Given a model ``spec`` and a path, it only saves the weights,
    in ``<out>-checkpoints``, and the worker does the rest.
    ``every`` is a number of epochs, or ``"auto"``: often while accuracy moves fast, and seldom afterwards.
    ``overhead=0.1`` holds it to that share of the wall time from now on, by using fewer samples and skipping epochs.
    ``metadata`` is a file or a DataFrame with an id column, or a DataFrame that goes row for row with a Dataset.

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
        **options: Any,
    ) -> None:
        if not isinstance(model, nn.Module):
            raise AtlasError(f"The model is a {type(model).__name__}. Give the torch module that is being trained.")
        if every != "auto" and not (isinstance(every, int) and every > 0):
            raise AtlasError(f"every cannot be {every!r}. Give a number of epochs, or 'auto'.")
        refuse_sharded(model)
        self._model, self._every, self._out = Model(unwrapped(model)), every, Path(out).absolute()
        self._data, self._val = os.fspath(data) if isinstance(data, os.PathLike) else data, val
        options, self._tables = without_tables({**options, "metadata": metadata})
        self._options = options_of(options)
        _check_overhead(overhead, spec, self._options.recipe)
        self._allowance = None if overhead is None else Allowance(float(overhead))
        self._choice: list[str] = []
        self._analysis: Analysis | None = None
        self._recorded: list[int] = []
        self._warned: set[str] = set()
        self._spec = None
        if spec is not None:
            if not isinstance(self._data, str) or val is not None or self._tables is not None:
                raise AtlasError(
                    "The worker cannot be sent a Dataset or a DataFrame. With spec, give data and metadata as paths, "
                    "and no val."
                )
            folder = self._out.with_name(f"{self._out.name}-checkpoints")
            fields = {"model": spec, "model_args": model_args or {}, "checkpoints": folder, "data": self._data}
            self._spec = checked(AnalysisSpec, out=self._out, options=self._options, complete=False, **fields)
        self._shares = f"confusion-atlas/{os.fspath(out)}"
        if is_first_rank():
            check_destination(self._out)
        elif not isinstance(self._data, str):
            with suppress(Exception):  # the first rank meets the same mistake, and reports it
                for split, feed in feeds_of(self._data, val).items():
                    if drawn := feed.drawn():
                        post_share(f"{self._shares}/{split}", drawn)

    def __call__(self, epoch: int, *, force: bool = False) -> bool:
        """Record this epoch if it is due, or with ``force``, and say whether it was. A failure only warns."""
        with only_warning(f"{self._time_axis.title()} {epoch} was not recorded."), self._charged():
            epoch, last = checked_epoch(epoch), self._recorded[-1] if self._recorded else None
            if not is_first_rank() or not (force or is_due(epoch, last, self._every, self._out)):
                return False
            refuse_sharded(self._model.module)
            with private_randomness(self._data, self._val):
                if self._allowance is not None and not self._fits(self._allowance, force):
                    return False
                self._measure(epoch) if self._spec is None else self._hand_over(epoch, self._spec)
            self._recorded.append(epoch)
            return True
        return False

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
            run, held = RunFolder(self._out), self._analysis
            subject = held.subject if held else self._subject()
            return try_live(run, subject, (true, predicted), change, split, sample, save)

    def _subject(self) -> Subject:
        return prepare(self._model, self._data, self._val, self._options, Reporter(), self._shares, self._tables)

    def _charged(self, new_epoch: bool = True) -> AbstractContextManager[None]:
        return nullcontext() if self._allowance is None else self._allowance.charged(new_epoch)

    def _fits(self, allowance: Allowance, force: bool) -> bool:
        """The first call that fits settles the samples, unless the run has its own already."""
        if self._choice:
            return force or allowance.is_due()
        held, options = check_destination(self._out), self._options
        most = (held and held.max_samples) or options.max_samples
        costs = partial(estimate, self._model, self._data, self._val, options, self._shares)
        if (samples := allowance.choose(costs, most, held is not None, force)) is None:
            waiting = (
                f"Nothing is recorded yet: overhead={allowance.share:g} has not left time for the fewest samples. "
                "Recording starts once it has, and skips epochs. force=True records all the same."
            )
            self._warn_once("waiting", None if allowance.is_early else waiting)
            return False
        assert allowance.costs is not None
        cut = held is None and samples < max(allowance.costs.sizes)
        self._options = options.model_copy(update={"max_samples": samples if cut else most})
        self._choice = [allowance.described(samples)]
        print(*self._choice, file=sys.stderr)
        return True

    def _measure(self, epoch: int) -> None:
        if self._analysis is None:
            subject = self._subject()
            subject.data.notes += [] if is_run(self._out) else self._choice
            self._analysis = Analysis(subject, self._out, self._time_axis, self._tables)
        with nullcontext() if self._allowance is None else self._allowance.recording():
            self._add_epoch(epoch, self._analysis)

    def _add_epoch(self, epoch: int, analysis: Analysis) -> None:
        state, run = self._model.module.state_dict(), RunFolder(self._out)
        ours = Checkpoint(
            name=f"{self._time_axis} {epoch}", digest=weights_digest(state), origin=ORIGIN, signs=signs_of(state)
        )
        held = {at: header.checkpoint for at, header in run.headers.items() if header.checkpoint}
        if epoch in held and held[epoch].origin != ORIGIN and held[epoch].digest != ours.digest:
            raise AtlasError(f"The run {self._out} has that epoch from a folder of checkpoints. Choose another out.")
        related = descends(ours.signs, [held[at].signs for at in self._resumed_from(epoch, held)])
        self._tell_apart(epoch, ours.digest, {at: own.digest for at, own in held.items()}, related)
        if wanted := analysis.lacking(epoch, ours.digest, run):
            measurement = analysis.measurer.measure(wanted.keys, keep_features=wanted.features)
            analysis.store(epoch, ours, measurement)

    def _hand_over(self, epoch: int, spec: AnalysisSpec) -> None:
        assert spec.checkpoints is not None
        module, state = self._model.module, self._model.module.state_dict()
        saved = {file.stem.removeprefix("epoch_"): file for file in spec.checkpoints.glob("epoch_*.pth")}
        files = {int(at): file for at, file in saved.items() if at.isdecimal() and int(at) not in self._recorded}
        headers = RunFolder(self._out).headers if is_run(self._out) else {}
        held, related = {at: own.checkpoint.digest for at, own in headers.items() if own.checkpoint}, True
        held |= dict.fromkeys(files, "")
        try:
            if epoch in files:
                held[epoch] = identify(files[epoch], module)[0]
            earlier = (read_weights(files[at], module).state for at in self._resumed_from(epoch, files))
            related = descends(signs_of(state), list(map(signs_of, earlier)))
        except AtlasError:  # they are of another network
            related = False
        self._tell_apart(epoch, weights_digest(state), dict(sorted(held.items())), related)
        with replacing(spec.checkpoints / f"epoch_{epoch}.pth") as file:
            torch.save(state, file)
        submit(spec)

    def _resumed_from(self, epoch: int, held: Mapping[int, object]) -> list[int]:
        """The first and the last of the epochs that this training goes on from, if it is a resumed one."""
        earlier = [] if self._recorded else sorted(at for at in held if at < epoch)
        return earlier[:1] + earlier[-1:]

    def _tell_apart(self, epoch: int, weights: str, held: Mapping[int, str], related: bool) -> None:
        foreign = {at: own for at, own in held.items() if at not in self._recorded}
        self._warn_once("mixing", mixing(self._out, self._time_axis, epoch, weights, foreign, related))

    def _check_accuracy(self, epoch: int, split: int, logged: Mapping[str, float], seen: float = 1) -> None:
        """For the callbacks. ``split`` counts the validation loaders, and the framework may have ``seen`` a share."""
        if self._analysis is None or self._options.target or self._options.labels:
            return
        with only_warning("The logged accuracy could not be checked."), self._charged(new_epoch=False):
            name, size = list(self._analysis.subject.data.held_out.items())[split]
            if self._options.max_samples and size >= self._options.max_samples:
                seen = min(seen, 0.5)  # we have only a part too, which adds its whole sampling error
            self._warn_once(f"accuracy {name}", disagreement(RunFolder(self._out), epoch, name, logged, seen))

    def _warn_once(self, kind: str, text: str | None) -> None:
        if text is not None and kind not in self._warned:
            self._warned.add(kind)
            warn(text)


def check_options(options: Mapping[str, Any]) -> None:
    """So that a callback reports a mistake when it is built, and not after the first epoch."""
    own = options_of(without_tables({name: value for name, value in options.items() if name not in _OWN_ARGUMENTS})[0])
    _check_overhead(options.get("overhead"), options.get("spec"), own.recipe)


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
def only_warning(what: str) -> Iterator[None]:
    """Whatever goes wrong, the training goes on."""
    try:
        yield
    except Exception as error:
        warn(f"{what} {error if isinstance(error, AtlasError) else f'{type(error).__name__}: {error}'}")


def warn(text: str) -> None:
    with warnings.catch_warnings():
        warnings.simplefilter("always")  # even where warnings are errors, the training must go on
        warnings.warn(text, AtlasWarning, stacklevel=3)
