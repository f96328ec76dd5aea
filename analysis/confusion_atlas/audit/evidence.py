"""Choosing, from what a run stores, the evidence on which its labels can be judged."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from confusion_atlas.audit import stored as audits
from confusion_atlas.audit.methods import memorisation
from confusion_atlas.audit.methods.discriminant import Block
from confusion_atlas.audit.methods.label_audit import Evidence
from confusion_atlas.runs.features import read_compact_features
from confusion_atlas.runs.folder import RunFolder
from confusion_atlas.runs.sample_index import SampleIndex
from confusion_atlas.values.scores import Scores

MOST_EPOCHS = 8
FEWEST_SAMPLES = 50

MEMORISED = (
    "The training labels were not audited: the model has memorised them, and gives {own:.1%} of them back{against}. "
    "{remedy}"
)
REMEDIES = {
    True: "Analyse an earlier checkpoint or an earlier layer as well.",
    False: "Import out-of-fold probabilities, as scikit-learn's cross_val_predict gives them.",
}
FLAWLESS = (
    "The model gives back {own:.1%} of the labels. If it was trained on these samples it has memorised them, and "
    f"wrong labels are missed. {REMEDIES[False]}"
)


@dataclass
class AuditInputs:
    """The run's features and outputs for all its samples, and which of them have not memorised the labels."""

    run: RunFolder
    index: SampleIndex

    @property
    def has_raters(self) -> bool:
        return any("rater" in samples.column_names for samples in map(self.run.samples, self.index.splits) if samples)

    @cached_property
    def blocks(self) -> dict[tuple[int, str], Block]:
        """By epoch, and then by depth."""
        return {
            (epoch, layer): Block(np.concatenate([kept.codes[split] for split in self.index.splits]), kept.scale)
            for epoch in self.run.feature_layers
            for layer, kept in read_compact_features(self.run.epoch_file(epoch, "features")).items()
        }

    @cached_property
    def scored(self) -> list[str]:
        """The splits that the last epoch with scores has them for."""
        return list(next(reversed(audits.scored_outputs(self.run).values()), {}))

    @cached_property
    def outputs(self) -> list[Scores]:
        """Of some epochs spread over the run. They are NaN for the splits that are not ``scored``."""
        epochs = [keys for keys in audits.scored_outputs(self.run).values() if set(keys) >= set(self.scored)]
        found = []
        for at in np.unique(np.linspace(len(epochs) - 1, 0, min(MOST_EPOCHS, len(epochs))).round()).astype(int):
            parts = {split: scores for split in self.scored if (scores := self.run.scores(epochs[at][split]))}
            shape = len(self.index), parts[self.scored[0]].top.shape[1]
            own, margin = np.full((2, shape[0]), np.nan, np.float32)
            found.append(Scores(own, margin, np.zeros(shape, np.int32), np.zeros(shape, np.float32)))
            for split, scores in parts.items():
                for name, values in vars(scores).items():
                    getattr(found[-1], name)[self.index.span(split)] = values
        return found

    def _errors(self, scores: Scores) -> tuple[np.ndarray, np.ndarray]:
        missed, known = scores.top[:, 0] != self.index.labels, ~np.isnan(scores.own)
        return missed[known & self.index.training], missed[known & ~self.index.training]

    @cached_property
    def errors(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """Of each block and then each output: where it misses a training label, and where a held-out one."""
        given = self.index.labels, len(self.run.classes), self.index.training
        probed = [memorisation.probe_errors(block, *given) for block in self.blocks.values()]
        return probed + [self._errors(scores) for scores in self.outputs]

    @cached_property
    def usable(self) -> tuple[dict[tuple[int, str], Block], list[Scores]]:
        usable = iter(memorisation.unmemorised(self.errors))
        blocks = {name: block for name, block in self.blocks.items() if next(usable)}
        return blocks, [scores for scores in self.outputs if next(usable)]

    @property
    def searched(self) -> list[Block]:
        """The layers of the epoch in which neighbours are sought. Their labels vote, so it is not a memorised one."""
        blocks = self.usable[0] or self.blocks
        return [block for (epoch, _), block in blocks.items() if epoch == max(blocks)[0]]

    def evidence(self, neighbours: np.ndarray | None) -> tuple[np.ndarray, Evidence | None, list[str]]:
        """The samples whose labels can be judged, the evidence on them, and why the others cannot."""
        index, warnings = self.index, []
        if obstacle := audits.label_obstacle(self.run):
            return np.empty(0, int), None, [obstacle]
        (blocks, outputs), rows = self.usable, np.ones(len(index), bool)
        training, held_out = self.errors[-1]
        if not blocks and not outputs:
            blocks, outputs, rows = self.blocks, self.outputs[-1:], ~index.training
            against = f", against {1 - held_out.mean():.1%} of the held-out ones" if len(held_out) else ""
            remedy = REMEDIES[self.run.manifest.source.get("kind of input") != "predictions"]
            warnings.append(MEMORISED.format(own=1 - training.mean(), against=against, remedy=remedy))
        elif not blocks and not len(training):
            outputs = outputs[-1:]
            warnings += [FLAWLESS.format(own=1 - held_out.mean())] if memorisation.flawless(held_out) else []
        whole = [scores for scores in outputs if not np.isnan(scores.own[rows]).any()]
        if blocks:
            outputs = whole
        elif lacking := (unscored := rows & np.isnan([scores.own for scores in outputs]).any(0)).sum():
            rows &= ~unscored
            warnings.append(f"{lacking:,} samples have no probabilities, so their labels were not audited.")
        if rows.sum() < FEWEST_SAMPLES:
            too_few = f"It takes {FEWEST_SAMPLES} samples to audit labels, and there are {rows.sum()}."
            return np.empty(0, int), None, warnings or [too_few]
        sources = np.where(index.training, -1, index.part)[rows]
        evidence = Evidence(len(self.run.classes), index.labels[rows], np.unique(sources, return_inverse=True)[1])
        if rows.all():
            evidence = replace(evidence, blocks=list(blocks.values()), neighbours=neighbours if blocks else None)
        else:
            evidence = replace(evidence, blocks=[block.take(rows) for block in blocks.values()])
        return np.flatnonzero(rows), replace(evidence, outputs=[scores.take(rows) for scores in outputs]), warnings
