"""The job that says why classes are confused, from what a run stores."""

import numpy as np

from confusion_atlas.audit.evidence import AuditInputs
from confusion_atlas.audit.stored import AUDIT
from confusion_atlas.causes import stored as causes
from confusion_atlas.causes.methods.pair import Facts
from confusion_atlas.causes.methods.verdicts import diagnose, weight, weightiest
from confusion_atlas.causes.results import Causes
from confusion_atlas.causes.stored import CAUSES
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
    index, audit = index_samples(run), AUDIT.latest(run)
    tested, inputs = index.span(key.split), AuditInputs(run, index)

    def predictions(of: FrameKey) -> np.ndarray:
        found, own = np.full(len(index), -1, np.int32), run.frame(of).predicted
        if own is not None:
            found[tested] = own
        return found

    layers = {layer: block for (epoch, layer), block in inputs.blocks.items() if epoch == key.epoch}
    searched = inputs.searched if inputs.blocks else []
    errors = [own for block, own in zip(inputs.blocks.values(), inputs.errors, strict=False) if block in searched]
    ratios = [(held.sum() + 1) / (len(held) + 1) / ((seen.sum() + 1) / (len(seen) + 1)) for seen, held in errors]
    return Facts(
        names=run.labels,
        labels=index.labels,
        training=index.training,
        tested=tested,
        predicted=predictions(key),
        slices=slices_of(run, key.split),
        metadata_columns=[] if (metadata := run.metadata(key.split)) is None else metadata.column_names,
        p_wrong=np.full(len(index), np.nan) if audit is None else audit.p_wrong,
        suggested=index.labels if audit is None else audit.suggested,
        texts=index.texts,
        train_counts=run.train_counts,
        scores=run.scores(key),
        probes={own.layer: predictions(own) for own in causes.true_probes(run, key)},
        layers=layers,
        searched=searched,
        familiarity=max([1.0, *ratios]),
    )
