"""How often the causes are right: python benchmarks/causes.py --data FOLDER --images CIFAR100 --work FOLDER PART...

FOLDER has banking77/ and cifar100-groups.csv. The method was tuned on --side development alone.
"""

import argparse
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd

from confusion_atlas.causes.results import TESTED_CAUSES
from confusion_atlas.runs.folder import RunFolder
from faults import plants, runs
from faults.bench import Bench
from faults.coverage import remedies
from faults.plants import Fault, Trial
from faults.starved import subgroups

FEWEST_ERRORS = 5


def edge_of(run: RunFolder, fault: Fault) -> tuple[int, int]:
    """The direction with the higher rate, or the first class's commonest mistake."""
    rates, first = run.frame(run.find()).confusions.adjacency.toarray(), run.classes.index(fault.first)
    if fault.second is None:
        return first, int((rates[first] - (np.arange(len(rates)) == first)).argmax())
    second = run.classes.index(fault.second)
    return (first, second) if fault.kind == "slice" or rates[first, second] >= rates[second, first] else (second, first)


def judged(trial: Trial, path: Path) -> list[dict[str, object]]:
    run = RunFolder(path)
    edges = [edge_of(run, fault) for fault in trial.faults]
    causes, rows = runs.causes_of(path, edges), []
    for fault, edge in zip(trial.faults, edges, strict=True):
        found, names = causes.of(*edge), " → ".join(run.classes[index] for index in edge)
        rows.append(
            {"pool": trial.pool.name, **asdict(fault), "edge": names, "errors": found.errors, "found": found.cause}
        )
    return rows


def print_matrix(title: str, table: pd.DataFrame) -> None:
    right = table["kind"] == table["found"]
    matrix = pd.crosstab(table["kind"], table["found"])
    matrix = matrix.reindex(list(TESTED_CAUSES), columns=[*TESTED_CAUSES, "unknown"], fill_value=0)
    print(f"\n{title}: {right.sum()} of {len(table)} right ({right.mean():.1%})")
    print(matrix.assign(right=right.groupby(table["kind"]).mean().round(2)).to_string(), flush=True)


def report(title: str, rows: list[dict[str, object]], file: Path) -> None:
    table = pd.DataFrame(rows)
    table.to_csv(file)
    print_matrix(f"{title}, all faults", table)
    print_matrix(f"{title}, faults whose confusion has {FEWEST_ERRORS} errors", table[table["errors"] >= FEWEST_ERRORS])
    for by in (table["pool"], [table["kind"], table["strength"]]):
        print((table["kind"] == table["found"]).groupby(by).agg(["sum", "size"]).to_string())


def faults(bench: Bench) -> None:
    trials = ((plants.planted(pool, seed), seed) for pool in bench.pools for seed in bench.seeds)
    rows = [row for trial, seed in trials for row in judged(trial, bench.headed("planted", trial, seed))]
    report("Heads", rows, bench.folder("faults.csv"))


def networks(bench: Bench) -> None:
    trials = ((plants.planted(bench.cifar, seed, erasable=False), seed) for seed in bench.seeds)
    rows = [row for trial, seed in trials for row in judged(trial, bench.trained("planted", trial, seed))]
    report("Networks", rows, bench.folder("networks.csv"))


def null(bench: Bench) -> None:
    """Pairs whose errors are only noise, and real pairs in which nothing was planted."""
    for name in ("noise", "clean"):
        for pool in bench.pools:
            paths = [bench.headed(name, plants.unplanted(pool, seed), seed) for seed in bench.seeds]
            found = [own for path in paths for own in runs.causes_of(path, []).diagnoses if own.errors >= FEWEST_ERRORS]
            causes = pd.Series([own.cause for own in found])
            share = np.mean(causes != "unknown")
            print(
                f"{name}, {pool.name}: {share:.1%} of {len(causes)} pairs", causes.value_counts().to_dict(), flush=True
            )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (faults, networks, null, subgroups, remedies)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    for option in ("--data", "--images", "--work"):
        parser.add_argument(option, type=Path, required=True)
    parser.add_argument("--side", choices=("development", "held-out"), default="held-out")
    parser.add_argument("--seeds", type=int, nargs=2, default=(500, 512), metavar=("FIRST", "END"))
    given = parser.parse_args()
    bench = Bench(given.data, given.images, given.work, given.side, range(*given.seeds))
    for part in given.parts:
        parts[part](bench)
