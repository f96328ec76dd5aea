"""What a user asks for. Specs are kept in the user's own queue, never in a run."""

from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from confusion_atlas.errors import AtlasError


class Spec(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Options(Spec):
    """How to analyse, whatever the model and the data come from. docs/reference.md describes each."""

    layers: tuple[str, ...] = ()
    lambdas: tuple[Annotated[float, Field(ge=0, le=1)], ...] = Field((0.0, 1.0), min_length=1)
    mean: tuple[float, ...] | None = None
    std: tuple[Annotated[float, Field(gt=0)], ...] | None = None
    image_size: int | None = Field(None, gt=0)
    classes: Path | tuple[str, ...] | None = None
    groups: Path | None = None
    target: str | None = None
    max_samples: int | None = Field(None, ge=10)
    batch_size: int | None = Field(None, gt=0)
    device: str = Field("auto", pattern=r"^(auto|cpu|mps|cuda(:\d+)?)$")
    precision: Literal["auto", "float32"] = "auto"
    memory_gb: float | None = Field(None, gt=0)
    recipe: Literal["pooled", "paper"] = "pooled"
    seeds: int = Field(1, ge=1, le=100)


class AnalysisSpec(Spec):
    kind: Literal["analyze"] = "analyze"
    out: Path
    model: str
    model_args: dict[str, Any] = {}
    checkpoints: Path | None = None
    data: str
    options: Options = Options()


class TrainingSpec(Spec):
    """``run`` is where to record an analysis of each epoch while training, if anywhere."""

    kind: Literal["train"] = "train"
    out: Path
    data: str
    network: str = "resnet10"
    width: int = Field(32, gt=0)
    epochs: int = Field(12, gt=0)
    seed: int = Field(0, ge=0)
    order_seed: int = Field(0, ge=0)
    run: Path | None = None
    options: Options = Options()


S = TypeVar("S", bound=Spec)


def checked(spec: type[S], **fields: Any) -> S:
    """Build a spec, turning pydantic's report into one message."""
    try:
        return spec(**fields)
    except ValidationError as error:
        problem = error.errors()[0]
        name = problem["loc"][0]
        if problem["type"] == "extra_forbidden":
            raise AtlasError(f"There is no option {name!r}. Choose from: {', '.join(spec.model_fields)}.") from None
        raise AtlasError(f"{name} cannot be {problem['input']!r}. {problem['msg']}.") from None
