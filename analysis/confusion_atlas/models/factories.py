"""Building a model from its spec. A spec is code that the user chooses to run."""

import importlib
import importlib.util
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Any

from torch import nn

from confusion_atlas.models.adapters import is_adapter
from confusion_atlas.models.processors import of_timm, of_torchvision, of_transformers
from confusion_atlas.values.digests import digest
from confusion_atlas.values.errors import AtlasError, import_extra, unknown
from confusion_atlas.values.preprocessing import Preprocessing

FORMS = "file.py:Factory, package.module:factory, torchvision:NAME, timm:NAME or hf:NAME"
SHARDED = (
    "The model is sharded across ranks, as by FSDP, and one rank cannot run it alone. "
    "Save a full state dict each epoch, and give those to `confusion-atlas analyze`."
)


@dataclass(frozen=True)
class Model:
    """A network, with whatever it says about its own inputs and outputs."""

    module: nn.Module
    preprocessing: Preprocessing = field(default_factory=Preprocessing)
    tokenizer: Any = None
    classes: list[str] | None = None

    @property
    def channels(self) -> int | None:
        """1 or 3, where the first convolution takes grey or colour images."""
        for module in self.module.modules():
            if isinstance(module, nn.Conv2d):
                return module.in_channels if module.in_channels in (1, 3) else None
        return None

    @property
    def fingerprint(self) -> str:
        """A digest of the architecture: the submodules' types and the parameters' shapes, but not the weights."""
        types = [(name, type(module).__name__) for name, module in self.module.named_modules() if name]
        shapes = [(name, tuple(parameter.shape)) for name, parameter in self.module.named_parameters()]
        return digest(types, shapes)


def unwrapped(module: nn.Module) -> nn.Module:
    """The network inside DataParallel, DistributedDataParallel and torch.compile."""
    if isinstance(module, nn.DataParallel | nn.parallel.DistributedDataParallel):
        return unwrapped(module.module)
    inner = getattr(module, "_orig_mod", None)
    return module if inner is None else unwrapped(inner)


def refuse_sharded(module: nn.Module) -> None:
    """Raise for a sharded model, whose forward pass is a collective that one rank would wait in for ever."""
    parameters = list(module.parameters())
    type_names = {base.__name__ for part in [*module.modules(), *parameters] for base in type(part).__mro__}
    sharded_by_torch = type_names & {"FullyShardedDataParallel", "FSDPModule", "DTensor"}
    sharded_by_deepspeed = any(hasattr(parameter, "ds_id") for parameter in parameters)
    if sharded_by_torch or sharded_by_deepspeed:
        raise AtlasError(SHARDED)


def build_model(
    spec: str, arguments: Mapping[str, Any], pretrained: bool, saved_classes: list[str] | None = None
) -> Model:
    """The model that the spec names, built with those arguments.

    ``pretrained`` asks a library for its published weights and their preprocessing. ``saved_classes`` are those that
    the checkpoints state.
    """
    source, _, name = spec.rpartition(":")
    if not source or not name:
        raise AtlasError(f"{spec!r} is not a model spec. Write it as {FORMS}.")
    try:
        if source == "torchvision":
            return _from_torchvision(name, dict(arguments), pretrained)
        if source == "timm":
            return _from_timm(name, dict(arguments), pretrained)
        if source == "hf":
            return _from_transformers(name, dict(arguments), pretrained, saved_classes)
        return _from_user_code(source, name, arguments)
    except AtlasError:
        raise
    except Exception as error:
        hint = " Pass its arguments as in --model-arg classes=100." if isinstance(error, TypeError) else ""
        raise AtlasError(f"The model {spec} could not be built: {type(error).__name__}: {error}.{hint}") from error


def _from_user_code(source: str, name: str, arguments: Mapping[str, Any]) -> Model:
    module = _import_file(Path(source)) if source.endswith(".py") else importlib.import_module(source)
    if not hasattr(module, name):
        offered = (key for key, value in vars(module).items() if callable(value) and not key.startswith("_"))
        raise unknown(f"factory in {source} called", name, offered)
    factory = getattr(module, name)
    built = factory if isinstance(factory, nn.Module) else factory(**arguments)
    if not isinstance(built, nn.Module):
        raise AtlasError(f"{source}:{name} returned a {type(built).__name__}. It must return a torch.nn.Module.")
    return Model(unwrapped(built))


