"""``taxonomy``: extracting and scoring the taxonomies that a run still lacks."""

import itertools
from pathlib import Path

import numpy as np
from scipy import sparse

from confusion_atlas.runs.archives import write_archive
from confusion_atlas.runs.files import replacing
from confusion_atlas.runs.folder import RunFolder
from confusion_atlas.runs.writer import lock_of
from confusion_atlas.taxonomy.adequacy import score_all
from confusion_atlas.taxonomy.embeddings import embed
from confusion_atlas.taxonomy.hierarchy import Hierarchy, build_hierarchy
from confusion_atlas.taxonomy.records import Extraction, TaxonomyHeader
from confusion_atlas.taxonomy.references import describe, find_reference
from confusion_atlas.taxonomy.spec import TaxonomySpec
from confusion_atlas.taxonomy.stored import (
    SOURCES,
    VERSION,
    coactivation_of,
    extraction_file,
    request_name,
    source_digest,
    stored_taxonomies,
    taxonomy_file,
)
from confusion_atlas.values.errors import AtlasError, unknown
from confusion_atlas.values.reporter import Reporter

SEEDS = {"fastrp": 5, "node2vec": 3}
"""How often each method embeds a graph, to show the scores' spread. node2vec is some ten times slower."""
MAX_CLASSES = 5000
"""Clustering and assigning types take memory in the square of the classes, and are done for every shuffle."""


def extract_taxonomies(spec: TaxonomySpec, reporter: Reporter) -> str:
    """Store each taxonomy that ``spec`` asks for and the run lacks, the newest epoch first. Returns a sentence."""
    run = RunFolder(spec.out)
    _check_request(run, spec)
    reference = find_reference(spec.hierarchy, run.classes, run.manifest.groupings, spec.senses)
    hierarchy = build_hierarchy(reference.edges, reference.nodes)
    for note in describe(reference, run.classes):
        reporter.note(note)

    for embedding in spec.embeddings:
        _store_extraction(run, Extraction(reference=reference, threshold=spec.threshold, embedding=embedding))
    current = {taxonomy.path for taxonomy in stored_taxonomies(run)}
    epochs = sorted(spec.epochs or run.headers, reverse=True)
    tasks = list(itertools.product(spec.embeddings, epochs, SOURCES))
    for done, (embedding, epoch, source) in enumerate(tasks):
        path = taxonomy_file(run, request_name(reference.name, spec.threshold, embedding), epoch, source)
        made_from = source_digest(run, epoch, source)
        if made_from is None or path in current:
            continue
        reporter.progress(f"Extracting the {source} taxonomy of epoch {epoch} with {embedding}", done / len(tasks))
        graph_and_nodes = _source_graph(run, epoch, source, spec.threshold)
        if graph_and_nodes is not None:
            graph, class_nodes = graph_and_nodes
            seeds = _class_vectors(embedding, graph, class_nodes[hierarchy.classes])
            _store_taxonomy(run, path, made_from, seeds, hierarchy)
    return f"Scored against {reference.name}. See the scores with: confusion-atlas export {spec.out} --table taxonomy"


def _check_request(run: RunFolder, spec: TaxonomySpec) -> None:
    run.find()  # which refuses a run without frames
    if len(run.classes) > MAX_CLASSES:
        raise AtlasError(f"The run has {len(run.classes):,} classes, and a taxonomy can have {MAX_CLASSES:,}.")
    for epoch in spec.epochs:
        if epoch not in run.headers:
            raise unknown("epoch", epoch, run.headers)


def _store_extraction(run: RunFolder, extraction: Extraction) -> None:
    """Store a request's settings. If its hierarchy was edited, the taxonomies that were scored against it go."""
    request = request_name(extraction.reference.name, extraction.threshold, extraction.embedding)
    path = extraction_file(run, request)
    content = extraction.model_dump_json().encode()
    if path.exists() and path.read_bytes() == content:
        return
    with lock_of(run.path), replacing(path) as file:
        for outdated in path.parent.glob(f"{request}-*.npz"):
            outdated.unlink()
        file.write(content)


def _source_graph(
    run: RunFolder, epoch: int, source: str, threshold: float
) -> tuple[sparse.csr_matrix, np.ndarray] | None:
    """The symmetric graph to embed, and each class's node in it. ``None`` if the run cannot give that graph."""
    if source == "confusion":
        adjacency = run.frame(run.find(epoch)).confusions.adjacency
        return (adjacency + adjacency.T).astype(np.float32).tocsr(), np.arange(len(run.classes))
    coactivation = coactivation_of(run, epoch)
    if coactivation is None:
        return None
    return coactivation.graph(threshold), coactivation.outputs


def _class_vectors(embedding: str, graph: sparse.csr_matrix, nodes: np.ndarray) -> list[np.ndarray]:
    """Each seed's vectors, rounded as they are stored, so that the tree which is shown is one that was scored."""
    return [embed(embedding, graph, nodes, seed).astype(np.float16) for seed in range(SEEDS[embedding])]


def _store_taxonomy(run: RunFolder, path: Path, made_from: str, seeds: list[np.ndarray], hierarchy: Hierarchy) -> None:
    """Store the scores of all seeds, and the vectors of the first."""
    header = TaxonomyHeader(version=VERSION, digest=made_from, scores=score_all(seeds, hierarchy))
    with lock_of(run.path):
        write_archive(path, header, {"vectors": seeds[0]})
