"""The job that says why classes are confused, from what a run stores."""

import numpy as np

from confusion_atlas.diagnosis.causes.pair import Facts
from confusion_atlas.diagnosis.causes.verdicts import diagnose, weight, weightiest
from confusion_atlas.pipeline.audit_inputs import AuditInputs
from confusion_atlas.pipeline.audits import run_audit
from confusion_atlas.results import audits, causes
from confusion_atlas.results.metadata import slices_of
from confusion_atlas.results.roster import roster_of
from confusion_atlas.store.folder import RunFolder
from confusion_atlas.values.causes import Causes
from confusion_atlas.values.errors import AtlasError
from confusion_atlas.values.frames import FrameKey
from confusion_atlas.values.reporter import Reporter
from confusion_atlas.values.specs import AuditSpec, CausesSpec


def run_causes(spec: CausesSpec, reporter: Reporter) -> str:
    """The weightiest confusions are tested together. One on request is tested alone, and changes no other's answer."""
    run = RunFolder(spec.out)
    if obstacle := causes.obstacle(run):
        raise AtlasError(obstacle)
    if audits.auditable(run) and not audits.is_current(run, audits.stored_audit(run)):
        run_audit(AuditSpec(out=spec.out), reporter)
        run = RunFolder(spec.out)
    key, held = run.outcome(), causes.stored_causes(run)
    reporter.progress("Reading the features", 0)
    facts = facts_of(run, key)
    if held is not None and causes.is_current(run, held):
        found = held.diagnoses
    else:
        edges = weightiest(facts.confusions)
        found = diagnose(facts, edges, lambda share: reporter.progress("Testing the causes", share))
    if spec.edge is not None and spec.edge not in [(each.true, each.predicted) for each in found]:
        found = [*found, *diagnose(facts, [spec.edge])]
    result = Causes(
        key=key,
        frame=run.records[key].digest,
        evidence=causes.evidence_digest(run),
        errors=facts.confusions.count[facts.confusions.errors].sum(),
        diagnoses=sorted(found, key=lambda each: (-weight(each.errors, each.samples), each.true, each.predicted)),
    )
    causes.keep_causes(run, result)
    explained = sum(each.cause != "unknown" for each in found)
    return f"Examined {len(found)} confusions of {run.path.name}, and found a cause for {explained}."


def facts_of(run: RunFolder, key: FrameKey) -> Facts:
    roster, audit = roster_of(run), audits.stored_audit(run)
    tested, inputs = roster.span(key.split), AuditInputs(run, roster)

    def predictions(of: FrameKey) -> np.ndarray:
        found, own = np.full(len(roster), -1, np.int32), run.frame(of).predicted
        if own is not None:
            found[tested] = own
        return found

    layers = {layer: block for (epoch, layer), block in inputs.blocks.items() if epoch == key.epoch}
    searched = inputs.searched if inputs.blocks else []
    errors = [own for block, own in zip(inputs.blocks.values(), inputs.errors, strict=False) if block in searched]
    ratios = [(held.sum() + 1) / (len(held) + 1) / ((seen.sum() + 1) / (len(seen) + 1)) for seen, held in errors]
    return Facts(
        names=run.labels,
        labels=roster.labels,
        training=roster.training,
        tested=tested,
        predicted=predictions(key),
        slices=slices_of(run, key.split),
        metadata_columns=[] if (metadata := run.metadata(key.split)) is None else metadata.column_names,
        p_wrong=np.full(len(roster), np.nan) if audit is None else audit.p_wrong,
        suggested=roster.labels if audit is None else audit.suggested,
        texts=roster.texts,
        train_counts=run.train_counts,
        scores=run.scores(key),
        probes={own.layer: predictions(own) for own in causes.true_probes(run, key)},
        layers=layers,
        searched=searched,
        familiarity=max([1.0, *ratios]),
    )
