"""One callback in a Lightning training. Follow it with: confusion-atlas serve runs"""

import lightning
import torch
from sklearn.datasets import load_digits
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

from confusion_atlas.lightning import AtlasCallback


class Digits(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.net = nn.Sequential(nn.Linear(64, 48), nn.ReLU(), nn.Linear(48, 24), nn.ReLU(), nn.Linear(24, 10))

    def forward(self, inputs):
        return self.net(inputs)

    def training_step(self, batch):
        return nn.functional.cross_entropy(self(batch[0]), batch[1])

    def validation_step(self, batch):
        self.log("loss", self.training_step(batch))

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters(), 0.01)


lightning.seed_everything(0)
digits = load_digits()
images, labels = torch.tensor(digits.data / 16, dtype=torch.float32), torch.tensor(digits.target)
train = DataLoader(TensorDataset(images[:1300], labels[:1300]), 32, shuffle=True)
val = DataLoader(TensorDataset(images[1300:], labels[1300:]), 128)

trainer = lightning.Trainer(
    max_epochs=2, callbacks=[AtlasCallback("runs/digits-lightning")], logger=False, enable_checkpointing=False
)
trainer.fit(Digits(), train, val)
