"""What a reader of the docs already has."""

import numpy as np
from torch.utils.data import DataLoader, TensorDataset

from tiny_net import Tiny
from worlds import tensors

model = Tiny()
train_loader, val_loader = (DataLoader(TensorDataset(*tensors(split, 10)), 20) for split in ("train", "test"))
y_true = np.arange(200) % 4
y_pred = np.where(np.arange(200) % 7, y_true, 0)
early, late = (np.eye(4)[y_true] + np.random.default_rng(0).normal(0, noise, (200, 4)) for noise in (1, 0.3))
epochs = 2


def train_one_epoch():
    model.head.bias.data += 0.01
