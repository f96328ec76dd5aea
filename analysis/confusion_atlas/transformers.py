"""The Recorder as a callback of Hugging Face's Trainer."""

import inspect
import os
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from confusion_atlas.datasets.randomness import private_randomness
from confusion_atlas.datasets.reading import Feed
from confusion_atlas.datasets.samplers import is_first_rank
from confusion_atlas.datasets.samples import Inputs
from confusion_atlas.datasets.unpacking import LABEL_KEYS
from confusion_atlas.models.factories import SHARDED, named_classes, refuse_sharded, unwrapped
from confusion_atlas.pipeline.accuracy_warnings import accuracies_in
from confusion_atlas.recorder import CallbackRecorder, check_options, only_warning, start_weights, trackers_of_trainer
from confusion_atlas.tracking.trackers import MLflow, TensorBoard, Tracker, WandB, trackers_of
from confusion_atlas.values.errors import AtlasError, import_extra

_library = import_extra("transformers")


class _StepRecorder(CallbackRecorder):
    _time_axis = "step"


class AtlasCallback(_library.TrainerCallback):  # type: ignore[name-defined]
    """Records each evaluation under its step. ``options`` are the Recorder's, and ``every`` counts steps.

    The data is the Trainer's own. Its ``id`` and ``text`` columns are kept, and the others as metadata.
    ``log=True`` sends the results to the trackers that the Trainer reports to.

    >>> trainer = Trainer(model, arguments, ..., callbacks=[AtlasCallback("runs/intents")])
    """

    def __init__(self, out: str | os.PathLike[str], **options: Any) -> None:
        check_options(options)
        if "spec" in options:
            raise AtlasError("The Trainer saves checkpoints itself. Give its folder to `confusion-atlas analyze`.")
        self._out = out
        self._log = options.pop("log", None)
        self._trackers: list[Tracker] = []
        self._options = options
        self._recorder: CallbackRecorder | None = None
        self._metric_prefixes: list[str] = []  # one for each evaluation set
        self._checked: set[tuple[int, str]] = set()  # the steps and prefixes whose accuracy has been compared
        self._has_finished = False
        self._started = time.perf_counter()
        self._start_weights: str | None = None

    def on_train_begin(self, args: Any, state: Any, control: Any, **given: Any) -> None:
        trainer = _trainer()
        refuse_sharded(trainer.model_wrapped)
        if trainer.is_fsdp_enabled:
            raise AtlasError(SHARDED)
        network = _network(trainer.model)
        self._has_finished = False
        self._started = time.perf_counter()
        if is_first_rank():
            self._start_weights = start_weights(network, Path(self._out).absolute())
        if self._recorder is not None and not self._recorder.watches(network):
            self._recorder = None
        # They are found now, since the Trainer's own callbacks close them before this one hears of the end.
        if self._log is True:
            self._trackers = trackers_of_trainer(partial(_trackers, trainer))
        else:
            self._trackers = trackers_of(self._log)
        if self._recorder is not None:
            self._recorder.send_to(self._trackers)

    def on_evaluate(self, args: Any, state: Any, control: Any, **given: Any) -> None:
        # After the training the step stands still, though the weights may be an earlier checkpoint's by now.
        is_recorded = self._recorder is not None and self._recorder.has_recorded(state.global_step)
        if self._has_finished and (is_recorded or args.load_best_model_at_end):
            return
        self._record(state.global_step, given, force=state.global_step >= state.max_steps)

    def on_train_end(self, args: Any, state: Any, control: Any, **given: Any) -> None:
        self._has_finished = True
        can_evaluate = args.eval_strategy != "no" or _trainer().eval_dataset is not None
        if can_evaluate and not args.load_best_model_at_end:
            self._record(state.global_step, given, force=True)
        if self._recorder is not None:
            self._recorder.finish()

    def _record(self, step: int, given: Mapping[str, Any], force: bool) -> None:
        with only_warning(f"Step {step} was not recorded."), _under_autocast(_trainer()):
            if self._recorder is None:
                called = time.perf_counter()
                with private_randomness():
                    self._recorder = self._build(_trainer(), given)
                self._recorder.backdate(self._started, time.perf_counter() - called, self._start_weights)
            if self._recorder(step, force=force):
                self._check_accuracies(self._recorder, step, accuracies_in(given.get("metrics") or {}))

    def _check_accuracies(self, recorder: CallbackRecorder, step: int, accuracies: Mapping[str, float]) -> None:
        for loader, prefix in enumerate(self._metric_prefixes):
            logged = {name: value for name, value in accuracies.items() if self._prefix_of(name) == prefix}
            if logged and (step, prefix) not in self._checked:
                self._checked.add((step, prefix))
                recorder.check_accuracy(step, loader, logged)

    def _prefix_of(self, metric: str) -> str:
        """The longest that fits, since ``eval_a_b_accuracy`` also starts with ``eval_a_``."""
        fitting = [prefix for prefix in self._metric_prefixes if metric.startswith(prefix)]
        return max(fitting, key=len, default="")

    def _build(self, trainer: Any, given: Mapping[str, Any]) -> CallbackRecorder:
        if trainer.train_dataset is None:
            raise AtlasError("The probes are fitted on training samples. Give the Trainer a train_dataset.")
        tokenizer = given.get("processing_class") or given.get("tokenizer")
        decode = partial(_decoded, tokenizer or getattr(trainer.data_collator, "tokenizer", None))

        def feed(loader: Any, dataset: Any) -> Feed:
            return Feed(loader, table=_plain_columns(dataset), decode=decode)

        train_loader = given.get("train_dataloader")
        if train_loader is None:
            train_loader = trainer.get_train_dataloader()
        train = feed(train_loader, trainer.train_dataset)
        held_out = trainer.eval_dataset
        if isinstance(held_out, Mapping):
            val = {name: feed(trainer.get_eval_dataloader(name), dataset) for name, dataset in held_out.items()}
            self._metric_prefixes = [f"eval_{name}_" for name in held_out]
        else:
            val_loader = given["eval_dataloader"] if held_out is None else trainer.get_eval_dataloader()
            val = {"val": feed(val_loader, held_out)}
            self._metric_prefixes = ["eval_"]
        options = {"classes": _classes(trainer), "log": self._trackers, **self._options}
        return _StepRecorder(_network(trainer.model), train, val, out=self._out, **options)


