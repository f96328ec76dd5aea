"""The Recorder as a callback of Hugging Face's Trainer."""

import inspect
import os
import time
from collections.abc import Mapping
from functools import partial
from typing import Any

import pandas as pd

from confusion_atlas.datasets.randomness import private_randomness
from confusion_atlas.datasets.reading import Feed
from confusion_atlas.datasets.samples import Inputs
from confusion_atlas.datasets.unpacking import LABEL_KEYS
from confusion_atlas.models.factories import SHARDED, named_classes, refuse_sharded, unwrapped
from confusion_atlas.pipeline.logged_accuracy import accuracies_in
from confusion_atlas.recorder import Recorder, check_options, only_warning
from confusion_atlas.values.errors import AtlasError, import_extra

_library = import_extra("transformers")


class _StepRecorder(Recorder):
    _time_axis = "step"


class AtlasCallback(_library.TrainerCallback):  # type: ignore[name-defined]
    """Records each evaluation under its step. ``options`` are the Recorder's, and ``every`` counts steps.

    The data is the Trainer's own. Its ``id`` and ``text`` columns are kept, and the others as metadata.

    >>> trainer = Trainer(model, arguments, ..., callbacks=[AtlasCallback("runs/intents")])
    """

    def __init__(self, out: str | os.PathLike[str], **options: Any) -> None:
        check_options(options)
        if "spec" in options:
            raise AtlasError("The Trainer saves checkpoints itself. Give its folder to `confusion-atlas analyze`.")
        self._out, self._options = out, options
        self._recorder: Recorder | None = None
        self._metrics: list[str] = []
        self._checked: set[tuple[int, int]] = set()
        self._finished, self._began = False, time.perf_counter()

    def on_train_begin(self, args: Any, state: Any, control: Any, **given: Any) -> None:
        trainer = _trainer()
        refuse_sharded(trainer.model_wrapped)
        if trainer.is_fsdp_enabled:
            raise AtlasError(SHARDED)
        self._finished, self._began = False, time.perf_counter()
        if self._recorder is not None and self._recorder._model.module is not _network(trainer.model):
            self._recorder = None

    def on_evaluate(self, args: Any, state: Any, control: Any, **given: Any) -> None:
        # After the training the step stands still, though the weights may be an earlier checkpoint's by now.
        recorded = self._recorder is not None and state.global_step in self._recorder._recorded
        if self._finished and (recorded or args.load_best_model_at_end):
            return
        self._record(state.global_step, given, state.global_step >= state.max_steps)

    def on_train_end(self, args: Any, state: Any, control: Any, **given: Any) -> None:
        self._finished = True
        evaluates = args.eval_strategy != "no"
        if not args.load_best_model_at_end and (evaluates or _trainer().eval_dataset is not None):
            self._record(state.global_step, given, True)

    def _record(self, step: int, given: Mapping[str, Any], force: bool) -> None:
        with only_warning(f"Step {step} was not recorded."):
            if self._recorder is None:
                called = time.perf_counter()
                with private_randomness():
                    self._recorder = self._build(_trainer(), given)
                if self._recorder._allowance is not None:
                    self._recorder._allowance.backdate(self._began, time.perf_counter() - called)
            if not self._recorder(step, force=force):
                return
            logged = accuracies_in(given.get("metrics") or {})
            for split, prefix in enumerate(self._metrics):
                own = {name: value for name, value in logged.items() if self._prefix_of(name) == prefix}
                if own and (step, split) not in self._checked:
                    self._checked.add((step, split))
                    self._recorder._check_accuracy(step, split, own)

    def _prefix_of(self, metric: str) -> str:
        return max((prefix for prefix in self._metrics if metric.startswith(prefix)), key=len, default="")

    def _build(self, trainer: Any, given: Mapping[str, Any]) -> Recorder:
        if trainer.train_dataset is None:
            raise AtlasError("The probes are fitted on training samples. Give the Trainer a train_dataset.")
        tokenizer = given.get("processing_class") or given.get("tokenizer")
        decode = partial(_decoded, tokenizer or getattr(trainer.data_collator, "tokenizer", None))
        train_loader = given.get("train_dataloader")
        train_loader = trainer.get_train_dataloader() if train_loader is None else train_loader
        train = Feed(train_loader, table=_columns(trainer.train_dataset), decode=decode)
        if isinstance(held_out := trainer.eval_dataset, Mapping):
            loaders = {name: (trainer.get_eval_dataloader(name), own) for name, own in held_out.items()}
            self._metrics = [f"eval_{name}_" for name in held_out]
        else:
            loaders = {
                "val": (given["eval_dataloader"] if held_out is None else trainer.get_eval_dataloader(), held_out)
            }
            self._metrics = ["eval_"]
        val = {name: Feed(loader, table=_columns(own), decode=decode) for name, (loader, own) in loaders.items()}
        options = {"classes": _classes(trainer), **self._options}
        return _StepRecorder(_network(trainer.model), train, val, out=self._out, **options)


def _trainer() -> Any:
    """The Trainer that is calling. A callback is given only its loaders, which have lost the ids and the texts."""
    frame = inspect.currentframe()
    while frame is not None:
        if isinstance(caller := frame.f_locals.get("self"), _library.Trainer):
            return caller
        frame = frame.f_back
    raise AtlasError("AtlasCallback has to be called by a transformers Trainer. Add it to that one's callbacks.")


def _network(model: Any) -> Any:
    """LoRA and its kin live inside the base model, whose layers have the plainer names. A learnt prompt does not."""
    model = unwrapped(model)
    inside = hasattr(model, "get_base_model") and not model.active_peft_config.is_prompt_learning
    return model.get_base_model() if inside else model


def _classes(trainer: Any) -> list[str] | None:
    """The configuration's, unless those are only numbered and the dataset has names."""
    names = named_classes(unwrapped(trainer.model))
    if names and names[0] != "LABEL_0" and len(names) > 1:
        return names
    features = getattr(trainer.train_dataset, "features", None) or {}
    listed = next((features[key].names for key in LABEL_KEYS if hasattr(features.get(key), "names")), None)
    return listed or ([str(index) for index in range(max(len(names), 2))] if names else None)


def _columns(dataset: Any) -> pd.DataFrame | None:
    """Those of a ``datasets.Dataset`` that have one number or text in each row."""
    if not hasattr(dataset, "select_columns") or not hasattr(dataset, "to_pandas"):
        return None
    plain = [name for name, kind in dataset.features.items() if type(kind).__name__ in ("Value", "ClassLabel")]
    wanted = [name for name in plain if name not in LABEL_KEYS and "binary" not in dataset.features[name].dtype]
    if not wanted:
        return None
    table = dataset.with_format(None).select_columns(wanted).to_pandas()
    for name in wanted:
        if names := getattr(dataset.features[name], "names", None):
            table[name] = table[name].map(dict(enumerate(names)))
    return table


def _decoded(tokenizer: Any, inputs: Inputs) -> list[str] | None:
    if not hasattr(tokenizer, "batch_decode") or not isinstance(inputs, Mapping) or "input_ids" not in inputs:
        return None
    return list(tokenizer.batch_decode(inputs["input_ids"], skip_special_tokens=True))
