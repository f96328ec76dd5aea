import copy
import json
import random
import re
import subprocess
import sys

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader, Dataset

from confusion_atlas import AtlasError, AtlasWarning, Recorder, from_predictions
from confusion_atlas.jobs.queue import all_jobs
from confusion_atlas.pipeline.lineage import Lineage
from confusion_atlas.pipeline.schedule import is_due
from confusion_atlas.runs.folder import RunFolder
from tiny_net import Tiny
from worlds import NORMALISATION, ROOT, TINY, hits, tensors, until


class Augmented(Dataset):
    """Draws on all three global generators, as augmentations do."""

    def __init__(self):
        self.inputs, self.labels = tensors("train", 10)

    def __len__(self):
        return len(self.labels)

    def __getitem__(self, row):
        return self.inputs[row] + 0.01 * (torch.rand(()) + random.random() + np.random.rand()), self.labels[row]


def train(recorder_of=None):
    torch.manual_seed(0), random.seed(0), np.random.seed(0)
    model, loader = (
        Tiny(),
        DataLoader(Augmented(), 20, shuffle=True, generator=torch.Generator().manual_seed(1)),
    )
    model.first.eval()
    optimiser = torch.optim.SGD(model.parameters(), 0.05, 0.9)
    record = recorder_of(model, loader) if recorder_of else lambda epoch: None
    for epoch in range(3):
        for inputs, labels in loader:
            optimiser.zero_grad()
            torch.nn.functional.cross_entropy(model(inputs), labels).backward()
            optimiser.step()
        record(epoch)
    return model


@pytest.fixture(scope="module")
def unrecorded():
    return train().state_dict()


def test_training_is_bit_identical_and_a_resume_replaces_the_epoch_that_it_repeats(unrecorded, tmp_path):
    model = train(lambda model, loader: Recorder(model, loader, out=tmp_path / "run"))
    torch.testing.assert_close(model.state_dict(), unrecorded, rtol=0, atol=0)
    before = RunFolder(tmp_path / "run").headers
    assert list(before) == [0, 1, 2] and not any(module._forward_hooks for module in model.modules())

    with pytest.warns(AtlasWarning, match="the epochs 2 are still those of the earlier training"):
        assert Recorder(model, Augmented(), out=tmp_path / "run")(1)
    after = RunFolder(tmp_path / "run").headers
    assert after[1].checkpoint.digest == before[2].checkpoint.digest and after[0] == before[0]


@pytest.mark.filterwarnings("error")
def test_a_failure_warns_and_the_training_goes_on(unrecorded, tmp_path):
    with pytest.warns(AtlasWarning, match="Epoch . was not recorded. There is no layer 'absent'"):
        recorded = train(lambda model, loader: Recorder(model, loader, out=tmp_path / "run", layers="absent"))
    torch.testing.assert_close(recorded.state_dict(), unrecorded, rtol=0, atol=0)
    with pytest.raises(AtlasError, match="no option 'layer'"):
        Recorder(recorded, Augmented(), out=tmp_path / "run", layer="first")


@pytest.mark.slow
def test_with_a_spec_it_only_saves_weights_and_the_worker_does_the_rest(world, tmp_path, own_home):
    options = {"spec": TINY, "layers": "third", "lambdas": 1, **NORMALISATION}
    train(lambda model, _: Recorder(model, world.data, out=tmp_path / "run", **options))
    assert len(list((tmp_path / "run-checkpoints").glob("*.pth"))) == 3
    until(lambda: not any(job.active for job in all_jobs()))
    assert list(RunFolder(tmp_path / "run").headers) == [0, 1, 2]
    assert not any("Set-up check" in note for job in all_jobs() for note in job.notes)


def test_the_automatic_schedule_thins_out_as_accuracy_settles(tmp_path):
    true, chosen = np.arange(1000) % 4, []
    for epoch in range(40):
        if is_due(epoch, chosen[-1] if chosen else None, "auto", tmp_path / "run"):
            chosen.append(epoch)
            from_predictions(
                true,
                np.where(np.arange(1000) < 150 * min(epoch, 5), true, (true + 1) % 4),
                tmp_path / "run",
                epoch=epoch,
            )
    assert chosen == [0, 1, 2, 3, 4, 5, 6, 8, 12, 20, 30]


