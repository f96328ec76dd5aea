"""The audit job: from what a run stores to wrong labels, duplicates and outliers."""

import numpy as np

from confusion_atlas.audit.evidence import AuditInputs
from confusion_atlas.audit.methods import duplicates
from confusion_atlas.audit.methods.label_audit import audit_labels
from confusion_atlas.audit.methods.neighbours import nearest, search_space
from confusion_atlas.audit.methods.typicality import outliers, typical_members
from confusion_atlas.audit.results import Audit
from confusion_atlas.runs.folder import RunFolder
from confusion_atlas.runs.sample_index import index_samples
from confusion_atlas.values.reporter import Reporter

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


def audit_run(run: RunFolder, reporter: Reporter) -> Audit:
    index, inputs = index_samples(run), AuditInputs(run, index_samples(run))
    reporter.progress("Checking for memorised labels", 0)
    layers, neighbours = inputs.searched, None
    pairs, similarity = duplicates.same_texts(index.texts, index.training)
    strange, remoteness = np.empty(0, np.int32), np.empty(0, np.float32)
    if layers:
        reporter.progress("Finding each sample's neighbours", 0.15)
        neighbours = nearest(search_space(layers))
        near = duplicates.near_duplicates(neighbours, duplicates.distances(duplicates.directions(layers), neighbours))
        pairs, similarity = duplicates.joined((pairs, similarity), near)
        strange, remoteness = outliers(layers, index.labels, neighbours)
    # Several raters' rows of one sample are no duplicates.
    distinct = index.ids[pairs[:, 0]] != index.ids[pairs[:, 1]] if inputs.has_raters else slice(None)

    reporter.progress("Judging the labels", 0.5)
    p_wrong, confidence, support = np.full((3, len(index)), np.nan, np.float32)
    suggested, (rows, evidence, warnings) = index.labels.copy(), inputs.evidence(neighbours)
    if evidence is not None:
        verdicts = audit_labels(evidence)
        if verdicts.anchored > HOPELESS * (1 - 1 / len(np.unique(evidence.labels))) > 0:
            warnings.append(TOO_WEAK.format(share=verdicts.anchored))
        else:
            p_wrong[rows], support[rows] = verdicts.p_wrong, verdicts.support
            suggested[rows], confidence[rows] = verdicts.suggested, verdicts.confidence
            warnings += [UNSURE.format(share=verdicts.agreement)] * (verdicts.agreement < WEAK)
    return Audit(
        max(run.headers),
        warnings,
        p_wrong,
        suggested,
        confidence,
        typical_members(index.labels, len(run.classes), support),
        pairs[distinct],
        similarity[distinct],
        strange,
        remoteness,
    )
