"""The job that says why classes are confused, from what a run stores."""

import numpy as np

from confusion_atlas.audit.evidence import AuditInputs
from confusion_atlas.audit.stored import AUDIT
from confusion_atlas.causes.methods.pair import Facts
from confusion_atlas.causes.methods.verdicts import diagnose, weight, weightiest
from confusion_atlas.causes.results import Causes
from confusion_atlas.causes.stored import CAUSES, true_probes
from confusion_atlas.runs.folder import RunFolder
from confusion_atlas.runs.sample_index import index_samples
from confusion_atlas.values.frames import FrameKey
from confusion_atlas.values.reporter import Reporter
from confusion_atlas.views.columns import slices_of


def find_causes(run: RunFolder, reporter: Reporter, edge: tuple[int, int] | None = None) -> Causes:
    """The causes of the weightiest confusions, which are tested together.

    A further ``edge`` is tested alone, so that asking for it changes no other answer.
    """
    key = run.find()
    reporter.progress("Reading the features", 0)
    facts = facts_of(run, key)
    if stored := CAUSES.current(run):
        diagnoses = stored.diagnoses
    else:
        edges = weightiest(facts.confusions)
        diagnoses = diagnose(facts, edges, lambda share: reporter.progress("Testing the causes", share))
    if edge is not None and edge not in [(each.true, each.predicted) for each in diagnoses]:
        diagnoses = [*diagnoses, *diagnose(facts, [edge])]
    return Causes(
        key=key,
        errors=facts.confusions.count[facts.confusions.errors].sum(),
        diagnoses=sorted(diagnoses, key=lambda each: (-weight(each.errors, each.samples), each.true, each.predicted)),
    )


def facts_of(run: RunFolder, key: FrameKey) -> Facts:
    """All that the tests of the causes read about that frame, with an entry for each sample of the run."""
    index = index_samples(run)
    audit = AUDIT.latest(run)
    inputs = AuditInputs(run, index)
    tested = index.span(key.split)
    unmemorised = inputs.usable[0] or inputs.blocks
    searched_epoch = max((epoch for epoch, _ in unmemorised), default=None)

    def predictions(frame: FrameKey) -> np.ndarray:
        """The class that the frame gives each tested sample, and -1 for the other samples."""
        of_all_samples = np.full(len(index), -1, np.int32)
        predicted = run.frame(frame).predicted
        if predicted is not None:
            of_all_samples[tested] = predicted
        return of_all_samples

    return Facts(
        names=run.labels,
        labels=index.labels,
        training=index.training,
        tested=tested,
        predicted=predictions(key),
        slices=slices_of(run, key.split),
        p_wrong=np.full(len(index), np.nan) if audit is None else audit.p_wrong,
        suggested=index.labels if audit is None else audit.suggested,
        queue=np.empty(0, int) if audit is None else audit.suspects,
        texts=index.texts,
        train_counts=run.train_counts,
        scores=run.scores(key),
        probes={probe.layer: predictions(probe) for probe in true_probes(run, key)},
        layers={layer: block for (epoch, layer), block in inputs.blocks.items() if epoch == key.epoch},
        searched=[block for (epoch, _), block in unmemorised.items() if epoch == searched_epoch],
        earliest=next(iter(inputs.blocks.values()), None),
    )
