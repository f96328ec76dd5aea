"""The one set of classes under which both sides are scored."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from confusion_atlas.comparing.matching import ClassMatch
from confusion_atlas.values.errors import AtlasError, listing, unknown

BEFORE = "before"
AFTER = "after"
BOTH = "both"


class Renaming(NamedTuple):
    """On that ``side``, the class ``name`` counts as ``scored_as``, as a label and as a prediction."""

    name: str
    scored_as: str
    side: str = BOTH


def mapping_of_pairs(pairs: Iterable[tuple[str, str]]) -> list[Renaming]:
    """The mapping that (old, new) names state. An old name with several new ones was split, and is scored whole.

    Where a name is both replaced and a replacement, as when classes are renumbered, the pairs lead from before
    to after. Otherwise they hold on both sides.
    """
    targets: dict[str, list[str]] = defaultdict(list)
    for old, new in dict.fromkeys(pairs):
        targets[old].append(new)
    replaced = {old: news[0] for old, news in targets.items() if len(news) == 1 and news != [old]}
    renumbered = bool(replaced.keys() & set(replaced.values()))
    mapping = [Renaming(old, new, BEFORE if renumbered else BOTH) for old, new in replaced.items()]
    for old, news in targets.items():
        if len(news) > 1:
            mapping += [Renaming(part, old) for part in news if part != old]
    return mapping


def mapping_of_matches(matches: Sequence[ClassMatch], before: Sequence[str], after: Sequence[str]) -> list[Renaming]:
    """The mapping that scores each match as one class: under its name after, or if it was split its name before."""
    mapping = []
    for match in matches:
        old_names = [before[index] for index in match.before]
        new_names = [after[index] for index in match.after]
        was_split = len(old_names) == 1 and len(new_names) > 1
        old_name_is_free = old_names[0] in new_names or old_names[0] not in after
        whole = old_names[0] if was_split and old_name_is_free else " + ".join(new_names)
        mapping += [Renaming(name, whole, BEFORE) for name in old_names if name != whole]
        mapping += [Renaming(name, whole, AFTER) for name in new_names if name != whole]
    return mapping


def check_mapping(mapping: Sequence[Renaming], before: Sequence[str], after: Sequence[str]) -> None:
    """Refuse a mapping that names a class which its side lacks, or that scores one class in two ways."""
    classes = {BEFORE: set(before), AFTER: set(after), BOTH: {*before, *after}}
    targets: dict[tuple[str, str], str] = {}
    for name, scored_as, side in mapping:
        if side not in classes:
            raise unknown("side", side, classes)
        if name not in classes[side]:
            kind = "class called" if side == BOTH else f"class {side} called"
            raise AtlasError(f"The mapping does not fit. {unknown(kind, name, sorted(classes[side]))}")
        for affected in (BEFORE, AFTER) if side == BOTH else (side,):
            target = targets.setdefault((affected, name), scored_as)
            if target != scored_as:
                raise AtlasError(f"The mapping scores {name!r} as {target!r} and as {scored_as!r}. Keep one.")


def renamed(classes: Sequence[str], mapping: Sequence[Renaming], side: str) -> list[str]:
    """What each of a side's classes is scored as."""
    targets = {entry.name: entry.scored_as for entry in mapping if entry.side in (side, BOTH)}
    return [targets.get(name, name) for name in classes]


def mapping_in_words(mapping: Sequence[Renaming], limit: int = 3) -> str:
    """The first entries, as in ``cat and dog as pet; lorry as truck``."""
    members: dict[str, list[str]] = defaultdict(list)
    for name, scored_as in dict.fromkeys((entry.name, entry.scored_as) for entry in mapping):
        members[scored_as].append(name)
    clauses = []
    for whole, names in members.items():
        parts = " and ".join(names) if len(names) == 2 else listing(names, limit)
        clauses.append(f"{parts} as {whole}")
    if len(clauses) > limit:
        clauses[limit:] = [f"and {len(clauses) - limit} more"]
    return "; ".join(clauses)
