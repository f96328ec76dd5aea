"""The trainings: their faults, their settings, and the samples that they read before and after each action."""

import copy
from dataclasses import dataclass, replace

import numpy as np

from trainings.datasets import LARGEST_SLICE, Dataset, slice_draws

FAULTS = ("early", "scarce", "labels", "starved", "split", "slice")
PARTS = {
    "development": (0, ("banking77", "fashion", "cifar10"), 16),
    "test": (7000, ("banking77", "fashion", "cifar10", "cifar100"), 12),
}
"""Each part's first seed, its datasets, and the trainings of each. The method was developed without CIFAR-100."""
PAIR_PARTS = {"development": (2100, 4), "test": (6000, 6)}
"""The same for the trainings in which one class is often labelled as another."""
VALIDATION, TEST = 2000, 3000
"""The plan sees the validation samples. The real gains are measured on the test samples, which it never sees."""


@dataclass(frozen=True)
class Case:
    """One training. All of its other random choices follow from ``seed``."""

    dataset: str
    faults: tuple[str, ...]
    seed: int
    samples: int
    steps: int
    rate: float
    width: int
    decays: bool
    drops_out: bool

    @property
    def name(self) -> str:
        return f"{self.seed}-{self.dataset}-{'+'.join(self.faults) or 'none'}"


@dataclass(frozen=True, eq=False)
class Samples:
    """Rows of a dataset, with the labels that they are given, and whether each is in the slice."""

    rows: np.ndarray
    labels: np.ndarray
    in_slice: np.ndarray

    def take(self, chosen: np.ndarray | slice) -> "Samples":
        return Samples(self.rows[chosen], self.labels[chosen], self.in_slice[chosen])


def cases(part: str) -> list[Case]:
    """For each dataset: no fault, each fault alone, wrong labels once more, and then two faults at a time."""
    first_seed, datasets, count = PARTS[part]
    random = np.random.default_rng(first_seed)
    singles = [(), *((fault,) for fault in FAULTS), ("labels",)]
    listed: list[Case] = []
    for index in range(count):
        for dataset in datasets:
            pair = tuple(sorted(random.choice(FAULTS, 2, replace=False).tolist()))
            listed.append(_case(dataset, singles[index] if index < len(singles) else pair, first_seed + len(listed)))
    return listed


def pair_cases(part: str) -> list[Case]:
    """Trainings in which 30% to 45% of one class carry another's label. Each class has enough samples to show it."""
    first_seed, count = PAIR_PARTS[part]
    datasets = PARTS[part][1] * count
    drawn = [_case(dataset, ("pair",), first_seed + index) for index, dataset in enumerate(datasets)]
    return [replace(case, samples=8000, steps=2 * case.steps) for case in drawn]


def _case(dataset: str, faults: tuple[str, ...], seed: int) -> Case:
    random = np.random.default_rng(seed)
    samples = random.uniform(2000, 4000)
    steps = random.uniform(150, 400)
    rate = random.uniform(0.002, 0.007)
    if "scarce" in faults:
        samples *= random.uniform(0.2, 0.35)
    if "early" in faults:
        steps *= random.uniform(0.15, 0.35)
        rate *= random.uniform(0.3, 1)
    return Case(
        dataset=dataset,
        faults=faults,
        seed=seed,
        samples=int(samples),
        steps=int(steps) // 4 * 4,
        rate=rate,
        width=int(random.choice([48, 64, 96])),
        decays=bool(random.random() < 0.6),
        drops_out=bool(random.random() < 0.5),
    )


