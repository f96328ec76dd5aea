"""The taxonomy, as the registry of analyses knows it."""

import pandas as pd

from confusion_atlas.taxonomy.spec import TaxonomySpec
from confusion_atlas.taxonomy.stored import require_taxonomies, score_table
from confusion_atlas.values.frames import FrameKey
from confusion_atlas.values.reporter import Reporter
from confusion_atlas.views.declarations import RequestedAnalysis
from confusion_atlas.views.viewed_run import ViewedRun


def _extract(spec: TaxonomySpec, reporter: Reporter) -> str:
    from confusion_atlas.taxonomy.compute import extract_taxonomies  # slow to import, and only a job needs it

    return extract_taxonomies(spec, reporter)


def _scores(run: ViewedRun, keys: list[FrameKey]) -> pd.DataFrame:
    """The ``taxonomy`` table. A taxonomy belongs to an epoch and not to a frame, so ``keys`` do not narrow it."""
    return score_table(require_taxonomies(run))


TAXONOMY_ANALYSIS = RequestedAnalysis(
    name="taxonomy", verb="Extracting a taxonomy of", spec=TaxonomySpec, job=_extract, tables={"taxonomy": _scores}
)
