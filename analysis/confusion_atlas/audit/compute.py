"""The audit: from what a run stores to wrong labels, duplicates and outliers."""

import numpy as np

from confusion_atlas.audit.evidence import AuditInputs
from confusion_atlas.audit.failing_slices import in_failing_slice
from confusion_atlas.audit.methods import duplicates
from confusion_atlas.audit.methods.blame import Disagreement
from confusion_atlas.audit.methods.ensemble import class_probabilities
from confusion_atlas.audit.methods.label_audit import TRAINING, Verdicts, audit_labels
from confusion_atlas.audit.methods.repeats import Neighbourhoods, find_neighbourhoods
from confusion_atlas.audit.methods.typicality import outliers, typical_members
from confusion_atlas.audit.results import Audit
from confusion_atlas.runs.folder import RunFolder
from confusion_atlas.runs.sample_index import index_samples
from confusion_atlas.values.reporter import Reporter

HOPELESS = 0.6
"""Nothing is listed where the surest predictions have another label this often, as a share of what guessing gives."""
WEAK = 0.5
"""The audit warns where the model agrees with fewer of the labels than this."""
TOO_WEAK = (
    "The labels were not audited: even among the model's surest samples, {share:.0%} have another label. "
    "Audit with a better model, or with a pretrained model's features."
)
UNSURE = "The model agrees with only {share:.0%} of the labels, so many suspects will be its own mistakes."


def audit_run(run: RunFolder, reporter: Reporter) -> Audit:
    """The run's wrong labels, duplicates and outliers, as far as what it stores can show them."""
    index = index_samples(run)
    inputs = AuditInputs(run, index)
    reporter.progress("Checking for memorised labels", 0)
    layers = inputs.searched
    near = None
    strange, remoteness = np.empty(0, np.int32), np.empty(0, np.float32)
    if layers:
        reporter.progress("Finding each sample's neighbours", 0.15)
        near = find_neighbourhoods(layers, index.labels, index.training)
        strange, remoteness = outliers(layers, index.labels, near)
    pairs, similarity = _duplicates(inputs, near)

    reporter.progress("Judging the labels", 0.5)
    rows, verdicts, warnings = _judge_labels(inputs, None if near is None else near.of_all.others)
    p_wrong, confidence, support = np.full((3, len(index)), np.nan, np.float32)
    suggested = index.labels.copy()
    queue_length = 0
    if verdicts is not None:
        p_wrong[rows] = verdicts.p_wrong
        confidence[rows] = verdicts.confidence
        support[rows] = verdicts.support
        suggested[rows] = verdicts.suggested
        queue_length = verdicts.queue_length
    return Audit(
        epoch=max(run.headers),
        warnings=warnings,
        p_wrong=p_wrong,
        suggested=suggested,
        confidence=confidence,
        queue_length=queue_length,
        typical=typical_members(index.labels, len(run.classes), support),
        pairs=pairs,
        similarity=similarity,
        outliers=strange,
        remoteness=remoteness,
    )


def _duplicates(inputs: AuditInputs, near: Neighbourhoods | None) -> duplicates.Pairs:
    """The pairs with the same text, and with ``near`` those that lie close in the features."""
    index = inputs.index
    pairs, similarity = duplicates.same_texts(index.texts, index.training)
    if near is not None:
        pairs, similarity = duplicates.joined((pairs, similarity), duplicates.near_duplicates(near))
    if not inputs.has_raters:
        return pairs, similarity
    of_two_samples = index.ids[pairs[:, 0]] != index.ids[pairs[:, 1]]  # and not two raters' rows of one
    return pairs[of_two_samples], similarity[of_two_samples]


def _judge_labels(inputs: AuditInputs, neighbours: np.ndarray | None) -> tuple[np.ndarray, Verdicts | None, list[str]]:
    """The samples whose labels can be judged, the verdicts on those if there are any, and the warnings."""
    rows, evidence, warnings = inputs.evidence(neighbours)
    if evidence is None:
        return rows, None, warnings
    labels = evidence.labels
    scores = class_probabilities(evidence)
    disagreement = Disagreement.of(scores, labels)
    if disagreement.surest > HOPELESS * disagreement.by_guessing > 0:
        return rows, None, [*warnings, TOO_WEAK.format(share=disagreement.surest)]
    if 1 - disagreement.overall < WEAK:
        warnings.append(UNSURE.format(share=1 - disagreement.overall))
    sources = np.where(inputs.index.training, TRAINING, inputs.index.part)[rows]
    failing = in_failing_slice(inputs.run, rows, agrees=scores.top[:, 0] == labels)
    return rows, audit_labels(scores, labels, evidence.classes, sources, failing), warnings
