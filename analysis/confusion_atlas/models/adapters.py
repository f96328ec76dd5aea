"""Checkpoints that PEFT wrote: an adapter such as LoRA, with the head that was trained beside it."""

import copy
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import safetensors
import torch
from torch import nn

from confusion_atlas.values.errors import AtlasError, import_extra, listing

ADAPTER_CONFIG = "adapter_config.json"
_HEAD = re.compile(r"\.(classifier|score)(\.out_proj|\.\d+)?\.weight$")


def is_adapter(folder: Path) -> bool:
    return (folder / ADAPTER_CONFIG).is_file()


def head_size(folder: Path) -> int | None:
    path = folder / "adapter_model.safetensors"
    with suppress(OSError, safetensors.SafetensorError), safetensors.safe_open(path, "pt") as file:
        names = file.keys()
        return min((file.get_slice(name).get_shape()[0] for name in names if _HEAD.search(name)), default=None)
    return None


def adapted_state(folder: Path, model: Any) -> dict[str, torch.Tensor]:
    """The weights that ``model`` has with this adapter. The base is the model's own, never one that the files name."""
    peft = import_extra("peft")
    if isinstance(model, peft.PeftModel):
        adapted = copy.deepcopy(model)
        _refuse_misfit(folder, adapted, [])
        return dict(adapted.state_dict())
    if not getattr(model, "name_or_path", None):
        raise AtlasError(
            f"{folder.name} holds an adapter, and none of the weights that it was trained on. "
            "Give its base model as hf:NAME, or give the PeftModel itself."
        )
    config = peft.PeftConfig.from_pretrained(folder)
    if config.is_prompt_learning:
        raise AtlasError(f"{folder.name} holds a learnt prompt, which changes no weight. Give the PeftModel itself.")
    options = {"config": copy.deepcopy(model.config), "ignore_mismatched_sizes": True, "output_loading_info": True}
    base, report = type(model).from_pretrained(model.name_or_path, **options)
    fresh = [*report["missing_keys"], *(key if isinstance(key, str) else key[0] for key in report["mismatched_keys"])]
    adapted = peft.get_peft_model(base.float(), config)
    _refuse_misfit(folder, adapted, fresh)
    return dict(adapted.merge_and_unload().state_dict())


def _refuse_misfit(folder: Path, adapted: nn.Module, fresh: list[str]) -> None:
    """Load the adapter. ``fresh`` are the weights that the base model was not published with."""
    peft = import_extra("peft")
    saved = peft.load_peft_weights(str(folder), device="cpu")
    if lacking := [key for key in fresh if not any(name.endswith(f".{key}") for name in saved)]:
        raise AtlasError(
            f"Neither {folder.name} nor its base model has {listing(lacking, 3)}, which were random in the training. "
            "Train with task_type='SEQ_CLS', or name them in modules_to_save."
        )
    try:
        strangers = peft.set_peft_model_state_dict(adapted, saved).unexpected_keys
    except (RuntimeError, KeyError) as error:
        strangers = [str(error).strip().splitlines()[-1].strip()]
    if strangers:
        raise AtlasError(f"{folder.name} does not fit the model: {listing(strangers, 2)}. Give its own base model.")
