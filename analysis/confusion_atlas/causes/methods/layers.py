"""Two causes that show in how well the layers tell a pair apart: none does, or one does better than the output."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy

from confusion_atlas.causes.methods import remedies
from confusion_atlas.causes.methods.discriminant import auc, log_odds, out_of_fold_log_odds
from confusion_atlas.causes.methods.heads import Heads
from confusion_atlas.causes.methods.pair import Pair, Support, Untestable
from confusion_atlas.causes.results import Bar, Chart, Explanation
from confusion_atlas.graphs.significance import at_least
from confusion_atlas.values.frames import OUTPUT

ALIKE_AUC = 0.7
"""What "one class" means: every layer is shown to lie below this AUC, which is about 64% of balanced accuracy."""
APART_AUC = 0.8
"""The two together must reach this against their nearest classes. Otherwise the features tell nothing apart."""
FEWEST_SAMPLES = 8
"""Of each class. With fewer, not even an AUC of a half is significantly below ``ALIKE_AUC``."""
NEITHER = -1


@dataclass(frozen=True, eq=False)
class Layers:
    """Each layer's choice between a pair's two classes, for their tested samples."""

    pair: Pair

    @cached_property
    def labels(self) -> np.ndarray:
        return self.pair.facts.labels[self.pair.tested]

    @cached_property
    def odds(self) -> dict[str, np.ndarray]:
        """The log-odds of ``predicted``, by a discriminant on each stored layer's training samples."""
        pair = self.pair
        if pair.lack_for_a_fit:
            return {}
        return {
            layer: log_odds(block.values(pair.trained), pair.is_second(pair.trained), block.values(pair.tested))
            for layer, block in pair.facts.layers.items()
        }

    @cached_property
    def choices(self) -> dict[str, np.ndarray]:
        """The class that each layer chooses, with the output last. The run's probes and the output may take neither."""
        pair = self.pair
        choices = {layer: self._of_the_two(predicted) for layer, predicted in pair.facts.probes.items()}
        choices |= {layer: np.where(odds > 0, pair.predicted, pair.true) for layer, odds in self.odds.items()}
        return choices | {OUTPUT: self._of_the_two(pair.facts.predicted)}

    def _of_the_two(self, predicted: np.ndarray) -> np.ndarray:
        classes = predicted[self.pair.tested]
        return np.where(np.isin(classes, self.pair.classes), classes, NEITHER)

    def chart(self, marked: str | None = None) -> Chart | None:
        """Each layer's balanced accuracy, on the samples that it and the output give to one of the two."""
        bars = []
        for layer, choices in self.choices.items():
            decided = (choices != NEITHER) & (self.choices[OUTPUT] != NEITHER)
            sizes = np.array([np.sum(decided & (self.labels == label)) for label in self.pair.classes])
            hits = np.array(
                [np.sum(decided & (self.labels == label) & (choices == label)) for label in self.pair.classes]
            )
            if sizes.all():
                value = float(np.mean(hits / sizes))
                smoothed = (hits + 1) / (sizes + 2)  # as Agresti and Caffo do, so that no interval is empty
                standard_error = np.sqrt(np.sum(smoothed * (1 - smoothed) / (sizes + 2))) / 2
                low, high = np.clip(scipy.stats.norm.ppf([0.025, 0.975]) * standard_error + value, 0, 1)
                bars.append(Bar(label=layer, value=value, low=low, high=high, marked=layer == marked))
        return Chart(title="Told apart, by layer", bars=bars, chance=0.5) if bars else None


