"""The taxonomies that a run holds: class vectors and scores, for each request, epoch and source."""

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
from confusion_atlas.taxonomy.adequacy import SCORES
from confusion_atlas.taxonomy.hierarchy import Hierarchy, build_hierarchy
from confusion_atlas.taxonomy.records import Extraction, TaxonomyHeader
from confusion_atlas.values.digests import digest
from confusion_atlas.values.errors import AtlasError

VERSION = 1
"""Raise it with any change to the method, so that stored taxonomies are extracted again."""

SOURCES = ("coactivation", "confusion")
KEY_COLUMNS = ["epoch", "source", "hierarchy", "threshold", "embedding", "metric", "linkage"]
_FILE = re.compile(r"([0-9a-f]+)-(\d+)-(coactivation|confusion)\.npz")


@dataclass(frozen=True)
class Taxonomy:
    """``request`` fingerprints the ``extraction``. ``scores`` has a row for each clustering configuration."""

    path: Path
    request: str
    extraction: Extraction
    epoch: int
    source: str
    scores: list[dict[str, str | float | None]]

    @cached_property
    def reference(self) -> Hierarchy:
        return build_hierarchy(self.extraction.reference.edges, self.extraction.reference.nodes)

    def vectors(self) -> np.ndarray:
        """The first seed's, one for each class that the reference has."""
        with opened(self.path) as archive:
            return archive["vectors"].reshape(len(self.reference.classes), -1)


def request_name(reference: str, threshold: float, embedding: str) -> str:
    """A hierarchy that was edited takes the place of the earlier one of its name."""
    return digest(reference, threshold, embedding)


def source_digest(run: RunFolder, epoch: int, source: str) -> str | None:
    """The fingerprint of what a taxonomy of that epoch is made from, if the run has that."""
    header = run.headers.get(epoch)
    if header is None or not any(key.epoch == epoch for key in run.records):
        return None
    if source == "confusion":
        return run.records[run.find(epoch)].digest
    return header.checkpoint.digest if header.checkpoint and run.epoch_file(epoch, "neurons").exists() else None


def coactivation_of(run: RunFolder, epoch: int) -> Coactivation | None:
    weights = source_digest(run, epoch, "coactivation")
    return None if weights is None else archives.read_coactivation(run.epoch_file(epoch, "neurons"), weights)


def _is_current(header: TaxonomyHeader, source_now: str | None) -> bool:
    recorded = Provenance(version=header.version, reads={"source": header.digest})
    return recorded.state(Provenance(version=VERSION, reads={"source": source_now or ""})) == "current"


def stored_taxonomies(run: RunFolder) -> list[Taxonomy]:
    """Those that are intact and still match the run, by request and then by epoch."""
    found, extractions = [], {}
    for path in (run.path / "taxonomies").glob("*.npz"):
        if name := _FILE.fullmatch(path.name):
            request, epoch, source = name[1], int(name[2]), name[3]
            with suppress(DamagedFile), opened(path) as archive:
                if request not in extractions:
                    extractions[request] = Extraction.model_validate_json(
                        path.with_name(f"{request}.json").read_bytes()
                    )
                header = archives.header_of(archive, TaxonomyHeader)
                same_classes = len(extractions[request].reference.nodes) == len(run.classes)
                if same_classes and _is_current(header, source_digest(run, epoch, source)):
                    found.append(Taxonomy(path, request, extractions[request], epoch, source, header.scores))
    return sorted(
        found,
        key=lambda t: (
            t.extraction.reference.name,
            t.extraction.embedding,
            t.extraction.threshold,
            t.epoch,
            t.source,
        ),
    )


def score_table(taxonomies: list[Taxonomy]) -> pd.DataFrame:
    rows = [
        {
            "epoch": found.epoch,
            "source": found.source,
            "hierarchy": found.extraction.reference.name,
            "threshold": found.extraction.threshold if found.source == "coactivation" else np.nan,
            "embedding": found.extraction.embedding,
            **scores,
        }
        for found in taxonomies
        for scores in found.scores
    ]
    names = [score + end for score in [*SCORES, "similarity_correlation"] for end in ("", "_chance", "_spread")]
    return pd.DataFrame(rows, columns=KEY_COLUMNS + names).drop_duplicates(KEY_COLUMNS, ignore_index=True)


def require_taxonomies(run: RunFolder) -> list[Taxonomy]:
    if not (found := stored_taxonomies(run)):
        raise AtlasError(f"The run has no taxonomy yet. Extract one with: confusion-atlas taxonomy {run.path}")
    return found


def difference(first: Taxonomy, second: Taxonomy, score: str) -> tuple[float, float, float]:
    """Both means over the clustering configurations, and the p of Student's t-test between them."""
    ours, theirs = (np.array([row[score] for row in found.scores], dtype=float) for found in (first, second))
    return float(ours.mean()), float(theirs.mean()), float(scipy.stats.ttest_ind(ours, theirs).pvalue)
