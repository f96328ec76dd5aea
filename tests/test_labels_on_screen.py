"""What the page calls things is true of what it shows."""

import json
from collections import Counter
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import confusion_matrix

from confusion_atlas import from_predictions
from confusion_atlas.graphs.communities import Detection
from confusion_atlas.importers.files import import_files
from confusion_atlas.jobs.kinds import job_kinds
from confusion_atlas.jobs.queue import Job
from confusion_atlas.runs.bundled import bundled
from confusion_atlas.values.specs import DerivedSpec
from confusion_atlas.views.columns import slices_of
from confusion_atlas.views.focus import following
from confusion_atlas.views.viewed_run import ViewedRun
from confusion_atlas_app.library import Library
from confusion_atlas_app.panel import Context
from confusion_atlas_app.panels import jobs, timelines
from confusion_atlas_app.state import State
from confusion_atlas_app.tabs import TABS


@pytest.fixture(scope="module")
def cifar():
    return ViewedRun(bundled("runs", "cifar100-convnet"))


def parts_of(children):
    """Every component and text, in the order of the page."""
    if isinstance(children, list):
        return [part for child in children for part in parts_of(child)]
    return [] if children is None else [children, *parts_of(getattr(children, "children", None))]


def check_names(run, keys):
    groups = {
        group: {index for index, other in enumerate(grouping) if other == group}
        for grouping in run.manifest.groupings.values()
        for group in grouping
    }
    for key in keys:
        partition = run.views.partition(key)
        names = [run.community_name(community) for community in partition.communities]
        assert len(set(names)) == len(names), key
        for community, name in zip(partition.communities, names, strict=True):
            members = set(partition.members(community.id))
            if name in groups:
                assert len(members & groups[name]) / len(members | groups[name]) >= 0.7, (key, name)
            else:
                assert set(name.split(" · ")) <= {run.labels[index] for index in members}, (key, name)


def test_a_community_is_named_after_its_members_and_like_no_other(cifar):
    banking = ViewedRun(bundled("runs", "text-banking77-candidate"))
    check_names(cifar, cifar.records)
    check_names(banking, banking.records)
    check_names(cifar.under(Detection(resolution=2)), cifar.keys_of(cifar.deepest_probe().series))


def test_two_groupings_that_share_a_name_give_it_to_no_community(tmp_path):
    (tmp_path / "groups.csv").write_text("class,size,colour\na,odd,red\nb,odd,blue\nc,big,odd\nd,small,odd\n")
    path = from_predictions(list("abcd"), list("badc"), tmp_path / "run", groups=tmp_path / "groups.csv").path
    run = ViewedRun(path)
    assert sorted(map(run.community_name, run.views[run.find()].communities)) == ["a · b", "c · d"]


def test_followed_classes_stay_in_view_in_every_epoch_and_at_another_resolution(cifar):
    rodents = [cifar.classes.index(name) for name in ("beaver", "hamster", "mouse", "porcupine", "possum", "shrew")]
    fine = cifar.under(Detection(resolution=2.6))
    scattered = []
    for key in cifar.keys_of(cifar.deepest_probe().series):
        in_view = following(fine, key, rodents)
        largest_part = max(Counter(fine.views.partition(key).community[rodents]).values())
        scattered.append("form no community" in in_view.words)
        assert set(rodents) <= set(in_view.classes)
        assert scattered[-1] == (largest_part <= 3)
    assert any(scattered) and not all(scattered)


def test_a_link_that_names_a_community_in_a_frame_that_lacks_it_follows_its_clearest_classes(cifar):
    library = Library(cifar.path)
    last = cifar.views[cifar.find()]
    first = cifar.views[cifar.find(1)]
    absent = next(community.id for community in last.communities if not first.members(community.id))
    assert Context(library, State(run=library.first(), epoch=1, community=absent)).followed == last.members(absent)
    assert "no such community" in Context(library, State(run=library.first(), community=10**6)).in_view.words


