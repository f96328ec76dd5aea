"""Finding the reference hierarchy for a run's classes: bundled, from WordNet, from groupings or from a file."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import pandas as pd

from confusion_atlas.importers.sheets import heading, read_columns
from confusion_atlas.runs.bundled import bundled
from confusion_atlas.taxonomy.records import Reference
from confusion_atlas.taxonomy.senses import choose_senses, hypernym_edges
from confusion_atlas.values.errors import AtlasError, import_extra, listing, unknown
from confusion_atlas.values.names import Groupings

BUNDLED = ("cifar100", "imagenet")
WORDNET = "wordnet"
MOSTLY = 0.9


def hierarchy_names(groupings: Groupings) -> list[str]:
    return [*BUNDLED, WORDNET, *groupings]


def hierarchy_title(name: str) -> str:
    return {"cifar100": "WordNet for CIFAR-100", "imagenet": "WordNet for ImageNet", WORDNET: "WordNet"}.get(name, name)


def find_reference(wanted: str | None, classes: list[str], groupings: Groupings, senses: Path | None) -> Reference:
    """Without ``wanted``: a bundled tree that fits, else the finest grouping, else WordNet."""
    if senses is not None and wanted not in (None, WORDNET):
        raise AtlasError("--senses chooses WordNet senses. Use it with --hierarchy wordnet.")
    if wanted is None and senses is None:
        for name in BUNDLED:
            found = _bundled(name, classes, by_index=False)
            if sum(node is not None for node in found.nodes) >= MOSTLY * len(classes):
                return found
        wanted = max(groupings, key=lambda name: len(set(groupings[name])), default=None)
    if wanted in groupings:
        return _of_grouping(wanted, classes, groupings)
    if wanted in BUNDLED:
        return _bundled(wanted, classes, by_index=True)
    if wanted is None or wanted == WORDNET:
        given = _pairs(senses, "class", "sense") if senses else []
        if strangers := [name for name, _ in given if name not in classes]:
            raise unknown("class", strangers[0], classes)
        chosen = choose_senses(classes, open_wordnet(), dict(given))
        return Reference(name=WORDNET, edges=hypernym_edges(chosen), nodes=[sense and sense.name() for sense in chosen])
    if not Path(wanted).is_file():
        raise unknown("file or hierarchy called", wanted, hierarchy_names(groupings))
    edges = _pairs(Path(wanted), "child", "parent")
    known = {node for edge in edges for node in edge}
    return Reference(name=Path(wanted).stem, edges=edges, nodes=[name if name in known else None for name in classes])


def describe(reference: Reference, classes: Sequence[str]) -> list[str]:
    """What the user should know about how their classes were placed."""
    notes = []
    if missing := [name for name, node in zip(classes, reference.nodes, strict=True) if node is None]:
        notes.append(f"These classes are not in the hierarchy and are left out ({len(missing)}): {listing(missing)}.")
    if reference.name == WORDNET:
        chosen = [f"{name} = {node}" for name, node in zip(classes, reference.nodes, strict=True) if node]
        notes.append(f"Senses, which --senses overrides: {listing(chosen, 200)}.")
    elif reference.name not in BUNDLED and (
        twice := [node for node, n in Counter(c for c, _ in reference.edges).items() if n > 1]
    ):
        notes.append(f"These have several parents, and the first one listed is used: {listing(twice)}.")
    return notes


def open_wordnet() -> Any:
    wordnet = import_extra("nltk").corpus.wordnet
    try:
        wordnet.ensure_loaded()
    except (LookupError, OSError) as error:
        raise AtlasError(
            "NLTK cannot load WordNet. Install it with `python -m nltk.downloader wordnet`, in a folder that only "
            "you can write to, or give a child,parent table with --hierarchy."
        ) from error
    return wordnet


def _pairs(path: Path, first: str, second: str) -> list[tuple[str, str]]:
    sheet = read_columns(path, {first: (first,), second: (second,)}, [first])
    if sheet is None or second not in sheet:
        raise AtlasError(f"{path.name} needs a header with the columns {first} and {second}.")
    return list(dict.fromkeys(pair for pair in zip(sheet[first], sheet[second], strict=True) if pair[1]))


def _bundled(name: str, classes: list[str], by_index: bool) -> Reference:
    """Classes are known by WordNet id, by name, or by their place in a complete list."""
    table = pd.read_csv(bundled("hierarchies", f"{name}-classes.csv"), dtype=str, na_filter=False)
    firsts = [heading(text.split(",")[0]) for text in table["class"]]
    spellings = [
        *zip(table["id"], table["sense"], strict=True),
        *zip(map(heading, table["class"]), table["sense"], strict=True),
    ]
    spellings += zip(firsts, table["sense"], strict=True)
    meanings = Counter(spelling for spelling, _ in set(spellings))
    sense_of = {spelling: sense for spelling, sense in spellings if meanings[spelling] == 1}
    own = [heading(text.split(",")[0]) for text in classes]
    nodes = [sense_of.get(heading(text), sense_of.get(first)) for text, first in zip(classes, own, strict=True)]
    in_order = sum(map(str.__eq__, own, firsts)) >= MOSTLY * len(firsts) or (
        by_index and all(map(str.isdecimal, classes))
    )
    if len(classes) == len(table) and in_order:
        nodes = table["sense"].tolist()
    return Reference(name=name, edges=_pairs(bundled("hierarchies", f"{name}.csv"), "child", "parent"), nodes=nodes)


def _of_grouping(name: str, classes: list[str], groupings: Groupings) -> Reference:
    """The grouping, with the coarser ones that it nests in above it."""
    levels = [groupings[name]]
    for groups in sorted(groupings.values(), key=lambda groups: -len(set(groups))):
        if len(set(groups)) < len(set(levels[-1])) == len(set(zip(levels[-1], groups, strict=True))):
            levels.append(groups)
    edges: list[tuple[str, str]] = []
    for index, leaf in enumerate(classes):
        # Trailing spaces keep a group apart from a class, or a finer group, of the same name.
        path = [
            leaf,
            *(f"{level[index]}{' ' * depth}" for depth, level in enumerate(levels, 1) if level[index]),
        ]
        edges += pairwise(path)
    nodes = [leaf if group else None for leaf, group in zip(classes, levels[0], strict=True)]
    return Reference(name=name, edges=list(dict.fromkeys(edges)), nodes=nodes)
