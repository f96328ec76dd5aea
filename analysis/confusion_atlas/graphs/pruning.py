"""Which edges are drawn. Pruning never changes a score. assets/model/pruning.mjs does the same in the browser."""

import numpy as np

from confusion_atlas.values.frames import Confusions

DEFAULT_TOP = 2


def strongest_per_class(confusions: Confusions, top: int = DEFAULT_TOP) -> np.ndarray:
    """The cells of each class's ``top`` commonest errors. Ties go to the lower class index."""
    cells = np.flatnonzero(confusions.errors)
    cells = cells[np.lexsort((-confusions.count[cells], confusions.true[cells]))]
    true = confusions.true[cells]
    return cells[np.arange(len(cells)) - np.searchsorted(true, true) < top]
