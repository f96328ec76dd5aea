"""A trial: some classes of a pool, with one fault of each kind planted on classes of its own."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from faults.pools import Pool

STRENGTHS = {
    "wrong_labels": (0.2, 0.3, 0.4),  # of the first class, labelled as the second
    "same_class": (0.8, 0.65, 0.5),  # of the class, which keeps its name
    "few_samples": (0.1, 0.05, 0.03),  # of the training samples, which are kept
    "slice": (0.6, 0.8, 1.0),  # of the second class in training, which has the other camera
    "subgroup": (0.05, 0.02, 0.0),  # of a hidden class's training samples, which are kept
    "lost_in_depth": (0.7, 0.85, 1.0),  # of the difference between the two, which is taken away
}
SIZES = {"cifar": (350, 100), "banking": (10_000, 40)}
"""A class's most training samples, and its held-out ones."""
HIDDEN_SIZE = 0.5
CAMERA_SHARES = 0.4, 0.02
"""Of the first class's held-out samples, and of every class that has no part in the fault."""
CLOSER = {"cifar": 0.7, "banking": 0.35}


@dataclass(frozen=True)
class Fault:
    """``second`` is ``None`` where the errors go wherever the model sends them."""

    kind: str
    strength: float
    variant: str
    first: str
    second: str | None


@dataclass
class Trial:
    """A row of ``table`` has its ``row`` in the pool, its ``source`` class, its ``label``, the label that the model is
    ``taught``, its ``split`` (train, val or fresh), and whether it is ``altered``."""

    pool: Pool
    table: pd.DataFrame
    faults: list[Fault] = field(default_factory=list)


def classes_of(pool: Pool) -> pd.Series:
    """The group of each."""
    table = pool.table.drop_duplicates("label").set_index("label").sort_index()
    return table.get("group", pd.Series("all", table.index))


def triples(pool: Pool, count: int, random: np.random.Generator) -> list[tuple[str, str, str]]:
    """A class at random, its nearest, and the nearest to that. In CIFAR-100 each triple has its own superclass."""
    groups, features = classes_of(pool), list(pool.plain.values())[-1]
    means = pd.DataFrame({name: features[pool.table["label"] == name].mean(0, float) for name in groups.index})
    likeness, found = means.sub(means.mean(axis=1), axis=0).corr(), []
    for _ in range(count):
        own = [random.choice(groups.index)]
        kin = groups.index[groups == groups[own[0]]]
        for _ in range(2):
            own.append(likeness[own[-1]][kin.difference(own)].idxmax())
        groups = groups.drop(own if pool.name == "banking" else kin)
        found.append((str(own[0]), own[1], own[2]))
    return found


def drawn(pool: Pool, classes: list[str], random: np.random.Generator, sizes: tuple[int, int]) -> pd.DataFrame:
    parts = []
    for name in classes:
        rows = random.permutation(np.flatnonzero(pool.table["label"] == name))
        split = np.array(["val", "train", "fresh"])[np.searchsorted([sizes[1], sum(sizes)], range(len(rows)), "right")]
        parts.append(pd.DataFrame({"row": rows, "source": name, "label": name, "taught": name, "split": split}))
    return pd.concat(parts, ignore_index=True).assign(altered=False)


def planted(pool: Pool, seed: int, sizes: tuple[int, int] | None = None, erasable: bool = True) -> Trial:
    """Strengths and variants go round with the seed. A network's features are not ``erasable``."""
    random = np.random.default_rng(seed)
    chosen = triples(pool, len(STRENGTHS), random)
    table = drawn(pool, [name for own in chosen for name in own], random, sizes or SIZES[pool.name])
    table["altered"] = random.random(len(table)) < CAMERA_SHARES[1]
    training, dropped, faults = table["split"] == "train", pd.Series(False, table.index), []
    for at, ((kind, strengths), (first, second, third)) in enumerate(zip(STRENGTHS.items(), chosen, strict=True)):
        strength, even, luck = strengths[(seed + at) % 3], seed % 2 == 0, random.random(len(table))
        own, other, hidden = (table["source"] == name for name in (first, second, third))
        variant, goal = "", second
        if kind == "wrong_labels":
            variant = "all splits" if even else "training only"
            table.loc[own & (luck < strength) & (training | even), ["label", "taught"]] = second
        elif kind == "same_class":
            table.loc[own & (luck >= strength), ["label", "taught"]] = goal = f"{first} 2"
        elif kind == "few_samples":
            dropped |= own & training & (pd.Series(luck)[own & training].rank(pct=True).reindex(table.index) > strength)
            goal = None
        elif kind == "slice":
            table.loc[own, "altered"] = ~training & (luck < CAMERA_SHARES[0])
            table.loc[other, "altered"] = (luck < strength)[other]
        elif kind == "subgroup":
            table.loc[hidden, ["label", "taught"]] = first
            dropped |= hidden & (luck >= HIDDEN_SIZE * np.where(training, strength, 1))
            goal = None
        elif even and erasable:
            variant = "last layer"
        else:
            variant = "untaught"
            mixed = (own | other) & (luck < strength)
            table.loc[mixed, "taught"] = random.permutation(table["label"][mixed].to_numpy())
        faults.append(Fault(kind, strength, variant, first, goal))
    return Trial(pool, table[~dropped].sample(frac=1, random_state=seed).reset_index(drop=True), faults)


def unplanted(pool: Pool, seed: int) -> Trial:
    """The classes of the planted trial with that seed, as they are."""
    random = np.random.default_rng(seed)
    names = [name for own in triples(pool, len(STRENGTHS), random) for name in own]
    return Trial(pool, drawn(pool, names, random, SIZES[pool.name]))


def features_of(trial: Trial) -> dict[str, np.ndarray]:
    pool, table = trial.pool, trial.table
    rows, altered = table["row"].to_numpy(), table["altered"].to_numpy()
    layers = {name: own[rows].astype("f") for name, own in pool.plain.items()}
    for name, values in (pool.altered(rows[altered]) if altered.any() else {}).items():
        layers[name][altered] = values
    last = list(layers.values())[-1]
    for fault in trial.faults:
        if fault.variant == "last layer":
            own, other = ((table["label"] == name).to_numpy() for name in (fault.first, fault.second))
            step = fault.strength * (last[other].mean(0) - last[own].mean(0)) / 2
            last[own] += step
            last[other] -= step
    return layers


def noise_like(trial: Trial, seed: int) -> dict[str, np.ndarray]:
    """Gaussian classes with the real means, drawn closer so that they err, and covariances halfway between their own
    and the pooled one. Earlier layers are noisy projections of the last, so they know nothing more."""
    random, (*earlier, (name, real)) = np.random.default_rng(seed), features_of(trial).items()
    labels, size = trial.table["label"].to_numpy(), len(real)
    means = pd.DataFrame(real).groupby(labels).transform("mean").to_numpy()
    spread, pooled = real - means, random.choice(size, min(size, 2000), replace=False)
    last = real.mean(0) + CLOSER[trial.pool.name] * (means - real.mean(0))
    last += random.standard_normal((size, len(pooled)), "f") @ spread[pooled] / np.sqrt(2 * len(pooled))
    for own in (labels == each for each in np.unique(labels)):
        last[own] += random.standard_normal((own.sum(),) * 2, "f") @ spread[own] / np.sqrt(2 * own.sum())
    layers = {}
    for layer, values in earlier:
        projected = last @ random.standard_normal((last.shape[1], values.shape[1]), "f")
        layers[layer] = projected + projected.std(0) * random.standard_normal(projected.shape, "f")
    return {**layers, name: last}
