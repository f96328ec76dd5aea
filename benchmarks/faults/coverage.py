"""Whether a remedy's interval covers its gain on fresh samples, which the run never held."""

from dataclasses import replace

import numpy as np
import pandas as pd

from confusion_atlas.audit.methods.discriminant import Block
from confusion_atlas.audit.results import LISTED
from confusion_atlas.causes.compute import facts_of
from confusion_atlas.causes.methods import remedies as trials
from confusion_atlas.causes.methods.heads import Heads
from confusion_atlas.causes.methods.pair import Facts, Pair
from confusion_atlas.causes.results import Explanation
from confusion_atlas.runs.folder import RunFolder
from confusion_atlas.runs.sample_index import index_samples
from faults import plants, runs
from faults.bench import Bench
from faults.plants import Trial

SIZES = 160, 40
"""A class's training and held-out samples, which leave it 400 fresh ones."""


def with_fresh(run: RunFolder, trial: Trial) -> Facts:
    """The run's facts, followed by the fresh samples. The stored components are linear in the features."""
    facts, table, layers = facts_of(run, run.find()), trial.table, plants.features_of(trial)
    fresh, training = ((table["split"] == split).to_numpy() for split in ("fresh", "train"))
    stored = pd.Index(trial.pool.table["id"].to_numpy()[table["row"]]).get_indexer(index_samples(run).ids)
    blocks = {}
    for name, block in facts.layers.items():
        values = np.column_stack([layers[name], np.ones(len(table))])
        projection = np.linalg.lstsq(values[stored], block.codes, rcond=None)[0]
        blocks[name] = Block(np.vstack([block.codes, values[fresh] @ projection]), block.scale)
    classes = pd.Index(run.classes)
    scores = runs.head_probabilities(
        [*layers.values()][-1], classes.get_indexer(table["taught"]), training, len(classes)
    )
    added = {
        "labels": classes.get_indexer(table["label"][fresh]),
        "predicted": scores[fresh].argmax(1),
        "training": training[fresh],
    }
    return replace(facts, layers=blocks, **{name: np.append(getattr(facts, name), own) for name, own in added.items()})


def trial_of(heads: Heads, explanation: Explanation) -> trials.Trial:
    facts, pair = heads.pair.facts, heads.pair
    if explanation.cause == "lost_in_depth":
        return trials.new_head(heads, next(bar.label for bar in explanation.chart.bars if bar.marked))
    if explanation.cause == "wrong_labels":
        is_suspect = (facts.p_wrong[pair.trained] > LISTED) & np.isin(facts.suggested[pair.trained], pair.classes)
        return trials.dropping(heads, pair.trained[is_suspect])
    return trials.merging(heads) if explanation.cause == "same_class" else trials.reweighting(heads)


def remedies(bench: Bench) -> None:
    """Of the remedies that the runs report, one of a kind for each pair of classes."""
    rows = []
    for seed in bench.seeds:
        trial = plants.planted(bench.cifar, seed, SIZES)
        path = bench.headed("remedied", trial, seed)
        diagnoses, run, seen = runs.causes_of(path, []).diagnoses, RunFolder(path), set()
        facts = with_fresh(run, trial)
        fresh = np.arange(len(index_samples(run)), len(facts.labels))
        tried = [(each, own) for each in diagnoses for own in each.explanations if own.remedy]
        # A remedy that drops intruders in the place of the audit's suspects is not repeated here.
        tried = [(each, own) for each, own in tried if "training samples labelled" not in own.text]
        for each, own in tried:
            if (mark := (own.cause, frozenset((each.true, each.predicted)))) not in seen:
                seen.add(mark)
                heads = Heads(Pair(facts, each.true, each.predicted))
                remedy = trial_of(heads, own)
                scored = fresh[np.isin(facts.labels[fresh], heads.classes)]
                was, now = (remedy.hits(scored, predicted) for predicted in remedy.predict(scored))
                told = own.remedy.model_dump(include={"samples", "gain", "low", "high"})
                rows.append({"cause": own.cause, **told, "fresh": len(was), "met": now.mean() - was.mean()})
    table = pd.DataFrame(rows)
    table.to_csv(bench.folder("remedies.csv"))
    table = table.assign(covered=table["met"].between(table["low"], table["high"]), width=table["high"] - table["low"])
    shown = pd.concat([table, table.assign(cause="all")]).groupby("cause")
    print(shown[["covered", "width", "gain", "met", "samples", "fresh"]].mean().assign(trials=shown.size()).round(3))
