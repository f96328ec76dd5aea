"""A text classifier with padded dict batches: which arithmetic does a made-up sentence describe?

For a Hugging Face classifier no code is needed: see docs/your-model.md.
"""

import random

import torch
from torch import nn
from torch.utils.data import DataLoader

from confusion_atlas import Recorder

TOPICS = {
    "adding": "sum total plus more together gain",
    "multiplying": "product total times more together scale",
    "subtracting": "difference minus less apart loss remainder",
    "dividing": "quotient share less apart scale remainder",
}
WORDS = ["<pad>", *sorted({word for words in TOPICS.values() for word in words.split()})]


def sentence(label):
    words = random.choices(list(TOPICS.values())[label].split(), k=random.randint(2, 6))
    tokens = torch.tensor([WORDS.index(word) for word in words] + [0] * (6 - len(words)))
    return {"input_ids": tokens, "attention_mask": tokens > 0, "label": label}


class Reader(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = nn.Embedding(len(WORDS), 16)
        self.blocks = nn.ModuleList(nn.TransformerEncoderLayer(16, 2, 32, batch_first=True) for _ in range(2))
        self.head = nn.Linear(16, len(TOPICS))

    def forward(self, input_ids, attention_mask):
        tokens = self.embed(input_ids)
        for block in self.blocks:
            tokens = block(tokens, src_key_padding_mask=~attention_mask)
        return self.head(tokens[:, 0])


random.seed(0)
torch.manual_seed(0)
train, val = (DataLoader([sentence(at % 4) for at in range(size)], 32, shuffle=True) for size in (800, 400))
model = Reader()
optimiser = torch.optim.Adam(model.parameters(), 0.005)

record = Recorder(model, train, val, out="runs/text", classes=list(TOPICS))
for epoch in range(3):
    for batch in train:
        optimiser.zero_grad()
        nn.functional.cross_entropy(model(batch["input_ids"], batch["attention_mask"]), batch["label"]).backward()
        optimiser.step()
    record(epoch)
