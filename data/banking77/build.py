"""Rebuild the two Banking77 runs: python data/banking77/build.py

It downloads MiniLM. Run data/findings/build.py afterwards.
"""

import shutil
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from sklearn.decomposition import PCA, TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer
from torch import nn
from transformers import AutoModel, AutoTokenizer

from confusion_atlas import from_activations
from confusion_atlas.runs.folder import read_manifest
from confusion_atlas.runs.records import MANIFEST

ROOT = Path(__file__).parents[2]
ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
WIDTH, HIDDEN = 96, 48
EPOCHS = (2, 5, 12)

CHANNELS = {"app": 0.6, "web": 0.3, "sms": 0.1}
SMS_WORDS = 5
STARVED, KEPT = "declined_card_payment", 5
MISLABELLED, LABELLED_AS, MISLABELLED_SHARE = "card_arrival", "lost_or_stolen_card", 0.35
SLIPS = 0.02
SPLIT, SECOND_NAME = "terminate_account", "close_account"

CREDIT = "The questions are Banking77's (Casanueva et al. 2020, CC BY 4.0). The column channel is drawn at random."
FAULTS = (
    f"For the demo, five faults were planted. {MISLABELLED_SHARE:.0%} of the training questions of {MISLABELLED} are "
    f"labelled {LABELLED_AS}. {SLIPS:.0%} of the others have a random label. Only {KEPT} of {STARVED} are left. "
    f"A random half of {SPLIT} is called {SECOND_NAME}. In validation, the model reads only the first {SMS_WORDS} "
    "words of an sms."
)


def questions() -> pd.DataFrame:
    parts = [pd.read_csv(ROOT / "examples" / "banking77" / f"{name}.csv") for name in ("train", "test")]
    table = pd.concat(parts, keys=["train", "test"])
    channel = np.random.default_rng(0).choice(list(CHANNELS), len(table), p=list(CHANNELS.values()))
    table = table.assign(held_out=table.index.get_level_values(0) == "test", channel=channel)
    return table.set_axis([f"{name}/{row}" for name, row in table.index])


def with_faults(table: pd.DataFrame) -> pd.DataFrame:
    """``read`` is what the model is given of each text."""
    random, label = np.random.default_rng(1), table["category"].copy()
    training = label[~table["held_out"]]
    careless = training[training == MISLABELLED].sample(frac=MISLABELLED_SHARE, random_state=random).index
    others = training[~training.isin([STARVED, MISLABELLED, LABELLED_AS])]
    slipped, names = others.sample(frac=SLIPS, random_state=random), pd.Index(others.unique())
    label[slipped.index] = names[
        (names.get_indexer(slipped) + random.integers(1, len(names), len(slipped))) % len(names)
    ]
    label[careless] = LABELLED_AS
    label[label[label == SPLIT].sample(frac=0.5, random_state=random).index] = SECOND_NAME
    cut = table["text"].str.split().str[:SMS_WORDS].str.join(" ")
    read = table["text"].mask(table["held_out"] & (table["channel"] == "sms"), cut)
    lost = training[training == STARVED].sample(frac=1, random_state=random).index[KEPT:]
    return table.assign(category=label, read=read).drop(lost)


def word_counts(table: pd.DataFrame) -> np.ndarray:
    training = table["text"][~table["held_out"]]
    counter = TfidfVectorizer(sublinear_tf=True).fit(training)
    return (
        TruncatedSVD(WIDTH, random_state=0).fit(counter.transform(training)).transform(counter.transform(table["text"]))
    )


@torch.no_grad()
def embeddings(table: pd.DataFrame) -> np.ndarray:
    tokenizer, model = AutoTokenizer.from_pretrained(ENCODER), AutoModel.from_pretrained(ENCODER).eval()
    found = np.empty((len(table), model.config.hidden_size), np.float32)
    for rows in np.array_split(np.argsort(table["read"].str.len().to_numpy()), len(table) // 64):
        batch = tokenizer(table["read"].iloc[rows].tolist(), padding=True, return_tensors="pt")
        mask = batch["attention_mask"][..., None]
        found[rows] = nn.functional.normalize((model(**batch).last_hidden_state * mask).sum(1))
    return PCA(WIDTH, random_state=0).fit(found[~table["held_out"]]).transform(found)


def trained(inputs: torch.Tensor, labels: torch.Tensor, rows: torch.Tensor) -> Iterator[tuple[int, nn.Sequential]]:
    torch.manual_seed(0)
    head = nn.Sequential(nn.Linear(WIDTH, HIDDEN), nn.GELU(), nn.Linear(HIDDEN, int(labels.max()) + 1))
    optimiser = torch.optim.AdamW(head.parameters(), 0.002, weight_decay=0.1)
    for epoch in range(1, EPOCHS[-1] + 1):
        for batch in rows[torch.randperm(len(rows))].split(128):
            optimiser.zero_grad()
            nn.functional.cross_entropy(head(inputs[batch]), labels[batch]).backward()
            optimiser.step()
        if epoch in EPOCHS:
            yield epoch, head


def build(name: str, table: pd.DataFrame, features: np.ndarray, notes: list[str]) -> None:
    shutil.rmtree(out := ROOT / "data" / "runs" / f"text-banking77-{name}", ignore_errors=True)
    labels, classes = pd.factorize(table["category"], sort=True)
    inputs, held_out = torch.tensor(features / features.std(), dtype=torch.float32), table["held_out"].to_numpy()
    details = {"ids": table.index, "texts": table["text"], "metadata": table[["channel"]], "validation": held_out}
    for epoch, head in trained(inputs, torch.tensor(labels), torch.tensor(np.flatnonzero(~held_out))):
        with torch.no_grad():
            layers, scores = {"encoder": inputs, "hidden": head[:2](inputs)}, head(inputs).softmax(1)
        options = {"epoch": epoch, "lambdas": [1], "keep_features": epoch == EPOCHS[-1]}
        from_activations(layers, labels, out, predicted=scores, classes=list(classes), **details, **options)
    (out / MANIFEST).write_text(read_manifest(out).model_copy(update={"notes": notes}).model_dump_json(indent=1))


if __name__ == "__main__":
    released = questions()
    build("released", released, word_counts(released), [CREDIT])
    candidate = with_faults(released)
    build("candidate", candidate, embeddings(candidate), [FAULTS, CREDIT])
