"""Time and memory at the large end: python benchmarks/scale.py [import scores statistics embeddings taxonomy memory]

The inputs are generated, since only their size matters.
"""

import multiprocessing
import resource
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.csv
from scipy.special import softmax

from measure import Result, apart, run_parts, timed


def predictions(classes: int, each: int, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """70% right; most errors stay within blocks of 25 classes."""
    random, true = np.random.default_rng(seed), np.repeat(np.arange(classes), each)
    draw, near = random.random(len(true)), true // 25 * 25 + (true + random.geometric(0.3, len(true))) % 25
    return true, np.where(draw < 0.7, true, np.where(draw < 0.95, near, random.integers(0, classes, len(true))))


def _imported(file: Path) -> Result:
    """Three times through the command, start-up included, in turns with pandas merely reading the file."""
    command = [sys.executable, "-m", "confusion_atlas_app", "import", file, "--out"]
    reader = [sys.executable, "-c", f"import pandas; pandas.read_{file.suffix[1:]}({str(file)!r})"]
    result: Result = {"MB": file.stat().st_size / 1e6}
    for turn in range(3):
        for name, line in (("the command", [*command, f"{file}-{turn}"]), ("pandas alone", reader)):
            with timed(once := {}):
                subprocess.run(line, check=True, capture_output=True)
            result.setdefault(name, []).append(once["seconds"])
            result.setdefault("the command's peak GB", resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e6)
    return result


def _write_rows(folder: Path) -> None:
    true, predicted = (np.char.add("class_", part.astype(str)) for part in predictions(1000, 1000))
    rows, random = pd.DataFrame({"true": true, "predicted": predicted}), np.random.default_rng(0)
    rows.to_csv(folder / "labels.csv", index=False)
    more = {"confidence": random.random(len(rows)).round(4), "camera": random.choice(["north", "south"], len(rows))}
    rows.assign(id=[f"images/{row}.jpg" for row in rows.index], **more).to_csv(folder / "samples.csv", index=False)


def _write_scores(folder: Path) -> None:
    true, predicted = predictions(1000, 50)
    logits = np.random.default_rng(0).standard_normal((len(true), 1000), np.float32)
    logits[np.arange(len(true)), predicted] += 8
    table = pd.DataFrame(softmax(logits, 1)).add_prefix("p_class_")
    table.insert(0, "label", np.char.add("class_", true.astype(str)))
    table.to_parquet(folder / "scores.parquet")
    pyarrow.csv.write_csv(pyarrow.table(table), folder / "scores.csv")


def _import_each(write: Callable[[Path], None], folder: Path) -> Result:
    # A child's peak memory starts at its parent's, so the files are written in a process of their own.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        pool.submit(write, folder).result()
    files = sorted(folder.iterdir())
    for file in files:
        apart(file.name, _imported, file)
    return {"files": len(files)}


def import_(folder: Path) -> Result:
    """A million rows of 1,000 classes: the labels alone, and with an id, a confidence and a column of metadata."""
    return _import_each(_write_rows, folder)


def scores(folder: Path) -> Result:
    """50,000 samples with a probability for each of 1,000 classes."""
    return _import_each(_write_scores, folder)


def statistics(folder: Path) -> Result:
    """One frame's chance levels, stabilities and edge tests."""
    from confusion_atlas import from_predictions
    from confusion_atlas.graphs.significance import edge_tests
    from confusion_atlas.views.statistics import chances, stabilities
    from confusion_atlas.views.viewed_run import ViewedRun

    result: Result = {}
    for classes, each in ((100, 100), (1000, 50)):
        with timed(result, f"{classes} classes, the graph"):
            run = ViewedRun(from_predictions(*predictions(classes, each), folder / str(classes)).path)
        with timed(result, f"{classes} classes, its statistics"):
            (
                chances(run, run.deepest_probe()),
                stabilities(run, run.deepest_probe()),
                edge_tests(run.confusions(run.deepest_probe())),
            )
    return result


def taxonomy(folder: Path) -> Result:
    """25,000 neurons, 10,000 samples and 1,000 classes, from activations to scores."""
    from confusion_atlas.probing.coactivation import correlate
    from confusion_atlas.taxonomy.adequacy import score_all
    from confusion_atlas.taxonomy.compute import SEEDS
    from confusion_atlas.taxonomy.embeddings import embed
    from confusion_atlas.taxonomy.hierarchy import build_hierarchy
    from confusion_atlas.taxonomy.references import find_reference

    random, result = np.random.default_rng(0), {}
    factors = random.standard_normal((10_000, 24), np.float32)
    layers = {f"layer{at}": factors @ random.standard_normal((24, 1000), np.float32) for at in range(25)}
    with timed(result), timed(result, "correlating"):
        coactivation = correlate(layers)
    with timed(result):
        reference = find_reference("imagenet", list(map(str, range(1000))), {}, None)
        graph = coactivation.graph(0.3)
        seeds = [embed("fastrp", graph, coactivation.outputs, seed) for seed in range(SEEDS["fastrp"])]
        score_all(seeds, build_hierarchy(reference.edges, reference.nodes))
    return {**result, "edges": graph.nnz // 2}


def embeddings(folder: Path) -> Result:
    """One epoch's taxonomies of the bundled CNN, whose 580 neurons are as many as a four-stage ResNet's of width 32."""
    import shutil

    from confusion_atlas.runs.bundled import bundled
    from confusion_atlas.taxonomy.compute import extract_taxonomies
    from confusion_atlas.taxonomy.spec import TaxonomySpec
    from confusion_atlas.values.reporter import Reporter

    result: Result = {}
    run = shutil.copytree(
        bundled("runs", "cifar100-convnet"), folder / "run", ignore=shutil.ignore_patterns("taxonomies")
    )
    for embedding in ("fastrp", "node2vec"):
        with timed(result, embedding):
            extract_taxonomies(TaxonomySpec(out=run, embeddings=(embedding,), epochs=(12,)), Reporter())
    return result


def memory(folder: Path) -> Result:
    """500,000 samples and 1,000 classes, with 2 GB of features and a budget that makes them spill."""
    import torch

    from confusion_atlas import analyze

    class Samples(torch.utils.data.Dataset):
        def __init__(self, count: int) -> None:
            self.labels = torch.arange(count) % 1000
            self.inputs = centres[self.labels] + torch.randn(count, 32)

        def __len__(self) -> int:
            return len(self.labels)

        def __getitem__(self, row: int) -> tuple[torch.Tensor, torch.Tensor]:
            return self.inputs[row], self.labels[row]

    torch.manual_seed(0)
    centres, result = torch.randn(1000, 32), {}
    widths = (32, 256, 256, 256, 256, 1000)
    model = torch.nn.Sequential(*(torch.nn.Linear(*pair) for pair in pairwise(widths)))
    with timed(result):
        run = analyze(
            model,
            None,
            Samples(450_000),
            folder / "run",
            val=Samples(50_000),
            layers=list("0123"),
            lambdas=[1],
            memory_gb=1.5,
        )
    return {**result, "passes": run.table("probes")["passes"].tolist()[::2]}


if __name__ == "__main__":
    run_parts([import_, scores, statistics, embeddings, taxonomy, memory])
