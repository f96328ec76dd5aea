"""Choosing the WordNet sense of each class name from the company of the others."""

import re
from collections import deque
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from confusion_atlas.values.errors import AtlasError

NEIGHBOURS = 4
"""A sense is judged by its closest few senses of other names, since a dataset may have only a few of its kind."""
RARER_SENSE_COST = 0.03
"""WordNet lists a word's senses by frequency. A small cost lets that order settle near ties, and no more."""
ABSTRACT_COST = 0.3
"""Classes are mostly things that can be seen, so an abstract sense needs much closer company."""
ROUNDS = 4
"""Each round chooses again among the last round's choices. The number is fixed, since two names may alternate."""


def candidates(name: str, wordnet: Any) -> list[Any]:
    """The noun senses that a class's name may have, without proper nouns. A WordNet id has exactly one."""
    if re.fullmatch(r"n\d{8}", name):
        return [wordnet.synset_from_pos_and_offset("n", int(name[1:]))]
    for spelling in _spellings(name):
        senses = wordnet.synsets(spelling, "n")
        if senses:
            return [sense for sense in senses if not sense.instance_hypernyms()]
    return []


def _spellings(name: str) -> list[str]:
    """The words to look a name up by, best first: its first synonym, and in the end that synonym's last word."""
    first_synonym = re.split(r"[,/(]", name)[0].strip().lower()
    words = re.split(r"[\s_]+", first_synonym)
    spellings = ["_".join(words), "".join(words)]
    if words[-1] == "tree":  # "maple tree" is a maple, which says more than its last word
        spellings.append(words[0])
    spellings.append(words[-1])
    return [spelling for spelling in spellings if spelling and not spelling.isdecimal()]


def choose_senses(names: Sequence[str], wordnet: Any, given: Mapping[str, str]) -> list[Any]:
    """Each name's synset, or ``None``. A sense is good if other classes have senses close to it.

    ``given`` sets the senses of some names. The rest are a heuristic's guess, which the user is shown.
    """
    senses = []
    name_indices = []
    for index, name in enumerate(names):
        options = [_named(given[name], wordnet)] if name in given else candidates(name, wordnet)
        senses += options
        name_indices += [index] * len(options)
    if not senses:
        return [None] * len(names)
    name_of_sense = np.array(name_indices)

    paths = [{hypernym.name() for hypernym in sense.hypernym_paths()[0]} for sense in senses]
    similarity = _wu_palmer(paths)
    similarity[name_of_sense[:, None] == name_of_sense] = 0
    rank_in_name = np.arange(len(senses)) - np.searchsorted(name_of_sense, name_of_sense)
    is_abstract = np.array(["abstraction.n.06" in path for path in paths])
    cost = RARER_SENSE_COST * np.log1p(rank_in_name) + np.where(is_abstract, ABSTRACT_COST, 0)

    # At first every sense is company for the others, and later only the chosen ones, which then count for more.
    # The fewer senses a name has, the more its company counts.
    ambiguity = np.bincount(name_of_sense)[name_of_sense]
    weight = 1 / ambiguity**0.25
    for _ in range(ROUNDS):
        closest = np.sort(similarity * weight, axis=1)[:, -NEIGHBOURS:]
        chosen = _best_of_each_name(closest.mean(1) - cost, name_of_sense)
        is_chosen = np.isin(np.arange(len(senses)), list(chosen.values()))
        weight = np.where(is_chosen, 1 / ambiguity**0.1, 0)
    return [senses[chosen[index]] if index in chosen else None for index in range(len(names))]


def _wu_palmer(paths: list[set[str]]) -> np.ndarray:
    """The Wu–Palmer similarity of each two senses: twice what their paths to the root share, over both lengths."""
    column_of = {hypernym: column for column, hypernym in enumerate(sorted(set().union(*paths)))}
    on_path = np.zeros((len(paths), len(column_of)), np.float32)
    for row, path in enumerate(paths):
        on_path[row, [column_of[hypernym] for hypernym in path]] = 1
    depth = on_path.sum(1)
    return 2 * (on_path @ on_path.T) / (depth[:, None] + depth)


def _best_of_each_name(merit: np.ndarray, name_of_sense: np.ndarray) -> dict[int, int]:
    """For each name that has senses, the one of highest merit."""
    best = {}
    for sense in np.argsort(merit, kind="stable").tolist():  # a better one overwrites a worse
        best[int(name_of_sense[sense])] = sense
    return best


def _named(sense: str, wordnet: Any) -> Any:
    try:
        return wordnet.synset(sense)
    except Exception as error:  # NLTK raises errors of several types, by what is wrong with the name
        raise AtlasError(f"WordNet has no sense {sense!r}. Write it as in seal.n.09.") from error


def hypernym_edges(senses: Sequence[Any]) -> list[tuple[str, str]]:
    """The (child, parent) edges from those senses up to the root.

    A sense's parent on its longest path comes first, so a man is a person.
    """
    queue = deque(dict.fromkeys(sense for sense in senses if sense is not None))
    seen = set(queue)
    edges = []
    while queue:
        sense = queue.popleft()
        parents = sense.hypernyms() + sense.instance_hypernyms()
        for parent in sorted(parents, key=lambda parent: (-parent.max_depth(), parent.name())):
            edges.append((sense.name(), parent.name()))
            if parent not in seen:
                seen.add(parent)
                queue.append(parent)
    return edges
