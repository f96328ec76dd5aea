"""The JSON parts of a stored taxonomy, as docs/run-format.md describes them."""

from confusion_atlas.runs.records import Record


class Reference(Record):
    """A hierarchy as (child, parent) edges, and each class's node in it."""

    name: str
    edges: list[tuple[str, str]]
    nodes: list[str | None]


class Extraction(Record):
    """The settings that the taxonomies of one request share. ``threshold`` is the least correlation of an edge."""

    reference: Reference
    threshold: float
    embedding: str


class TaxonomyHeader(Record):
    """A taxonomy's scores, with the ``version`` of the method and the ``digest`` of the weights or frame it read."""

    version: int = 1
    digest: str
    scores: list[dict[str, str | float | None]]
