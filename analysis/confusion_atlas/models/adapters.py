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
_HEAD_WEIGHT = re.compile(r"\.(classifier|score)(\.out_proj|\.\d+)?\.weight$")


def is_adapter(folder: Path) -> bool:
    return (folder / ADAPTER_CONFIG).is_file()


def head_size(folder: Path) -> int | None:
    """The number of outputs of the classifier that was saved with the adapter, if one was."""
    path = folder / "adapter_model.safetensors"
    with suppress(OSError, safetensors.SafetensorError), safetensors.safe_open(path, "pt") as file:
        names = file.keys()
        widths = [file.get_slice(name).get_shape()[0] for name in names if _HEAD_WEIGHT.search(name)]
        return min(widths, default=None)  # a head of several layers narrows to its classes
    return None


def adapted_state(folder: Path, model: Any) -> dict[str, torch.Tensor]:
    """The weights that ``model`` has with this adapter. The base is the model's own, never one that the files name."""
    peft = import_extra("peft")
    if isinstance(model, peft.PeftModel):
        adapted = copy.deepcopy(model)
        _load_adapter(folder, adapted, unpublished=[])
        return dict(adapted.state_dict())
    if not getattr(model, "name_or_path", None):
        raise AtlasError(
            f"{folder.name} holds an adapter, and none of the weights that it was trained on. "
            "Give its base model as hf:NAME, or give the PeftModel itself."
        )
    config = peft.PeftConfig.from_pretrained(folder)
    if config.is_prompt_learning:
        raise AtlasError(f"{folder.name} holds a learnt prompt, which changes no weight. Give the PeftModel itself.")
    base, report = type(model).from_pretrained(
        model.name_or_path, config=copy.deepcopy(model.config), ignore_mismatched_sizes=True, output_loading_info=True
    )
    resized = [entry if isinstance(entry, str) else entry[0] for entry in report["mismatched_keys"]]
    adapted = peft.get_peft_model(base.float(), config)
    _load_adapter(folder, adapted, unpublished=[*report["missing_keys"], *resized])
    return dict(adapted.merge_and_unload().state_dict())


def _load_adapter(folder: Path, adapted: nn.Module, unpublished: list[str]) -> None:
    """Refuses one that does not fit, or that lacks a weight which the base model was not published with either."""
    peft = import_extra("peft")
    saved = peft.load_peft_weights(str(folder), device="cpu")
    lacking = [key for key in unpublished if not any(name.endswith(f".{key}") for name in saved)]
    if lacking:
        raise AtlasError(
            f"Neither {folder.name} nor its base model has {listing(lacking, 3)}, which were random in the training. "
            "Train with task_type='SEQ_CLS', or name them in modules_to_save."
        )
    try:
        misfits = peft.set_peft_model_state_dict(adapted, saved).unexpected_keys
    except (RuntimeError, KeyError) as error:
        last_line = str(error).strip().splitlines()[-1]
        misfits = [last_line.strip()]
    if misfits:
        raise AtlasError(f"{folder.name} does not fit the model: {listing(misfits, 2)}. Give its own base model.")
