"""Training a reference network into a folder of checkpoints."""

from collections.abc import Callable, Iterator
from pathlib import Path

import torch

from confusion_atlas.datasets.images import ImageSamples, prepare_images
from confusion_atlas.datasets.locate import find_images
from confusion_atlas.errors import AtlasError, unknown
from confusion_atlas.files import replacing
from confusion_atlas.models.devices import pick_device
from confusion_atlas.preprocessing import Preprocessing
from confusion_atlas.specs import AnalysisSpec, TrainingSpec
from confusion_atlas.training import networks
from confusion_atlas.training.loop import train_epochs


class Training:
    """A network and its data, ready to train."""

    def __init__(self, spec: TrainingSpec) -> None:
        if spec.network not in networks.NETWORKS:
            raise unknown("network", spec.network, networks.NETWORKS)
        if any(spec.out.glob("epoch_*.pth")):
            raise AtlasError(f"{spec.out} already holds checkpoints. Choose another --out, or remove them.")
        self.spec = spec
        self.device = pick_device(spec.options.device)
        side = spec.options.image_size
        wanted = Preprocessing(size=(side, side) if side else None)
        data = prepare_images(find_images(spec.data), wanted, spec.options.max_samples)
        assert isinstance(data.train, ImageSamples)
        self.images = data.train
        self.model_args = {"classes": len(data.classes), "width": spec.width, "channels": data.train.pixels.shape[-1]}
        torch.manual_seed(spec.seed)
        self.model = networks.NETWORKS[spec.network](**self.model_args)

    def analysis_spec(self, out: Path) -> AnalysisSpec:
        """What analyses this training's checkpoints into the run ``out``."""
        return AnalysisSpec(
            out=out,
            model=f"{networks.__name__}:{self.spec.network}",
            model_args=self.model_args,
            checkpoints=self.spec.out,
            data=self.spec.data,
            options=self.spec.options,
        )

    def epochs(self, progress: Callable[[float], None] = lambda share: None) -> Iterator[tuple[int, float]]:
        """Train, yielding each epoch's number and mean loss once its checkpoint is saved."""
        spec = self.spec
        for epoch, loss in train_epochs(self.model, self.images, spec.epochs, spec.order_seed, self.device, progress):
            with replacing(spec.out / f"epoch_{epoch}.pth") as file:
                torch.save(self.model.state_dict(), file)
            yield epoch, loss
