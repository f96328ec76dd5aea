"""Our Louvain beside scikit-network's, which has to be installed: python benchmarks/communities.py [RUN ...]

Each takes the best of ten searches of a graph. The graphs are frames of the given runs, and generated errors.
The times are the processor's.
"""

import sys
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy import sparse
from sknetwork.clustering import Louvain

from confusion_atlas.graphs.communities import LOUVAIN_SEEDS, find_communities
from confusion_atlas.graphs.louvain import TOLERANCE
from confusion_atlas.graphs.metrics import modularity
from confusion_atlas.runs.folder import RunFolder
from confusion_atlas.values.frames import Confusions
from measure import report

FRAMES_OF_A_RUN = 10


def generated(classes: int, share_in_group: float) -> sparse.csr_matrix:
    """Ten errors a class, of which that share stay within a group of 20 classes."""
    random = np.random.default_rng(classes)
    true = np.repeat(np.arange(classes), 10)
    in_group = true // 20 * 20 + random.integers(0, 20, len(true))
    predicted = np.where(random.random(len(true)) < share_in_group, in_group, random.integers(0, classes, len(true)))
    return Confusions.of(classes, true, predicted).adjacency


def cases() -> Iterator[tuple[str, list[sparse.csr_matrix]]]:
    for path in map(Path, sys.argv[1:]):
        run = RunFolder(path)
        keys = list(run.records)
        yield path.name, [run.frame(key).confusions.adjacency for key in keys[:: len(keys) // FRAMES_OF_A_RUN + 1]]
    for classes, share_in_group in ((1000, 0), (3000, 0.5), (10_000, 0.5)):
        yield f"{classes:,} classes, {share_in_group:.0%} in groups", [generated(classes, share_in_group)]


def ours(graph: sparse.csr_matrix) -> float | None:
    return modularity(graph, find_communities(graph))


def theirs(graph: sparse.csr_matrix) -> float | None:
    settings = {"shuffle_nodes": True, "random_state": 0, "return_probs": False, "return_aggregate": False}
    search = Louvain(1, "dugue", TOLERANCE, TOLERANCE, **settings)
    return max(modularity(graph, search.fit_predict(graph)) or 0 for _ in range(LOUVAIN_SEEDS))


if __name__ == "__main__":
    for name, graphs in cases():
        result = {}
        for contender in (ours, theirs):
            start = time.process_time()
            result[f"{contender.__name__}, modularity"] = float(np.mean([contender(graph) for graph in graphs]))
            result[f"{contender.__name__}, seconds"] = (time.process_time() - start) / len(graphs)
        report(name, result)
