"""What a user asks for. Specs are kept in the user's own queue, never in a run."""

import operator
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from confusion_atlas.values.errors import AtlasError, listing

THUMBNAILS_MB = 500
"""Thumbnails are the only part of a run that grows by kilobytes with each sample, so they have a bound."""

CHECKPOINT_SUFFIXES = (".pth.tar", ".pt", ".pth", ".ckpt", ".safetensors")

_LIST_OPTIONS = ("layers", "lambdas", "mean", "std", "drop_columns")
_TEXT_OPTIONS = ("device", "target")


class Spec(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Options(Spec):
    """How to analyse, whatever the model and the data come from. docs/reference.md describes each."""

    layers: tuple[str, ...] = ()
    lambdas: tuple[Annotated[float, Field(ge=0, le=1)], ...] = Field(default=(0.0, 1.0), min_length=1)
    mean: tuple[float, ...] | None = None
    std: tuple[Annotated[float, Field(gt=0)], ...] | None = None
    image_size: int | None = Field(default=None, gt=0)
    channels: Literal["rgb", "bgr"] | None = None
    setup_check: bool = True
    classes: Path | tuple[str, ...] | None = None
    groups: Path | None = None
    target: str | None = None
    labels: Path | None = None
    metadata: Path | None = None
    drop_columns: tuple[str, ...] = ()
    keep_features: bool = True
    thumbnails_mb: float = Field(default=THUMBNAILS_MB, ge=0, allow_inf_nan=False)
    control: bool = False
    max_samples: int | None = Field(default=None, ge=10)
    batch_size: int | None = Field(default=None, gt=0)
    device: str = Field(default="auto", pattern=r"^(auto|cpu|mps|cuda(:\d+)?)$")
    precision: Literal["auto", "float32"] = "auto"
    memory_gb: float | None = Field(default=None, gt=0)
    recipe: Literal["pooled", "paper"] = "pooled"
    seeds: int = Field(default=1, ge=1, le=100)
    probe_rate: float | None = Field(default=None, gt=0)
    probe_batch_size: int | None = Field(default=None, gt=0)
    probe_weight_decay: float | None = Field(default=None, ge=0)


class JobSpec(Spec):
    """The work of one job. Each subclass fixes ``kind``, and is declared in jobs/kinds.py."""

    kind: str
    out: Path

    @property
    def target(self) -> Path:
        """The run that it writes, or the folder of checkpoints where it writes none."""
        return self.out

    @property
    def subject(self) -> str:
        """What it computes, beyond what its kind says."""
        return ""


class AnalysisSpec(JobSpec):
    """Probe a model's checkpoints into the run ``out``. It is not ``complete`` while a training still adds some.

    With ``adding``, which names what is new, the layers and λ that the run has when the job starts are probed too.
    """

    kind: Literal["analyze"] = "analyze"
    model: str
    model_args: dict[str, Any] = {}
    checkpoints: Path | None = None
    data: str
    cluster: str | None = None
    complete: bool = True
    adding: str | None = None
    options: Options = Options()

    @property
    def subject(self) -> str:
        layers = listing(self.options.layers, 3) or "the main layers"
        lambdas = ", ".join(f"{lam:g}" for lam in self.options.lambdas)
        return f"Adding {self.adding}" if self.adding else f"{layers} at λ = {lambdas}"


class TrainingSpec(JobSpec):
    """Train a reference network into the folder ``out``, and with ``run``, analyse each epoch into that run."""

    kind: Literal["train"] = "train"
    data: str
    network: str = "convnet"
    width: int = Field(default=32, gt=0)
    depth: int = Field(default=6, gt=0)
    hierarchy_aware: bool = False
    model_args: dict[str, Any] = {}
    recipe: str | None = None
    epochs: int = Field(default=12, gt=0)
    seed: int = Field(default=0, ge=0)
    order_seed: int = Field(default=0, ge=0)
    run: Path | None = None
    options: Options = Options()

    @property
    def target(self) -> Path:
        return self.run or self.out

    @property
    def subject(self) -> str:
        return f"{self.network}, {self.epochs} epochs"


class DerivedSpec(JobSpec):
    """Bring the analysis named ``kind`` up to date in the run ``out``.

    ``edge`` is a true and a predicted class, to be examined beside what the analysis covers by default.
    """

    edge: tuple[Annotated[int, Field(ge=0)], Annotated[int, Field(ge=0)]] | None = None


class FetchSpec(JobSpec):
    """Download CIFAR-100, and attach its images to the run ``out``."""

    kind: Literal["fetch"] = "fetch"


class Experiment(Spec):
    """Change a split's samples of two classes, or with ``upload`` put an edited image in the place of row ``sample``.

    ``none`` only fetches that image. A ``function`` is the user's own, which no job can be given.
    """

    epoch: int
    split: str = "val"
    true: int = Field(ge=0)
    predicted: int = Field(ge=0)
    change: Literal["hue", "greyscale", "blur", "centre", "border", "upload", "none", "function"]
    degrees: int = Field(default=0, ge=-180, le=180)
    sample: int = Field(default=0, ge=0)
    upload: str = Field(default="", pattern=r"^[0-9a-f]*$")


class ExperimentSpec(JobSpec):
    """Carry out the ``experiment`` with the model and the data of the ``analysis`` that made the run."""

    kind: Literal["experiment"] = "experiment"
    analysis: AnalysisSpec
    experiment: Experiment

    @property
    def subject(self) -> str:
        if self.experiment.change == "none":
            return "an image to edit"
        return f"{self.experiment.change}, in epoch {self.experiment.epoch}"


S = TypeVar("S", bound=Spec)


def checked(spec: type[S], **fields: Any) -> S:
    """The spec with these fields. Pydantic's report of a mistake becomes one message."""
    try:
        return spec(**fields)
    except ValidationError as error:
        problem = error.errors()[0]
        name = problem["loc"][0]
        if problem["type"] == "extra_forbidden":
            raise AtlasError(f"There is no option {name!r}. Choose from: {', '.join(spec.model_fields)}.") from None
        raise AtlasError(f"{name} cannot be {problem['input']!r}. {problem['msg']}.") from None


def options_of(given: Mapping[str, Any]) -> Options:
    """Options as Python callers write them: arrays for tuples, numbers as class names, one value for a list of one."""
    fields = {}
    for name, value in given.items():
        if value is None:
            continue
        if hasattr(value, "tolist"):
            value = value.tolist()
        if name in _LIST_OPTIONS and isinstance(value, str | int | float):
            value = [value]
        elif name == "classes" and isinstance(value, list | tuple | range):
            value = tuple(map(str, value))
        elif name in _TEXT_OPTIONS:  # which may come as a torch.device or a Path
            value = str(value)
        fields[name] = value
    return checked(Options, **fields)


def checked_epoch(epoch: Any) -> int:
    """The epoch as an ``int``, whichever library's integer it was."""
    if not hasattr(epoch, "__index__") or operator.index(epoch) < 0:
        raise AtlasError(f"The epoch cannot be {epoch!r}. Give a whole number from 0.")
    return operator.index(epoch)
