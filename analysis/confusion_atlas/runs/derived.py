"""Results that are computed from a run and kept with it, and the one rule for whether such a result is current."""

import base64
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Generic, TypeVar
from weakref import WeakKeyDictionary

from confusion_atlas.runs.caches import forget, keep, recall
from confusion_atlas.runs.fingerprints import Fingerprints
from confusion_atlas.runs.folder import RunFolder
from confusion_atlas.runs.provenance import Provenance, State
from confusion_atlas.runs.result_files import ResultFile
from confusion_atlas.runs.writer import RESULTS_STEM, write_file
from confusion_atlas.values.digests import digest
from confusion_atlas.values.errors import AtlasError

Result = TypeVar("Result")


@dataclass(frozen=True)
class _Loaded(Generic[Result]):
    """What was found for one opened run. ``cache_stamp`` tells which cached result, if any, was there then."""

    cache_stamp: str | None
    result: Result | None = None
    state: State = "stale"
    stamp: str | None = None


@dataclass(frozen=True, eq=False)
class Derived(Generic[Result]):
    """One kind of result, stored as ``<name>/results`` in the run, or in the cache where the run is read-only.

    ``reads`` fingerprints all that the method reads. Raise ``version`` with any change to the method.
    ``obstacle`` says why a run can have no such result, if it cannot.
    """

    name: str
    version: int
    reads: Callable[[RunFolder], Fingerprints]
    file: ResultFile[Result]
    obstacle: Callable[[RunFolder], str | None] = lambda run: None
    _loaded: WeakKeyDictionary[RunFolder, _Loaded[Result]] = field(default_factory=WeakKeyDictionary, init=False)

    def latest(self, run: RunFolder) -> Result | None:
        """The stored result, unless anything that it read has changed. The run may have gained epochs since."""
        return self._load(run).result

    def current(self, run: RunFolder) -> Result | None:
        """The stored result, if computing it again would read exactly the same."""
        loaded = self._load(run)
        return loaded.result if loaded.state == "current" else None

    def require(self, run: RunFolder) -> Result:
        """The current result. Without one, the error says why there is none."""
        result = self.current(run)
        if result is None:
            raise AtlasError(self.obstacle(run) or f"The run {run.path.name} has no current result of the {self.name}.")
        return result

    def is_due(self, run: RunFolder) -> bool:
        """Whether the run can have a current result, and has none."""
        return bool(run.records) and self.obstacle(run) is None and self.current(run) is None

    def stamp(self, run: RunFolder) -> str | None:
        """A fingerprint of what ``latest`` returns, for the keys of caches."""
        return self._load(run).stamp

    def store(self, run: RunFolder, result: Result, provenance: Provenance) -> None:
        """Keep a result. Its ``provenance`` must have been taken before it was computed."""
        content = self.file.encode(result, provenance)
        try:
            write_file(self._path(run), content, run.path)
        except OSError:
            keep(self._cache_key(run, "content"), base64.b64encode(content).decode())
            keep(self._cache_key(run, "stamp"), digest(content))
        else:
            forget(self._cache_key(run, "stamp"))
        self._loaded.pop(run, None)

    def provenance(self, run: RunFolder) -> Provenance:
        """What a result would record if it were computed now."""
        return Provenance(version=self.version, reads=self.reads(run))

    def _path(self, run: RunFolder) -> Path:
        return run.path / self.name / f"{RESULTS_STEM}{self.file.suffix}"

    def _cache_key(self, run: RunFolder, part: str) -> list[str]:
        return ["derived result", self.name, str(run.path.resolve()), part]

    def _load(self, run: RunFolder) -> _Loaded[Result]:
        cache_stamp = recall(self._cache_key(run, "stamp"))
        loaded = self._loaded.get(run)
        if loaded is None or loaded.cache_stamp != cache_stamp:
            loaded = self._loaded[run] = self._read(run, cache_stamp)
        return loaded

    def _read(self, run: RunFolder, cache_stamp: str | None) -> _Loaded[Result]:
        """The better of the cached result and the run's. A damaged one counts as none, since it can be made again."""
        contents = []
        if cache_stamp and (cached := recall(self._cache_key(run, "content"))):
            contents.append(base64.b64decode(cached))
        with suppress(OSError):
            contents.append(self._path(run).read_bytes())
        best = _Loaded[Result](cache_stamp)
        for content in contents:
            decoded = self.file.decode(content)
            if decoded is None or not run.records or self.obstacle(run):
                continue
            result, recorded = decoded
            state = recorded.state(self.provenance(run))
            if state == "current":
                return _Loaded(cache_stamp, result, state, digest(content))
            if state == "outgrown" and best.result is None:
                best = _Loaded(cache_stamp, result, state, digest(content))
        return best
