"""The colours of communities and of layers, for the page, the figures and the exports."""

from confusion_atlas.graphs.views import View

# Okabe and Ito's colours, then Paul Tol's. Both sets were designed for colour-blind readers.
COMMUNITIES = {
    "light": ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#332288",
              "#999933", "#882255", "#44aa99", "#aa4499", "#8c510a", "#117733", "#cc6677"],
    "dark": ["#3d9be0", "#e69f00", "#12b589", "#e08fbd", "#9bd6f7", "#f0742a", "#9086f0",
             "#c4c44d", "#d1477f", "#77d6c5", "#c963d9", "#bd8a52", "#62b84a", "#f2a1a8"],
}  # fmt: skip
NO_COMMUNITY = "#98a0ac"


def colours_of(view: View, theme: str = "light") -> list[str]:
    """Each class's colour."""
    slots = {
        community.id: COMMUNITIES[theme][community.colour % len(COMMUNITIES[theme])] for community in view.communities
    }
    return [slots.get(community, NO_COMMUNITY) for community in view.community.tolist()]
