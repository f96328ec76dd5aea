"""A reference hierarchy over a run's classes."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from graphlib import CycleError, TopologicalSorter

import numpy as np

from confusion_atlas.values.errors import AtlasError

ROOT = "(all)"
Edges = Sequence[tuple[str, str]]


@dataclass(frozen=True, eq=False)
class Hierarchy:
    """A tree whose nodes are first the ``classes`` (indices in the run), then the ``types``, then none.

    Every node comes before its ``parent``; the root's parent is -1. ``steps`` gives, for each class, its
    distance from each of its ancestors in the hierarchy as it was given.
    """

    classes: np.ndarray
    types: list[str]
    parent: np.ndarray
    steps: list[dict[str, int]]

    @cached_property
    def closure(self) -> np.ndarray:
        return closure_of(self.parent)

    @cached_property
    def path_similarity(self) -> np.ndarray:
        """1 / (1 + the shortest way through a common ancestor), as WordNet defines it."""
        below = defaultdict(list)
        for index, steps in enumerate(self.steps):
            for ancestor, count in steps.items():
                below[ancestor].append((index, count))
        distance = np.full((len(self.classes),) * 2, np.inf, np.float32)
        for members in below.values():
            rows, counts = np.array(members).T
            distance[np.ix_(rows, rows)] = np.minimum(distance[np.ix_(rows, rows)], counts[:, None] + counts)
        return 1 / (1 + distance)


def closure_of(parent: np.ndarray) -> np.ndarray:
    """``[a, b]`` is true where b is an ancestor of a."""
    above = np.zeros((len(parent),) * 2, bool)
    nodes, ancestor = np.arange(len(parent)), parent
    while len(nodes := nodes[ancestor >= 0]):
        ancestor = ancestor[ancestor >= 0]
        above[nodes, ancestor] = True
        ancestor = parent[ancestor]
    return above


def build_hierarchy(edges: Edges, nodes: Sequence[str | None]) -> Hierarchy:
    """``edges`` are (child, parent); ``nodes`` gives each class's node among them, or ``None``.

    Classes with no node are left out, a node's first parent is its place in the tree, several roots get
    a common one, and a type with one child is merged into that child. A cycle is refused.
    """
    parents: dict[str, list[str]] = defaultdict(list)
    for child, parent in edges:
        parents[child].append(parent)
    try:
        downwards = list(TopologicalSorter(parents).static_order())
    except CycleError as error:
        raise AtlasError(f"The hierarchy has a cycle: {' › '.join(error.args[1])}. Remove one of those rows.") from None
    known = set(downwards)
    placed = {index: node for index, node in enumerate(nodes) if node is not None and node in known}
    if len(placed) < 3:
        raise AtlasError(f"The hierarchy names {len(placed)} of the classes, and a taxonomy needs at least three.")

    # Each node hands its parent the one thing that stands for it: its only child, or else itself.
    children: dict[str | None, list[int]] = defaultdict(list)
    for position, node in enumerate(placed.values()):
        children[node].append(position)
    types: list[str] = []
    tree = [-1] * len(placed)
    for name in [*reversed(downwards), None]:
        if len(standing := children[name]) > 1:
            for position in standing:
                tree[position] = len(tree)
            standing = [len(tree)]
            types.append(ROOT if name is None else name)
            tree.append(-1)
        if name is not None:
            children[next(iter(parents[name]), None)] += standing
    return Hierarchy(np.array(list(placed)), types, np.array(tree), [_steps(node, parents) for node in placed.values()])


def _steps(node: str, parents: dict[str, list[str]]) -> dict[str, int]:
    steps, frontier = {node: 0}, [node]
    for current in frontier:
        for parent in parents.get(current) or [ROOT]:
            if parent not in steps:
                steps[parent] = steps[current] + 1
                frontier.append(parent)
    return steps
