"""The two forms in which a derived result is stored: JSON, and a NumPy archive. Each holds its provenance too."""

import io
import json
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar

import numpy as np
from pydantic import BaseModel

from confusion_atlas.runs.damage import FAULTS, checked_archive
from confusion_atlas.runs.provenance import Provenance

Result = TypeVar("Result")
Model = TypeVar("Model", bound=BaseModel)


class ResultFile(Protocol[Result]):
    """Turns a result and its provenance into a file's content, and back."""

    @property
    def suffix(self) -> str: ...

    def encode(self, result: Result, provenance: Provenance) -> bytes: ...

    def decode(self, content: bytes) -> tuple[Result, Provenance] | None:
        """``None`` if the content is damaged or records no provenance."""


@dataclass(frozen=True)
class JsonFile(Generic[Model]):
    """For a result that is a pydantic model."""

    model: type[Model]
    suffix: str = ".json"

    def encode(self, result: Model, provenance: Provenance) -> bytes:
        fields = result.model_dump(mode="json", exclude_defaults=True)
        return json.dumps({**fields, "provenance": provenance.model_dump()}, separators=(",", ":")).encode()

    def decode(self, content: bytes) -> tuple[Model, Provenance] | None:
        try:
            fields = json.loads(content)
            provenance = Provenance.model_validate(fields.pop("provenance"))
            return self.model.model_validate(fields), provenance
        except (*FAULTS, AttributeError):
            return None


@dataclass(frozen=True)
class ArrayFile(Generic[Result]):
    """For a result that is a dataclass of arrays. Its other fields go into the archive's JSON header."""

    dataclass: type[Result]
    suffix: str = ".npz"

    def encode(self, result: Result, provenance: Provenance) -> bytes:
        values = {name: getattr(result, name) for name in self.dataclass.__annotations__}
        arrays = {name: value for name, value in values.items() if isinstance(value, np.ndarray)}
        header = {name: value for name, value in values.items() if name not in arrays}
        header_bytes = json.dumps({**header, "provenance": provenance.model_dump()}).encode()
        buffer = io.BytesIO()
        members: dict[str, Any] = {"header": np.frombuffer(header_bytes, np.uint8), **arrays}
        np.savez(buffer, **members)
        return buffer.getvalue()

    def decode(self, content: bytes) -> tuple[Result, Provenance] | None:
        try:
            with checked_archive(io.BytesIO(content), len(content)) as archive:
                arrays = {name: archive[name] for name in archive}
            header = json.loads(arrays.pop("header").tobytes())
            provenance = Provenance.model_validate(header.pop("provenance"))
            return self.dataclass(**header, **arrays), provenance
        except (OSError, *FAULTS):
            return None
