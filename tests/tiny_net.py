"""A user's model: small enough to train in a second on real Fashion-MNIST images."""

from torch import nn


def stage(inputs, outputs):
    return nn.Sequential(nn.Conv2d(inputs, outputs, 3, 2, 1), nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class Tiny(nn.Module):
    def __init__(self, classes=10):
        super().__init__()
        self.first, self.second, self.third = stage(1, 4), stage(4, 8), stage(8, 16)
        self.drop = nn.Dropout(0.1)
        self.head = nn.Linear(16 * 4 * 4, classes)

    def forward(self, images):
        return self.head(self.drop(self.third(self.second(self.first(images))).flatten(1)))
