"""Which edges are drawn. Pruning never changes a score. assets/model/pruning.mjs does the same in the browser."""

import numpy as np

from confusion_atlas.values.frames import Confusions

DEFAULT_TOP = 2
"""How many edges leave each class in a picture, until the viewer asks for more."""


def strongest_per_class(confusions: Confusions, top: int = DEFAULT_TOP) -> np.ndarray:
    """The indices of the cells with each class's ``top`` commonest errors. Ties go to the lower class index."""
    cells = np.flatnonzero(confusions.errors)
    by_class_then_count = np.lexsort((-confusions.count[cells], confusions.true[cells]))
    cells = cells[by_class_then_count]
    true = confusions.true[cells]
    rank_in_class = np.arange(len(cells)) - np.searchsorted(true, true)
    return cells[rank_in_class < top]
