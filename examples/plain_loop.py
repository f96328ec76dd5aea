"""Two added lines in a training loop. Follow it with: confusion-atlas serve runs"""

import torch
from sklearn.datasets import load_digits
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

from confusion_atlas import Recorder

torch.manual_seed(0)
digits = load_digits()
images, labels = torch.tensor(digits.images[:, None] / 16, dtype=torch.float32), torch.tensor(digits.target)
train = DataLoader(TensorDataset(images[:1300], labels[:1300]), 32, shuffle=True)
val = DataLoader(TensorDataset(images[1300:], labels[1300:]), 128)

model = nn.Sequential(nn.Conv2d(1, 8, 3), nn.ReLU(), nn.Conv2d(8, 16, 3), nn.ReLU(), nn.Flatten(), nn.Linear(256, 10))
optimiser = torch.optim.Adam(model.parameters(), 0.003)

record = Recorder(model, train, val, out="runs/digits")  # added
for epoch in range(3):
    for inputs, targets in train:
        optimiser.zero_grad()
        nn.functional.cross_entropy(model(inputs), targets).backward()
        optimiser.step()
    record(epoch)  # added
