"""What sets a subgroup apart, in words: its slices, and for texts its words."""

import re
from collections import Counter

import numpy as np
import pandas as pd
import scipy

from confusion_atlas.causes.methods.pair import Facts
from confusion_atlas.causes.methods.slices import richest_slices
from confusion_atlas.graphs.significance import LEVEL, false_discovery_rates

MOST_SLICES = 2
MOST_WORDS = 6
"""So many are named, to keep the description to a few lines."""
FEWEST_TEXTS = 3
"""A rarer word could hardly be significant, and would only add to the number of tests."""


def traits(facts: Facts, rows: np.ndarray, is_member: np.ndarray, is_tested: np.ndarray) -> list[str]:
    """Sentences on the members among a class's ``rows``. Only what is significant is said."""
    members = is_member[is_tested]
    sentences = [
        f"Its {rich.column} is {rich.value} in {rich.inside[members].mean():.0%}, against "
        f"{rich.inside[~members].mean():.0%} of the rest."
        for rich in richest_slices(facts.slices.columns, rows[is_tested] - facts.tested.start, members)[:MOST_SLICES]
        if rich.p <= LEVEL
    ]
    if words := distinctive_words(facts.texts.iloc[rows], is_member):
        sentences.append(f"Its distinctive words: {', '.join(f'“{word}”' for word in words)}.")
    return sentences


def distinctive_words(texts: pd.Series, is_member: np.ndarray) -> list[str]:
    """The words that more of the members' texts have than chance would give, by Fisher's test, the clearest first."""
    words_of_texts = [sorted(set(re.findall(r"\w{2,}", text.casefold()))) for text in texts.fillna("")]
    in_all = Counter(word for words in words_of_texts for word in words)
    in_members = Counter(word for row in np.flatnonzero(is_member) for word in words_of_texts[row])
    tested = [word for word in in_members if in_all[word] >= FEWEST_TEXTS]
    hits = np.array([in_members[word] for word in tested], int)
    totals = np.array([in_all[word] for word in tested], int)
    p = scipy.stats.hypergeom.sf(hits - 1, len(texts), is_member.sum(), totals)
    q = false_discovery_rates(p, len(tested))
    return [tested[index] for index in np.argsort(p, kind="stable")[:MOST_WORDS] if q[index] <= LEVEL]
