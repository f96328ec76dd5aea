"""The JSON parts of a stored taxonomy, as docs/run-format.md describes them."""

from confusion_atlas.runs.records import Record


class Reference(Record):
    """A hierarchy as (child, parent) edges, and each class's node in it."""

    name: str
    edges: list[tuple[str, str]]
    nodes: list[str | None]


class Extraction(Record):
    reference: Reference
    threshold: float
    embedding: str


class TaxonomyHeader(Record):
    """``digest`` is that of the weights or the frame that the taxonomy was made from, by that ``version``."""

    version: int = 1
    digest: str
    scores: list[dict[str, str | float | None]]
