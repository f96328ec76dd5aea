"""Remedies, tried on refitted heads before they are advised."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from confusion_atlas.causes.methods.heads import Heads
from confusion_atlas.causes.results import Remedy
from confusion_atlas.graphs.significance import paired_interval

CONFIDENCE = 0.9


@dataclass(frozen=True, eq=False)
class Trial:
    """``predict`` gives the classes of some rows without the remedy, and with it. Only then are heads fitted."""

    heads: Heads
    subject: str
    predict: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
    merges: bool = False

    def hits(self, rows: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        """Which of the predictions for those rows are right. Both sides of a merge are scored under the merge."""
        labels = self.heads.pair.facts.labels[rows]
        return self.heads.merge(predicted) == self.heads.merge(labels) if self.merges else predicted == labels

    def carry_out(self) -> Remedy:
        """The change in accuracy on the tested samples of the heads' classes."""
        pair = self.heads.pair
        rows = self.heads.tested
        labels = pair.facts.labels[rows]
        before, after = self.predict(rows)
        right_before = self.hits(rows, before)
        right_after = self.hits(rows, after)
        gain = float(right_after.mean() - right_before.mean())
        low, high = paired_interval(right_before, right_after, CONFIDENCE)
        if self.merges:
            uncounted = right_before.mean() - np.mean(before == labels)
            aside = (
                f"No longer counting their confusions adds {100 * uncounted:.1f} more, which is not the model's gain."
            )
        else:
            errors_before = np.sum((labels == pair.true) & (before == pair.predicted))
            errors_after = np.sum((labels == pair.true) & (after == pair.predicted))
            aside = f"This confusion goes from {errors_before:,} to {errors_after:,}."
        verdict = "helps" if low > 0 else "does harm" if high < 0 else "makes no clear difference"
        others = len(self.heads.classes) - 2
        nearest = f" and the {others} nearest to them" if others else ""
        return Remedy(
            text=(
                f"{self.subject} {verdict}: {100 * gain:+.1f} points of accuracy "
                f"({CONFIDENCE:.0%} interval {100 * low:+.1f} to {100 * high:+.1f}). {aside}"
            ),
            scope=f"On {len(rows):,} held-out samples of the two classes{nearest}, by their given labels.",
            samples=len(rows),
            gain=gain,
            low=low,
            high=high,
        )


def merging(heads: Heads) -> Trial:
    """The pair as one class."""

    def predict(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return heads.plain(rows), heads.fit(heads.trained, merge=True)(rows)

    return Trial(heads, "Merging them", predict, merges=True)


def dropping(heads: Heads, suspects: np.ndarray) -> Trial:
    """Training without the rows ``suspects``."""

    def predict(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return heads.plain(rows), heads.fit(heads.trained[~np.isin(heads.trained, suspects)])(rows)

    return Trial(heads, f"Dropping {len(suspects):,} suspects from training", predict)


def reweighting(heads: Heads) -> Trial:
    """Equal weight on each class."""
    return Trial(heads, "Giving the classes equal weight", lambda rows: (heads.plain(rows), heads.balanced(rows)))


def new_head(heads: Heads, layer: str) -> Trial:
    """A head on that layer, against the model itself."""
    facts = heads.pair.facts

    def predict(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        before = facts.predicted[rows]
        refitted = heads.fit(heads.trained, block=facts.layers[layer])(rows)
        # The model may choose any class, and a refitted head only the nearest, so its other choices stand.
        return before, np.where(np.isin(before, heads.classes), refitted, before)

    return Trial(heads, f"A new head on {layer}", predict)
