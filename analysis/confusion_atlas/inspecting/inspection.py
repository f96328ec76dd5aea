"""From a dataset and a pretrained model to a run."""

import itertools
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch

from confusion_atlas.datasets.randomness import private_randomness
from confusion_atlas.datasets.samples import Data
from confusion_atlas.datasets.splits import CARVED_NOTE
from confusion_atlas.importers.class_files import class_notes, read_groupings
from confusion_atlas.inspecting.embedding import embed
from confusion_atlas.inspecting.folds import FOLDS, assign_folds, out_of_fold_scores
from confusion_atlas.inspecting.reading import Listing, holds_texts, list_samples, read_data, unread_split_notes
from confusion_atlas.models.devices import pick_device
from confusion_atlas.models.factories import build_model
from confusion_atlas.models.weights import weights_digest
from confusion_atlas.pipeline.thumbnail_budget import Thumbnails
from confusion_atlas.probing.compaction import compact
from confusion_atlas.runs.destination import check_destination
from confusion_atlas.runs.folder import RunFolder
from confusion_atlas.runs.records import Manifest
from confusion_atlas.runs.samples import sample_table
from confusion_atlas.runs.unusable import write_unusable
from confusion_atlas.runs.writer import RunWriter
from confusion_atlas.values.digests import digest
from confusion_atlas.values.errors import AtlasError
from confusion_atlas.values.features import CompactFeatures, kept_widths
from confusion_atlas.values.frames import OUTPUT, Confusions, Frame, FrameKey
from confusion_atlas.values.reporter import Reporter
from confusion_atlas.values.specs import Options

IMAGE_MODEL = "hf:facebook/dinov2-small"
"""DINOv2 (Oquab et al. 2024) learnt without labels, so it has memorised none and is tied to no list of classes."""
TEXT_MODEL = "hf:sentence-transformers/all-MiniLM-L6-v2"
"""An English sentence encoder that is small enough for a CPU."""
EMBEDDING = "embedding"
"""The layer under which the run keeps the features."""
EPOCH = 0


def inspect_dataset(data: str, out: Path, model_spec: str | None, options: Options, reporter: Reporter) -> None:
    """Write the run ``out``, unless it has been made from the same samples and weights already."""
    check_destination(out)
    device = pick_device(options.device)
    is_text = holds_texts(Path(data))
    model_spec = model_spec or (TEXT_MODEL if is_text else IMAGE_MODEL)
    reporter.progress("Loading the model", 0)
    with private_randomness():
        model = build_model(model_spec, {}, pretrained=True)
    if model.tokenizer is not None and not is_text:
        raise AtlasError(f"{model_spec} reads text, and {data} is no table with a text column. Leave --model out.")
    model.module.to(device)

    dataset = read_data(data, model, options, lambda share: reporter.progress("Decoding the images", share))
    samples = list_samples(dataset)
    source = {
        "model": weights_digest(model.module.state_dict()),
        "dataset": digest(dataset.fingerprint, samples.contents),
        "preprocessing": json.loads(json.dumps(dataset.preprocessing)),  # as a stored manifest has it
    }
    rows = {split: np.arange(part.start, part.stop) for split, part in samples.splits.items()}
    thumbnails = Thumbnails(rows, lambda chosen: _jpegs(dataset, chosen), options.thumbnails_mb)
    notes = [note for note in dataset.notes if note != CARVED_NOTE] + unread_split_notes(Path(data))
    manifest = manifest_of(samples, source, notes + thumbnails.notes)
    if check_destination(out, manifest) and RunFolder(out).feature_layers:
        reporter.note(f"{out} holds these embeddings already.")
    else:
        embeddings = embed(model, dataset, lambda share: reporter.progress("Embedding the samples", share))
        reporter.progress("Fitting the classifiers", 0)
        write_run(out, manifest, samples, embeddings)
    if options.thumbnails_mb:
        thumbnails.write(RunFolder(out), list(rows))
    else:
        RunWriter(out, manifest).remove_thumbnails()


def manifest_of(samples: Listing, source: dict[str, Any], notes: list[str]) -> Manifest:
    """The manifest of an inspection. ``source`` identifies the model and the data."""
    groupings = read_groupings(None, samples.classes)
    train_counts = None
    if "train" in samples.splits:
        train_counts = np.bincount(samples.labels[samples.splits["train"]], minlength=len(samples.classes)).tolist()
    return Manifest(
        classes=samples.classes,
        groupings=groupings,
        layers=[EMBEDDING, OUTPUT],
        splits=list(samples.splits),
        roles={split: "training" if split == "train" else "held_out" for split in samples.splits},
        source={"kind of input": "dataset", **source},
        notes=notes + class_notes(samples.classes, groupings),
        train_counts=train_counts,
    )


def write_run(out: Path, manifest: Manifest, samples: Listing, embeddings: torch.Tensor) -> None:
    """Store the samples, their out-of-fold scores as the output, and last their compacted ``embeddings``."""
    learnt = next(iter(samples.splits.values()))
    folds = np.full(len(samples.labels), FOLDS)
    folds[learnt] = assign_folds(samples.labels[learnt], samples.contents[learnt])
    scores = out_of_fold_scores(embeddings, samples.labels, len(samples.classes), folds)

    frames = []
    tables = {}
    for split, rows in samples.splits.items():
        key = FrameKey(EPOCH, OUTPUT, None, split)
        predicted = scores.top[rows, 0]
        confusions = Confusions.of(len(samples.classes), samples.labels[rows], predicted)
        frames.append(Frame(key, confusions, predicted, scores.probability[rows, 0], scores=scores.take(rows)))
        tables[split] = sample_table(samples.labels[rows], samples.details.iloc[rows], samples.own_ids)
    features = _compacted(embeddings, samples.splits)

    writer = RunWriter(out, manifest)
    writer.add_samples(tables, coming=frames)
    write_unusable(out, samples.unusable)
    writer.add_epoch(EPOCH, frames)
    writer.add_features(EPOCH, None, {EMBEDDING: features})


def _compacted(embeddings: torch.Tensor, splits: dict[str, slice]) -> CompactFeatures:
    """The embeddings' principal components. Those are estimated from the first rows, so the rows are shuffled."""
    order = np.random.default_rng(0).permutation(len(embeddings))
    width = kept_widths([EMBEDDING], len(embeddings))[EMBEDDING]
    shuffled = compact(embeddings[order], {EMBEDDING: slice(None)}, width, embeddings.device)
    codes = shuffled.codes[EMBEDDING][np.argsort(order)]
    return CompactFeatures({split: codes[rows] for split, rows in splits.items()}, shuffled.scale)


def _jpegs(dataset: Data, samples: np.ndarray) -> Iterator[bytes | None]:
    """The thumbnail of each of the ascending samples, or ``None`` for a text."""
    train_count = len(dataset.train.ids)
    of_train = dataset.train.thumbnails(samples[samples < train_count])
    of_val = dataset.val.thumbnails(samples[samples >= train_count] - train_count)
    return itertools.islice(itertools.chain(of_train, of_val, itertools.repeat(None)), len(samples))
