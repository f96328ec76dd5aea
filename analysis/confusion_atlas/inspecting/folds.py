"""Class scores for every sample, each from a linear classifier that was not fitted to it."""

import numpy as np
import torch

from confusion_atlas.probing.float32 import full_float32
from confusion_atlas.probing.solver import Solver, choose_penalty, chunks, standardise
from confusion_atlas.values.errors import AtlasError
from confusion_atlas.values.scores import Scores

FOLDS = 5
"""The customary number. Each classifier is fitted to four fifths of the samples."""


def assign_folds(labels: np.ndarray, contents: np.ndarray) -> np.ndarray:
    """Each sample's fold. Every class is spread evenly, and samples with equal ``contents`` share a fold.

    Otherwise a copy would give its sample's label away, and the accuracy would be that on training samples.
    """
    _, first_copies, content_of_sample = np.unique(contents, return_index=True, return_inverse=True)
    by_class = np.lexsort((np.random.default_rng(0).random(len(first_copies)), labels[first_copies]))
    fold_of_content = np.empty(len(first_copies), int)
    fold_of_content[by_class] = np.arange(len(first_copies)) % FOLDS
    return fold_of_content[content_of_sample]


@full_float32()
def out_of_fold_scores(embeddings: torch.Tensor, labels: np.ndarray, classes: int, folds: np.ndarray) -> Scores:
    """The scores of softmax regressions on the (samples, width) ``embeddings``, each fitted to the other folds.

    A sample of fold ``FOLDS`` is held out: nothing is fitted to it, and it is scored by a fit to all the other folds.
    """
    features = embeddings.clone()
    standardise(features, len(features))
    shuffled = np.random.default_rng(0).permutation(np.flatnonzero(folds < FOLDS))
    scored_rows = []
    parts = []
    for fold in np.unique(folds):
        fitting = shuffled[folds[shuffled] != fold]
        if len(np.unique(labels[fitting])) < 2:
            raise AtlasError(
                f"There are too few samples to tell the classes apart: {len(shuffled):,} to learn from. "
                "It takes two classes or more, with several different samples each."
            )
        penalty = choose_penalty(len(fitting), features.shape[1])
        probe = Solver(features[fitting], torch.from_numpy(labels[fitting]).long(), penalty).fit(1, None, classes)
        rows = np.flatnonzero(folds == fold)
        for place, chunk in chunks(features, features.device, classes, torch.from_numpy(rows)):
            logits = torch.full((len(chunk), classes), -torch.inf)  # which stays for a class without a fitting sample
            logits[:, probe.classes] = torch.addmm(probe.weights[-1], chunk, probe.weights[:-1])
            parts.append(Scores.of(logits.numpy(), labels[rows[place]], logits=True))
        scored_rows.append(rows)
    by_fold = Scores(**{name: np.concatenate([vars(part)[name] for part in parts]) for name in vars(parts[0])})
    return by_fold.take(np.argsort(np.concatenate(scored_rows)))