def _trainer() -> Any:
    """The Trainer that is calling. A callback is given only its loaders, which have lost the ids and the texts."""
    frame = inspect.currentframe()
    while frame is not None:
        caller = frame.f_locals.get("self")
        if isinstance(caller, _library.Trainer):
            return caller
        frame = frame.f_back
    raise AtlasError("AtlasCallback has to be called by a transformers Trainer. Add it to that one's callbacks.")


def _trackers(trainer: Any) -> list[Tracker]:
    """The trackers that the Trainer reports to, of those that can be sent results."""
    integrations = _library.integrations
    trackers: list[Tracker] = []
    for callback in trainer.callback_handler.callbacks:
        if isinstance(callback, integrations.TensorBoardCallback):
            trackers.append(TensorBoard(callback.tb_writer))
        elif isinstance(callback, integrations.MLflowCallback):
            trackers.append(MLflow())
        elif isinstance(callback, integrations.WandbCallback):
            trackers.append(WandB())
    return trackers


def _network(model: Any) -> Any:
    """The module to probe. LoRA lives inside the base model, whose layers have plainer names; a prompt does not."""
    model = unwrapped(model)
    if hasattr(model, "get_base_model") and not model.active_peft_config.is_prompt_learning:
        return model.get_base_model()
    return model


@contextmanager
def _under_autocast(trainer: Any) -> Iterator[None]:
    """Give the network the Trainer's mixed precision. That wraps the outermost model alone, which may be PEFT's."""
    network = _network(trainer.model)
    if "forward" in vars(network):  # it has been wrapped
        yield
        return
    network.forward = trainer.accelerator.autocast()(network.forward)
    try:
        yield
    finally:
        del network.forward


def _classes(trainer: Any) -> list[str] | None:
    """The classes of the model's configuration, unless those are only numbered and the dataset has names."""
    configured = named_classes(unwrapped(trainer.model))
    if configured and configured[0] != "LABEL_0" and len(configured) > 1:
        return configured
    features = getattr(trainer.train_dataset, "features", None) or {}
    for key in LABEL_KEYS:
        if names := getattr(features.get(key), "names", None):
            return list(names)
    if not configured:
        return None
    class_count = max(len(configured), 2)  # one output stands for two classes
    return [str(index) for index in range(class_count)]


def _plain_columns(dataset: Any) -> pd.DataFrame | None:
    """The columns of a ``datasets.Dataset`` that have one number or text in each row, other than its labels."""
    if not hasattr(dataset, "select_columns") or not hasattr(dataset, "to_pandas"):
        return None
    columns = [name for name, feature in dataset.features.items() if name not in LABEL_KEYS and _is_plain(feature)]
    if not columns:
        return None
    table = dataset.with_format(None).select_columns(columns).to_pandas()
    for column in columns:
        if names := getattr(dataset.features[column], "names", None):
            table[column] = table[column].map(dict(enumerate(names)))
    return table


def _is_plain(feature: Any) -> bool:
    return type(feature).__name__ in ("Value", "ClassLabel") and "binary" not in feature.dtype


def _decoded(tokenizer: Any, inputs: Inputs) -> list[str] | None:
    """The texts of a batch of tokens, where there is a tokenizer to tell."""
    if not hasattr(tokenizer, "batch_decode") or not isinstance(inputs, Mapping) or "input_ids" not in inputs:
        return None
    return list(tokenizer.batch_decode(inputs["input_ids"], skip_special_tokens=True))
