"""The one set of classes under which both sides are scored."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from confusion_atlas.comparing.matching import Group
from confusion_atlas.values.errors import AtlasError, listing, unknown

SIDES = ("before", "after")
BOTH = "both"


class Rule(NamedTuple):
    """On that ``side``, the class ``name`` counts as ``scored_as``, as a label and as a prediction."""

    name: str
    scored_as: str
    side: str = BOTH


def rules_of_pairs(pairs: Iterable[tuple[str, str]]) -> list[Rule]:
    """From (old, new) names. An old name with several new ones was split, and its parts are scored as the whole.

    Where a name is both replaced and a replacement, as when classes are renumbered, the pairs lead from before
    to after. Otherwise they hold on both sides.
    """
    targets: dict[str, list[str]] = defaultdict(list)
    for old, new in dict.fromkeys(pairs):
        targets[old].append(new)
    merged = {old: news[0] for old, news in targets.items() if len(news) == 1 and news != [old]}
    side = SIDES[0] if merged.keys() & set(merged.values()) else BOTH
    parts = [Rule(new, old) for old, news in targets.items() if len(news) > 1 for new in news if new != old]
    return [Rule(old, new, side) for old, new in merged.items()] + parts


def rules_of_groups(groups: Sequence[Group], before: Sequence[str], after: Sequence[str]) -> list[Rule]:
    """A group goes by its name after, or if it was split by its name before."""
    rules = []
    for olds, news in groups:
        old_names, new_names = [before[at] for at in olds], [after[at] for at in news]
        split = len(olds) == 1 < len(news) and (old_names[0] in new_names or old_names[0] not in after)
        whole = old_names[0] if split else " + ".join(new_names)
        for side, names in zip(SIDES, (old_names, new_names), strict=True):
            rules += [Rule(name, whole, side) for name in names if name != whole]
    return rules


def check_rules(rules: Sequence[Rule], before: Sequence[str], after: Sequence[str]) -> None:
    known = {SIDES[0]: set(before), SIDES[1]: set(after), BOTH: {*before, *after}}
    seen: dict[tuple[str, str], str] = {}
    for name, scored_as, side in rules:
        if side not in known:
            raise unknown("side", side, known)
        if name not in known[side]:
            where = "" if side == BOTH else f" {side}"
            raise AtlasError(f"The mapping does not fit. {unknown(f'class{where} called', name, sorted(known[side]))}")
        for own in SIDES if side == BOTH else [side]:
            if seen.setdefault((own, name), scored_as) != scored_as:
                raise AtlasError(f"The mapping scores {name!r} as {seen[own, name]!r} and as {scored_as!r}. Keep one.")


def renamed(classes: Sequence[str], rules: Sequence[Rule], side: str) -> list[str]:
    new = {rule.name: rule.scored_as for rule in rules if rule.side in (side, BOTH)}
    return [new.get(name, name) for name in classes]


def in_words(rules: Sequence[Rule], most: int = 3) -> str:
    """``cat and dog as pet; lorry as truck``."""
    members: dict[str, dict[str, None]] = defaultdict(dict)
    for rule in rules:
        members[rule.scored_as][rule.name] = None
    told = [
        f"{' and '.join(names) if len(names) == 2 else listing(names, 3)} as {whole}"
        for whole, names in members.items()
    ]
    return "; ".join(told[:most]) + (f"; and {len(told) - most} more" if len(told) > most else "")
