"""Tabs, metrics and kinds of job are each declared once, and everything else follows the declaration."""

import sys
from pkgutil import resolve_name

import pytest

from confusion_atlas import open_run
from confusion_atlas.exporters import tables
from confusion_atlas.findings.ranking import findings
from confusion_atlas.graphs import scores
from confusion_atlas.jobs.kinds import Deferred, job_kinds
from confusion_atlas.runs.bundled import bundled
from confusion_atlas.runs.stored_views import epoch_views
from confusion_atlas.views.viewed_run import ViewedRun
from confusion_atlas_app.library import Library
from confusion_atlas_app.panel import Panel
from confusion_atlas_app.regions import REGIONS
from confusion_atlas_app.server.dashboard import rendered
from confusion_atlas_app.state import State

RELEASED_TABS = {"graph", "matrix", "classes", "heatmap", "flow", "probes", "compare", "taxonomy"}


def test_a_panel_cannot_read_a_field_that_it_has_not_declared(analysed):
    panel = Panel(inputs=("run",), render=lambda context: [context.state.run, context.state.method])
    with pytest.raises(LookupError, match="'method', which is not among its inputs"):
        rendered(Library(analysed), panel, State(run="tiny").model_dump())
    with pytest.raises(KeyError, match="run"):
        rendered(Library(analysed), panel, {})


@pytest.mark.parametrize("name", [f"{region} {name}" for region, panels in REGIONS.items() for name in panels])
def test_every_panel_renders_from_its_inputs(analysed, name):
    region, own = name.split()
    view = State(run="tiny", community=0, **({"edge": (0, 1)} if own == "edge" else {"node": 1}), sample="val:3")
    findings(ViewedRun(analysed))
    silent = own in ("graph", "images")  # the scripts draw the one, and this run has its images already
    assert bool(rendered(Library(analysed), REGIONS[region][own], view.model_dump())) != silent


def test_released_links_name_tabs_that_exist():
    assert RELEASED_TABS - REGIONS["sheet"].keys() == set()


def test_a_stored_run_gains_a_metric_that_is_declared_later(run, monkeypatch):
    errors = scores.Metric("errors", "Errors", lambda of: float(of.cells.count[of.cells.errors].sum()))
    monkeypatch.setattr(scores, "METRICS", (*scores.METRICS, errors))
    table = tables.table(ViewedRun(run), "metrics", {"epoch": 2, "layer": "output", "split": "val"})
    assert table["errors"].tolist() == pytest.approx((200 * (1 - table["accuracy"])).tolist())
    assert len(open_run(run).figure("errors").data) > 0


@pytest.mark.parametrize("name", ["cifar100-convnet", "cifar100-transformer"])
def test_the_bundled_runs_open_without_computing_a_view(name):
    assert all(epoch.stored for epoch in epoch_views(ViewedRun(bundled("runs", name)), strict=True))


def test_each_kind_of_job_names_a_function():
    names = [kind.carry_out.name for kind in job_kinds().values() if isinstance(kind.carry_out, Deferred)]
    assert len(names) == 4 and all(callable(resolve_name(name)) for name in names)


def test_an_option_whose_extra_is_missing_is_disabled_and_says_what_to_install(analysed, monkeypatch):
    for extra in ("infomap", "gensim", "nltk"):
        monkeypatch.setitem(sys.modules, extra, None)
    view, library = State(run="tiny").model_dump(), Library(analysed)
    parts = [
        *rendered(library, REGIONS["controls"]["controls"], view),
        *rendered(library, REGIONS["sheet"]["taxonomy"], view),
    ]
    options = [option for part in parts for inner in part._traverse() for option in getattr(inner, "data", ())]
    disabled = {
        option["value"]: option["label"].rpartition("pip install ")[2] for option in options if option.get("disabled")
    }
    assert disabled == {"infomap": "infomap)", "node2vec": "gensim)", "wordnet": "nltk)"}
