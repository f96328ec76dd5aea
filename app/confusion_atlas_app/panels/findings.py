"""The ranked findings. Each opens the view that supports it."""

from typing import Any

from dash import html

from confusion_atlas.figures.style import go_to
from confusion_atlas.graphs.findings import Finding
from confusion_atlas.results.findings import findings
from confusion_atlas.results.viewed_run import ViewedRun
from confusion_atlas_app.panels.parts import link, remark

KINDS = {
    "two_way": "Both ways",
    "one_way": "One way",
    "hub": "Hub",
    "misfit": "Unexpected company",
    "moves": "Changes community",
    "late": "Grows late",
    "separability_loss": "Separability",
    "enough_depth": "Depth",
    "relabel": "Suspect labels",
    "repeat_agreement": "Raters",
    "structure": "Structure",
    "no_structure": "No structure",
}


def panel(run: ViewedRun) -> list[Any]:
    found = findings(run, wait=False)
    if found is None:
        listed = [remark("Testing the confusions against chance… This gives way to other work on the machine.")]
    else:
        listed = [_item(finding) for finding in found] or [remark("Nothing stands out from chance in this run.")]
    return [
        *(html.P(problem, className="warning") for problem in run.problems),
        html.H2("Findings"),
        remark("Of the model's output, unless they name a layer. Click one, or any class or arrow, for its evidence."),
        *listed,
        *map(remark, run.manifest.notes),
    ]


def _item(finding: Finding) -> html.Button:
    classes = [index for index in (finding.true, finding.predicted) if index is not None]
    selection = {
        "edge": classes if len(classes) == 2 else None,
        "node": classes[0] if len(classes) == 1 else None,
    }
    change = go_to(finding.key, **selection, community=None, only=[], tab="graph")
    return link([html.Small(KINDS[finding.kind]), finding.text], change, className="finding")
