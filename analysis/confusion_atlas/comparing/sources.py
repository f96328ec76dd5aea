"""What a user names as the two sides of a comparison: runs, folders of seeds or files, each with a choice of frame."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from confusion_atlas.comparing.sides import Side, distinguishing_words
from confusion_atlas.importers.class_files import natural_order
from confusion_atlas.importers.files import read_files
from confusion_atlas.importers.imported import Imported
from confusion_atlas.runs.folder import RunFolder, is_run
from confusion_atlas.runs.resolver import FrameResolver
from confusion_atlas.runs.samples import has_own_ids
from confusion_atlas.runs.splits import guess_roles, held_out_rank, is_trained_on, undecided_splits
from confusion_atlas.values import names
from confusion_atlas.values.errors import AtlasError, listing, unknown
from confusion_atlas.values.frames import FrameKey

_FIELD_TYPES = {"epoch": int, "layer": str, "lambda": float, "split": str, "seed": int}

Choice = dict[str, Any]
"""The values that were named after the ``@``, by field."""


class Request(NamedTuple):
    """One seed of one side, as the user named it."""

    path: Path
    choice: Choice


class Source:
    """A run, or what a file holds. ``columns`` names the column of each role in a file."""

    def __init__(self, path: Path, name: str, columns: Mapping[str, str] | None = None) -> None:
        if not path.exists():
            raise AtlasError(f"{path} does not exist. Give a run, a folder of runs or a file of predictions.")
        self.path = path.resolve()
        self.name = name
        self.content: RunFolder | Imported = RunFolder(path) if is_run(path) else read_files([path], columns=columns)
        if isinstance(self.content, RunFolder):
            # Going on with an earlier epoch would pass judgement on the wrong model.
            if self.content.problems:
                raise AtlasError(self.content.problems[0])
            self.resolver = self.content.resolver
        else:
            keys = [frame.key for frame in self.content.frames]
            layers = list(dict.fromkeys(key.layer for key in keys))
            self.resolver = FrameResolver(keys, layers, guess_roles(key.split for key in keys))
        self.keys = list(self.resolver.keys)

    def find(self, choice: Choice, hints: Choice) -> FrameKey:
        """The frame with the chosen values, and with as many of the ``hints`` as some frame has beside those."""
        try:
            key = self._resolve(choice)
        except AtlasError as error:
            raise AtlasError(f"{self.name}: {error}") from None
        for field, value in hints.items():
            with suppress(AtlasError):
                key = self._resolve({field: value, **choice})
                choice = {field: value, **choice}
        if "split" not in choice:
            self._check_held_out(key.split)
        return key

    def _resolve(self, choice: Choice) -> FrameKey:
        return self.resolver.find(*(choice.get(field) for field in _FIELD_TYPES))

    def _check_held_out(self, split: str) -> None:
        """A split that nobody named must not be one that the model may have seen."""
        if candidates := undecided_splits(self.resolver.roles):
            raise AtlasError(
                f"{self.name} has the splits {listing(candidates)}, and their names do not tell which is held out. "
                f"Name it, as in {self.name}@split={candidates[-1]}."
            )
        if is_trained_on(self.resolver.roles[split]):
            raise AtlasError(
                f"{self.name} has no held-out predictions to be judged on. To compare on training samples, "
                f"write {self.name}@split={split}."
            )

    def previous_epoch(self, key: FrameKey) -> FrameKey:
        """The same series one epoch back, or ``key`` itself at the first epoch."""
        past = [other for other in self.keys if other.series == key.series and other.epoch < key.epoch]
        return max(past, key=lambda other: other.epoch, default=key)

    def side(self, key: FrameKey) -> Side:
        if isinstance(self.content, RunFolder):
            return Side.of(self.content, key, self.name)
        samples = self.content.samples.get(key.split)
        return Side(
            name=", ".join([self.name, *distinguishing_words(key, self.keys)]),
            classes=names.distinct(self.content.classes),
            labels=names.short(self.content.classes),
            frame=self.content.frames[self.keys.index(key)],
            samples=samples,
            own_ids=samples is not None and has_own_ids(samples),
            path=self.path,
            reading=self.content.reading,
            notes=self.content.notes,
        )


def read_sides(
    before: Sequence[str | Path], after: Sequence[str | Path], columns: Mapping[str, str] | None = None
) -> tuple[list[Side], list[Side]]:
    """The seeds before and after. A frame that one side chooses by layer, λ or split is sought on the other too."""
    if not before or not after:
        raise AtlasError("Each side needs at least one run or file.")
    old_requests, new_requests = _requests(before), _requests(after)
    short_names = _short_names([request.path for request in old_requests + new_requests])
    sources = {path: Source(path, name, columns) for path, name in short_names.items()}
    old_source, new_source = sources[old_requests[0].path], sources[new_requests[0].path]

    hints = _hints(old_requests[0].choice, new_requests[0].choice, old_source, new_source)
    old_keys = [sources[path].find(choice, hints) for path, choice in old_requests]
    new_keys = [sources[path].find(choice, hints) for path, choice in new_requests]
    named_twice = old_source.path == new_source.path and old_keys[0] == new_keys[0]
    if named_twice and "epoch" not in old_requests[0].choice:
        old_keys[0] = old_source.previous_epoch(old_keys[0])

    def distinct_sides(requests: list[Request], keys: list[FrameKey]) -> list[Side]:
        frames = dict.fromkeys((request.path, key) for request, key in zip(requests, keys, strict=True))
        return [sources[path].side(key) for path, key in frames]

    return distinct_sides(old_requests, old_keys), distinct_sides(new_requests, new_keys)


def _hints(old_choice: Choice, new_choice: Choice, old: Source, new: Source) -> Choice:
    """What both sides should have in common: all that either chose but the epoch, and a split that both hold out."""
    hints = old_choice | new_choice
    hints.pop("epoch", None)
    if old.path == new.path and old_choice.get("epoch") == new_choice.get("epoch"):
        hints.pop("layer", None)  # within one epoch of one run, the layers are what is compared
    shared_splits = {key.split for key in old.keys} & {key.split for key in new.keys}
    held_out = [split for split in shared_splits if new.resolver.roles[split] == "held_out"]
    if held_out:
        hints.setdefault("split", max(held_out, key=lambda split: held_out_rank(split, new.resolver.roles)))
    return hints


def _requests(side: Sequence[str | Path]) -> list[Request]:
    """A request for each seed. A folder of runs stands for all the runs in it."""
    requests = []
    for given in side:
        path, choice = _parse(given)
        runs = [] if is_run(path) or not path.is_dir() else [inner for inner in path.iterdir() if is_run(inner)]
        runs.sort(key=lambda run: natural_order(run.name))
        requests += [Request(seed, choice) for seed in runs or [path]]
    return requests


def _parse(given: str | Path) -> Request:
    """The path and the choice in ``runs/a@3`` or ``runs/a@epoch=3,layer=fc``. A path that exists is taken as it is."""
    path, _, words = str(given).rpartition("@")
    if Path(given).exists() or not path or not Path(path).exists():
        return Request(Path(given), {})
    choice = {}
    for word in words.split(","):
        field, _, value = map(str.strip, word.rpartition("="))
        if field == "step" or (not field and value.isdecimal()):
            field = "epoch"
        elif not field:
            field = "layer"
        if field not in _FIELD_TYPES:
            raise unknown("way to choose a frame called", field, _FIELD_TYPES)
        try:
            choice[field] = _FIELD_TYPES[field](value)
        except ValueError as error:
            raise AtlasError(f"The {field} cannot be {value!r}. Give a number, as in {path}@{field}=1.") from error
    return Request(Path(path), choice)


def _short_names(paths: list[Path]) -> dict[Path, str]:
    """A name for each path, without the folders that they share, which a report should not give away."""
    resolved = {path: path.resolve() for path in paths}
    if len({full.name for full in resolved.values()}) == len(set(resolved.values())):
        return {path: full.name for path, full in resolved.items()}
    common = os.path.commonpath([full.parent for full in resolved.values()])
    return {path: full.relative_to(common).as_posix() for path, full in resolved.items()}
