"""What a user names as the two sides of a comparison: runs, folders of seeds or files, each with a choice of frame."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from confusion_atlas.comparing.sides import Side, described
from confusion_atlas.importers.class_files import natural_order
from confusion_atlas.importers.files import read_files
from confusion_atlas.importers.imported import Imported
from confusion_atlas.runs.folder import RunFolder, is_run
from confusion_atlas.runs.resolver import FrameResolver
from confusion_atlas.runs.samples import has_own_ids
from confusion_atlas.runs.splits import guess_roles, held_out_rank, undecided_splits
from confusion_atlas.values import names
from confusion_atlas.values.errors import AtlasError, listing, unknown
from confusion_atlas.values.frames import FrameKey

_FIELDS = {"epoch": int, "layer": str, "lambda": float, "split": str, "seed": int}

Choice = dict[str, Any]


class Source:
    """A run, or what a file holds."""

    def __init__(self, path: Path, name: str) -> None:
        self.path, self.name = path.resolve(), name
        if not path.exists():
            raise AtlasError(f"{path} does not exist. Give a run, a folder of runs or a file of predictions.")
        self.held: RunFolder | Imported = RunFolder(path) if is_run(path) else read_files([path])
        if isinstance(self.held, RunFolder):
            # Going on with an earlier epoch would pass judgement on the wrong model.
            if self.held.problems:
                raise AtlasError(self.held.problems[0])
            self.resolver = self.held.resolver
        else:
            keys = [frame.key for frame in self.held.frames]
            layers = list(dict.fromkeys(key.layer for key in keys))
            self.resolver = FrameResolver(keys, layers, guess_roles(key.split for key in keys))
        self.keys = list(self.resolver.keys)

    def find(self, choice: Choice, hints: Choice) -> FrameKey:
        """The frame with the chosen values, and with as many of the ``hints`` as some frame has beside those."""
        try:
            key = self._resolve(choice)
        except AtlasError as error:
            raise AtlasError(f"{self.name}: {error}") from None
        for name, value in hints.items():
            with suppress(AtlasError):
                key = self._resolve({name: value, **choice})
                choice = {name: value, **choice}
        if "split" not in choice and (candidates := undecided_splits(self.resolver.roles)):
            raise AtlasError(
                f"{self.name} has the splits {listing(candidates)}, and their names do not tell which is held out. "
                f"Name it, as in {self.name}@split={candidates[-1]}."
            )
        return key

    def _resolve(self, choice: Choice) -> FrameKey:
        return self.resolver.find(*(choice.get(name) for name in _FIELDS))

    def side(self, key: FrameKey) -> Side:
        if isinstance(self.held, RunFolder):
            return Side.of(self.held, key, self.name)
        frame, samples = self.held.frames[self.keys.index(key)], self.held.samples.get(key.split)
        classes, name = self.held.classes, described(self.name, key, self.keys)
        own_ids = samples is not None and has_own_ids(samples)
        return Side(name, names.distinct(classes), names.short(classes), frame, samples, own_ids, path=self.path)


def read_sides(before: Sequence[str | Path], after: Sequence[str | Path]) -> tuple[list[Side], list[Side]]:
    """Each entry is a seed. A frame that one side chooses by layer, λ or split is sought on the other too."""
    if not before or not after:
        raise AtlasError("Each side needs at least one run or file.")
    olds, news = ([seed for given in side for seed in _seeds(*_parsed(given))] for side in (before, after))
    shown = _short_names([path for path, _ in olds + news])
    sources = {path: Source(path, name) for path, name in shown.items()}
    hints = {name: value for _, choice in (olds[0], news[0]) for name, value in choice.items() if name != "epoch"}
    first, last = sources[olds[0][0]], sources[news[0][0]]
    common = _common_held_out_splits(first, last)
    if first.path == last.path:
        hints = {
            name: value
            for name, value in hints.items()
            if name != "layer" or olds[0][1].get("epoch") != news[0][1].get("epoch")
        }
    if common:
        hints.setdefault("split", max(common, key=lambda split: held_out_rank(split, last.resolver.roles)))
    keys = [[sources[path].find(choice, hints) for path, choice in side] for side in (olds, news)]
    if first.path == last.path and keys[0][0] == keys[1][0] and "epoch" not in olds[0][1]:
        past = [key for key in first.keys if key.series == keys[0][0].series and key.epoch < keys[0][0].epoch]
        keys[0][0] = max(past, key=lambda key: key.epoch, default=keys[0][0])
    old, new = (
        [sources[path].side(key) for path, key in dict.fromkeys(zip((path for path, _ in side), own, strict=True))]
        for side, own in zip((olds, news), keys, strict=True)
    )
    return old, new


def _common_held_out_splits(first: Source, last: Source) -> list[str]:
    """The splits that both sides have and hold out. A training split that they share is no ground to judge on."""
    shared = {key.split for key in first.keys} & {key.split for key in last.keys}
    return [split for split in shared if last.resolver.roles[split] == "held_out"]


def _parsed(given: str | Path) -> tuple[Path, Choice]:
    """``runs/a@3`` or ``runs/a@epoch=3,layer=fc``. A path that exists is taken as it is."""
    path, _, words = str(given).rpartition("@")
    if Path(given).exists() or not path or not Path(path).exists():
        return Path(given), {}
    choice = {}
    for word in words.split(","):
        name, _, value = (part.strip() for part in word.rpartition("="))
        name = {"step": "epoch", "": "epoch" if value.isdecimal() else "layer"}.get(name, name)
        if name not in _FIELDS:
            raise unknown("way to choose a frame called", name, _FIELDS)
        try:
            choice[name] = _FIELDS[name](value)
        except ValueError as error:
            raise AtlasError(f"The {name} cannot be {value!r}. Give a number, as in {path}@{name}=1.") from error
    return Path(path), choice


def _seeds(path: Path, choice: Choice) -> list[tuple[Path, Choice]]:
    inner = [] if is_run(path) or not path.is_dir() else [each for each in path.iterdir() if is_run(each)]
    return [(each, choice) for each in sorted(inner, key=lambda each: natural_order(each.name)) or [path]]


def _short_names(paths: list[Path]) -> dict[Path, str]:
    """Without the folders that they share, which a report should not give away."""
    whole = {path: path.resolve() for path in paths}
    if len({path.name for path in whole.values()}) == len(set(whole.values())):
        return {path: own.name for path, own in whole.items()}
    start = os.path.commonpath([own.parent for own in whole.values()])
    return {path: own.relative_to(start).as_posix() for path, own in whole.items()}