@pytest.mark.slow
def test_on_two_ranks_one_writes_and_sees_both_shares(tmp_path):
    pytest.importorskip("lightning")
    command = [sys.executable, ROOT / "tests" / "distributed_rank.py", tmp_path]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    ranks = [subprocess.Popen([*command, str(rank)], **pipes) for rank in (0, 1)]
    said = [rank.communicate(timeout=300)[0] for rank in ranks]
    assert [rank.returncode for rank in ranks] == [0, 0] and "AtlasWarning" not in said[0], said
    first, second = (json.loads(re.search(r'^{"recorded.*', text, re.MULTILINE)[0]) for text in said)
    assert (first["recorded"], second["recorded"]) == ([True, True], [False, False])
    run = RunFolder(tmp_path / "run")
    assert run.layers == ["first", "second", "third", "output"] and sum(run.train_counts) == 100
    assert run.samples("val")["id"].to_pylist() == [f"val/{row}" for row in range(60)]

    assert first["identical"] and second["identical"]
    assert hits(RunFolder(tmp_path / "lightning"), 2) == (sum(first["hits"] + second["hits"]), 50)
    assert "FSDP" in first["sharded"] == second["sharded"]


@pytest.mark.parametrize(
    ("start", "recorded", "warning"),
    [
        ("c", {4: "x", 5: "y"}, None),
        ("b", {3: "x", 4: "y"}, None),
        ("new", {1: "a", 2: "b", 3: "c", 4: "x"}, None),
        ("a", {2: "x"}, "Epoch 2 .* the epochs 3 are still those"),
        ("new", {0: "x"}, "Epoch 0 .* the epochs 1, 2, 3 are still those"),
        ("new", {1: "a", 2: "x"}, "Epoch 2 .* the epochs 3 are still those"),
        ("new", {4: "x"}, "Epoch 4 .* beside the epochs 1, 2, 3, but"),
        ("a", {4: "x"}, "Epoch 4 .* beside the epochs 2, 3, but"),
    ],
    ids=["resumed", "one back", "repeated", "two back", "earlier", "same start", "later", "later from the same start"],
)
def test_epochs_that_a_training_cannot_show_to_be_its_own_are_a_warning(start, recorded, warning, tmp_path):
    """Letters stand for the digests of weights."""
    lineage = Lineage(tmp_path, "epoch", {1: "a", 2: "b", 3: "c"}, start)
    *earlier, last = [lineage.add(epoch, weights) for epoch, weights in recorded.items()]
    assert not any(earlier)
    assert last is None if warning is None else re.search(warning, last)


@pytest.mark.parametrize("spec", [None, TINY], ids=["here", "spec"])
def test_a_resume_is_known_by_the_weights_that_the_recorder_is_built_with(spec, world, tmp_path, monkeypatch, recwarn):
    def warnings_of(model, epochs):
        data = world.data if spec else Augmented()
        record = Recorder(model, data, out=tmp_path / "run", spec=spec, layers="third", lambdas=1)
        recwarn.clear()
        for epoch in epochs:
            model.head.bias.data += 0.1
            assert record(epoch)
        return [str(warning.message) for warning in recwarn if warning.category is AtlasWarning]

    monkeypatch.setattr("confusion_atlas.recorder.submit", lambda spec: None)
    first = Tiny()
    assert warnings_of(first, [1]) == warnings_of(copy.deepcopy(first), [2]) == []
    (warning,) = warnings_of(Tiny(), [3, 4])
    assert "Epoch 3" in warning and "beside the epochs 1, 2, but" in warning


def test_a_run_whose_loaders_the_first_release_identified_is_refused_with_the_reason(tmp_path):
    model = Tiny()
    options = {"out": tmp_path / "run", "layers": "third", "lambdas": 1}
    assert Recorder(model, Augmented(), **options)(0)
    manifest = tmp_path / "run" / "manifest.json"
    manifest.write_text(manifest.read_text().replace(RunFolder(tmp_path / "run").manifest.source["dataset"], "other"))
    with pytest.warns(AtlasWarning, match="another dataset, or else begun by release 0.1"):
        assert not Recorder(model, Augmented(), **options)(1)
