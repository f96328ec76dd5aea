"""Building a model from its spec. A spec is code that the user chooses to run."""

import importlib
import importlib.util
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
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
        first = next((part for part in self.module.modules() if isinstance(part, nn.Conv2d)), None)
        return first.in_channels if first is not None and first.in_channels in (1, 3) else None

    @property
    def fingerprint(self) -> str:
        """Of the architecture, not of the weights."""
        parts = [(name, type(part).__name__) for name, part in self.module.named_modules()]
        return digest(parts[1:], [(name, tuple(value.shape)) for name, value in self.module.named_parameters()])


def unwrapped(module: nn.Module) -> nn.Module:
    """The network inside DataParallel, DistributedDataParallel and torch.compile."""
    if isinstance(module, nn.DataParallel | nn.parallel.DistributedDataParallel):
        return unwrapped(module.module)
    inner = getattr(module, "_orig_mod", None)
    return module if inner is None else unwrapped(inner)


def refuse_sharded(module: nn.Module) -> None:
    """A forward pass of a sharded model is a collective, which one rank would wait in for ever."""
    kinds = {kind.__name__ for part in (*module.modules(), *module.parameters()) for kind in type(part).__mro__}
    zero = any(hasattr(own, "ds_id") for own in module.parameters())
    if zero or kinds & {"FullyShardedDataParallel", "FSDPModule", "DTensor"}:
        raise AtlasError(SHARDED)


def build_model(spec: str, arguments: Mapping[str, Any], pretrained: bool, saved: list[str] | None = None) -> Model:
    """``pretrained`` asks a library for its published weights and their preprocessing.

    ``saved`` are the classes that the checkpoints state.
    """
    source, _, name = spec.rpartition(":")
    if not source or not name:
        raise AtlasError(f"{spec!r} is not a model spec. Write it as {FORMS}.")
    libraries: dict[str, Callable[..., Model]]
    libraries = {"torchvision": _torchvision, "timm": _timm, "hf": partial(_hugging_face, saved=saved)}
    try:
        if source in libraries:
            return libraries[source](name, dict(arguments), pretrained)
        return _own(source, name, arguments)
    except AtlasError:
        raise
    except Exception as error:
        hint = " Pass its arguments as in --model-arg classes=100." if isinstance(error, TypeError) else ""
        raise AtlasError(f"The model {spec} could not be built: {type(error).__name__}: {error}.{hint}") from error


def _own(source: str, name: str, arguments: Mapping[str, Any]) -> Model:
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
    if (folder := str(path.resolve().parent)) not in sys.path:
        sys.path.insert(0, folder)
    spec = importlib.util.spec_from_file_location(f"_atlas_model_{path.stem}", path)
    assert spec is not None and spec.loader is not None
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _torchvision(name: str, arguments: dict[str, Any], pretrained: bool) -> Model:
    import torchvision  # seconds to import, which a user's own model should not wait for

    if name not in (offered := torchvision.models.list_models(torchvision.models)):
        raise unknown("torchvision model", name, offered)
    if not pretrained:
        return Model(torchvision.models.get_model(name, **arguments))
    weights = torchvision.models.get_model_weights(name)[arguments.pop("weights", "DEFAULT")]
    module = torchvision.models.get_model(name, weights=weights, **arguments)
    return Model(module, of_torchvision(weights.transforms()), classes=weights.meta.get("categories"))


def _timm(name: str, arguments: dict[str, Any], pretrained: bool) -> Model:
    timm = import_extra("timm")
    name = name.removeprefix("timm/")
    if not timm.is_model(name):
        raise unknown("timm model", name, timm.list_models())
    module = timm.create_model(name, pretrained=pretrained, **arguments)
    if not pretrained:
        return Model(module)
    classes, subset = module.pretrained_cfg.get("label_names"), timm.data.infer_imagenet_subset(module)
    if classes is None and subset is not None:
        classes = timm.data.ImageNetInfo(subset).label_descriptions(detailed=False)
    return Model(module, of_timm(timm.data.resolve_model_data_config(module)), classes=classes)


def _hugging_face(name: str, arguments: dict[str, Any], pretrained: bool, saved: list[str] | None) -> Model:
    library = import_extra("transformers")
    library.utils.logging.disable_progress_bar()
    if is_adapter(Path(name)):
        raise AtlasError(f"{name} is an adapter. Give its base model as hf:NAME, and this folder as the checkpoints.")
    config = library.AutoConfig.from_pretrained(name)
    reads_text = hasattr(config, "vocab_size")
    head = "ForSequenceClassification" if reads_text else "ForImageClassification"
    # A model published without a classifier would get a random one, whose mistakes mean nothing.
    has_head = not pretrained or any(head in architecture for architecture in config.architectures or ())
    if saved and "id2label" not in arguments and arguments.get("num_labels", len(saved)) == len(saved):
        unnamed = saved[0] == "LABEL_0"
        arguments |= {"num_labels": len(saved)} if unnamed else {"id2label": dict(enumerate(saved))}
    builder = getattr(library, "AutoModel" + (head if has_head else ""))
    module = builder.from_pretrained(name, ignore_mismatched_sizes=not pretrained, **arguments).float()
    classes = named_classes(module) if has_head else None
    if reads_text:
        return Model(module, tokenizer=library.AutoTokenizer.from_pretrained(name), classes=classes)
    return Model(module, of_transformers(library.AutoImageProcessor.from_pretrained(name)), classes=classes)


def named_classes(module: nn.Module) -> list[str] | None:
    """Those of a transformers model's configuration."""
    names = getattr(getattr(module, "config", None), "id2label", None) or {}
    return [str(names[key]) for key in sorted(names, key=int)] or None
