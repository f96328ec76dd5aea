"""Samples that come ready batched, from a loader or a tokenizer."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from operator import itemgetter
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
import torch
from PIL import Image

from confusion_atlas.datasets.images import GREY_MODES, UNREADABLE, as_image, thumbnail
from confusion_atlas.datasets.samples import FILE, Inputs, each_tensor, to_device

_DRAFT_SIDE = 256
"""A JPEG is decoded at no less than this size: quicker than in full, and still well above a thumbnail's."""


@dataclass
class BatchedSamples:
    """One split, whose batches are those that ``source`` gives, whatever size is asked for.

    ``kept`` marks the samples of ``source`` that belong to this split. Where the inputs are images, ``span`` has the
    values of black and of white, shaped (2, channels).
    """

    ids: list[str]
    labels: np.ndarray
    source: Callable[[], Iterable[Inputs]]
    kept: np.ndarray
    details: pd.DataFrame = field(default_factory=pd.DataFrame)
    span: torch.Tensor | None = None

    def take(self, rows: np.ndarray) -> Self:
        kept = np.zeros_like(self.kept)
        kept[np.flatnonzero(self.kept)[rows]] = True
        details = self.details.reindex(rows).reset_index(drop=True)
        return replace(self, ids=[self.ids[row] for row in rows], labels=self.labels[rows], kept=kept, details=details)

    def batches(self, size: int, device: torch.device) -> Iterator[Inputs]:
        start = 0
        for inputs in self.source():
            end = start + len(main_input(inputs))
            kept = torch.from_numpy(self.kept[start:end])
            start = end
            if kept.any():
                # Indexing copies, so a model that changes its input in place leaves the source's batch alone.
                yield to_device(each_tensor(inputs, itemgetter(kept)), device)

    def thumbnails(self, rows: np.ndarray) -> Iterator[bytes | None]:
        done = 0
        if FILE in self.details and self.details[FILE].notna().all():
            with suppress(*UNREADABLE):  # the dataset has a loader of its own, so its tensors serve
                for file in self.details[FILE].iloc[rows]:
                    yield _thumbnail_of_file(file)
                    done += 1
        if self.span is not None and done < len(rows):
            yield from self._thumbnails_of_inputs(rows[done:], self.span)

    def _thumbnails_of_inputs(self, rows: np.ndarray, span: torch.Tensor) -> Iterator[bytes]:
        black, white = span[:, :, None, None]
        wanted = set(rows.tolist())
        images = itertools.chain.from_iterable(map(main_input, self.batches(0, torch.device("cpu"))))
        for row, image in enumerate(itertools.islice(images, rows[-1] + 1)):
            if row in wanted:
                pixels = (255 * (image.float() - black) / (white - black)).round().clamp(0, 255).byte()
                yield thumbnail(as_image(pixels.permute(1, 2, 0).numpy()))


def _thumbnail_of_file(file: Path) -> bytes:
    with Image.open(file) as image:
        image.draft(None, (_DRAFT_SIDE, _DRAFT_SIDE))
        return thumbnail(image.convert("L" if image.mode in GREY_MODES else "RGB"))


def main_input(inputs: Inputs) -> torch.Tensor:
    """The batch's tensor, or the first of its named tensors."""
    return next(iter(inputs.values())) if isinstance(inputs, Mapping) else inputs


def chained(parts: Sequence[BatchedSamples]) -> BatchedSamples:
    """The parts, one after the other."""
    return BatchedSamples(
        ids=[id_ for part in parts for id_ in part.ids],
        labels=np.concatenate([part.labels for part in parts]),
        source=lambda: itertools.chain.from_iterable(part.source() for part in parts),
        kept=np.concatenate([part.kept for part in parts]),
        details=pd.concat([part.details for part in parts], ignore_index=True),
        span=parts[0].span,
    )
