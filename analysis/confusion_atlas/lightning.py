"""The Recorder as a Lightning callback."""

import os
from typing import Any

from confusion_atlas.recorder import Recorder
from confusion_atlas.values.errors import import_extra
from confusion_atlas.values.specs import options_of

_RECORDER_ARGUMENTS = ("every", "spec", "model_args")


class AtlasCallback(import_extra("lightning").Callback):  # type: ignore[misc]
    """Records at the end of each training epoch, and always at the last. ``options`` are the Recorder's.

    The data defaults to the trainer's own loaders. ``network`` names the attribute of the LightningModule
    that holds the network, for a module that has no ``forward`` of its own.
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
        options_of({name: value for name, value in options.items() if name not in _RECORDER_ARGUMENTS})
        self._out, self._data, self._val, self._network, self._options = out, data, val, network, options
        self._recorder: Recorder | None = None

    def on_train_start(self, trainer: Any, module: Any) -> None:
        data, val = (
            (trainer.train_dataloader, trainer.val_dataloaders) if self._data is None else (self._data, self._val)
        )
        val = val[0] if isinstance(val, list) and self._data is None else val
        self._recorder = Recorder(module.get_submodule(self._network), data, val, out=self._out, **self._options)

    def on_train_epoch_end(self, trainer: Any, module: Any) -> None:
        if self._recorder is not None:
            last = trainer.should_stop or trainer.current_epoch + 1 == trainer.max_epochs
            self._recorder(trainer.current_epoch, force=last)
