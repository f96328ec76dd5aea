"""Choosing, from what a run stores, the evidence on which its labels can be judged."""

import itertools
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from confusion_atlas.audit.methods import memorisation
from confusion_atlas.audit.methods.discriminant import Block
from confusion_atlas.audit.methods.ensemble import Evidence
from confusion_atlas.audit.stored import label_obstacle, scored_outputs
from confusion_atlas.runs.features import read_compact_features
from confusion_atlas.runs.folder import RunFolder
from confusion_atlas.runs.sample_index import SampleIndex
from confusion_atlas.values.frames import FrameKey
from confusion_atlas.values.scores import Scores

MOST_EPOCHS = 8
"""The outputs of this many epochs are averaged. It bounds the memory that a long run takes."""
FEWEST_SAMPLES = 50
"""With fewer, the rate of wrong labels among the clearest samples would rest on a handful."""
MEMORISED = (
    "The training labels were not audited: the model has memorised them, and gives {accuracy:.1%} of them "
    "back{against}. {remedy}"
)
EARLIER_CHECKPOINT = "Analyse an earlier checkpoint or an earlier layer as well."
OUT_OF_FOLD = "Import out-of-fold probabilities, as scikit-learn's cross_val_predict gives them."
FLAWLESS = (
    "The model gives back {accuracy:.1%} of the labels. If it was trained on these samples it has memorised them, and "
    f"wrong labels are missed. {OUT_OF_FOLD}"
)


@dataclass
class AuditInputs:
    """The run's features and outputs for all its samples, and which of them have not memorised the labels."""

    run: RunFolder
    index: SampleIndex

    @property
    def has_raters(self) -> bool:
        """Whether a sample may have a row for each of several raters."""
        return any("rater" in samples.column_names for samples in map(self.run.samples, self.index.splits) if samples)

    @cached_property
    def blocks(self) -> dict[tuple[int, str], Block]:
        """The features of all samples, by epoch and then by depth."""
        blocks = {}
        for epoch in self.run.feature_layers:
            for layer, features in read_compact_features(self.run.epoch_file(epoch, "features")).items():
                codes = np.concatenate([features.codes[split] for split in self.index.splits])
                blocks[epoch, layer] = Block(codes, features.scale)
        return blocks

    @cached_property
    def outputs(self) -> list[Scores]:
        """The scores of some epochs spread over the run. They are NaN for a split that the last epoch has none of."""
        keys_by_epoch = list(scored_outputs(self.run).values())
        splits = set(keys_by_epoch[-1]) if keys_by_epoch else set()
        complete = [keys for keys in keys_by_epoch if keys.keys() >= splits]
        places = np.unique(np.linspace(len(complete) - 1, 0, min(MOST_EPOCHS, len(complete))).round()).astype(int)
        return [self._of_all_samples([complete[place][split] for split in splits]) for place in places]

    def _of_all_samples(self, keys: list[FrameKey]) -> Scores:
        """The scores of those frames, each of another split, in the numbering of all samples."""
        by_split = {key.split: scores for key in keys if (scores := self.run.scores(key))}
        shape = len(self.index), by_split[keys[0].split].top.shape[1]
        of_label, margin = np.full((2, len(self.index)), np.nan, np.float32)
        joined = Scores(of_label, margin, np.zeros(shape, np.int32), np.zeros(shape, np.float32))
        for split, scores in by_split.items():
            for name, values in vars(scores).items():
                getattr(joined, name)[self.index.span(split)] = values
        return joined

    @cached_property
    def errors(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each block and then each output: which training labels it misses, and which held-out ones."""
        labels, training = self.index.labels, self.index.training
        classes = len(self.run.classes)
        errors = [memorisation.probe_errors(block, labels, classes, training) for block in self.blocks.values()]
        for scores in self.outputs:
            missed = scores.top[:, 0] != labels
            scored = ~np.isnan(scores.own)
            errors.append((missed[scored & training], missed[scored & ~training]))
        return errors

    @cached_property
    def usable(self) -> tuple[dict[tuple[int, str], Block], list[Scores]]:
        """The blocks and the outputs that have not memorised the training labels."""
        is_usable = memorisation.unmemorised(self.errors)
        blocks = dict(itertools.compress(self.blocks.items(), is_usable))
        outputs = list(itertools.compress(self.outputs, is_usable[len(self.blocks) :]))
        return blocks, outputs

    @property
    def searched(self) -> list[Block]:
        """The layers of the epoch in which neighbours are sought. Their labels vote, so it is not a memorised one."""
        blocks = self.usable[0] or self.blocks
        last_epoch = max((epoch for epoch, _ in blocks), default=None)
        return [block for (epoch, _), block in blocks.items() if epoch == last_epoch]

    def evidence(self, neighbours: np.ndarray | None) -> tuple[np.ndarray, Evidence | None, list[str]]:
        """The samples whose labels can be judged, the evidence on them, and why the others cannot be."""
        if obstacle := label_obstacle(self.run):
            return np.empty(0, int), None, [obstacle]
        judged, blocks, outputs, warnings = self._unmemorised_evidence()
        if blocks:
            outputs = [scores for scores in outputs if not np.isnan(scores.own[judged]).any()]
        else:
            unscored = judged & np.isnan([scores.own for scores in outputs]).any(0)
            judged &= ~unscored
            if unscored.any():
                warnings.append(f"{unscored.sum():,} samples have no probabilities, so their labels were not audited.")
        if judged.sum() < FEWEST_SAMPLES:
            too_few = f"It takes {FEWEST_SAMPLES} samples to audit labels, and there are {judged.sum()}."
            return np.empty(0, int), None, warnings or [too_few]
        evidence = Evidence(
            classes=len(self.run.classes),
            labels=self.index.labels[judged],
            is_held_out=~self.index.training[judged],
            blocks=blocks if judged.all() else [block.take(judged) for block in blocks],
            outputs=[scores.take(judged) for scores in outputs],
            neighbours=neighbours if blocks and judged.all() else None,
        )
        return np.flatnonzero(judged), evidence, warnings

    def _unmemorised_evidence(self) -> tuple[np.ndarray, list[Block], list[Scores], list[str]]:
        """Which samples the model has not learnt by heart, the blocks and outputs to judge them by, and warnings."""
        blocks, outputs = self.usable
        training_errors, held_out_errors = self.errors[-1]
        if not blocks and not outputs:
            warning = MEMORISED.format(
                accuracy=1 - training_errors.mean(),
                against=f", against {1 - held_out_errors.mean():.1%} of the held-out ones"
                if len(held_out_errors)
                else "",
                remedy=OUT_OF_FOLD if self.run.kind_of_input == "predictions" else EARLIER_CHECKPOINT,
            )
            return ~self.index.training, list(self.blocks.values()), self.outputs[-1:], [warning]
        warnings = []
        if not blocks and not len(training_errors):
            outputs = outputs[-1:]
            if memorisation.flawless(held_out_errors):
                warnings.append(FLAWLESS.format(accuracy=1 - held_out_errors.mean()))
        return np.ones(len(self.index), bool), list(blocks.values()), outputs, warnings
