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
from confusion_atlas.models.factories import refuse_sharded
from confusion_atlas.pipeline.logged_accuracy import accuracies_in
from confusion_atlas.probing.capture import evaluating
from confusion_atlas.recorder import Recorder, check_options, only_warning
from confusion_atlas.values.errors import import_extra

_OF_VALIDATION = re.compile(r"(?<![a-z])(e?val|dev)", re.IGNORECASE)
_LOADER = re.compile(r"/dataloader_idx_(\d+)")


class AtlasCallback(import_extra("lightning").Callback):  # type: ignore[misc]
    """Records at the end of each training epoch, and always at the last. ``options`` are the Recorder's.

    The data defaults to the trainer's own loaders, and goes through the batch-transfer hooks as in validation.
    ``network`` names the attribute of the LightningModule that holds the network, for a module that has no
    ``forward`` of its own.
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
        self._out, self._data, self._val, self._network, self._options = out, data, val, network, options
        self._recorder: Recorder | None = None
        self._skipped: int | None = None
        self._validated: tuple[int, Mapping[str, float]] = (-1, {})
        self._loaders = 0

    def on_train_start(self, trainer: Any, module: Any) -> None:
        refuse_sharded(trainer.strategy.model)
        data, val = self._data, self._val
        self._recorder, self._skipped, self._loaders = None, None, 0
        if not isinstance(data, str | os.PathLike):
            feeds = {}
            with only_warning("Nothing will be recorded."), private_randomness():
                own = val is None and data is None
                train = trainer.train_dataloader if data is None else data
                feeds = feeds_of(train, _validation_loaders(trainer) if own else val)
                self._loaders = (len(feeds) - 1) * own
            if not feeds:
                return
            hooked = {
                name: replace(feed, transfer=partial(_transferred, trainer, max(at - 1, 0)))
                for at, (name, feed) in enumerate(feeds.items())
            }
            data, val = hooked.pop("train"), hooked or None
        self._recorder = Recorder(module.get_submodule(self._network), data, val, out=self._out, **self._options)

    def on_validation_end(self, trainer: Any, module: Any) -> None:
        if (
            not trainer.sanity_checking
            and trainer.limit_val_batches == 1
            and isinstance(trainer.limit_val_batches, float)
        ):
            logged = {name: value for name, value in trainer.callback_metrics.items() if _OF_VALIDATION.search(name)}
            self._validated = trainer.global_step, accuracies_in(logged)

    def on_train_epoch_end(self, trainer: Any, module: Any) -> None:
        self._record(trainer, trainer.current_epoch, trainer.current_epoch + 1 == trainer.max_epochs)

    def on_train_end(self, trainer: Any, module: Any) -> None:
        """Early stopping, ``max_steps`` and ``max_time`` show only now which epoch was the last."""
        if self._skipped is not None:
            self._record(trainer, self._skipped, True)

    def _record(self, trainer: Any, epoch: int, force: bool) -> None:
        if self._recorder is None:
            return
        with _as_in_validation(trainer):
            recorded = self._recorder(epoch, force=force)
        self._skipped = None if recorded or force else epoch
        step, logged = self._validated
        for loader in range(self._loaders if recorded and step == trainer.global_step else 0):
            own = {name: value for name, value in logged.items() if _loader_of(name, loader) == loader}
            # Without sync_dist, a rank logs the accuracy of its own share.
            self._recorder._check_accuracy(epoch, loader, own, 1 / trainer.world_size)


def _loader_of(metric: str, default: int) -> int:
    return int(found[1]) if (found := _LOADER.search(metric)) else default


def _validation_loaders(trainer: Any) -> Any:
    """The trainer has them only once it has validated, or is about to in this epoch."""
    if trainer.val_dataloaders is not None:
        return trainer.val_dataloaders
    source = trainer.fit_loop.epoch_loop.val_loop._data_source
    given = source.dataloader() if source.is_defined() else None
    return getattr(given, "iterables", given)


def _transferred(trainer: Any, loader: int, batch: Any) -> Any:
    module = trainer.lightning_module
    batch = module._on_before_batch_transfer(trainer.precision_plugin.convert_input(batch), dataloader_idx=loader)
    return trainer.strategy.batch_to_device(batch, dataloader_idx=loader)


@contextmanager
def _as_in_validation(trainer: Any) -> Iterator[None]:
    """A hook may augment its batch where ``trainer.training`` or the module's ``training`` is set."""
    stage = trainer.state.stage
    try:
        trainer.validating = True
        with evaluating(trainer.lightning_module):
            yield
    finally:
        trainer.state.stage = stage
