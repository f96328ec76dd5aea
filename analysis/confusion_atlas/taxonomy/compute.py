"""``taxonomy``: extracting and scoring the taxonomies that a run still lacks."""

import itertools

import numpy as np
from scipy import sparse

from confusion_atlas.runs.archives import write_archive
from confusion_atlas.runs.files import replacing
from confusion_atlas.runs.folder import RunFolder
from confusion_atlas.runs.writer import lock_of
from confusion_atlas.taxonomy.adequacy import score_all
from confusion_atlas.taxonomy.embeddings import embed
from confusion_atlas.taxonomy.hierarchy import build_hierarchy
from confusion_atlas.taxonomy.records import Extraction, TaxonomyHeader
from confusion_atlas.taxonomy.references import describe, find_reference
from confusion_atlas.taxonomy.spec import TaxonomySpec
from confusion_atlas.taxonomy.stored import (
    SOURCES,
    VERSION,
    coactivation_of,
    request_name,
    source_digest,
    stored_taxonomies,
)
from confusion_atlas.values.errors import AtlasError, unknown
from confusion_atlas.values.reporter import Reporter

SEEDS = {"fastrp": 5, "node2vec": 3}
MOST_CLASSES = 5000


def extract_taxonomies(spec: TaxonomySpec, reporter: Reporter) -> str:
    run = RunFolder(spec.out)
    run.find()
    if len(run.classes) > MOST_CLASSES:
        raise AtlasError(f"The run has {len(run.classes):,} classes, and a taxonomy can have {MOST_CLASSES:,}.")
    if strangers := [epoch for epoch in spec.epochs if epoch not in run.headers]:
        raise unknown("epoch", strangers[0], run.headers)
    reference = find_reference(spec.hierarchy, run.classes, run.manifest.groupings, spec.senses)
    hierarchy = build_hierarchy(reference.edges, reference.nodes)
    for note in describe(reference, run.classes):
        reporter.note(note)

    folder, stored = run.path / "taxonomies", {found.path for found in stored_taxonomies(run)}
    work = list(itertools.product(spec.embeddings, sorted(spec.epochs or run.headers, reverse=True), SOURCES))
    for done, (embedding, epoch, source) in enumerate(work):
        extraction = Extraction(reference=reference, threshold=spec.threshold, embedding=embedding)
        request = request_name(reference.name, spec.threshold, embedding)
        settings, text = folder / f"{request}.json", extraction.model_dump_json().encode()
        if not settings.exists() or settings.read_bytes() != text:
            with lock_of(run.path), replacing(settings) as file:
                for outdated in folder.glob(f"{request}-*.npz"):
                    stored.discard(outdated)
                    outdated.unlink()
                file.write(text)
        path, made_from = folder / f"{request}-{epoch:06d}-{source}.npz", source_digest(run, epoch, source)
        if made_from is None or path in stored:
            continue
        reporter.progress(f"Extracting the {source} taxonomy of epoch {epoch} with {embedding}", done / len(work))
        if graph := _graph(run, epoch, source, spec.threshold):
            nodes = graph[1][hierarchy.classes]
            seeds = [embed(embedding, graph[0], nodes, seed).astype(np.float16) for seed in range(SEEDS[embedding])]
            header = TaxonomyHeader(version=VERSION, digest=made_from, scores=score_all(seeds, hierarchy))
            with lock_of(run.path):
                write_archive(path, header, {"vectors": seeds[0]})
    return f"Scored against {reference.name}. See the scores with: confusion-atlas export {spec.out} --table taxonomy"


def _graph(run: RunFolder, epoch: int, source: str, threshold: float) -> tuple[sparse.csr_matrix, np.ndarray] | None:
    """The graph to embed, and each class's node in it."""
    if source == "confusion":
        adjacency = run.frame(run.find(epoch)).confusions.adjacency
        return (adjacency + adjacency.T).astype(np.float32).tocsr(), np.arange(len(run.classes))
    coactivation = coactivation_of(run, epoch)
    return None if coactivation is None else (coactivation.graph(threshold), coactivation.outputs)
