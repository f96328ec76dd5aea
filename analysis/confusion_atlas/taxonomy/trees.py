"""An extracted taxonomy with names: as nested nodes, as Newick and as axioms."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from confusion_atlas.taxonomy.adequacy import cluster, subtree_adequacy, typed_tree, with_shuffled_classes
from confusion_atlas.taxonomy.hierarchy import NO_PARENT, Hierarchy

SUBTREE_SHUFFLES = 10
"""A subtree's chance level is the mean of so many shuffled trees. They are few, since the page waits for them."""


@dataclass(frozen=True)
class Node:
    """A class or a type. ``classes`` lie at or below it. ``agrees`` says whether both trees give it the same parent.

    A type also has the ``adequacy`` of its subtree, and the ``chance`` level of that.
    """

    name: str
    classes: list[int]
    children: list["Node"]
    agrees: bool
    adequacy: float | None = None
    chance: float | None = None


class Trees:
    """The extracted tree and the reference, over the same nodes. ``classes`` are the run's class names."""

    def __init__(
        self, vectors: np.ndarray, reference: Hierarchy, classes: Sequence[str], metric: str, linkage: str
    ) -> None:
        self.reference = reference
        self._merges = cluster(vectors, metric, linkage)
        self.parent = typed_tree(self._merges, reference)
        self.names = [classes[index] for index in reference.classes] + [name.strip() for name in reference.types]

    def roots(self, extracted: bool) -> list[Node]:
        """The top nodes of the extracted tree, or else of the reference."""
        return self._children(NO_PARENT, self.parent if extracted else self.reference.parent)

    def axioms(self) -> Iterator[tuple[str, str, bool]]:
        """The extracted edges, as (subclass, superclass, whether the reference holds that too, directly or not)."""
        for child, parent in enumerate(self.parent):
            if parent >= 0:
                yield self.names[child], self.names[parent], bool(self.reference.closure[child, parent])

    def newick(self) -> str:
        """The extracted tree in Newick format. Several roots hang from one without a name."""
        roots = np.flatnonzero(self.parent == NO_PARENT)
        top = roots[0] if len(roots) == 1 else NO_PARENT
        return self._newick_of(top) + ";\n"

    def _newick_of(self, index: int) -> str:
        label = "" if index == NO_PARENT else "'" + self.names[index].replace("'", "''") + "'"
        children = [self._newick_of(child) for child in np.flatnonzero(self.parent == index).tolist()]
        return f"({','.join(children)}){label}" if children else label

    def _children(self, index: int, tree: np.ndarray) -> list[Node]:
        """The nodes whose parent in ``tree`` is ``index``, the largest first."""
        children = [self._node(child, tree) for child in np.flatnonzero(tree == index).tolist()]
        return sorted(children, key=lambda node: (-len(node.classes), node.name))

    def _node(self, index: int, tree: np.ndarray) -> Node:
        agrees = bool(self.parent[index] == self.reference.parent[index])
        if index < len(self.reference.classes):
            return Node(self.names[index], [int(self.reference.classes[index])], [], agrees)
        type_index = index - len(self.reference.classes)
        children = self._children(index, tree)
        without_sense_number = re.sub(r"\.n\.\d\d$", "", self.names[index])
        return Node(
            name=without_sense_number.replace("_", " "),
            classes=[member for child in children for member in child.classes],
            children=children,
            agrees=agrees,
            adequacy=float(self._subtree_adequacy[type_index]),
            chance=float(self._subtree_chance[type_index]),
        )

    @cached_property
    def _subtree_adequacy(self) -> np.ndarray:
        return subtree_adequacy(self.parent, self.reference)

    @cached_property
    def _subtree_chance(self) -> np.ndarray:
        random = np.random.default_rng(0)
        scores = []
        for _ in range(SUBTREE_SHUFFLES):
            shuffled_tree = typed_tree(with_shuffled_classes(self._merges, random), self.reference)
            scores.append(subtree_adequacy(shuffled_tree, self.reference))
        return np.mean(scores, axis=0)
