"""Choosing the WordNet sense of each class name from the company of the others."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from confusion_atlas.values.errors import AtlasError

NEIGHBOURS = 4
RARER_SENSE_COST = 0.03
ABSTRACT_COST = 0.3


def candidates(name: str, wordnet: Any) -> list[Any]:
    """The noun senses of the name, or else of its first synonym, or else of its last word."""
    if re.fullmatch(r"n\d{8}", name):
        return [wordnet.synset_from_pos_and_offset("n", int(name[1:]))]
    words = re.split(r"[\s_]+", re.split(r"[,/(]", name)[0].strip().lower())
    spellings = ("_".join(words), "".join(words), words[0] if words[-1] == "tree" else "", words[-1])
    found: list[Any] = next(
        filter(None, (wordnet.synsets(word, "n") for word in spellings if word and not word.isdecimal())), []
    )
    return [sense for sense in found if not sense.instance_hypernyms()]


def choose_senses(names: Sequence[str], wordnet: Any, given: Mapping[str, str]) -> list[Any]:
    """Each name's synset, or ``None``. A sense is good if other classes have senses close to it."""
    options = [[_named(given[name], wordnet)] if name in given else candidates(name, wordnet) for name in names]
    senses = [sense for own in options for sense in own]
    owner = np.repeat(np.arange(len(names)), [len(own) for own in options])
    paths = [{step.name() for step in sense.hypernym_paths()[0]} for sense in senses]
    index = {name: at for at, name in enumerate(sorted(set().union(*paths)))}
    above = np.zeros((len(senses), len(index)), np.float32)
    for row, path in zip(above, paths, strict=True):
        row[[index[name] for name in path]] = 1
    closeness = 2 * (above @ above.T) / (above.sum(1)[:, None] + above.sum(1))
    closeness[owner[:, None] == owner] = 0
    rank = np.arange(len(senses)) - np.searchsorted(owner, owner)
    cost = RARER_SENSE_COST * np.log1p(rank) + ABSTRACT_COST * np.array(["abstraction.n.06" in path for path in paths])

    # Unambiguous names count fully from the start, and the others as they are settled.
    trust = 1 / np.bincount(owner)[owner] ** 0.25
    chosen: dict[int, int] = {}
    for _ in range(4):
        merit = np.sort(closeness * trust, axis=1)[:, -NEIGHBOURS:].mean(1) - cost if senses else cost
        chosen = {int(owner[at]): int(at) for at in np.argsort(merit, kind="stable")}
        trust = np.isin(np.arange(len(senses)), list(chosen.values())) / np.bincount(owner)[owner] ** 0.1
    return [senses[chosen[at]] if at in chosen else None for at in range(len(names))]


def _named(sense: str, wordnet: Any) -> Any:
    try:
        return wordnet.synset(sense)
    except Exception as error:
        raise AtlasError(f"WordNet has no sense {sense!r}. Write it as in seal.n.09.") from error


def hypernym_edges(senses: Sequence[Any]) -> list[tuple[str, str]]:
    """(child, parent) up to the root. A sense's parent on its longest path comes first, so a man is a person."""
    edges, seen = [], list(dict.fromkeys(sense for sense in senses if sense is not None))
    for sense in seen:
        for parent in sorted(
            sense.hypernyms() + sense.instance_hypernyms(), key=lambda up: (-up.max_depth(), up.name())
        ):
            edges.append((sense.name(), parent.name()))
            if parent not in seen:
                seen.append(parent)
    return edges
