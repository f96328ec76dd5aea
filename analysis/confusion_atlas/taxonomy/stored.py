"""The taxonomies that a run holds: class vectors and scores, for each request, epoch and source.

A *request* is a hierarchy, a threshold and an embedding. A *source* is the graph that was embedded.
"""

import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import scipy

from confusion_atlas.probing.coactivation import Coactivation
from confusion_atlas.runs import archives
from confusion_atlas.runs.damage import DamagedFile, opened
from confusion_atlas.runs.folder import RunFolder
from confusion_atlas.runs.provenance import Provenance
from confusion_atlas.taxonomy.adequacy import SCORES, ScoreRow
from confusion_atlas.taxonomy.hierarchy import Hierarchy, build_hierarchy
from confusion_atlas.taxonomy.records import Extraction, TaxonomyHeader
from confusion_atlas.values.digests import digest
from confusion_atlas.values.errors import AtlasError

VERSION = 1
"""Raise it with any change to the method, so that stored taxonomies are extracted again."""

SOURCES = ("coactivation", "confusion")
KEY_COLUMNS = ["epoch", "source", "hierarchy", "threshold", "embedding", "metric", "linkage"]
_FOLDER = "taxonomies"
_FILE_NAME = re.compile(r"(?P<request>[0-9a-f]+)-(?P<epoch>\d+)-(?P<source>coactivation|confusion)\.npz")


@dataclass(frozen=True)
class Taxonomy:
    """A stored taxonomy. ``request`` names its ``extraction``. ``scores`` has a row for each way to cluster."""

    path: Path
    request: str
    extraction: Extraction
    epoch: int
    source: str
    scores: list[ScoreRow]

    @cached_property
    def reference(self) -> Hierarchy:
        return build_hierarchy(self.extraction.reference.edges, self.extraction.reference.nodes)

    def vectors(self) -> np.ndarray:
        """The first seed's vector of each class that the reference has."""
        with opened(self.path) as archive:
            return archive["vectors"].reshape(len(self.reference.classes), -1)

    def scores_of(self, metric: str, linkage: str) -> ScoreRow:
        """The row of ``scores`` for that way to cluster."""
        return next(row for row in self.scores if (row["metric"], row["linkage"]) == (metric, linkage))


def request_name(reference: str, threshold: float, embedding: str) -> str:
    """The start of a request's file names. A hierarchy counts by its name, so an edited one replaces the earlier."""
    return digest(reference, threshold, embedding)


def extraction_file(run: RunFolder, request: str) -> Path:
    return run.path / _FOLDER / f"{request}.json"


def taxonomy_file(run: RunFolder, request: str, epoch: int, source: str) -> Path:
    return run.path / _FOLDER / f"{request}-{epoch:06d}-{source}.npz"


def source_digest(run: RunFolder, epoch: int, source: str) -> str | None:
    """The fingerprint of what a taxonomy of that epoch is made from, if the run has that."""
    header = run.headers.get(epoch)
    if header is None or not any(key.epoch == epoch for key in run.records):
        return None
    if source == "confusion":
        return run.records[run.find(epoch)].digest
    if header.checkpoint is None or not run.epoch_file(epoch, "neurons").exists():
        return None
    return header.checkpoint.digest


def coactivation_of(run: RunFolder, epoch: int) -> Coactivation | None:
    """The correlations between the neurons in that epoch, if the run has those of its current weights."""
    weights = source_digest(run, epoch, "coactivation")
    return None if weights is None else archives.read_coactivation(run.epoch_file(epoch, "neurons"), weights)


def _is_current(header: TaxonomyHeader, source_now: str | None) -> bool:
    recorded = Provenance(version=header.version, reads={"source": header.digest})
    return recorded.state(Provenance(version=VERSION, reads={"source": source_now or ""})) == "current"


def stored_taxonomies(run: RunFolder) -> list[Taxonomy]:
    """The taxonomies that are intact and still match the run, by request and then by epoch."""
    taxonomies = []
    extractions: dict[str, Extraction] = {}
    for path in (run.path / _FOLDER).glob("*.npz"):
        name = _FILE_NAME.fullmatch(path.name)
        if name is None:
            continue
        request, epoch, source = name["request"], int(name["epoch"]), name["source"]
        # Within ``opened``, a missing or damaged extraction file counts as damage to the taxonomy too.
        with suppress(DamagedFile), opened(path) as archive:
            if request not in extractions:
                extractions[request] = Extraction.model_validate_json(extraction_file(run, request).read_bytes())
            extraction = extractions[request]
            header = archives.header_of(archive, TaxonomyHeader)
            same_classes = len(extraction.reference.nodes) == len(run.classes)
            if same_classes and _is_current(header, source_digest(run, epoch, source)):
                taxonomies.append(Taxonomy(path, request, extraction, epoch, source, header.scores))
    return sorted(taxonomies, key=_listing_order)


def _listing_order(taxonomy: Taxonomy) -> tuple[str, str, float, int, str]:
    extraction = taxonomy.extraction
    return extraction.reference.name, extraction.embedding, extraction.threshold, taxonomy.epoch, taxonomy.source


def require_taxonomies(run: RunFolder) -> list[Taxonomy]:
    """``stored_taxonomies``, or an error that says how to extract one."""
    taxonomies = stored_taxonomies(run)
    if not taxonomies:
        raise AtlasError(f"The run has no taxonomy yet. Extract one with: confusion-atlas taxonomy {run.path}")
    return taxonomies


def score_table(taxonomies: list[Taxonomy]) -> pd.DataFrame:
    """A row for each taxonomy and way to cluster: the ``KEY_COLUMNS``, and each score with its chance and spread."""
    rows = []
    for taxonomy in taxonomies:
        extraction = taxonomy.extraction
        key = {
            "epoch": taxonomy.epoch,
            "source": taxonomy.source,
            "hierarchy": extraction.reference.name,
            "threshold": extraction.threshold if taxonomy.source == "coactivation" else np.nan,
            "embedding": extraction.embedding,
        }
        rows += [{**key, **scores} for scores in taxonomy.scores]
    columns = list(KEY_COLUMNS)
    for score in [*SCORES, "similarity_correlation"]:
        columns += [score, f"{score}_chance", f"{score}_spread"]
    # The threshold does not enter a taxonomy of confusions, so requests that differ only in it repeat those.
    return pd.DataFrame(rows, columns=columns).drop_duplicates(KEY_COLUMNS, ignore_index=True)


def difference(first: Taxonomy, second: Taxonomy, score: str) -> tuple[float, float, float]:
    """Both means of a score over the ways to cluster, and the p of Student's t-test between them, as in the paper."""
    first_scores = np.array([row[score] for row in first.scores], dtype=float)
    second_scores = np.array([row[score] for row in second.scores], dtype=float)
    p = scipy.stats.ttest_ind(first_scores, second_scores).pvalue
    return float(first_scores.mean()), float(second_scores.mean()), float(p)
