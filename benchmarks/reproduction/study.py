"""The networks and runs behind the claims. Each is made when it is first asked for, and kept."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch

from confusion_atlas.pipeline.commands import run_analysis
from confusion_atlas.taxonomy.compute import extract_taxonomies
from confusion_atlas.taxonomy.spec import TaxonomySpec
from confusion_atlas.training.networks import NETWORKS
from confusion_atlas.training.trainer import Trainer
from confusion_atlas.values.reporter import Reporter
from confusion_atlas.values.specs import Options, TrainingSpec
from confusion_atlas.views.viewed_run import ViewedRun


@dataclass(frozen=True)
class Plan:
    """``probed`` are the epochs to analyse. The last is where training ends, and 0 is the untrained network."""

    network: str
    width: int
    recipe: str
    probed: Sequence[int]
    depth: int = 6
    hierarchy_aware: bool = False
    seed: int = 0
    order_seed: int = 0
    bypass: bool = True


@dataclass(frozen=True)
class Size:
    """``cnn``, ``transformer`` and ``effvit`` stand for the GRAPHIC paper's models, the others for Horta et al.'s."""

    cnn: Plan
    transformer: Plan
    effvit: Plan
    resnet: Plan
    vgg: Plan
    probe_samples: int | None
    probe_seeds: int
    training_seeds: int = 3
    training_samples: int | None = None


_NARROW = Plan("resnet10", 16, "muon", range(1, 9))
_EFFVIT = Plan("effvit", 96, "effvit", (1, *range(10, 1001, 10)), depth=12)
SIZES = {
    "cpu": Size(
        cnn=_NARROW,
        transformer=Plan("vit", 16, "adamw", (1, 2, 4, 7, 12, 20, 30, 40)),
        effvit=Plan("effvit", 16, "effvit", (1, 2, 4, 7, 12, 20, 30, 45, 60), depth=4),
        resnet=_NARROW,
        vgg=replace(_NARROW, network="vgg16"),
        probe_samples=20_000,
        probe_seeds=3,
    ),
    "paper": Size(
        cnn=Plan("resnet50", 64, "graphic", (1, *range(5, 71, 5), 71)),
        transformer=_EFFVIT,
        effvit=_EFFVIT,
        resnet=Plan("resnet18", 64, "sgd", (100,)),
        vgg=Plan("vgg16", 64, "sgd", (100,)),
        probe_samples=None,
        probe_seeds=5,
    ),
}


class Log(Reporter):
    def __init__(self, name: str) -> None:
        self.name, self.last = name, ""

    def progress(self, message: str, share: float) -> None:
        if (step := message.partition(":")[0]) != self.last:
            self.last = step
            self.problem(step)

    def problem(self, text: str) -> None:
        print(f"{self.name}: {text}", file=sys.stderr, flush=True)


@dataclass(frozen=True)
class Study:
    data: str
    folder: Path
    size: Size
    device: str = "auto"
    humans: Path | None = None
    tiny_imagenet: Path | None = None

    def run(self, name: str, plan: Plan, last_only: bool = False, **options: Any) -> ViewedRun:
        """Train and probe what is still lacking."""
        trainer, chosen = self._trained(plan), self.folder / "checkpoints" / "chosen" / name
        chosen.mkdir(parents=True, exist_ok=True)
        for epoch in plan.probed[-1:] if last_only else plan.probed:
            file = chosen / f"epoch_{epoch}.pth"
            if not epoch:
                torch.manual_seed(0)
                torch.save(NETWORKS[plan.network](**trainer.model_args).state_dict(), file)
            elif not file.exists():
                file.hardlink_to(trainer.spec.out / file.name)
        spec = trainer.analysis_spec(self.folder / "runs" / name)
        own = Options(max_samples=self.size.probe_samples, device=self.device, **options)
        run_analysis(spec.model_copy(update={"checkpoints": chosen, "options": own}), Log(name))
        return ViewedRun(spec.out)

    def retrained(self, name: str, plan: Plan) -> list[ViewedRun]:
        """The last epoch of several trainings, with its taxonomy."""
        runs = []
        for seed in range(self.size.training_seeds if plan.probed[-1] else 1):
            own = replace(plan, seed=seed, order_seed=seed)
            path = self.run(f"{name}-seed-{seed}", own, last_only=True, lambdas=(0,), keep_features=False).path
            extract_taxonomies(TaxonomySpec(out=path), Log(name))
            runs.append(ViewedRun(path))
        return runs

    def _trained(self, plan: Plan) -> Trainer:
        fields = {name: value for name, value in vars(plan).items() if name != "probed"}
        name = "-".join(map(str, [*fields.values(), plan.probed[-1]]))
        model_args = {} if fields.pop("bypass") else {"bypass": False}
        spec = TrainingSpec(
            out=self.folder / "checkpoints" / name,
            data=self.data,
            epochs=max(plan.probed[-1], 1),
            options=Options(device=self.device, max_samples=self.size.training_samples),
            model_args=model_args,
            **fields,
        )
        trainer = Trainer(spec)
        for epoch, loss in trainer.epochs() if plan.probed[-1] else ():
            Log(plan.network).problem(f"Trained epoch {epoch} of {spec.epochs}, loss {loss:.3f}")
        return trainer