def _import_file(path: Path) -> ModuleType:
    if not path.is_file():
        raise AtlasError(f"The model file {path} does not exist. Check the path before the colon in --model.")
    folder = str(path.resolve().parent)
    if folder not in sys.path:
        sys.path.insert(0, folder)  # so that the file can import its neighbours
    spec = importlib.util.spec_from_file_location(f"_atlas_model_{path.stem}", path)
    assert spec is not None and spec.loader is not None
    module = importlib.util.module_from_spec(spec)
    sys.modules[spec.name] = module
    spec.loader.exec_module(module)
    return module


def _from_torchvision(name: str, arguments: dict[str, Any], pretrained: bool) -> Model:
    import torchvision  # seconds to import, which a user's own model should not wait for

    offered = torchvision.models.list_models(torchvision.models)
    if name not in offered:
        raise unknown("torchvision model", name, offered)
    if not pretrained:
        return Model(torchvision.models.get_model(name, **arguments))
    weights = torchvision.models.get_model_weights(name)[arguments.pop("weights", "DEFAULT")]
    module = torchvision.models.get_model(name, weights=weights, **arguments)
    return Model(module, of_torchvision(weights.transforms()), classes=weights.meta.get("categories"))


def _from_timm(name: str, arguments: dict[str, Any], pretrained: bool) -> Model:
    timm = import_extra("timm")
    name = name.removeprefix("timm/")
    if not timm.is_model(name):
        raise unknown("timm model", name, timm.list_models())
    module = timm.create_model(name, pretrained=pretrained, **arguments)
    if not pretrained:
        return Model(module)
    classes = module.pretrained_cfg.get("label_names")
    subset = timm.data.infer_imagenet_subset(module)
    if classes is None and subset is not None:
        classes = timm.data.ImageNetInfo(subset).label_descriptions(detailed=False)
    return Model(module, of_timm(timm.data.resolve_model_data_config(module)), classes=classes)


def _from_transformers(
    name: str, arguments: dict[str, Any], pretrained: bool, saved_classes: list[str] | None
) -> Model:
    transformers = import_extra("transformers")
    transformers.utils.logging.disable_progress_bar()
    if is_adapter(Path(name)):
        raise AtlasError(f"{name} is an adapter. Give its base model as hf:NAME, and this folder as the checkpoints.")
    config = transformers.AutoConfig.from_pretrained(name)
    reads_text = hasattr(config, "vocab_size")
    head = "ForSequenceClassification" if reads_text else "ForImageClassification"
    # A model published without a classifier would get a random one, whose mistakes mean nothing.
    has_head = not pretrained or any(head in architecture for architecture in config.architectures or ())
    auto_class = getattr(transformers, f"AutoModel{head}" if has_head else "AutoModel")
    arguments |= _head_arguments(saved_classes, arguments)
    module = auto_class.from_pretrained(name, ignore_mismatched_sizes=not pretrained, **arguments).float()
    classes = named_classes(module) if has_head else None
    if reads_text:
        return Model(module, tokenizer=transformers.AutoTokenizer.from_pretrained(name), classes=classes)
    return Model(module, of_transformers(transformers.AutoImageProcessor.from_pretrained(name)), classes=classes)


def _head_arguments(saved_classes: list[str] | None, given: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments that give a transformers model the saved classes, unless the ``given`` ones ask for others."""
    if not saved_classes or "id2label" in given or given.get("num_labels", len(saved_classes)) != len(saved_classes):
        return {}
    if saved_classes[0] == "LABEL_0":  # what transformers calls a class without a name
        return {"num_labels": len(saved_classes)}
    return {"id2label": dict(enumerate(saved_classes))}


def named_classes(module: nn.Module) -> list[str] | None:
    """The classes in a transformers model's configuration, or ``None`` for any other model."""
    config = getattr(module, "config", None)
    names = getattr(config, "id2label", None) or {}
    return [str(names[index]) for index in sorted(names, key=int)] or None
