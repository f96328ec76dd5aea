"""The view's one schema: every field, its type and default, and what resets what.

The URL holds the state, so a field's name and meaning are public. The scripts get all this from schema.py.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import BaseModel, Field

from confusion_atlas.graphs.communities import Detection
from confusion_atlas.graphs.pruning import DEFAULT_TOP
from confusion_atlas.review.lists import ListName
from confusion_atlas.views.stakes import Metric


@dataclass(frozen=True)
class Rules:
    """Any change of the field ``resets`` those others, and giving it a value ``excludes`` those.

    A ``lasting`` field survives a change of run. A ``minor`` one makes no entry in the browser's history.
    """

    resets: tuple[str, ...] = ()
    excludes: tuple[str, ...] = ()
    lasting: bool = False
    minor: bool = False


LASTING = Rules(lasting=True)
MINOR = Rules(minor=True)
ANY = -1
FILTER = Rules(resets=("page",))
FOLLOWERS = ("sample", "label", "prediction", "subgroup", "page")
PLACES = ("camera", "moved", "matrix_zoom", "picking", "page")
OTHER_COMMUNITIES = Rules(resets=("open", "moved"))


class State(BaseModel):
    """``None`` leaves a choice to the run: no epoch follows the newest, and no colour means by community."""

    run: str | None = None
    tab: Annotated[str, LASTING] = "graph"
    theme: Annotated[Literal["light", "dark"] | None, LASTING] = None

    epoch: int | None = None
    layer: str | None = None
    lam: float | None = None
    split: str | None = None
    slice: Annotated[str | None, FILTER] = None  # "column: value"
    method: Annotated[Literal["louvain", "propagation", "infomap"], OTHER_COMMUNITIES] = "louvain"
    resolution: Annotated[float, Field(ge=0.1, le=10), OTHER_COMMUNITIES] = 1.0

    community: Annotated[int | None, Rules((*PLACES, "followed"), excludes=("only", "around"))] = None
    followed: Annotated[list[int], Rules(PLACES)] = []  # the classes that the community had where it was clicked
    only: Annotated[list[int], Rules(PLACES, excludes=("community", "around"))] = []
    around: Annotated[int | None, Rules(PLACES, excludes=("community", "only"))] = None  # a class's neighbourhood
    picking: Annotated[list[int], MINOR] = []  # clicked with Shift, and not yet shown alone
    node: Annotated[int | None, Rules(FOLLOWERS, excludes=("edge", "vs_row"))] = None
    edge: Annotated[
        tuple[int, int] | None, Rules((*FOLLOWERS, "experiment", "edited"), excludes=("node", "vs_row"))
    ] = None

    prune: Annotated[Literal["top", "share", "weight", "significant"], LASTING] = "top"
    top: Annotated[int, Field(ge=0), LASTING] = DEFAULT_TOP
    share: Annotated[float, Field(ge=0, le=1), LASTING] = 0.85
    weight: Annotated[float, Field(ge=0, le=1), LASTING] = 0.05
    colour: str | None = None
    collapsed: Annotated[bool | None, Rules(resets=("open",))] = None
    open: list[int] = []
    camera: Annotated[tuple[float, float, float] | None, MINOR] = None  # the zoom, and the point in the middle
    moved: Annotated[list[str], MINOR] = []  # "id x y": how far each node was dragged
    matrix_zoom: tuple[int, int, int] | None = None  # the classes of the middle row and column, and the number of rows

    sample: str | None = None  # "split:row"
    label: Annotated[int | None, Field(ge=ANY), FILTER] = None  # by default the selection's, as is the next
    prediction: Annotated[int | None, Field(ge=ANY), FILTER] = None
    subgroup: Annotated[tuple[int, int] | None, FILTER] = None  # the confusion that it explains
    outcome: Annotated[Literal["all", "wrong", "right"], FILTER] = "all"
    confidence: Annotated[tuple[float, float], FILTER] = (0, 1)
    text: Annotated[str, FILTER] = ""
    order: Annotated[Literal["surest", "unsurest", "stored"], FILTER] = "surest"
    fitting: Annotated[bool, FILTER] = False
    page: Annotated[int, Field(ge=0)] = 0
    threshold: Annotated[float, Rules(resets=("logit",), minor=True)] = 0.5
    logit: Annotated[float | None, MINOR] = None  # with two classes, it takes the place of the threshold

    review: Annotated[ListName, Rules(resets=("review_pair", "review_page"))] = "labels"
    review_pair: Annotated[tuple[int, int] | None, Rules(resets=("review_page",))] = None  # a label, and the suggested
    review_page: Annotated[int | None, Field(ge=0), MINOR] = None  # by default the first with something to decide

    rank_by: Metric | None = None  # the plan's metric
    metric: str = "modularity"
    grouping: str | None = None
    across: Literal["epochs", "layers"] = "epochs"

    vs_run: Annotated[str | None, Rules(resets=("vs_epoch", "vs_layer", "vs_lam", "vs_row", "mapping"))] = None
    vs_epoch: int | None = None
    vs_layer: str | None = None
    vs_lam: float | None = None
    seeds: list[str] = []
    vs_seeds: list[str] = []
    vs_view: Literal["graph", "classes", "slices", "confusions", "timelines", "mapping", "runs"] = "graph"
    vs_graph: Literal["before", "after", "change"] = "change"
    vs_row: Annotated[list[str], Rules(("sample",), excludes=("node", "edge"))] = []  # a table, then a row's keys
    vs_page: Annotated[str, MINOR] = ""  # the first broken and fixed sample shown, and a digest of their row
    mapping: str | None = None  # as in a mapping's CSV file
    tolerance: Annotated[str | None, LASTING] = None

    taxonomy: Annotated[str | None, Rules(resets=("branches",))] = None
    source: str | None = None
    clustering: str = "cosine average"
    branches: Annotated[list[str], MINOR] = []  # those that were opened or closed
    find: Annotated[str, MINOR] = ""

    change: str = "hue 60"
    experiment: str | None = None
    edited: Annotated[int | None, Field(ge=0)] = None  # the row of the mistake that is to be edited by hand

    @classmethod
    def declared(cls, given: Mapping[str, Any], inputs: Collection[str]) -> "State":
        """A state with just the ``inputs``. Lacking one of them, or reading any other field, is an error."""
        state = cls(**{name: given[name] for name in inputs})
        for name in cls.model_fields.keys() - set(inputs):
            del vars(state)[name]
        return state

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            if name in type(self).model_fields:
                raise LookupError(f"A panel reads the field {name!r}, which is not among its inputs.")
            return super().__getattr__(name)

    @property
    def detection(self) -> Detection:
        return Detection(self.method, self.resolution if self.method == "louvain" else 1.0)


FRAME = ("run", "epoch", "layer", "lam", "split", "slice")
DETECTION = ("method", "resolution")
CLASSES_IN_VIEW = ("community", "followed", "only", "around")
SELECTION = ("node", "edge")
