"""Finding the reference hierarchy for a run's classes: bundled, from WordNet, from groupings or from a file."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import pairwise, permutations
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
MATCHING_SHARE = 0.9
"""A bundled list of classes is taken for the run's if this share agrees, which allows for a few other spellings."""
_TITLES = {"cifar100": "WordNet for CIFAR-100", "imagenet": "WordNet for ImageNet", WORDNET: "WordNet"}


def hierarchy_names(groupings: Groupings) -> list[str]:
    """The hierarchies that a run can be scored against without a file."""
    return [*BUNDLED, WORDNET, *groupings]


def hierarchy_title(name: str) -> str:
    """What the page calls a hierarchy."""
    return _TITLES.get(name, name)


def find_reference(wanted: str | None, classes: list[str], groupings: Groupings, senses: Path | None) -> Reference:
    """The hierarchy of the name or the file ``wanted``, or else the best for these classes.

    ``senses`` is a file that sets the WordNet senses of some classes.
    """
    if senses is not None:
        if wanted not in (None, WORDNET):
            raise AtlasError("--senses chooses WordNet senses. Use it with --hierarchy wordnet.")
        return _of_wordnet(classes, senses)
    if wanted is None:
        return _best_reference(classes, groupings)
    if wanted in groupings:
        return _of_grouping(wanted, classes, groupings)
    if wanted in BUNDLED:
        return _bundled(wanted, classes, numbers_are_indices=True)
    if wanted == WORDNET:
        return _of_wordnet(classes, None)
    if not Path(wanted).is_file():
        raise unknown("file or hierarchy called", wanted, hierarchy_names(groupings))
    return _of_file(Path(wanted), classes)


def _best_reference(classes: list[str], groupings: Groupings) -> Reference:
    """A bundled tree that knows nearly all classes, else the finest grouping, else WordNet."""
    for name in BUNDLED:
        reference = _bundled(name, classes, numbers_are_indices=False)
        placed = sum(node is not None for node in reference.nodes)
        if placed >= MATCHING_SHARE * len(classes):
            return reference
    if groupings:
        finest = max(groupings, key=lambda name: len(set(groupings[name])))
        return _of_grouping(finest, classes, groupings)
    return _of_wordnet(classes, None)


def describe(reference: Reference, classes: Sequence[str]) -> list[str]:
    """Notes for the user on how their classes were placed."""
    placements = list(zip(classes, reference.nodes, strict=True))
    notes = []
    missing = [name for name, node in placements if node is None]
    if missing:
        notes.append(f"These classes are not in the hierarchy and are left out ({len(missing)}): {listing(missing)}.")
    if reference.name == WORDNET:
        senses = [f"{name} = {node}" for name, node in placements if node]
        notes.append(f"Senses, which --senses overrides: {listing(senses, 200)}.")
    elif reference.name not in BUNDLED:
        parent_counts = Counter(child for child, _ in reference.edges)
        ambiguous = [child for child, count in parent_counts.items() if count > 1]
        if ambiguous:
            notes.append(f"These have several parents, and the first one listed is used: {listing(ambiguous)}.")
    return notes


def open_wordnet() -> Any:
    """NLTK's WordNet reader, loaded."""
    wordnet = import_extra("nltk").corpus.wordnet
    try:
        wordnet.ensure_loaded()
    except (LookupError, OSError) as error:
        raise AtlasError(
            "NLTK cannot load WordNet. Install it with `python -m nltk.downloader wordnet`, in a folder that only "
            "you can write to, or give a child,parent table with --hierarchy."
        ) from error
    return wordnet


def _read_pairs(path: Path, first: str, second: str) -> list[tuple[str, str]]:
    """The distinct rows of a table's two columns. A row whose ``second`` is blank, as a root's is, is left out."""
    sheet = read_columns(path, {first: (first,), second: (second,)}, [first])
    if sheet is None or second not in sheet:
        raise AtlasError(f"{path.name} needs a header with the columns {first} and {second}.")
    filled = sheet[sheet[second] != ""]
    return list(dict.fromkeys(zip(filled[first], filled[second], strict=True)))


def _of_file(path: Path, classes: list[str]) -> Reference:
    edges = _read_pairs(path, "child", "parent")
    _refuse_misspelt_types(path, edges, classes)
    known = {node for edge in edges for node in edge}
    return Reference(name=path.stem, edges=edges, nodes=[name if name in known else None for name in classes])


