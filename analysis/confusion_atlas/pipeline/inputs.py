"""Reading whatever was given as the data, in the form that the model takes."""

from dataclasses import replace
from pathlib import Path

from confusion_atlas.datasets.catalogue import Catalogue
from confusion_atlas.datasets.image_cache import LIMIT_VARIABLE
from confusion_atlas.datasets.images import ImageSamples, prepare_images
from confusion_atlas.datasets.loaders import KEEP_BYTES, prepare_loaders
from confusion_atlas.datasets.locate import find_images
from confusion_atlas.datasets.samples import Data
from confusion_atlas.datasets.texts import prepare_texts
from confusion_atlas.importers.class_files import read_classes
from confusion_atlas.models.factories import Model
from confusion_atlas.pipeline.feature_stores import budget_bytes
from confusion_atlas.values.errors import AtlasError
from confusion_atlas.values.reporter import Reporter
from confusion_atlas.values.specs import Options

REHEARSAL_SAMPLES = 16
"""Enough for one batch to try the model on."""


def list_images(model: Model, train: object, options: Options) -> Catalogue | None:
    """The image files that ``train`` names. ``None`` for texts, Datasets and DataLoaders."""
    if isinstance(train, str | Path) and model.tokenizer is None:
        return find_images(str(train), read_classes(options.classes))
    return None


def load_data(
    model: Model,
    train: object,
    val: object | None,
    options: Options,
    reporter: Reporter | None = None,
    rehearsal: bool = False,
    shares: str = "",
) -> Data:
    """Both splits, ready for the model. A ``rehearsal`` holds just enough samples to try the model on.

    ``train`` is a dataset's path or name, a ``Catalogue``, a Dataset or a DataLoader. The other ranks of a distributed
    training post their samples' indices under the key ``shares``.
    """
    classes = read_classes(options.classes)
    max_samples = REHEARSAL_SAMPLES if rehearsal else options.max_samples
    if not isinstance(train, str | Path | Catalogue):
        return prepare_loaders(train, val, model.module, classes, max_samples, _bytes_for_batches(options), shares)
    if val is not None:
        raise AtlasError("A dataset given by its path holds both splits. Leave val out, or pass two Datasets.")
    if not isinstance(train, Catalogue):
        if model.tokenizer is not None:
            return prepare_texts(Path(train), model.tokenizer, classes, model.classes, max_samples)
        train = find_images(str(train), classes)
    return _load_images(model, train, options, max_samples, reporter or Reporter(), cached=not rehearsal)


def _bytes_for_batches(options: Options) -> float:
    """Half of the memory budget is for a loader's batches, and half for the features."""
    return min(budget_bytes(options.memory_gb) / 2, KEEP_BYTES)


def _load_images(
    model: Model, catalogue: Catalogue, options: Options, max_samples: int | None, reporter: Reporter, cached: bool
) -> Data:
    published = model.preprocessing
    wanted = replace(
        published,
        size=(options.image_size, options.image_size) if options.image_size else published.size,
        channels=published.channels or model.channels,
        mean=options.mean or published.mean,
        std=options.std or published.std,
    )

    def progress(share: float) -> None:
        reporter.progress(f"Decoding images: {share:.0%}", 0)

    data = prepare_images(catalogue, wanted, max_samples, progress, cached)
    assert isinstance(data.train, ImageSamples)
    if data.train.pixels.streamed:
        reporter.note(
            f"The cache has no room for {data.train.pixels.streamed:,} of the images, so they are decoded again for "
            f"each checkpoint. {LIMIT_VARIABLE} sets its bound, and it takes at most half of the free disk."
        )
    if wanted.mean is None or wanted.std is None:
        reporter.note(
            "The images are normalised by the training images' own statistics. "
            "If the model was trained otherwise, give --mean and --std; for none, 0 and 1."
        )
    if options.channels is not None and (options.channels == "bgr") != published.flipped:
        return _with_swapped_channels(data, options)
    return data


def _with_swapped_channels(data: Data, options: Options) -> Data:
    """The data with red and blue swapped in each batch. The decoded images, and so the cache's entry, stay the same.

    A mean or std that the user gave is in the model's order already. Any other follows its channel.
    """
    assert isinstance(data.train, ImageSamples) and isinstance(data.val, ImageSamples)
    before = data.train.preprocessing
    assert before.mean is not None and before.std is not None
    if before.channels != 3:
        raise AtlasError("The model reads greyscale images, which have no channels to swap. Leave --channels out.")
    swapped = replace(
        before,
        flipped=not before.flipped,
        mean=before.mean if options.mean else before.mean[::-1],
        std=before.std if options.std else before.std[::-1],
    )
    return replace(
        data,
        train=replace(data.train, preprocessing=swapped),
        val=replace(data.val, preprocessing=swapped),
        preprocessing=data.preprocessing | swapped.described(),
    )
