"""Samples that come ready batched, from a loader or a tokenizer."""

import itertools
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from PIL import Image

from confusion_atlas.datasets.catalogue import CARVED_NOTE
from confusion_atlas.datasets.images import UNREADABLE, as_image, thumbnail
from confusion_atlas.datasets.samples import FILE, Data, Inputs, each_tensor, to_device
from confusion_atlas.datasets.splits import hold_out
from confusion_atlas.runs.home import home
from confusion_atlas.values.digests import digest

MOST_SPILLED_BYTES = 20 * 10**9


@dataclass
class BatchedSamples:
    """``kept`` marks the samples of ``source`` that belong to this split.

    ``span`` has each channel's values for black and for white, where the inputs are images.
    """

    ids: list[str]
    labels: np.ndarray
    source: Callable[[], Iterable[Inputs]]
    kept: np.ndarray
    details: pd.DataFrame = field(default_factory=pd.DataFrame)
    span: torch.Tensor | None = None

    def take(self, rows: np.ndarray) -> "BatchedSamples":
        kept = np.zeros_like(self.kept)
        kept[np.flatnonzero(self.kept)[rows]] = True
        details = self.details.reindex(rows).reset_index(drop=True)
        return replace(self, ids=[self.ids[row] for row in rows], labels=self.labels[rows], kept=kept, details=details)

    def batches(self, size: int, device: torch.device) -> Iterator[Inputs]:
        start = 0
        for inputs in self.source():
            kept = torch.from_numpy(self.kept[start : start + len(main_input(inputs))])
            start += len(kept)
            if kept.any():
                # Indexing copies, so a model that changes its input in place leaves the kept batch alone.
                yield to_device(each_tensor(inputs, lambda values, kept=kept: values[kept]), device)  # type: ignore[misc]

    def thumbnails(self, rows: np.ndarray) -> Iterator[bytes | None]:
        done = 0
        if FILE in self.details and self.details[FILE].notna().all():
            with suppress(*UNREADABLE):  # the dataset has a loader of its own, so its tensors serve
                for file in self.details[FILE].iloc[rows]:
                    yield _from_file(file)
                    done += 1
        if self.span is None or done == len(rows):
            return
        (black, white), wanted = self.span[:, :, None, None], set(rows[done:].tolist())
        images = itertools.chain.from_iterable(map(main_input, self.batches(0, torch.device("cpu"))))
        for at, image in enumerate(itertools.islice(images, rows[-1] + 1)):
            if at in wanted:
                pixels = (255 * (image.float() - black) / (white - black)).round().clamp(0, 255).byte()
                yield thumbnail(as_image(pixels.permute(1, 2, 0).numpy()))


def _from_file(file: Path) -> bytes:
    with Image.open(file) as image:
        image.draft(None, (256, 256))
        return thumbnail(image.convert("L" if image.mode in ("1", "L") else "RGB"))


def main_input(inputs: Inputs) -> torch.Tensor:
    return next(iter(inputs.values())) if isinstance(inputs, Mapping) else inputs


def chained(parts: Sequence[BatchedSamples]) -> BatchedSamples:
    return BatchedSamples(
        [id_ for part in parts for id_ in part.ids],
        np.concatenate([part.labels for part in parts]),
        lambda: itertools.chain.from_iterable(part.source() for part in parts),
        np.concatenate([part.kept for part in parts]),
        pd.concat([part.details for part in parts], ignore_index=True),
        parts[0].span,
    )


def paired(classes: list[str], train: BatchedSamples, val: BatchedSamples | None, content: str) -> Data:
    """The samples are told from others by their ids, which an ``id`` among their details then replaces."""
    notes = []
    if val is None:
        kept, held = hold_out(train.labels, seed=2)
        train, val, notes = train.take(kept), train.take(held), [CARVED_NOTE]
    fingerprint = digest(content, train.ids, train.labels, val.ids, val.labels)
    own_ids = all("id" in part.details and part.details["id"].notna().all() for part in (train, val))
    if own_ids:
        ids = pd.concat([train.details["id"], val.details["id"]]).astype(str).tolist()
        if len(set(ids)) < len(ids):  # each split counts from 0, or two of them share samples
            made = [*train.ids, *val.ids]
            ids = [f"{own.replace(':', '/').partition('/')[0]}/{id_}" for own, id_ in zip(made, ids, strict=True)]
        if own_ids := len(set(ids)) == len(ids):
            train, val = replace(train, ids=ids[: len(train.ids)]), replace(val, ids=ids[len(train.ids) :])
    train, val = (replace(part, details=part.details.drop(columns="id", errors="ignore")) for part in (train, val))
    return Data(classes, train, val, fingerprint, notes=notes, own_ids=own_ids)


class KeptBatches:
    """Copies of batches, in memory up to ``limit`` bytes. Beyond that they go to a file if they ``spill``.

    A worker's own batch lies in shared memory, where each would hold a file descriptor.
    """

    def __init__(self, limit: float, spill: bool) -> None:
        self.held, self.full = 0, False
        self._limit, self._spill = limit, spill
        self._batches: list[Inputs | Path] = []
        self._folder: tempfile.TemporaryDirectory[str] | None = None

    def add(self, inputs: Inputs) -> None:
        """Not once it is ``full``: without ``spill`` it then holds nothing."""
        inputs = each_tensor(inputs, lambda values: values.detach().to("cpu", copy=True))
        size = sum(part.nbytes for part in (inputs.values() if isinstance(inputs, Mapping) else [inputs]))
        if self.held + size <= self._limit:
            self._batches.append(inputs)
            self.held += size
        elif not self._spill:
            self._batches, self.held, self.full = [], 0, True
        else:
            if self._folder is None:
                self._folder = tempfile.TemporaryDirectory(dir=home("features"))
                self._room = min(MOST_SPILLED_BYTES, shutil.disk_usage(self._folder.name).free / 2)
            self._batches.append(file := Path(self._folder.name, f"{len(self._batches)}.pt"))
            torch.save(inputs, file)
            self._room -= size
            self.full = self._room < size

    def __call__(self) -> Iterator[Inputs]:
        return (torch.load(batch, weights_only=True) if isinstance(batch, Path) else batch for batch in self._batches)
