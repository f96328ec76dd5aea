"""The audit job: from what a run stores to wrong labels, duplicates and outliers."""

import numpy as np

from confusion_atlas.diagnosis import duplicates
from confusion_atlas.diagnosis.label_audit import audit_labels
from confusion_atlas.diagnosis.neighbours import nearest, search_space
from confusion_atlas.diagnosis.typicality import outliers, typical_members
from confusion_atlas.pipeline.audit_inputs import AuditInputs
from confusion_atlas.results import audits
from confusion_atlas.results.roster import roster_of
from confusion_atlas.store.folder import RunFolder
from confusion_atlas.values.audits import Audit, AuditHeader
from confusion_atlas.values.errors import AtlasError
from confusion_atlas.values.reporter import Reporter
from confusion_atlas.values.specs import AuditSpec

HOPELESS = 0.6
"""The share of the clearest samples with another label, over what guessing gives, beyond which nothing is listed."""
WEAK = 0.5

TOO_WEAK = (
    "The labels were not audited: even among the model's surest samples, {share:.0%} have another label. "
    "Audit with a better model, or with a pretrained model's features."
)
UNSURE = (
    "The model agrees with only {share:.0%} of the labels, so some of its own mistakes may be listed as wrong labels."
)


def run_audit(spec: AuditSpec, reporter: Reporter) -> str:
    run = RunFolder(spec.out)
    if not audits.auditable(run):
        raise AtlasError(audits.label_obstacle(run) or "The run has no frames yet.")
    audit = audits.stored_audit(run)
    if audit is None or not audits.is_current(run, audit):
        audits.keep_audit(run, audit := audit_run(run, reporter))
    for warning in audit.header.warnings:
        reporter.problem(warning)
    return f"Audited {audit.judged.sum():,} labels of {run.path.name}, and listed {len(audit.listed):,} for review."


def audit_run(run: RunFolder, reporter: Reporter) -> Audit:
    roster, inputs = roster_of(run), AuditInputs(run, roster_of(run))
    reporter.progress("Checking for memorised labels", 0)
    layers, neighbours = inputs.searched, None
    pairs, similarity = duplicates.same_texts(roster.texts, roster.training)
    strange, remoteness = np.empty(0, np.int32), np.empty(0, np.float32)
    if layers:
        reporter.progress("Finding each sample's neighbours", 0.15)
        neighbours = nearest(search_space(layers))
        near = duplicates.near_duplicates(neighbours, duplicates.distances(duplicates.directions(layers), neighbours))
        pairs, similarity = duplicates.joined((pairs, similarity), near)
        strange, remoteness = outliers(layers, roster.labels, neighbours)
    # Several raters' rows of one sample are no duplicates.
    distinct = roster.ids[pairs[:, 0]] != roster.ids[pairs[:, 1]] if inputs.has_raters else slice(None)

    reporter.progress("Judging the labels", 0.5)
    p_wrong, confidence, support = np.full((3, len(roster)), np.nan, np.float32)
    suggested, (rows, evidence, warnings) = roster.labels.copy(), inputs.evidence(neighbours)
    if evidence is not None:
        verdicts = audit_labels(evidence)
        if verdicts.anchored > HOPELESS * (1 - 1 / len(np.unique(evidence.labels))) > 0:
            warnings.append(TOO_WEAK.format(share=verdicts.anchored))
        else:
            p_wrong[rows], support[rows] = verdicts.p_wrong, verdicts.support
            suggested[rows], confidence[rows] = verdicts.suggested, verdicts.confidence
            warnings += [UNSURE.format(share=verdicts.agreement)] * (verdicts.agreement < WEAK)
    return Audit(
        AuditHeader(
            samples=roster.digest, evidence=audits.evidence_digest(run), epoch=max(run.headers), warnings=warnings
        ),
        p_wrong,
        suggested,
        confidence,
        typical_members(roster.labels, len(run.classes), support),
        pairs[distinct],
        similarity[distinct],
        strange,
        remoteness,
    )
