"""Reference networks for small images. Each factory is a model spec: ``confusion_atlas.training.networks:NAME``."""

from collections.abc import Callable

from torch import nn
from torchvision.models.resnet import BasicBlock, Bottleneck, ResNet


class SmallImageResNet(ResNet):
    """torchvision's ResNet with a 3×3 stem, no first pooling, and stages of adjustable width."""

    def __init__(self, block: type[nn.Module], depths: list[int], classes: int, width: int, channels: int) -> None:
        super().__init__(block, [1, 1, 1, 1], num_classes=classes)
        self.inplanes = width
        self.conv1 = nn.Conv2d(channels, width, 3, padding=1, bias=False)
        self.bn1 = nn.BatchNorm2d(width)
        self.maxpool = nn.Identity()
        for stage, depth in enumerate(depths):
            setattr(self, f"layer{stage + 1}", self._make_layer(block, width << stage, depth, 2 if stage else 1))
        self.fc = nn.Linear(self.inplanes, classes)


def resnet10(classes: int = 100, width: int = 64, channels: int = 3) -> nn.Module:
    return SmallImageResNet(BasicBlock, [1, 1, 1, 1], classes, width, channels)


def resnet18(classes: int = 100, width: int = 64, channels: int = 3) -> nn.Module:
    return SmallImageResNet(BasicBlock, [2, 2, 2, 2], classes, width, channels)


def resnet50(classes: int = 100, width: int = 64, channels: int = 3) -> nn.Module:
    return SmallImageResNet(Bottleneck, [3, 4, 6, 3], classes, width, channels)


NETWORKS: dict[str, Callable[..., nn.Module]] = {
    factory.__name__: factory for factory in (resnet10, resnet18, resnet50)
}
