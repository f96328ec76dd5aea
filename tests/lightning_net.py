"""A user's LightningModule, which normalises and augments its batches on the device."""

import lightning
import torch
from torch.utils.data import DataLoader, TensorDataset

from tiny_net import Tiny
from worlds import fashion

IMAGES, LABELS = map(torch.from_numpy, fashion("train", 24))
DATASET = TensorDataset(IMAGES[:, None], LABELS)
ROWS = torch.randperm(240, generator=torch.Generator().manual_seed(0)).numpy()
QUICK = {"layers": "net.third", "lambdas": 1}


class Lit(lightning.LightningModule):
    """``seen`` has the hits and the samples of each epoch's validation, by loader."""

    def __init__(self, loaders=1, shift=0):
        super().__init__()
        self.net, self.loaders, self.shift, self.seen = Tiny(), loaders, shift, {}

    def forward(self, images):
        return self.net(images)

    def train_dataloader(self):
        return DataLoader(DATASET, 16, sampler=ROWS[80:])

    def val_dataloader(self):
        loaders = [DataLoader(DATASET, 7, sampler=rows) for rows in (ROWS[:50], ROWS[50:80])]
        return loaders[0] if self.loaders == 1 else dict(zip(("near", "far"), loaders, strict=True))

    def on_after_batch_transfer(self, batch, dataloader_idx):
        images = (batch[0] / 255 - 0.3) / 0.35
        return images + torch.randn_like(images) / 2 * (self.trainer.training or self.training), batch[1]

    def training_step(self, batch):
        return torch.nn.functional.cross_entropy(self(batch[0]), batch[1])

    def validation_step(self, batch, index, dataloader_idx=0):
        hits = self(batch[0]).roll(self.shift, 1).argmax(1) == batch[1]
        self.log("val_acc", hits.float().mean(), batch_size=len(hits))
        self.seen.setdefault((self.current_epoch, dataloader_idx), []).extend(hits.tolist())

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters(), 0.02)


def fit(callbacks=(), module=None, **options):
    lightning.seed_everything(0, verbose=False)
    module = Lit(**(module or {}))
    quiet = dict.fromkeys(("logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary"), False)
    options = {"accelerator": "cpu", "max_epochs": 3, "num_sanity_val_steps": 0, **quiet, **options}
    lightning.Trainer(callbacks=list(callbacks), **options).fit(module)
    return module
