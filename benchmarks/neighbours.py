"""The audit's approximate neighbours beside faiss's HNSW, which has to be installed.

python benchmarks/neighbours.py RUN

The points are the run's newest stored features. Recall is against the exact search, on 1,000 of them.
The times are the processor's.
"""

import sys
import time
from pathlib import Path

import faiss
import numpy as np
from sklearn.neighbors import NearestNeighbors

from confusion_atlas.audit.methods.discriminant import Block
from confusion_atlas.audit.methods.inverted_index import approximate_neighbours
from confusion_atlas.audit.methods.neighbours import NEIGHBOURS, search_space
from confusion_atlas.runs.features import read_compact_features
from measure import report


def hnsw(points: np.ndarray, queries: np.ndarray, count: int) -> np.ndarray:
    index = faiss.IndexHNSWSQ(points.shape[1], faiss.ScalarQuantizer.QT_fp16, 16)
    index.hnsw.efConstruction = index.hnsw.efSearch = 32
    index.add(points)
    return index.search(queries, count)[1]


if __name__ == "__main__":
    layers = read_compact_features(max(Path(sys.argv[1], "features").glob("*.npz"))).values()
    points = search_space([Block(np.concatenate(list(layer.codes.values())), layer.scale) for layer in layers])
    judged = np.random.default_rng(0).choice(len(points), 1000, replace=False)
    exact = NearestNeighbors(algorithm="brute").fit(points).kneighbors(points[judged], NEIGHBOURS + 1)[1][:, 1:]
    for search in (approximate_neighbours, hnsw):
        start = time.process_time()
        neighbours = search(points, points, NEIGHBOURS + 1)
        seconds = time.process_time() - start
        is_found = (exact[:, :, None] == neighbours[judged, None]).any(2)
        recalls = {"recall": float(is_found.mean()), "of the nearest": float(is_found[:, 0].mean())}
        report(search.__name__, {"points": len(points), "seconds": seconds, **recalls})
