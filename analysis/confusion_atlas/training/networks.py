"""Reference networks for 32×32 and 64×64 images.

Each factory is a model spec: ``confusion_atlas.training.networks:NAME``. ``width`` is that of the first
stage, 64 in the published networks.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise

import torch
from torch import nn
from torchvision.models import vgg
from torchvision.models.resnet import BasicBlock, Bottleneck, ResNet
from torchvision.models.vision_transformer import VisionTransformer

from confusion_atlas.training.effvit import EffVit


class SmallImageResNet(ResNet):
    """torchvision's ResNet with a 3×3 stem, no first pooling, and stages of adjustable width.

    ``levels`` makes it hierarchy-aware (La Grassa et al. 2020): after the class scores comes a further
    classification layer for each coarser level, with the given number of groups.
    """

    def __init__(
        self,
        block: type[nn.Module],
        depths: list[int],
        classes: int,
        width: int,
        channels: int,
        levels: Sequence[int],
    ) -> None:
        super().__init__(block, [1, 1, 1, 1], num_classes=classes)
        self.inplanes = width
        self.conv1 = nn.Conv2d(channels, width, 3, padding=1, bias=False)
        self.bn1 = nn.BatchNorm2d(width)
        self.maxpool = nn.Identity()
        for stage, depth in enumerate(depths):
            setattr(self, f"layer{stage + 1}", self._make_layer(block, width << stage, depth, 2 if stage else 1))
        self.fc = nn.Linear(self.inplanes, classes)
        self.levels = nn.ModuleList(nn.Linear(finer, coarser) for finer, coarser in pairwise([classes, *levels]))


def _resnet(block: type[nn.Module], depths: list[int]) -> Callable[..., nn.Module]:
    def build(classes: int = 100, width: int = 64, channels: int = 3, levels: Sequence[int] = ()) -> nn.Module:
        return SmallImageResNet(block, depths, classes, width, channels, levels)

    return build


resnet10 = _resnet(BasicBlock, [1, 1, 1, 1])
resnet18 = _resnet(BasicBlock, [2, 2, 2, 2])
resnet50 = _resnet(Bottleneck, [3, 4, 6, 3])
resnet152 = _resnet(Bottleneck, [3, 8, 36, 3])


class ConvNet(nn.Module):
    """Four stages that pool early, which makes it the cheapest of these to train on a CPU."""

    def __init__(self, classes: int = 100, width: int = 32, channels: int = 3) -> None:
        super().__init__()

        def unit(inputs: int, outputs: int, pool: bool = False) -> list[nn.Module]:
            pooling = [nn.MaxPool2d(2)] if pool else []
            return [
                nn.Conv2d(inputs, outputs, 3, padding=1, bias=False),
                *pooling,
                nn.BatchNorm2d(outputs),
                nn.ReLU(True),
            ]

        self.layer1 = nn.Sequential(*unit(channels, width, pool=True))
        self.layer2 = nn.Sequential(*unit(width, 2 * width, pool=True), *unit(2 * width, 2 * width))
        self.layer3 = nn.Sequential(*unit(2 * width, 4 * width), *unit(4 * width, 4 * width, pool=True))
        self.layer4 = nn.Sequential(*unit(4 * width, 8 * width), *unit(8 * width, 8 * width))
        self.fc = nn.Linear(8 * width, classes)

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        maps = self.layer4(self.layer3(self.layer2(self.layer1(images))))
        return self.fc((maps.amax((2, 3)) / 4 + maps.mean((2, 3))) / 3)


convnet = ConvNet


def vgg16(classes: int = 100, width: int = 64, channels: int = 3) -> nn.Module:
    """With batch normalisation, and one linear layer as its classifier."""
    features = vgg.make_layers([part if part == "M" else part * width // 64 for part in vgg.cfgs["D"]], True)
    features[0] = nn.Conv2d(channels, width, 3, padding=1)
    model = vgg.VGG(features, classes, init_weights=False)
    model.avgpool, model.classifier = nn.AdaptiveAvgPool2d(1), nn.Linear(8 * width, classes)
    return model


def vit(classes: int = 100, width: int = 64, channels: int = 3, depth: int = 6, side: int = 32) -> nn.Module:
    """A vision transformer with tokens of 4×``width`` values, on 8×8 patches, or 4×4 below width 32."""
    patch, size = _patch(width, side), 4 * width
    model = VisionTransformer(side, patch, depth, 4, size, 2 * size, num_classes=classes)
    model.conv_proj = nn.Conv2d(channels, size, patch, patch)
    torch.nn.init.normal_(model.heads.head.weight, std=0.02)
    return model


def effvit(
    classes: int = 100, width: int = 64, channels: int = 3, depth: int = 6, side: int = 32, bypass: bool = True
) -> nn.Module:
    """With the tokens and patches of ``vit``. Width 96 and depth 12 are DeiT-small's."""
    return EffVit(classes, 4 * width, channels, depth, side, _patch(width, side), bypass)


def _patch(width: int, side: int) -> int:
    return side // (8 if width >= 32 else 4)


TRANSFORMERS: dict[str, Callable[..., nn.Module]] = {"vit": vit, "effvit": effvit}
NETWORKS: dict[str, Callable[..., nn.Module]] = {
    "convnet": convnet,
    "resnet10": resnet10,
    "resnet18": resnet18,
    "resnet50": resnet50,
    "resnet152": resnet152,
    "vgg16": vgg16,
    **TRANSFORMERS,
}
