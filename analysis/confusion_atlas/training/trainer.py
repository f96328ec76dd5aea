"""Training a reference network into a folder of checkpoints, and resuming it."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch

from confusion_atlas.datasets.corrections import relabelled
from confusion_atlas.datasets.images import ImageSamples, prepare_images
from confusion_atlas.datasets.locate import find_images
from confusion_atlas.datasets.samples import Data
from confusion_atlas.graphs.metrics import group_codes
from confusion_atlas.importers.class_files import read_groupings
from confusion_atlas.models.devices import pick_device
from confusion_atlas.runs.files import replacing
from confusion_atlas.training import networks
from confusion_atlas.training.loop import Loop
from confusion_atlas.training.recipes import RECIPES, default_recipe
from confusion_atlas.values.digests import digest
from confusion_atlas.values.errors import AtlasError, unknown
from confusion_atlas.values.preprocessing import Preprocessing
from confusion_atlas.values.specs import AnalysisSpec, TrainingSpec

RESUME_FILE = ".resume.pt"


class Trainer:
    """A network and its data. A folder that holds an unfinished training of the same spec is carried on."""

    def __init__(self, spec: TrainingSpec) -> None:
        if spec.network not in networks.NETWORKS:
            raise unknown("network", spec.network, networks.NETWORKS)
        recipe = spec.recipe or default_recipe(spec.network)
        if recipe not in RECIPES:
            raise unknown("recipe", recipe, RECIPES)
        self.spec = spec
        data = _read_images(spec)
        self.notes = data.notes
        """What the user should know of how the dataset was read."""
        assert isinstance(data.train, ImageSamples)
        _, side, _, channels = data.train.pixels.shape

        self.model_args: dict[str, Any] = {
            "classes": len(data.classes),
            "width": spec.width,
            "channels": channels,
            **spec.model_args,
        }
        if spec.network in networks.TRANSFORMERS:
            self.model_args |= {"depth": spec.depth, "side": side}
        levels = _levels(spec, data.classes) if spec.hierarchy_aware else []
        if levels:
            self.model_args["levels"] = [int(groups.max()) + 1 for groups in levels]
        torch.manual_seed(spec.seed)
        self.model = networks.NETWORKS[spec.network](**self.model_args)
        self.model.to(pick_device(spec.options.device))
        self._loop = Loop(self.model, data.train, RECIPES[recipe], spec.epochs, levels)
        self._settings = digest(
            data.fingerprint, spec.network, self.model_args, recipe, spec.epochs, spec.seed, spec.order_seed
        )
        self.done = self._resume()
        """The number of epochs that are trained."""

    def _resume(self) -> int:
        """The epochs that the folder's training has done, whose state is loaded. A new folder has done none."""
        file = self.spec.out / RESUME_FILE
        saved = torch.load(file, map_location="cpu", weights_only=True) if file.exists() else None
        if saved is not None and saved["settings"] == self._settings:
            self.model.load_state_dict(saved["model"])
            self._loop.optimiser.load_state_dict(saved["optimiser"])
            self._loop.losses = saved.get("losses", [])
            return int(saved["epoch"])
        if any(self.spec.out.glob("epoch_*.pth")):
            raise AtlasError(f"{self.spec.out} holds checkpoints of another training. Choose another --out.")
        self._save(0)
        return 0

    def _save(self, epoch: int) -> None:
        """Store all that is needed to go on after that epoch."""
        state = {
            "model": self.model.state_dict(),
            "optimiser": self._loop.optimiser.state_dict(),
            "epoch": epoch,
            "losses": self._loop.losses,
            "settings": self._settings,
        }
        with replacing(self.spec.out / RESUME_FILE) as file:
            torch.save(state, file)

    def analysis_spec(self, out: Path) -> AnalysisSpec:
        """The spec that analyses this training's checkpoints into the run ``out``."""
        return AnalysisSpec(
            out=out,
            model=f"{networks.__name__}:{self.spec.network}",
            model_args=self.model_args,
            checkpoints=self.spec.out,
            data=self.spec.data,
            options=self.spec.options,
        )

    def epochs(self, progress: Callable[[float], None] = lambda share: None) -> Iterator[tuple[int, float]]:
        """Train the remaining epochs, yielding each one's number and mean loss once its checkpoint is saved."""
        for epoch in range(self.done + 1, self.spec.epochs + 1):
            loss = self._loop.epoch(epoch, self.spec.order_seed, progress)
            with replacing(self.spec.out / f"epoch_{epoch}.pth") as file:
                torch.save(self.model.state_dict(), file)
            self._save(epoch)
            self.done = epoch
            yield epoch, loss


def _read_images(spec: TrainingSpec) -> Data:
    """The spec's dataset, with its corrected labels."""
    side = spec.options.image_size
    wanted = Preprocessing(size=(side, side) if side else None)
    data = prepare_images(find_images(spec.data), wanted, spec.options.max_samples)
    return relabelled(data, spec.options.labels)


def _levels(spec: TrainingSpec, classes: list[str]) -> list[np.ndarray]:
    """For each grouping from the finest to the coarsest, the group of every class."""
    groupings = read_groupings(spec.options.groups, classes)
    if not groupings or not spec.network.startswith("resnet"):
        raise AtlasError("A hierarchy-aware network is a ResNet, and needs --groups with a column for each level.")
    coarsest_first = sorted(map(group_codes, groupings.values()), key=max)
    return coarsest_first[::-1]
