"""The one definition of each mark's size and colour. The page's scripts get these values through the schema."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from confusion_atlas.graphs.communities import Partition

# Okabe and Ito's colours, then Paul Tol's. Both sets were designed for colour-blind readers.
COMMUNITIES = {
    "light": ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#332288",
              "#999933", "#882255", "#44aa99", "#aa4499", "#8c510a", "#117733", "#cc6677"],
    "dark": ["#3d9be0", "#e69f00", "#12b589", "#e08fbd", "#9bd6f7", "#f0742a", "#9086f0",
             "#c4c44d", "#d1477f", "#77d6c5", "#c963d9", "#bd8a52", "#62b84a", "#f2a1a8"],
}  # fmt: skip
NO_COMMUNITY = "#98a0ac"
RIGHT = "#009e73"
HIGHLIGHT = "#e69f00"
INK = {"light": "#1c2330", "dark": "#e4e8ef"}
MUTED = {"light": "#667085", "dark": "#98a2b3"}
PAPER = {"light": "#ffffff", "dark": "#151a23"}
KEY = "Arrow: taken for. Curved: confused both ways. Large: attracts errors. Hollow: unsure of its community."


@dataclass(frozen=True)
class Scale:
    """Turns a value into a size: ``base + gain * min(value, cap) ** power``."""

    base: float
    gain: float
    cap: float
    power: float = 1

    def __call__(self, value: Any) -> Any:
        return self.base + self.gain * np.minimum(value, self.cap) ** self.power


@dataclass(frozen=True)
class Marks:
    """Lengths are pixels at a zoom of 1, at which two classes are at least ``unit`` apart."""

    unit: float = 40
    radius: Scale = Scale(5.5, 9, 1, 0.5)  # of a class's in-degree over the largest one, or over 1
    width: Scale = Scale(0.7, 8, 0.4, 0.75)  # of an edge's rate, as are the two opacities
    opacity_within: Scale = Scale(0.4, 4, 0.1125)
    opacity_between: Scale = Scale(0.12, 3, 0.15)
    head: Scale = Scale(3.5, 1.9, 1000)  # of an edge's width
    crowded_above: int = 300  # classes, which are then seen from so far that their marks are enlarged
    crowded_size: float = 1.25
    mutual: float = 1 / 3  # an edge is curved where its reverse has this share of its rate
    bend: float = 0.14  # of a curved edge's length
    hollow_below: float = 0.7  # the share of resamples in which a class stays with its community
    rim: float = 0.4  # of a hollow node's radius
    ring: float = 2
    square: float = 0.88  # of the radius, so that it looks as large as a circle; the same for the next
    diamond: float = 1.2
    hull_margin: float = 21
    hull_corners: int = 28
    hull_opacity: float = 0.085
    font: str = "Inter, Helvetica, Arial, sans-serif"
    font_size: float = 10.5
    longest_label: int = 24


MARKS = Marks()


def colours_of(partition: Partition, theme: str = "light") -> list[str]:
    """Each class's colour."""
    slots = {community.id: COMMUNITIES[theme][community.colour] for community in partition.communities}
    return [slots.get(community, NO_COMMUNITY) for community in partition.community.tolist()]
