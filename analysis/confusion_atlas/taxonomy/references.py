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
"""The share of class names that must match for a bundled hierarchy to fit a run. A few may be spelt differently."""
_TITLES = {"cifar100": "WordNet for CIFAR-100", "imagenet": "WordNet for ImageNet", WORDNET: "WordNet"}


def hierarchy_names(groupings: Groupings) -> list[str]:
    """The hierarchies that a run can be scored against without a file."""
    return [*BUNDLED, WORDNET, *groupings]


def hierarchy_title(name: str) -> str:
    """What the page calls a hierarchy."""
    return _TITLES.get(name, name)


def find_reference(wanted: str | None, classes: list[str], groupings: Groupings, senses: Path | None) -> Reference:
    """The hierarchy that ``wanted`` names, or for ``None`` the one that fits these classes best.

    ``wanted`` is one of ``hierarchy_names``, or the path of a child,parent table. ``senses`` is a class,sense table
    that sets which WordNet meaning, such as ``crane.n.05``, some classes have.
    """
    if senses is not None:
        if wanted not in (None, WORDNET):
            raise AtlasError("--senses chooses WordNet senses. Use it with --hierarchy wordnet.")
        return _from_wordnet(classes, senses)
    if wanted is None:
        return _best_reference(classes, groupings)
    if wanted in groupings:
        return _from_grouping(wanted, classes, groupings)
    if wanted in BUNDLED:
        return _from_bundled(wanted, classes, numbers_are_indices=True)
    if wanted == WORDNET:
        return _from_wordnet(classes, None)
    if not Path(wanted).is_file():
        raise unknown("file or hierarchy called", wanted, hierarchy_names(groupings))
    return _from_file(Path(wanted), classes)


def _best_reference(classes: list[str], groupings: Groupings) -> Reference:
    """A bundled tree that knows nearly all classes, else the finest grouping, else WordNet."""
    for name in BUNDLED:
        reference = _from_bundled(name, classes, numbers_are_indices=False)
        placed = sum(node is not None for node in reference.nodes)
        if placed >= MATCHING_SHARE * len(classes):
            return reference
    if groupings:
        finest = max(groupings, key=lambda name: len(set(groupings[name])))
        return _from_grouping(finest, classes, groupings)
    return _from_wordnet(classes, None)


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
    """The distinct pairs of values in the table's columns called ``first`` and ``second``.

    A row whose ``second`` is blank, such as a root without a parent, is left out.
    """
    sheet = read_columns(path, {first: (first,), second: (second,)}, [first])
    if sheet is None or second not in sheet:
        raise AtlasError(f"{path.name} needs a header with the columns {first} and {second}.")
    filled = sheet[sheet[second] != ""]
    return list(dict.fromkeys(zip(filled[first], filled[second], strict=True)))


def _from_file(path: Path, classes: list[str]) -> Reference:
    """The hierarchy in a child,parent table. A class that the table lacks has no node."""
    edges = _read_pairs(path, "child", "parent")
    _refuse_misspelt_groups(path, edges, classes)
    known = {node for edge in edges for node in edge}
    return Reference(name=path.stem, edges=edges, nodes=[name if name in known else None for name in classes])


def _refuse_misspelt_groups(path: Path, edges: list[tuple[str, str]], classes: list[str]) -> None:
    """Refuse a root whose name differs from another group's only in case or a full stop, as "Animal" and "animal".

    A group is a node that is not a class. Such a typo would cut a branch off the tree, and silently change every score.
    """
    children = {child for child, _ in edges}
    groups = {node for edge in edges for node in edge} - set(classes)
    spellings = defaultdict(list)
    for name in sorted(groups):
        normalised = unicodedata.normalize("NFKC", name).casefold().rstrip(".")
        spellings[normalised].append(name)
    for similar_names in spellings.values():
        for name, other in permutations(similar_names, 2):
            is_root = name not in children
            is_parent_of_other = (other, name) in edges
            if is_root and not is_parent_of_other:
                raise AtlasError(
                    f"{path.name} has both {name!r} and {other!r}, which would be two types. Spell them alike if "
                    "they are one, and else give one of them another name."
                )


def _from_wordnet(classes: list[str], senses_file: Path | None) -> Reference:
    """WordNet's hypernyms above one sense of each class. ``senses_file`` overrides the choice of senses."""
    overrides = {} if senses_file is None else dict(_read_pairs(senses_file, "class", "sense"))
    for name in overrides:
        if name not in classes:
            raise unknown("class", name, classes)
    senses = choose_senses(classes, open_wordnet(), overrides)
    nodes = [None if sense is None else sense.name() for sense in senses]
    return Reference(name=WORDNET, edges=hypernym_edges(senses), nodes=nodes)


def _from_bundled(name: str, classes: list[str], numbers_are_indices: bool) -> Reference:
    """The bundled hierarchy ``name``, with the run's classes placed in it.

    They are matched by position if they are the bundled list in its order, and otherwise by WordNet id or by name.
    With ``numbers_are_indices``, as many classes as the list has, all named by numbers, are matched by position too.
    """
    table = pd.read_csv(bundled("hierarchies", f"{name}-classes.csv"), dtype=str, na_filter=False)
    matches_in_order = sum(
        _first_synonym(label) == _first_synonym(listed) for label, listed in zip(classes, table["class"], strict=False)
    )
    are_indices = numbers_are_indices and all(label.isdecimal() for label in classes)
    if len(classes) == len(table) and (are_indices or matches_in_order >= MATCHING_SHARE * len(table)):
        nodes = table["sense"].tolist()
    else:
        sense_of = _unambiguous_spellings(table)
        nodes = [sense_of.get(heading(label)) or sense_of.get(_first_synonym(label)) for label in classes]
    edges = _read_pairs(bundled("hierarchies", f"{name}.csv"), "child", "parent")
    return Reference(name=name, edges=edges, nodes=nodes)


def _first_synonym(label: str) -> str:
    """The label up to its first comma, normalised: ``greatwhiteshark`` for ``great white shark, white shark``."""
    return heading(label.split(",")[0])


def _unambiguous_spellings(table: pd.DataFrame) -> dict[str, str]:
    """The WordNet sense for each id, name and first synonym in a bundled list. One with two senses is left out."""
    senses_of = defaultdict(set)
    for wordnet_id, label, sense in zip(table["id"], table["class"], table["sense"], strict=True):
        for spelling in (wordnet_id, heading(label), _first_synonym(label)):
            senses_of[spelling].add(sense)
    return {spelling: senses.pop() for spelling, senses in senses_of.items() if len(senses) == 1}


def _from_grouping(name: str, classes: list[str], groupings: Groupings) -> Reference:
    """A hierarchy with the grouping ``name`` above the classes, and above that each coarser grouping it nests in."""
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
    """Whether ``coarse`` has fewer groups than ``fine``, and each fine group lies within one coarse group."""
    fine_count = len(set(fine))
    group_pairs = set(zip(fine, coarse, strict=True))
    return len(set(coarse)) < fine_count and len(group_pairs) == fine_count
