"""The Recorder as a Lightning callback."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

from confusion_atlas.datasets.loaders import feeds_of
from confusion_atlas.datasets.randomness import private_randomness
from confusion_atlas.datasets.reading import Feed
from confusion_atlas.models.factories import refuse_sharded
from confusion_atlas.pipeline.accuracy_warnings import accuracies_in
from confusion_atlas.probing.capture import evaluating
from confusion_atlas.recorder import CallbackRecorder, check_options, only_warning, trackers_of_trainer
from confusion_atlas.tracking.trackers import MLflow, TensorBoard, Tracker, WandB
from confusion_atlas.values.errors import import_extra

_OF_VALIDATION = re.compile(r"(?<![a-z])(e?val|dev)", re.IGNORECASE)
_LOADER = re.compile(r"/dataloader_idx_(\d+)")


class AtlasCallback(import_extra("lightning").Callback):  # type: ignore[misc]
    """Records at the end of each training epoch, and always at the last. ``options`` are the Recorder's.

    The data defaults to the trainer's own loaders, and goes through the batch-transfer hooks as in validation.
    ``network`` names the attribute of the LightningModule that holds the network, for a module that has no
    ``forward`` of its own. ``log=True`` sends the results to the trainer's own loggers.
    """

    def __init__(
        self,
        out: str | os.PathLike[str],
        *,
        data: Any = None,
        val: Any = None,
        network: str = "",
        **options: Any,
    ) -> None:
        check_options(options)
        self._out = out
        self._data = data
        self._val = val
        self._network = network
        self._options = options
        self._recorder: CallbackRecorder | None = None
        self._skipped_epoch: int | None = None
        self._validated_step: int | None = None
        self._logged_accuracies: Mapping[str, float] = {}
        self._logged_loader_count = 0  # the trainer's own validation loaders, whose accuracy it logs

    def on_train_start(self, trainer: Any, module: Any) -> None:
        refuse_sharded(trainer.strategy.model)
        self._recorder = None
        self._skipped_epoch = None
        self._logged_loader_count = 0
        train = self._data
        val = self._val
        if not isinstance(train, str | os.PathLike):
            feeds = {}
            with only_warning("Nothing will be recorded."), private_randomness():
                feeds = self._feeds(trainer)
            if not feeds:
                return
            train = feeds.pop("train")
            val = feeds or None
        network = module.get_submodule(self._network)
        options = dict(self._options)
        if options.get("log") is True:
            options["log"] = trackers_of_trainer(partial(_trackers, trainer))
        self._recorder = CallbackRecorder(network, train, val, out=self._out, **options)

    def _feeds(self, trainer: Any) -> dict[str, Feed]:
        """Each split's loader, with the module's batch-transfer hooks."""
        train = trainer.train_dataloader if self._data is None else self._data
        if self._data is None and self._val is None:
            feeds = feeds_of(train, _validation_loaders(trainer))
            self._logged_loader_count = len(feeds) - 1
        else:
            feeds = feeds_of(train, self._val)
        loader_indices = [0, *range(len(feeds) - 1)]  # Lightning counts the validation loaders from 0 again
        return {
            split: replace(feed, transfer=partial(_transferred, trainer, index))
            for (split, feed), index in zip(feeds.items(), loader_indices, strict=True)
        }

    def on_validation_end(self, trainer: Any, module: Any) -> None:
        # A limit of 1.0 is every batch, and a limit of 1 is one batch.
        saw_every_batch = isinstance(trainer.limit_val_batches, float) and trainer.limit_val_batches == 1
        if saw_every_batch and not trainer.sanity_checking:
            logged = {name: value for name, value in trainer.callback_metrics.items() if _OF_VALIDATION.search(name)}
            self._validated_step = trainer.global_step
            self._logged_accuracies = accuracies_in(logged)

    def on_train_epoch_end(self, trainer: Any, module: Any) -> None:
        is_last = trainer.current_epoch + 1 == trainer.max_epochs
        self._record(trainer, trainer.current_epoch, force=is_last)

    def on_train_end(self, trainer: Any, module: Any) -> None:
        """Early stopping, ``max_steps`` and ``max_time`` show only now which epoch was the last."""
        if self._skipped_epoch is not None:
            self._record(trainer, self._skipped_epoch, force=True)
        if self._recorder is not None:
            self._recorder.finish()

    def _record(self, trainer: Any, epoch: int, force: bool) -> None:
        if self._recorder is None:
            return
        with _as_in_validation(trainer):
            recorded = self._recorder(epoch, force=force)
        self._skipped_epoch = None if recorded or force else epoch
        if not recorded or self._validated_step != trainer.global_step:
            return
        for loader in range(self._logged_loader_count):
            logged = {name: value for name, value in self._logged_accuracies.items() if _may_be_of(name, loader)}
            # Without sync_dist, a rank logs the accuracy of its own share.
            self._recorder.check_accuracy(epoch, loader, logged, share_seen=1 / trainer.world_size)


def _trackers(trainer: Any) -> list[Tracker]:
    """Those of the trainer's loggers that can be sent results."""
    loggers = import_extra("lightning").pytorch.loggers
    trackers: list[Tracker] = []
    for logger in trainer.loggers:
        if isinstance(logger, loggers.TensorBoardLogger):
            trackers.append(TensorBoard(logger.experiment))
        elif isinstance(logger, loggers.MLFlowLogger):
            trackers.append(MLflow(logger.experiment, logger.run_id))
        elif isinstance(logger, loggers.WandbLogger):
            trackers.append(WandB(logger.experiment))
    return trackers


def _may_be_of(metric: str, loader: int) -> bool:
    """Whether the metric's name gives that loader's index, or none."""
    named = _LOADER.search(metric)
    return named is None or int(named[1]) == loader


def _validation_loaders(trainer: Any) -> Any:
    """The validation loaders. The trainer has them only once it has validated, or is about to in this epoch."""
    if trainer.val_dataloaders is not None:
        return trainer.val_dataloaders
    source = trainer.fit_loop.epoch_loop.val_loop._data_source
    given = source.dataloader() if source.is_defined() else None
    return getattr(given, "iterables", given)


def _transferred(trainer: Any, loader: int, batch: Any) -> Any:
    """The batch as ``validation_step`` would get it."""
    batch = trainer.precision_plugin.convert_input(batch)
    batch = trainer.lightning_module._on_before_batch_transfer(batch, dataloader_idx=loader)
    return trainer.strategy.batch_to_device(batch, dataloader_idx=loader)


@contextmanager
def _as_in_validation(trainer: Any) -> Iterator[None]:
    """Put the trainer and the module in validation mode, since a hook may augment its batch in training."""
    stage = trainer.state.stage
    try:
        trainer.validating = True
        with evaluating(trainer.lightning_module):
            yield
    finally:
        trainer.state.stage = stage
