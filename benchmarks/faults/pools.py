"""CIFAR-100 and Banking77 as pretrained models see them, plain and through another camera or channel."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from PIL import Image
from torchvision.transforms.v2.functional import gaussian_blur

from confusion_atlas.probing.tuning import gains_from_bfloat16

IMAGE_MODEL = "resnet18.a1_in1k"
TEXT_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
SIGNATURE = " Sent from my phone, so please excuse any typos. This message is confidential, and meant for you alone."
DEVELOPMENT_SHARE = 0.4
Layers = dict[str, np.ndarray]


@dataclass(frozen=True)
class Pool:
    """One side's classes. No superclass is on both.

    ``table`` has each sample's ``label``, ``id`` and ``term`` or ``text``.
    ``altered`` computes the features of some rows through the other camera or channel."""

    name: str
    table: pd.DataFrame
    plain: Layers
    altered: Callable[[np.ndarray], Layers]


def _once(path: Path, make: Callable[[], Layers]) -> Layers:
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        np.savez(path, **make())
    return dict(np.load(path))


def on_side(units: pd.Series, side: str) -> pd.Series:
    """Which belong to the ``development`` side, or to the ``held-out`` one."""
    shuffled = np.random.default_rng(0).permutation(sorted(set(units)))
    return units.isin(shuffled[: round(DEVELOPMENT_SHARE * len(shuffled))]) == (side == "development")


def _autocast() -> torch.autocast:
    return torch.autocast("cpu", enabled=gains_from_bfloat16(torch.device("cpu")))


def cifar_table(images: Path, data: Path) -> pd.DataFrame:
    """Both splits. A file's name starts with the search term that found it."""
    paths = sorted(images.glob("*/*/*.png"))
    table = pd.DataFrame({"id": [path.relative_to(images).as_posix() for path in paths]})
    table["label"] = [path.parent.name for path in paths]
    table["term"] = [path.name.rsplit("_s_", 1)[0] for path in paths]
    table["group"] = table["label"].map(pd.read_csv(data / "cifar100-groups.csv", index_col="class")["superclass"])
    return table


def cifar_pixels(images: Path, table: pd.DataFrame, work: Path) -> np.ndarray:
    def read() -> Layers:
        return {"pixels": np.stack([np.asarray(Image.open(images / name).convert("RGB")) for name in table["id"]])}

    return _once(work / "cifar-pixels.npz", read)["pixels"]


def other_camera(batch: torch.Tensor, camera: np.ndarray) -> torch.Tensor:
    """Each image, with values from 0 to 1, blurred, darkened or tinted."""
    tint = torch.tensor([1.0, 0.7, 0.35])[:, None, None]
    return torch.stack([gaussian_blur(batch, [5, 5], [1.0, 1.0]), batch * 0.35, batch * tint])[
        camera, np.arange(len(batch))
    ]


def cameras(table: pd.DataFrame) -> np.ndarray:
    """The classes of one superclass share their other camera."""
    return pd.factorize(table["group"], sort=True)[0] % 3


def cifar(images: Path, data: Path, work: Path, side: str) -> Pool:
    table = cifar_table(images, data)
    table = table[on_side(table["group"], side)].reset_index(drop=True)

    def embed(chosen: np.ndarray, altered: bool = True) -> Layers:
        import timm

        model = timm.create_model(IMAGE_MODEL, pretrained=True, features_only=True, out_indices=(2, 3, 4)).eval()
        model, pixels, parts = model.to(memory_format=torch.channels_last), cifar_pixels(images, table, work / side), []
        mean, std = (torch.tensor(model.pretrained_cfg[name])[:, None, None] for name in ("mean", "std"))
        camera = cameras(table)
        with torch.no_grad():
            for rows in np.array_split(chosen, len(chosen) // 250 + 1):
                batch = torch.from_numpy(pixels[rows]).permute(0, 3, 1, 2) / 255
                batch = other_camera(batch, camera[rows]) if altered else batch
                batch = torch.nn.functional.interpolate((batch - mean) / std, 64, mode="bilinear")
                with _autocast():
                    maps = model(batch.contiguous(memory_format=torch.channels_last))
                parts.append([each.mean((2, 3), dtype=torch.float32).half() for each in maps])
        return {f"layer{2 + at}": torch.cat(layer).numpy() for at, layer in enumerate(zip(*parts, strict=True))}

    plain = _once(work / f"cifar-{side}.npz", lambda: embed(np.arange(len(table)), altered=False))
    return Pool("cifar", table, plain, embed)


def banking(data: Path, work: Path, side: str) -> Pool:
    """The other channel adds a signature, which is the same for all intents."""
    table = pd.concat([pd.read_csv(data / "banking77" / f"{split}.csv") for split in ("train", "test")])
    table = table.rename(columns={"category": "label"}).reset_index(drop=True)
    table["id"] = [f"question {row}" for row in range(len(table))]
    plain = _once(work / "banking-plain.npz", lambda: _embed(table["text"]))
    chosen = on_side(table["label"], side).to_numpy()
    table, plain = table[chosen].reset_index(drop=True), {name: own[chosen] for name, own in plain.items()}
    return Pool("banking", table, plain, lambda rows: _embed(table["text"][rows] + SIGNATURE))


def _embed(texts: pd.Series) -> Layers:
    from transformers import AutoModel, AutoTokenizer

    tokenizer, model = AutoTokenizer.from_pretrained(TEXT_MODEL), AutoModel.from_pretrained(TEXT_MODEL).eval()
    layers = {depth: np.empty((len(texts), model.config.hidden_size), np.float16) for depth in (2, 4, 6)}
    for rows in np.array_split(np.argsort(texts.str.len().to_numpy()), len(texts) // 64 + 1):
        batch = tokenizer(texts.iloc[rows].tolist(), padding=True, return_tensors="pt")
        with torch.no_grad(), _autocast():
            states = model(**batch, output_hidden_states=True).hidden_states
        mask = batch["attention_mask"][..., None]
        for depth, values in layers.items():
            values[rows] = (states[depth].float() * mask).sum(1) / mask.sum(1)
    return {f"layer{depth}": values for depth, values in layers.items()}
