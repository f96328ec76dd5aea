"""The embedded datasets of benchmarks/inspecting.py. Each is kept as one file, since embedding takes minutes.

A file has ``embeddings``, ``ids``, ``classes``, ``held_out``, and a set of labels under each further name.
"""

import codecs
import contextlib
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image
from sklearn.datasets import load_digits

from confusion_atlas.datasets.catalogue import ImageList
from confusion_atlas.datasets.images import prepare_images
from confusion_atlas.datasets.locate import find_images
from confusion_atlas.datasets.samples import Data
from confusion_atlas.datasets.texts import prepare_texts
from confusion_atlas.inspecting.embedding import embed
from confusion_atlas.inspecting.inspection import IMAGE_MODEL, TEXT_MODEL
from confusion_atlas.models.factories import Model, build_model

CROWD_LABELS = ("majority", "one_rater", "worst")
SEED = 28
STRANGERS = 10


def embed_cifar10(data: Path, images: Path, count: int, side: int, out: Path) -> None:
    """``count`` images: both of each of ciFAIR's pairs, and a seeded draw from the rest."""
    catalogue = find_images(str(images))
    pairs = pd.read_csv(data / "cifar10-duplicates.csv")
    paired = {*pairs["test"], *pairs["train"]}
    others = [id_ for id_ in catalogue.train.ids + catalogue.val.ids if id_ not in paired]
    chosen = paired | set(np.random.default_rng(SEED).permutation(others)[: count - len(paired)])

    def part_of(split: ImageList) -> ImageList:
        return split.take(np.flatnonzero([id_ in chosen for id_ in split.ids]))

    model = build_model(IMAGE_MODEL, {}, pretrained=True)
    part = replace(catalogue, train=part_of(catalogue.train), val=part_of(catalogue.val))
    dataset = prepare_images(part, replace(model.preprocessing, size=(side, side)))
    crowd = pd.read_csv(data / "cifar10-crowd-labels.csv", index_col="path").loc[dataset.train.ids]
    labels = {
        name: np.concatenate([pd.Index(dataset.classes).get_indexer(crowd[name]), dataset.val.labels])
        for name in CROWD_LABELS
    }
    _save(out, model, dataset, labels)


def embed_banking77(data: Path, out: Path) -> None:
    """All questions. ``planted`` gives a tenth of the training ones another label, drawn evenly."""
    model = build_model(TEXT_MODEL, {}, pretrained=True)
    dataset = prepare_texts(data / "banking77", model.tokenizer, None, None, None)
    random = np.random.default_rng(SEED)
    true = dataset.train.labels
    other = (true + random.integers(1, len(dataset.classes), len(true))) % len(dataset.classes)
    planted = np.where(random.random(len(true)) < 0.1, other, true)
    texts = np.array([*dataset.train.details["text"], *dataset.val.details["text"]], str)
    _save(out, model, dataset, {"planted": np.concatenate([planted, dataset.val.labels]), "texts": texts})


def embed_digits(side: int, out: Path) -> None:
    """Handwritten digits, which belong to no class of CIFAR-10."""
    model = build_model(IMAGE_MODEL, {}, pretrained=True)
    with tempfile.TemporaryDirectory() as scratch:
        for digit, pixels in enumerate(load_digits().images[-STRANGERS:]):
            folder = Path(scratch, str(digit % 2))
            folder.mkdir(exist_ok=True)
            Image.fromarray((pixels * 255 / 16).astype(np.uint8)).resize((32, 32)).save(folder / f"{digit}.png")
        dataset = prepare_images(find_images(scratch), replace(model.preprocessing, size=(side, side)), cached=False)
        _save(out, model, dataset, {})


def embed_aphorisms(out: Path) -> None:
    """Lines of the Zen of Python, which belong to no class of Banking77."""
    with contextlib.redirect_stdout(None):
        import this
    lines = codecs.decode(this.s, "rot13").splitlines()[-STRANGERS:]
    model = build_model(TEXT_MODEL, {}, pretrained=True)
    with tempfile.TemporaryDirectory() as scratch:
        table = Path(scratch, "lines.csv")
        pd.DataFrame({"text": lines, "label": np.arange(STRANGERS) % 2}).to_csv(table, index=False)
        _save(out, model, prepare_texts(table, model.tokenizer, None, None, None), {})


def _save(out: Path, model: Model, dataset: Data, further: dict[str, np.ndarray]) -> None:
    ids = np.array(dataset.train.ids + dataset.val.ids, str)
    np.savez(
        out,
        embeddings=embed(model, dataset, lambda share: None).numpy(),
        ids=ids,
        classes=np.array(dataset.classes, str),
        held_out=np.arange(len(ids)) >= len(dataset.train.ids),
        true=np.concatenate([dataset.train.labels, dataset.val.labels]),
        **further,
    )