def same_class(pair: Pair, layers: Layers, heads: Heads) -> Support | None:
    """Support if no layer tells the two apart, although the deepest tells both from their nearest classes.

    Each layer is judged on the tested samples, and by cross-validation on all. Those are more, but a network that has
    memorised its training samples tells even identical classes apart there, so the clearer of the two tests counts.
    """
    pair.require_features()
    facts = pair.facts
    rows = np.concatenate([pair.tested, pair.trained])
    tested_in_pair = np.isin(facts.labels[heads.tested], pair.classes)
    trained_in_pair = np.isin(facts.labels[heads.trained], pair.classes)
    if tested_in_pair.all() or trained_in_pair.all():
        raise Untestable("a third class, to show that the features can tell anything apart")
    if np.bincount(pair.is_second(rows)).min() < FEWEST_SAMPLES or not pair.is_second(pair.tested).any():
        raise Untestable(f"{FEWEST_SAMPLES} samples of each class")

    best_auc = max(auc(odds, pair.is_second(pair.tested)) for odds in layers.odds.values())
    chart = layers.chart()
    if _p_alike(best_auc, pair.is_second(pair.tested)) > 0.9 or (
        chart and max(bar.low for bar in chart.bars) > ALIKE_AUC
    ):
        return None
    p_values = []
    for layer, block in facts.layers.items():
        on_tested = auc(layers.odds[layer], pair.is_second(pair.tested))
        on_all = auc(out_of_fold_log_odds(block.values(rows), pair.is_second(rows)), pair.is_second(rows))
        p_values.append(
            2 * min(_p_alike(on_tested, pair.is_second(pair.tested)), _p_alike(on_all, pair.is_second(rows)))
        )
    odds_of_pair = log_odds(facts.deepest.values(heads.trained), trained_in_pair, facts.deepest.values(heads.tested))
    against_nearest = auc(odds_of_pair, tested_in_pair)
    if against_nearest < APART_AUC:
        return None

    first, second = pair.names
    explanation = Explanation(
        cause="same_class",
        text=f"{first} and {second} look like one class: no layer tells them apart much better than chance.",
        evidence=(
            f"On held-out samples, the best layer ranks one above the other {best_auc:.0%} of the time, "
            f"where chance is 50%. For the two together against their nearest classes that is {against_nearest:.0%}. "
            "They may also differ in something that this model cannot see."
        ),
        advice="Merge them, or rewrite their definitions.",
        chart=chart,
    )
    return Support(
        p=max(p_values),
        explained=np.ones(pair.mistaken.sum()),
        explanation=explanation,
        remedy=remedies.merging(heads).carry_out,
        advice_without_gain="If they mean the same, merge them: the model gets no better, but these errors end.",
    )


def _p_alike(measured_auc: float, is_second: np.ndarray) -> float:
    """The probability of so small an AUC, were it truly ``ALIKE_AUC``. The variance is Newcombe's (2006)."""
    firsts, seconds = np.bincount(is_second)
    shape = (1 - ALIKE_AUC) / (2 - ALIKE_AUC) + ALIKE_AUC / (1 + ALIKE_AUC)
    variance = ALIKE_AUC * (1 - ALIKE_AUC) * (1 + ((firsts + seconds) / 2 - 1) * shape) / (firsts * seconds)
    return float(scipy.special.ndtr((measured_auc - ALIKE_AUC) / np.sqrt(variance)))


def lost_in_depth(pair: Pair, layers: Layers, heads: Heads) -> Support | None:
    """Support if a layer beats the output by McNemar's test, on the samples that both give to one of the two."""
    output = layers.choices[OUTPUT]
    fixed, broken, p_values = {}, {}, {}
    for layer, choices in layers.choices.items():
        if layer != OUTPUT:
            differ = (choices != NEITHER) & (output != NEITHER) & (choices != output)
            fixed[layer] = differ & (choices == layers.labels)
            broken[layer] = differ & (output == layers.labels)
            p_values[layer] = float(at_least(fixed[layer].sum(), differ.sum(), 0.5))
    if not p_values:
        raise Untestable("stored features, or probes of the true labels (λ = 1)")
    best = min(p_values, key=lambda layer: p_values[layer])
    fixed_count = fixed[best].sum()
    broken_count = broken[best].sum()
    if fixed_count <= broken_count:
        return None

    first, second = pair.names
    explanation = Explanation(
        cause="lost_in_depth",
        text=f"The layer {best} tells {first} from {second} better than the model's output does.",
        evidence=(
            f"Choosing between the two on held-out samples, a probe on it puts {fixed_count:,} of the output's "
            f"mistakes right and makes {broken_count:,} new ones."
        ),
        advice="Refit the head, or train for longer.",
        chart=layers.chart(best),
    )
    fixed_errors = fixed[best][: len(pair.of_true)][pair.mistaken]
    return Support(
        p=p_values[best] * len(p_values),
        explained=fixed_errors * (1 - broken_count / fixed_count),
        explanation=explanation,
        remedy=remedies.new_head(heads, best).carry_out if best in layers.odds else None,
        advice_without_gain="A new head is not advised: it showed no clear gain among the nearest classes.",
    )