class Planted:
    """A case's samples with its faults planted. Where training labels are wrong, those of every second case's
    validation samples are as often wrong. The test samples' never are.
    """

    def __init__(self, case: Case, dataset: Dataset) -> None:
        random = np.random.default_rng([case.seed, 1])
        self.case = case
        self.scope = ""
        self.true = dataset.labels.copy()
        self.classes = int(self.true.max()) + 1
        by_chance = random.permutation(self.classes)
        self.merged = self._split_classes(by_chance, random) if "split" in case.faults else {}
        self.starved = by_chance[-max(2, self.classes // 5) :] if "starved" in case.faults else by_chance[:0]
        self.pair = int(by_chance[0]), int(by_chance[1])
        given = self._given_labels(dataset, random)

        order = random.permutation(len(given))
        self.slice_share = random.uniform(0.1, LARGEST_SLICE) if "slice" in case.faults else 0
        self._slice_draw = slice_draws(len(given))
        held_out = Samples(order, self.true[order], self._slice_draw[order] < self.slice_share)
        self.validation = held_out.take(slice(VALIDATION))
        if case.seed % 2:
            self.validation = replace(self.validation, labels=given[self.validation.rows])
        self.test = held_out.take(slice(VALIDATION, VALIDATION + TEST))
        rest = order[VALIDATION + TEST :]
        self._pool = Samples(rest, given[rest], self._slice_draw[rest] < self.slice_share / 20)
        is_starved = np.isin(self.true[rest], self.starved)
        self._is_kept = ~is_starved | (random.random(len(rest)) < random.uniform(0.05, 0.2))

    def _split_classes(self, by_chance: np.ndarray, random: np.random.Generator) -> dict[int, int]:
        """Give a random half of some classes a second name. Returns each second name's first."""
        first_names = by_chance[: max(1, self.classes // 15)]
        merged = {self.classes + index: int(first) for index, first in enumerate(first_names)}
        for second, first in merged.items():
            self.true[(self.true == first) & (random.random(len(self.true)) < 0.5)] = second
        self.classes += len(merged)
        return merged

    def _given_labels(self, dataset: Dataset, random: np.random.Generator) -> np.ndarray:
        """CIFAR-10 gets a crowd's labels. Elsewhere a wrong label is a random one, or one of the class's two rivals."""
        draw = random.random(len(self.true))
        if "pair" in self.case.faults:
            return np.where((self.true == self.pair[0]) & (draw < random.uniform(0.3, 0.45)), self.pair[1], self.true)
        if "labels" not in self.case.faults:
            return self.true
        if dataset.crowd.size:
            crowd = dataset.crowd[:, random.integers(dataset.crowd.shape[1])]
            return np.where(crowd != dataset.labels, crowd, self.true)
        rivals = random.integers(self.classes, size=(self.classes, random.choice([2, 50])))
        wrong = rivals[self.true, random.integers(rivals.shape[1], size=len(self.true))]
        return np.where(draw < random.uniform(0.1, 0.4), wrong, self.true)

    def limited_to(self, action: str, classes: set[int]) -> "Planted":
        """The same case, in which only those classes are merged, or else filled up. ``scope`` then names them."""
        limited = copy.copy(self)
        if action == "merge":
            limited.merged = {second: first for second, first in self.merged.items() if {first, second} <= classes}
        else:
            limited.starved = self.starved[np.isin(self.starved, list(classes))]
        if len(limited.merged) + len(limited.starved) < len(self.merged) + len(self.starved):
            limited.scope = "-only-" + "-".join(map(str, limited.merged if action == "merge" else limited.starved))
        return limited

    def training(self, action: str = "none") -> Samples:
        """The training samples after that action."""
        size = 2 * self.case.samples if action == "more_data" else self.case.samples
        is_kept = self._is_kept
        if action == "fill_classes":
            is_kept = is_kept | np.isin(self.true[self._pool.rows], self.starved)
        samples = self._pool.take(np.flatnonzero(is_kept[:size]))
        if action == "fix_labels":
            return replace(samples, labels=self.true[samples.rows])
        if action == "cover_slice":
            return replace(samples, in_slice=self._slice_draw[samples.rows] < self.slice_share)
        if action == "merge":
            return replace(samples, labels=self.merge(samples.labels))
        return samples

    def merge(self, labels: np.ndarray) -> np.ndarray:
        """The labels, with each second name replaced by the first."""
        return np.array([self.merged.get(label, label) for label in range(self.classes)])[labels]

    @property
    def actions(self) -> list[str]:
        """The retrainings that would differ from the training itself."""
        of_fault = {"labels": "fix_labels", "starved": "fill_classes", "split": "merge", "slice": "cover_slice"}
        return ["train_longer", "more_data", *(of_fault[fault] for fault in self.case.faults if fault in of_fault)]
