"""What sets a subgroup apart, in words: its slices, and for texts its words."""

import re
from collections import Counter

import numpy as np
import pandas as pd
import scipy

from confusion_atlas.causes.methods.gathering import richest_slices
from confusion_atlas.causes.methods.pair import Facts
from confusion_atlas.graphs.significance import LEVEL, false_discovery_rates

MOST_SLICES = 2
MOST_WORDS = 6


def traits(facts: Facts, rows: np.ndarray, inside: np.ndarray, tested: np.ndarray) -> list[str]:
    """Sentences on those of a class's ``rows`` that are ``inside``. Only what is significant is said."""
    own = inside[tested]
    slices = richest_slices(facts.slices.columns, rows[tested] - facts.tested.start, own)[:MOST_SLICES]
    found = [
        f"Its {column.column} is {value} in {within[own].mean():.0%}, against {within[~own].mean():.0%} of the rest."
        for p, column, value, within in slices
        if p <= LEVEL
    ]
    if words := distinctive_words(facts.texts.iloc[rows], inside):
        found.append(f"Its distinctive words: {', '.join(f'“{word}”' for word in words)}.")
    return found


def distinctive_words(texts: pd.Series, inside: np.ndarray) -> list[str]:
    """By Fisher's test of the number of texts that have each, clearest first."""
    words = [sorted(set(re.findall(r"\w{2,}", text.casefold()))) for text in texts.fillna("")]
    everywhere = Counter(word for own in words for word in own)
    held = Counter(word for own, member in zip(words, inside, strict=True) if member for word in own)
    common = [word for word in held if everywhere[word] >= 3]
    hits, sizes = (np.array([counts[word] for word in common], int) for counts in (held, everywhere))
    p = scipy.stats.hypergeom.sf(hits - 1, len(words), inside.sum(), sizes)
    q = false_discovery_rates(p, len(common))
    return [common[at] for at in np.argsort(p, kind="stable")[:MOST_WORDS] if q[at] <= LEVEL]