def test_a_frames_name_says_whether_it_is_the_models_or_a_probes(cifar):
    assert cifar.name_of(cifar.find()) == "epoch 12, the model's output, val"
    assert cifar.name_of(cifar.find(3, "layer2", 1)) == "epoch 3, a probe on layer2 (λ = 1), val"


def test_a_timelines_axis_spans_its_lines_and_each_term_is_explained():
    library = Library(bundled("runs", "text-banking77-candidate"))
    parts = parts_of(timelines.PANEL.render(Context(library, State(run=library.first()))))
    figures = [part.figure for part in parts if hasattr(part, "figure")]
    for figure in figures:
        values = [value for line in figure["data"] if line["line"]["dash"] != "dot" for value in line["y"]]
        low, high = figure["layout"]["yaxis"]["range"]
        assert low < min(values) and max(values) < high and np.ptp(values) > 0.8 * (high - low)
    explained = [part.children.children for part in parts if type(part).__name__ == "Tooltip"]
    assert len(figures) == 3 and explained == ["Accuracy", "Modularity", "Sparsity"]


def test_the_jobs_button_names_the_work_and_the_run(tmp_path):
    job = Job(spec=DerivedSpec(kind="audit", out=tmp_path / "my-run"), state="running", share=0.4)
    context = Context(SimpleNamespace(jobs=lambda: [job]), State())
    words = "".join(part for part in parts_of(jobs.TITLE.render(context)) if isinstance(part, str))
    assert words == f"{job_kinds()['audit'].verb} my-run: 40%"


@pytest.mark.parametrize("days", [4, 28])
def test_a_slice_of_times_says_that_it_is_in_utc_and_takes_the_files_spelling(days, tmp_path):
    day = np.tile(np.arange(1, days + 1), 10)
    taken = [f"2024-03-{number:02}T08:00:00+02:00" for number in day]
    pd.DataFrame({"true": day % 2, "predicted": 0, "taken": taken}).to_csv(tmp_path / "table.csv", index=False)
    import_files([tmp_path / "table.csv"], tmp_path / "run")
    run = ViewedRun(tmp_path / "run")
    [slicing] = slices_of(run, "val").columns
    for index, label in enumerate(slicing.values):
        assert label.endswith(" UTC")
        assert run.within(f"taken: {label}").mask("val").tolist() == slicing.mask(index).tolist()
    for spelling in ("2024-03-01T08:00:00+02:00", "2024-03-01 06:00:00 UTC", "2024-03-01 06:00:00"):
        assert run.within(f"taken: {spelling}").mask("val").tolist() == (day == 1).tolist()


@pytest.mark.parametrize(
    ("view", "logit"), [({"logit": 2}, 2), ({"threshold": 2}, 2), ({"logit": 21.5}, 21.5), ({}, 0)]
)
def test_a_threshold_is_taken_on_the_scale_and_for_the_class_of_the_imported_score(view, logit, tmp_path):
    generator = np.random.default_rng(0)
    is_spam = generator.random(600) < 0.7
    score = generator.normal(np.where(is_spam, 10, -10), 9)
    pd.DataFrame({"true": np.where(is_spam, "spam", "ham"), "score": score}).to_csv(tmp_path / "a.csv", index=False)
    import_files([tmp_path / "a.csv"], tmp_path / "run")
    parts = parts_of(TABS["scores"].render(Context(Library(tmp_path), State(run="run", **view))))
    [control] = [json.loads(getattr(part, "data-counts")) for part in parts if hasattr(part, "data-counts")]
    tn, fp, fn, tp = confusion_matrix(is_spam, score >= logit).ravel()
    assert control["label"] == "spam"
    assert control["rows"][control["at"]] == pytest.approx([1 / (1 + np.exp(-logit)), tp, fp, fn, tn, logit])
    assert ("The threshold 2 is no probability, so it is read as a logit." in parts) == ("threshold" in view)
