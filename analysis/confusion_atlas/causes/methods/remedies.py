"""Remedies, tried on refitted heads before they are advised."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from confusion_atlas.causes.methods.heads import Heads
from confusion_atlas.causes.results import Remedy
from confusion_atlas.graphs.significance import paired_interval

CONFIDENCE = 0.9


@dataclass(frozen=True, eq=False)
class Tryout:
    """``classes`` gives the class of some rows without the remedy, and with it. Only then are heads fitted."""

    heads: Heads
    what: str
    classes: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
    merges: bool = False

    def hits(self, rows: np.ndarray) -> list[np.ndarray]:
        """Which are right before, and which after. A merge is scored under it on both sides."""
        scored = self.heads.as_one if self.merges else np.asarray
        return [scored(own) == scored(self.heads.pair.facts.labels[rows]) for own in self.classes(rows)]

    def tried(self) -> Remedy:
        pair, rows, others = self.heads.pair, self.heads.tested, len(self.heads.classes) - 2
        (was, now), (before, after), labels = self.hits(rows), self.classes(rows), pair.facts.labels[rows]
        gain, (low, high) = float(now.mean() - was.mean()), paired_interval(was, now, CONFIDENCE)
        if self.merges:
            free = was.mean() - np.mean(before == labels)
            aside = f"No longer counting their confusions adds {100 * free:.1f} more, which is not the model's gain."
        else:
            first, second = (np.sum((labels == pair.true) & (own == pair.predicted)) for own in (before, after))
            aside = f"This confusion goes from {first:,} to {second:,}."
        verdict = "helps" if low > 0 else "does harm" if high < 0 else "makes no clear difference"
        nearest = f" and the {others} nearest to them" if others else ""
        return Remedy(
            text=(
                f"{self.what} {verdict}: {100 * gain:+.1f} points of accuracy "
                f"({CONFIDENCE:.0%} interval {100 * low:+.1f} to {100 * high:+.1f}). {aside}"
            ),
            scope=f"On {len(rows):,} held-out samples of the two classes{nearest}, by their given labels.",
            samples=len(rows),
            gain=gain,
            low=low,
            high=high,
        )


def merging(heads: Heads) -> Tryout:
    return Tryout(heads, "Merging them", lambda rows: (heads.plain(rows), heads.merged(rows)), merges=True)


def dropping(heads: Heads) -> Tryout:
    what = f"Dropping {heads.suspects.sum():,} suspects from training"
    return Tryout(heads, what, lambda rows: (heads.plain(rows), heads.cleaned(rows)))


def reweighting(heads: Heads) -> Tryout:
    return Tryout(heads, "Giving the classes equal weight", lambda rows: (heads.plain(rows), heads.balanced(rows)))


def new_head(heads: Heads, layer: str) -> Tryout:
    def classes(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        # The model may choose any class, and a refitted head only the nearest, so its other choices stand.
        before = heads.pair.facts.predicted[rows]
        return before, np.where(np.isin(before, heads.classes), heads.on(layer)(rows), before)

    return Tryout(heads, f"A new head on {layer}", classes)
