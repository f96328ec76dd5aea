"""What a user asks of a taxonomy."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from confusion_atlas.values.specs import JobSpec


class TaxonomySpec(JobSpec):
    """``out`` is the run. ``epochs`` is empty for all of them."""

    kind: Literal["taxonomy"] = "taxonomy"
    hierarchy: str | None = None
    senses: Path | None = None
    threshold: float = Field(default=0.3, ge=0.1, lt=1)
    embeddings: tuple[Literal["fastrp", "node2vec"], ...] = Field(default=("fastrp",), min_length=1)
    epochs: tuple[int, ...] = ()

    @property
    def subject(self) -> str:
        return f"{', '.join(self.embeddings)} at ρ > {self.threshold:g}, {self.hierarchy or 'the best hierarchy'}"
