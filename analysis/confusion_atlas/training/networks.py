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

from confusion_atlas.training.effvit import INITIAL_STD, EffVit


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
        super().__init__(block, [1, 1, 1, 1], num_classes=classes)  # the smallest, since its stages are replaced
        self.inplanes = width
        self.conv1 = nn.Conv2d(channels, width, 3, padding=1, bias=False)
        self.bn1 = nn.BatchNorm2d(width)
        self.maxpool = nn.Identity()
        for stage, depth in enumerate(depths):
            stride = 1 if stage == 0 else 2
            setattr(self, f"layer{stage + 1}", self._make_layer(block, width * 2**stage, depth, stride))
        self.fc = nn.Linear(self.inplanes, classes)
        self.levels = nn.ModuleList(nn.Linear(finer, coarser) for finer, coarser in pairwise([classes, *levels]))


def _resnet(block: type[nn.Module], depths: list[int]) -> Callable[..., nn.Module]:
    """The factory of a ResNet with that many blocks in each stage."""

    def build(classes: int = 100, width: int = 64, channels: int = 3, levels: Sequence[int] = ()) -> nn.Module:
        return SmallImageResNet(block, depths, classes, width, channels, levels)

    return build


resnet10 = _resnet(BasicBlock, [1, 1, 1, 1])
resnet18 = _resnet(BasicBlock, [2, 2, 2, 2])
resnet50 = _resnet(Bottleneck, [3, 4, 6, 3])
resnet152 = _resnet(Bottleneck, [3, 8, 36, 3])


def _convolution(in_channels: int, out_channels: int, pool: bool = False) -> list[nn.Module]:
    """A 3×3 convolution with its normalisation and activation. Pooling comes before those, which saves their work."""
    layers: list[nn.Module] = [nn.Conv2d(in_channels, out_channels, 3, padding=1, bias=False)]
    if pool:
        layers.append(nn.MaxPool2d(2))
    return [*layers, nn.BatchNorm2d(out_channels), nn.ReLU(inplace=True)]


class ConvNet(nn.Module):
    """Four stages that pool early, which makes it the cheapest of these to train on a CPU."""

    def __init__(self, classes: int = 100, width: int = 32, channels: int = 3) -> None:
        super().__init__()
        self.layer1 = nn.Sequential(*_convolution(channels, width, pool=True))
        self.layer2 = nn.Sequential(*_convolution(width, 2 * width, pool=True), *_convolution(2 * width, 2 * width))
        self.layer3 = nn.Sequential(*_convolution(2 * width, 4 * width), *_convolution(4 * width, 4 * width, pool=True))
        self.layer4 = nn.Sequential(*_convolution(4 * width, 8 * width), *_convolution(8 * width, 8 * width))
        self.fc = nn.Linear(8 * width, classes)

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        maps = self.layer4(self.layer3(self.layer2(self.layer1(images))))
        # A blend of max and mean pooling. Saved checkpoints were trained with these weights of the two.
        pooled = (maps.amax((2, 3)) / 4 + maps.mean((2, 3))) / 3
        return self.fc(pooled)


convnet = ConvNet


def vgg16(classes: int = 100, width: int = 64, channels: int = 3) -> nn.Module:
    """VGG-16 with batch normalisation, and one linear layer as its classifier."""
    layers = [entry if entry == "M" else entry * width // 64 for entry in vgg.cfgs["D"]]  # M is a max pooling
    features = vgg.make_layers(layers, batch_norm=True)
    features[0] = nn.Conv2d(channels, width, 3, padding=1)
    model = vgg.VGG(features, classes, init_weights=False)
    model.avgpool = nn.AdaptiveAvgPool2d(1)
    model.classifier = nn.Linear(8 * width, classes)
    return model


def vit(classes: int = 100, width: int = 64, channels: int = 3, depth: int = 6, side: int = 32) -> nn.Module:
    """A vision transformer with tokens of 4×``width`` values, on a grid of 8×8 patches, or 4×4 below width 32."""
    patch = _patch_side(width, side)
    token_size = 4 * width
    model = VisionTransformer(
        image_size=side,
        patch_size=patch,
        num_layers=depth,
        num_heads=4,
        hidden_dim=token_size,
        mlp_dim=2 * token_size,
        num_classes=classes,
    )
    model.conv_proj = nn.Conv2d(channels, token_size, patch, patch)
    torch.nn.init.normal_(model.heads.head.weight, std=INITIAL_STD)  # torchvision starts it at zero
    return model


def effvit(
    classes: int = 100, width: int = 64, channels: int = 3, depth: int = 6, side: int = 32, bypass: bool = True
) -> nn.Module:
    """EffVit with the tokens and patches of ``vit``. Width 96 and depth 12 are DeiT-small's."""
    return EffVit(classes, 4 * width, channels, depth, side, _patch_side(width, side), bypass)


def _patch_side(width: int, side: int) -> int:
    """The pixels along a patch. A narrow network is for a quick training, and so gets a quarter of the tokens."""
    patches_across = 8 if width >= 32 else 4
    return side // patches_across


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
