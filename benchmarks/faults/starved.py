"""Real subgroups of CIFAR-100 that are starved in training, and how well they are found."""

from collections.abc import Iterator
from itertools import product

import numpy as np
import pandas as pd
from sklearn.decomposition import PCA

from confusion_atlas.causes.compute import facts_of
from confusion_atlas.causes.methods.discriminant import auc, out_of_fold_log_odds
from confusion_atlas.causes.methods.pair import Pair
from confusion_atlas.causes.methods.subgroups import membership
from confusion_atlas.causes.methods.verdicts import diagnose
from confusion_atlas.runs.folder import RunFolder
from confusion_atlas.runs.sample_index import index_samples
from faults.bench import Bench
from faults.plants import SIZES, Trial, classes_of, drawn
from faults.pools import Pool
from faults.rivals import SHOWN, domino, k_means

TERM_SHARES = 0.1, 0.4
VISIBLE = 0.75
"""Many terms are synonyms of their class. A real subgroup can be told from the rest with this area under the ROC
curve, by a cross-validated discriminant that is given the terms."""
KEPT = (0.0, 0.05, 0.1)
"""Of the subgroup's training samples."""


def terms_of(pool: Pool) -> pd.DataFrame:
    """Each search term that has a fair part of its ``label``, and the ``area`` with which it stands out there."""
    features = np.hstack(list(pool.plain.values()))
    spread, found = features[::10].std(0, dtype=np.float32).clip(1e-3), []
    for label in classes_of(pool).index:
        own = pool.table[pool.table["label"] == label]
        shares, rows = own["term"].value_counts(normalize=True), own.index.to_numpy()
        values = PCA(128, random_state=0).fit_transform(features[rows] / spread)
        for term in shares.index[shares.between(*TERM_SHARES)]:
            inside = (own["term"] == term).to_numpy()
            found.append((label, term, auc(out_of_fold_log_odds(values, inside), inside)))
    return pd.DataFrame(found, columns=["label", "term", "area"])


def starved(pool: Pool, terms: pd.DataFrame, seed: int) -> tuple[Trial, pd.DataFrame]:
    """All of the side's classes, and the one term of each that is starved: a real subgroup, if it has one."""
    random = np.random.default_rng(seed)
    shuffled = terms.sample(frac=1, random_state=seed).assign(real=lambda own: own["area"] >= VISIBLE)
    chosen = shuffled.sort_values("real", ascending=False, kind="stable").drop_duplicates("label")
    table = drawn(pool, list(classes_of(pool).index), random, SIZES[pool.name])
    inside = pool.table["term"].to_numpy()[table["row"]] == table["label"].map(chosen.set_index("label")["term"])
    dropped = inside & (table["split"] == "train") & (random.random(len(table)) >= KEPT[seed % len(KEPT)])
    return Trial(pool, table[~dropped].sample(frac=1, random_state=seed).reset_index(drop=True)), chosen


def cases(bench: Bench) -> Iterator[tuple[Pair, np.ndarray, np.ndarray, bool]]:
    """Each class's commonest confusion, the model's probability of the class for its held-out samples, which of them
    have the starved term, and whether that is a real subgroup."""
    pool = bench.cifar
    terms, term_of = terms_of(pool), pool.table.set_index("id")["term"]
    for seed in bench.seeds:
        trial, chosen = starved(pool, terms, seed)
        run = RunFolder(bench.headed("starved", trial, seed))
        facts, right = facts_of(run, run.find()), run.scores(run.find()).own
        for label, term, _, real in chosen.itertuples(index=False):
            true = run.classes.index(label)
            pair = Pair(facts, true, int(facts.confusions.adjacency[[true]].toarray().argmax()))
            inside = (term_of[index_samples(run).ids[pair.of_true]] == term).to_numpy()
            yield pair, right[pair.of_true - facts.tested.start], inside, real


def rankings(pair: Pair, right: np.ndarray) -> dict[tuple[str, str], list[np.ndarray]]:
    """By method and setting."""
    values = np.hstack([block.values(pair.of_true) for block in pair.facts.searched])
    wrong = pair.facts.predicted[pair.of_true] != pair.true
    _, log_ratio = membership(pair, np.concatenate([pair.of_true, pair.facts.trained_on(pair.true)]))
    ours = np.argsort(-log_ratio[: len(values)])
    found = {("ours", ""): [ours], ("loss", ""): [np.argsort(right)]}
    found |= {("k-means", f"k={k}"): k_means(values, wrong, k) for k in (2, 3, 5, 8)}
    for setting in product((2, 3, 5), (1, 10, 40), (8, 32)):
        found["Domino", "k={} γ={} components={}".format(*setting)] = domino(values, right, *setting)
    return found


def subgroups(bench: Bench) -> None:
    """Each rival is reported at its best setting on these very cases."""
    rows = []
    for case, (pair, right, inside, real) in enumerate(cases(bench)):
        named = "subgroup" in [own.cause for own in diagnose(pair.facts, [(pair.true, pair.predicted)])[0].explanations]
        for (method, setting), ranked in rankings(pair, right).items():
            met = [inside[own[:SHOWN]].mean() for own in ranked]
            rows.append((case, real, named, inside.mean(), method, setting, met[0], max(met)))
    table = pd.DataFrame(rows, columns=["case", "real", "named", "share", "method", "setting", "first", "any"])
    table.to_csv(bench.folder("subgroups.csv"))
    for title, own in (("Real subgroups", table[table["real"]]), ("All terms", table)):
        ours = own[own["method"] == "ours"].set_index("case")
        print(f"\n{title}: {len(ours)}, with {ours['share'].mean():.1%} of their classes; {ours['named'].sum()} named")
        print(f"Where named, precision at {SHOWN} is {ours['first'][ours['named']].mean():.3f}")
        for method, settings in own.groupby("method"):
            means = settings.groupby("setting")[["first", "any"]].mean()
            best = means["first"].idxmax()
            lead = ours["first"] - settings[settings["setting"] == best].set_index("case")["first"]
            print(
                f"{method} {best}: {means['first'][best]:.3f}, {lead.mean():+.3f} ± {1.96 * lead.sem():.3f} to ours; "
                f"its best cluster, in hindsight, {means['any'].max():.3f}"
            )
