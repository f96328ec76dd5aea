"""What a user asks of a taxonomy."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from confusion_atlas.values.specs import JobSpec


class TaxonomySpec(JobSpec):
    """A request for taxonomies of the run ``out``. ``epochs`` is empty for all of them.

    Two neurons are linked where their correlation exceeds ``threshold``. Its default is the paper's.
    """

    kind: Literal["taxonomy"] = "taxonomy"
    hierarchy: str | None = None
    senses: Path | None = None
    threshold: float = Field(default=0.3, ge=0.1, lt=1)
    embeddings: tuple[Literal["fastrp", "node2vec"], ...] = Field(default=("fastrp",), min_length=1)
    epochs: tuple[int, ...] = ()

    @property
    def subject(self) -> str:
        return f"{', '.join(self.embeddings)} at ρ > {self.threshold:g}, {self.hierarchy or 'the best hierarchy'}"