def _refuse_misspelt_types(path: Path, edges: list[tuple[str, str]], classes: list[str]) -> None:
    """Refuse a root that is another type's name in another case, or with a full stop.

    A slip of that kind would cut a branch off the tree, and change every score without a sign.
    """
    children = {child for child, _ in edges}
    types = {node for edge in edges for node in edge} - set(classes)
    spellings = defaultdict(list)
    for name in sorted(types):
        spellings[unicodedata.normalize("NFKC", name).casefold().rstrip(".")].append(name)
    for alike in spellings.values():
        for root, other in permutations(alike, 2):
            if root not in children and (other, root) not in edges:
                raise AtlasError(
                    f"{path.name} has both {root!r} and {other!r}, which would be two types. Spell them alike if "
                    "they are one, and else give one of them another name."
                )


def _of_wordnet(classes: list[str], senses_file: Path | None) -> Reference:
    overrides = {} if senses_file is None else dict(_read_pairs(senses_file, "class", "sense"))
    for name in overrides:
        if name not in classes:
            raise unknown("class", name, classes)
    senses = choose_senses(classes, open_wordnet(), overrides)
    nodes = [None if sense is None else sense.name() for sense in senses]
    return Reference(name=WORDNET, edges=hypernym_edges(senses), nodes=nodes)


def _bundled(name: str, classes: list[str], numbers_are_indices: bool) -> Reference:
    """A bundled tree, which knows a class by its WordNet id, by its name, or by its place in a complete list."""
    table = pd.read_csv(bundled("hierarchies", f"{name}-classes.csv"), dtype=str, na_filter=False)
    agreeing = sum(
        _first_synonym(ours) == _first_synonym(listed) for ours, listed in zip(classes, table["class"], strict=False)
    )
    are_indices = numbers_are_indices and all(label.isdecimal() for label in classes)
    if len(classes) == len(table) and (are_indices or agreeing >= MATCHING_SHARE * len(table)):
        nodes = table["sense"].tolist()
    else:
        sense_of = _unambiguous_spellings(table)
        nodes = [sense_of.get(heading(label)) or sense_of.get(_first_synonym(label)) for label in classes]
    edges = _read_pairs(bundled("hierarchies", f"{name}.csv"), "child", "parent")
    return Reference(name=name, edges=edges, nodes=nodes)


def _first_synonym(label: str) -> str:
    """``greatwhiteshark`` for ``great white shark, white shark``."""
    return heading(label.split(",")[0])


def _unambiguous_spellings(table: pd.DataFrame) -> dict[str, str]:
    """The sense of each id, name and first synonym in a bundled list, but for those that two classes share."""
    senses_of = defaultdict(set)
    for wordnet_id, label, sense in zip(table["id"], table["class"], table["sense"], strict=True):
        for spelling in (wordnet_id, heading(label), _first_synonym(label)):
            senses_of[spelling].add(sense)
    return {spelling: senses.pop() for spelling, senses in senses_of.items() if len(senses) == 1}


def _of_grouping(name: str, classes: list[str], groupings: Groupings) -> Reference:
    """The grouping, with the coarser ones that it nests in above it."""
    levels = [groupings[name]]
    finest_first = sorted(groupings.values(), key=lambda groups: -len(set(groups)))
    for groups in finest_first:
        if _nests_in(levels[-1], groups):
            levels.append(groups)

    edges: list[tuple[str, str]] = []
    for index, leaf in enumerate(classes):
        path_to_root = [leaf]
        for height, groups in enumerate(levels, 1):
            group = groups[index]
            if group:
                # Trailing spaces keep a group apart from a class, or a finer group, of the same name.
                path_to_root.append(group + " " * height)
        edges += pairwise(path_to_root)
    nodes = [leaf if group else None for leaf, group in zip(classes, levels[0], strict=True)]
    return Reference(name=name, edges=list(dict.fromkeys(edges)), nodes=nodes)


def _nests_in(fine: list[str | None], coarse: list[str | None]) -> bool:
    """Whether ``coarse`` has fewer groups than ``fine``, and splits none of those."""
    splits_none = len(set(zip(fine, coarse, strict=True))) == len(set(fine))
    return len(set(coarse)) < len(set(fine)) and splits_none
