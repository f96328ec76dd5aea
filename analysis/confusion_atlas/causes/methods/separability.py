"""How well each layer tells two classes apart: in none at all, or better than the output."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy

from confusion_atlas.causes.methods import remedies
from confusion_atlas.causes.methods.heads import Heads
from confusion_atlas.causes.methods.leanings import area, crossed_leanings, leanings
from confusion_atlas.causes.methods.pair import Pair, Support, Untestable, sign_test
from confusion_atlas.causes.results import Bar, Chart, Explanation
from confusion_atlas.values.frames import OUTPUT

ALIKE = 0.7
"""The area under the ROC curve that every layer must be shown to lie below. It is about 64% of balanced accuracy."""
APART = 0.8
"""The least area for the two together against their nearest classes."""
FEWEST_SAMPLES = 8
UNDECIDED = -1


@dataclass(frozen=True, eq=False)
class Separability:
    pair: Pair

    @cached_property
    def labels(self) -> np.ndarray:
        return self.pair.facts.labels[self.pair.tested]

    @cached_property
    def leanings(self) -> dict[str, np.ndarray]:
        """Of the tested samples towards ``predicted``, by a discriminant on each stored layer's training samples."""
        pair, facts = self.pair, self.pair.facts
        try:
            pair.require_features()
        except Untestable:
            return {}
        second = facts.labels[pair.trained] == pair.predicted
        return {
            layer: leanings(block.values(pair.trained), second, block.values(pair.tested))
            for layer, block in facts.layers.items()
        }

    @cached_property
    def choices(self) -> dict[str, np.ndarray]:
        """Which of the two each layer takes each tested sample for, by depth. The run's probes may choose neither."""
        pair, facts, found = self.pair, self.pair.facts, {}
        for layer, classes in {**facts.probes, OUTPUT: facts.predicted}.items():
            own = classes[pair.tested]
            found[layer] = np.where(np.isin(own, (pair.true, pair.predicted)), own, UNDECIDED)
        found |= {layer: np.where(own > 0, pair.predicted, pair.true) for layer, own in self.leanings.items()}
        return {layer: found[layer] for layer in sorted(found, key=lambda layer: layer == OUTPUT)}

    def chart(self, marked: str | None = None) -> Chart | None:
        """Balanced accuracy, on the samples that the output gives to one of the two."""
        bars = []
        for layer, choices in self.choices.items():
            decided = (choices != UNDECIDED) & (self.choices[OUTPUT] != UNDECIDED)
            right = [choices[decided & (self.labels == each)] == each for each in (self.pair.true, self.pair.predicted)]
            if all(map(len, right)):
                value = float(np.mean([own.mean() for own in right]))
                rates = [((own.sum() + 1) / (len(own) + 2), len(own) + 2) for own in right]
                half = 0.98 * float(np.sqrt(sum(rate * (1 - rate) / size for rate, size in rates)))
                low, high = max(value - half, 0), min(value + half, 1)
                bars.append(Bar(label=layer, value=value, low=low, high=high, marked=layer == marked))
        return Chart(title="Told apart, by layer", bars=bars, chance=0.5) if bars else None


def _chance_below(found: float, second: np.ndarray) -> float:
    """Of so small an area, were it truly ``ALIKE``. The variance is Newcombe's (2006)."""
    ones, others = second.sum(), (~second).sum()
    shape = (1 - ALIKE) / (2 - ALIKE) + ALIKE / (1 + ALIKE)
    variance = ALIKE * (1 - ALIKE) * (1 + ((ones + others) / 2 - 1) * shape) / (ones * others)
    return float(scipy.special.ndtr((found - ALIKE) / np.sqrt(variance)))


def same_class(pair: Pair, layers: Separability, heads: Heads) -> Support | None:
    """Each layer is judged on the tested samples, and by cross-validation on all. Those are more, but a network
    that has memorised its training samples tells even identical classes apart there, so the lower estimate counts."""
    pair.require_features()
    facts, (first, other) = pair.facts, pair.names
    rows, nearest = np.concatenate([pair.tested, pair.trained]), heads.tested
    second, tested_second = facts.labels[rows] == pair.predicted, layers.labels == pair.predicted
    within, inside = (np.isin(facts.labels[own], (pair.true, pair.predicted)) for own in (nearest, heads.trained))
    if within.all() or inside.all():
        raise Untestable("a third class, to show that the features can tell anything apart")
    if min(second.sum(), (~second).sum()) < FEWEST_SAMPLES or not tested_second.any():
        raise Untestable(f"{FEWEST_SAMPLES} samples of each class")
    areas = {layer: area(own, tested_second) for layer, own in layers.leanings.items()}
    chances = {layer: _chance_below(own, tested_second) for layer, own in areas.items()}
    chart = layers.chart()
    if max(chances.values()) > 0.9 or (chart and max(bar.low for bar in chart.bars) > ALIKE):
        return None
    for layer, block in facts.layers.items():
        whole = _chance_below(area(crossed_leanings(block.values(rows), second), second), second)
        chances[layer] = 2 * min(chances[layer], whole)
    deepest = list(facts.layers.values())[-1]
    if (apart := area(leanings(deepest.values(heads.trained), inside, deepest.values(nearest)), within)) < APART:
        return None
    explanation = Explanation(
        cause="same_class",
        text=f"{first} and {other} look like one class: no layer tells them apart much better than chance.",
        evidence=(
            f"On held-out samples, the best layer ranks one above the other {max(areas.values()):.0%} of the time, "
            f"where chance is 50%. For the two together against their nearest classes that is {apart:.0%}. "
            "They may also differ in something that this model cannot see."
        ),
        advice="Merge them, or rewrite their definitions.",
        chart=chart,
    )
    return Support(
        max(chances.values()),
        np.ones(pair.mistaken.sum()),
        explanation,
        remedies.merging(heads).tried,
    )


def lost_in_depth(pair: Pair, layers: Separability, heads: Heads) -> Support | None:
    """Each layer against the output, on the samples that both give to one of the two classes."""
    choices, labels, (first, other) = dict(layers.choices), layers.labels, pair.names
    output = choices.pop(OUTPUT)
    if not choices:
        raise Untestable("stored features, or probes of the true labels (λ = 1)")
    changes = {}
    for layer, own in choices.items():
        differ = (own != UNDECIDED) & (output != UNDECIDED) & (own != output)
        changes[layer] = differ & (own == labels), differ & (output == labels)
    best = min(changes, key=lambda layer: sign_test(*changes[layer]))
    fixed, broken = changes[best]
    if fixed.sum() <= broken.sum():
        return None

    explanation = Explanation(
        cause="lost_in_depth",
        text=f"The layer {best} tells {first} from {other} better than the model's output does.",
        evidence=(
            f"Choosing between the two on held-out samples, a probe on it puts {fixed.sum():,} of the output's "
            f"mistakes right and makes {broken.sum():,} new ones."
        ),
        advice="Refit the head, or train for longer.",
        chart=layers.chart(best),
    )
    explained = fixed[: len(pair.own)][pair.mistaken] * (1 - broken.sum() / fixed.sum())
    remedy = remedies.new_head(heads, best).tried if best in layers.leanings else None
    return Support(sign_test(fixed, broken) * len(changes), explained, explanation, remedy)
