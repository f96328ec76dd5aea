"""An extracted taxonomy with names: as nested nodes, as Newick and as axioms."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from confusion_atlas.taxonomy.adequacy import cluster, subtree_adequacy, typed_tree, with_shuffled_classes
from confusion_atlas.taxonomy.hierarchy import Hierarchy

SUBTREE_SHUFFLES = 10


@dataclass(frozen=True)
class Node:
    """``classes`` lie at or below it. ``agrees`` says whether it has the same parent in the other tree."""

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

    @cached_property
    def _subtrees(self) -> tuple[np.ndarray, np.ndarray]:
        random, reference = np.random.default_rng(0), self.reference
        shuffles = (typed_tree(with_shuffled_classes(self._merges, random), reference) for _ in range(SUBTREE_SHUFFLES))
        return subtree_adequacy(self.parent, reference), np.mean(
            [subtree_adequacy(tree, reference) for tree in shuffles], 0
        )

    def roots(self, extracted: bool) -> list[Node]:
        return self._below(-1, self.parent if extracted else self.reference.parent)

    def _below(self, above: int, parent: np.ndarray) -> list[Node]:
        nodes, size = [], len(self.reference.classes)
        for index in np.flatnonzero(parent == above).tolist():
            agrees = bool(self.parent[index] == self.reference.parent[index])
            if index < size:
                nodes.append(Node(self.names[index], [int(self.reference.classes[index])], [], agrees))
            else:
                children = self._below(index, parent)
                classes = [member for child in children for member in child.classes]
                name = re.sub(r"\.n\.\d\d$", "", self.names[index]).replace("_", " ")
                nodes.append(
                    Node(
                        name,
                        classes,
                        children,
                        agrees,
                        *(float(part[index - size]) for part in self._subtrees),
                    )
                )
        return sorted(nodes, key=lambda node: (-len(node.classes), node.name))

    def axioms(self) -> Iterator[tuple[str, str, bool]]:
        """(subclass, superclass, whether the reference holds that too, directly or not)."""
        for child, parent in enumerate(self.parent):
            if parent >= 0:
                yield self.names[child], self.names[parent], bool(self.reference.closure[child, parent])

    def newick(self) -> str:
        def written(index: int) -> str:
            children = ",".join(written(child) for child in np.flatnonzero(self.parent == index).tolist())
            label = "" if index < 0 else "'" + self.names[index].replace("'", "''") + "'"
            return f"({children}){label}" if children else label

        roots = np.flatnonzero(self.parent == -1)
        return written(roots[0] if len(roots) == 1 else -1) + ";\n"
