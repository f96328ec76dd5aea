"""Recording a run from inside a training loop."""

import os
import warnings
from pathlib import Path
from typing import Any, Literal

import torch
from torch import nn

from confusion_atlas.datasets.loaders import private_randomness
from confusion_atlas.jobs.client import submit
from confusion_atlas.models.factories import Model, unwrapped
from confusion_atlas.models.weights import weights_digest
from confusion_atlas.pipeline.analysis import Analysis
from confusion_atlas.pipeline.schedule import is_due
from confusion_atlas.pipeline.subject import prepare
from confusion_atlas.store.files import replacing
from confusion_atlas.store.folder import RunFolder
from confusion_atlas.store.records import Checkpoint
from confusion_atlas.store.writer import check_destination
from confusion_atlas.values.errors import AtlasError, AtlasWarning
from confusion_atlas.values.reporter import Reporter
from confusion_atlas.values.specs import AnalysisSpec, checked, checked_epoch, options_of

ORIGIN = "recorder"


class Recorder:
    """Call it once an epoch. The training's weights, modes and random numbers stay exactly as they were.

    ``data`` is a Dataset or DataLoader, with ``val`` beside it, or a dataset's path. Given a model ``spec``
    and a path, it only saves the weights, in ``<out>-checkpoints``, and the worker does the rest.
    ``every`` is a number of epochs, or ``"auto"``: often while accuracy moves fast, and seldom afterwards.

    >>> record = Recorder(model, train_loader, val_loader, out="runs/first")
    >>> record(epoch)
    """

    def __init__(
        self,
        model: nn.Module,
        data: Any,
        val: Any = None,
        *,
        out: str | os.PathLike[str],
        every: int | Literal["auto"] = 1,
        spec: str | None = None,
        model_args: dict[str, Any] | None = None,
        **options: Any,
    ) -> None:
        if not isinstance(model, nn.Module):
            raise AtlasError(f"The model is a {type(model).__name__}. Give the torch module that is being trained.")
        if every != "auto" and not (isinstance(every, int) and every > 0):
            raise AtlasError(f"every cannot be {every!r}. Give a number of epochs, or 'auto'.")
        self._model, self._every, self._out = Model(unwrapped(model)), every, Path(out).absolute()
        self._data, self._val = os.fspath(data) if isinstance(data, os.PathLike) else data, val
        self._options = options_of(options)
        self._analysis: Analysis | None = None
        self._last: int | None = None
        self._spec = None
        if spec is not None:
            if not isinstance(self._data, str) or val is not None:
                raise AtlasError("The worker cannot be sent a Dataset. With spec, give data as a path, and no val.")
            folder = self._out.with_name(f"{self._out.name}-checkpoints")
            fields = {
                "model": spec,
                "model_args": model_args or {},
                "checkpoints": folder,
                "data": self._data,
            }
            self._spec = checked(AnalysisSpec, out=self._out, options=self._options, **fields)
        if _writes():
            check_destination(self._out)

    def __call__(self, epoch: int, *, force: bool = False) -> bool:
        """Record this epoch if it is due, or with ``force``, and say whether it was. A failure only warns."""
        try:
            epoch = checked_epoch(epoch)
            if not _writes() or not (force or is_due(epoch, self._last, self._every, self._out)):
                return False
            with private_randomness():
                self._measure(epoch) if self._spec is None else self._hand_over(epoch, self._spec)
        except Exception as error:
            cause = str(error) if isinstance(error, AtlasError) else f"{type(error).__name__}: {error}"
            _warn(f"Epoch {epoch} was not recorded. {cause}")
            return False
        self._last = epoch
        return True

    def _measure(self, epoch: int) -> None:
        if self._analysis is None:
            self._analysis = Analysis(prepare(self._model, self._data, self._val, self._options, Reporter()), self._out)
        weights = weights_digest(self._model.module.state_dict())
        run = RunFolder(self._out)
        held = run.headers[epoch].checkpoint if epoch in run.headers else None
        if held is not None and held.origin != ORIGIN and held.digest != weights:
            raise AtlasError(f"The run {self._out} has that epoch from a folder of checkpoints. Choose another out.")
        if self._last is None and (warning := self._analysis.left_behind({epoch: weights}, run)):
            _warn(warning)
        if wanted := self._analysis.lacking(epoch, weights, run):
            checkpoint = Checkpoint(name=f"epoch {epoch}", digest=weights, origin=ORIGIN)
            measurement = self._analysis.measurer.measure(wanted.keys, keep_features=wanted.features)
            self._analysis.store(epoch, checkpoint, measurement)

    def _hand_over(self, epoch: int, spec: AnalysisSpec) -> None:
        assert spec.checkpoints is not None
        with replacing(spec.checkpoints / f"epoch_{epoch}.pth") as file:
            torch.save(self._model.module.state_dict(), file)
        submit(spec)


def _writes() -> bool:
    """Under DistributedDataParallel, only the first rank does."""
    distributed = torch.distributed
    return not (distributed.is_available() and distributed.is_initialized()) or distributed.get_rank() == 0


def _warn(text: str) -> None:
    with warnings.catch_warnings():
        warnings.simplefilter("always")  # even where warnings are errors, the training must go on
        warnings.warn(text, AtlasWarning, stacklevel=3)
