"""The sidebar's controls, declared once for the dashboard and the exported page."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from confusion_atlas.causes.colours import BY_CAUSE
from confusion_atlas.causes.stored import CAUSES
from confusion_atlas.figures.captions import fitted_to
from confusion_atlas.graphs.communities import METHODS
from confusion_atlas.values.errors import has_extra
from confusion_atlas.views.viewed_run import ViewedRun
from confusion_atlas_app.panel import Condition

PRUNINGS = {
    "top": "Commonest per class",
    "share": "Without the weakest",
    "weight": "Above a rate",
    "significant": "Significant only",
}


@dataclasses.dataclass(frozen=True)
class Control:
    """A choice among ``options``, or a slider over ``span``: its least, most and step.

    A slider's ``label`` holds ``{value}``, ``{percent}``, or ``{hidden}`` for the share of edges that are not drawn.
    The control shows while ``when`` holds. ``term`` names its explanation in terms.py.
    """

    field: str
    label: str
    options: Mapping[Any, str] = dataclasses.field(default_factory=dict)
    span: tuple[float, float, float] | None = None
    when: Condition = dataclasses.field(default_factory=dict)
    disabled: tuple[Any, ...] = ()
    term: str | None = None


def controls_of(run: ViewedRun) -> list[Control]:
    """Only those that leave something to choose in this run."""
    splits = dict.fromkeys(key.split for key in run.records)
    counted = run.confusions(run.find()).counted
    lacking = () if has_extra("infomap") else ("infomap",)
    methods = {name: f"{title} (pip install {name})" if name in lacking else title for name, title in METHODS.items()}
    colours: dict[str | None, str] = {None: "Community", **{name: name for name in run.manifest.groupings}}
    colours |= {BY_CAUSE: "Cause of the confusion"} if CAUSES.latest(run.default) else {}
    controls = [
        Control("split", "Split", {split: split for split in splits}),
        Control("lam", "Probes are fitted to (λ)", {lam: fitted_to(lam) for lam in run.lambdas()}, term="lambda"),
        Control("prune", "Edges", PRUNINGS, disabled=() if counted else ("significant",)),
        Control("top", "{value} of each class", span=(1, 10, 1), when={"prune": ["top"]}),
        Control("share", "{hidden} of them hidden", span=(0, 0.99, 0.01), when={"prune": ["share"]}, term="share"),
        Control("weight", "At least {percent} of the class", span=(0, 0.3, 0.005), when={"prune": ["weight"]}),
        Control("colour", "Colour by", colours),
        Control("method", "Communities by", methods, disabled=lacking, term="method"),
        Control(
            "resolution",
            "Coarse to fine: γ = {value}",
            span=(0.4, 3, 0.2),
            when={"method": ["louvain"]},
            term="resolution",
        ),
        Control(
            "collapsed",
            "Nodes",
            {False: "Classes", True: "Collapsed"},
            when={"community": [None], "only": [[]], "around": [None]},
        ),
    ]
    idle = ("method", "resolution", "collapsed") if run.has_few_classes else ()
    return [control for control in controls if (control.span or len(control.options) > 1) and control.field not in idle]
