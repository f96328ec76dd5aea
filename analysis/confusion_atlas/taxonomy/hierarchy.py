"""A reference hierarchy over a run's classes."""

from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from graphlib import CycleError, TopologicalSorter

import numpy as np

from confusion_atlas.values.errors import AtlasError

ROOT = "(all)"
"""The type that joins a hierarchy's roots, where it has several."""
NO_PARENT = -1

Edges = Sequence[tuple[str, str]]
"""(child, parent) pairs."""


@dataclass(frozen=True, eq=False)
class Hierarchy:
    """A tree whose nodes are numbered: first the ``classes`` (their indices in the run), and then the ``types``.

    A type is an inner node, such as "animal". Every node comes before its ``parent``, and the root's is ``NO_PARENT``.
    ``ancestor_distances`` gives each class's number of steps to each ancestor, in the hierarchy as it was given.
    """

    classes: np.ndarray
    types: list[str]
    parent: np.ndarray
    ancestor_distances: list[dict[str, int]]

    @cached_property
    def closure(self) -> np.ndarray:
        """``[a, b]`` is true where node b is an ancestor of node a."""
        return closure_of(self.parent)

    @cached_property
    def path_similarity(self) -> np.ndarray:
        """For each two classes, 1 / (1 + the shortest way through a common ancestor), as WordNet defines it."""
        descendants = defaultdict(list)
        for index, distances in enumerate(self.ancestor_distances):
            for ancestor, steps in distances.items():
                descendants[ancestor].append((index, steps))
        shortest = np.full((len(self.classes), len(self.classes)), np.inf, np.float32)
        for members in descendants.values():
            indices, steps_up = np.array(members).T
            pairs = np.ix_(indices, indices)
            shortest[pairs] = np.minimum(shortest[pairs], steps_up[:, None] + steps_up)
        return 1 / (1 + shortest)


def closure_of(parent: np.ndarray) -> np.ndarray:
    """The transitive closure of a tree: ``[a, b]`` is true where node b is an ancestor of node a."""
    closure = np.zeros((len(parent), len(parent)), bool)
    nodes = np.flatnonzero(parent >= 0)
    ancestors = parent[nodes]
    while len(nodes):
        closure[nodes, ancestors] = True
        below_root = parent[ancestors] >= 0
        nodes = nodes[below_root]
        ancestors = parent[ancestors[below_root]]
    return closure


def build_hierarchy(edges: Edges, nodes: Sequence[str | None]) -> Hierarchy:
    """The tree that ``edges`` make over the classes. ``nodes`` gives each class's name in them, or ``None``.

    Classes with no node are left out, a node's first parent is its place in the tree, several roots get
    a common one, and a type with one child is merged into that child. A cycle is refused.
    """
    parents: dict[str, list[str]] = {}
    for child, parent in edges:
        parents.setdefault(child, []).append(parent)
    try:
        top_down = list(TopologicalSorter(parents).static_order())
    except CycleError as error:
        raise AtlasError(f"The hierarchy has a cycle: {' › '.join(error.args[1])}. Remove one of those rows.") from None
    known = set(top_down)
    placed = {index: node for index, node in enumerate(nodes) if node is not None and node in known}
    if len(placed) < 3:
        raise AtlasError(f"The hierarchy names {len(placed)} of the classes, and a taxonomy needs at least three.")

    leaves = list(placed.values())
    types, tree = _tree_over(leaves, parents, top_down)
    distances = [_ancestor_distances(leaf, parents) for leaf in leaves]
    return Hierarchy(np.array(list(placed)), types, np.array(tree), distances)


def _tree_over(leaves: list[str], parents: dict[str, list[str]], top_down: list[str]) -> tuple[list[str], list[int]]:
    """The names of the types that have several children, and the parent of every leaf and of every such type."""
    types: list[str] = []
    tree = [NO_PARENT] * len(leaves)
    # The numbered nodes that hang from each name. ``None`` is above all roots.
    children: dict[str | None, list[int]] = defaultdict(list)
    for number, leaf in enumerate(leaves):
        children[leaf].append(number)

    def add_type(name: str, members: list[int]) -> int:
        number = len(tree)
        types.append(name)
        tree.append(NO_PARENT)
        for member in members:
            tree[member] = number
        return number

    for name in reversed(top_down):
        first_parent = parents[name][0] if name in parents else None
        if len(children[name]) > 1:
            children[first_parent].append(add_type(name, children[name]))
        else:
            children[first_parent] += children[name]  # an only child takes its parent's place
    if len(children[None]) > 1:
        add_type(ROOT, children[None])
    return types, tree


def _ancestor_distances(node: str, parents: dict[str, list[str]]) -> dict[str, int]:
    """The fewest steps from a node to itself and to each of its ancestors, through any of their parents."""
    distances = {node: 0}
    queue = deque([node])
    while queue:
        child = queue.popleft()
        for parent in parents.get(child, [ROOT]):
            if parent not in distances:
                distances[parent] = distances[child] + 1
                queue.append(parent)
    return distances
