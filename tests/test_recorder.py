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


def test_training_is_bit_identical_with_and_without_it(tmp_path):
    recorded = train(lambda model, loader: Recorder(model, loader, out=tmp_path / "run"))
    torch.testing.assert_close(recorded.state_dict(), train().state_dict(), rtol=0, atol=0)
    assert list(RunFolder(tmp_path / "run").headers) == [0, 1, 2]
    assert not any(module._forward_hooks for module in recorded.modules())


def test_a_resumed_training_replaces_the_epoch_that_it_repeats(tmp_path):
    model = train(lambda model, loader: Recorder(model, loader, out=tmp_path / "run"))
    before = RunFolder(tmp_path / "run").headers
    with pytest.warns(AtlasWarning, match="the epochs 2 are still those of the earlier training"):
        assert Recorder(model, Augmented(), out=tmp_path / "run")(1)
    after = RunFolder(tmp_path / "run").headers
    assert after[1].checkpoint.digest == before[2].checkpoint.digest and after[0] == before[0]


@pytest.mark.filterwarnings("error")
def test_a_failure_warns_and_the_training_goes_on(tmp_path):
    with pytest.warns(AtlasWarning, match="Epoch . was not recorded. There is no layer 'absent'"):
        recorded = train(lambda model, loader: Recorder(model, loader, out=tmp_path / "run", layers="absent"))
    torch.testing.assert_close(recorded.state_dict(), train().state_dict(), rtol=0, atol=0)
    with pytest.raises(AtlasError, match="no option 'layer'"):
        Recorder(recorded, Augmented(), out=tmp_path / "run", layer="first")


def test_with_a_spec_it_only_saves_weights_and_the_worker_does_the_rest(world, tmp_path, own_home):
    train(lambda model, _: Recorder(model, world.data, out=tmp_path / "run", spec=TINY, **NORMALISATION))
    assert len(list((tmp_path / "run-checkpoints").glob("*.pth"))) == 3
    until(lambda: not any(job.active for job in all_jobs()))
    assert list(RunFolder(tmp_path / "run").headers) == [0, 1, 2]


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


def trained(seed, rate, epochs):
    """The model before each epoch."""
    torch.manual_seed(seed)
    model, (inputs, labels) = Tiny(), tensors("train", 10)
    optimiser = torch.optim.Adam(model.parameters(), rate)
    for _ in range(epochs):
        yield model
        for rows in torch.randperm(100).split(10):
            optimiser.zero_grad()
            torch.nn.functional.cross_entropy(model(inputs[rows]), labels[rows]).backward()
            optimiser.step()


@pytest.mark.parametrize("spec", [None, TINY], ids=["here", "spec"])
@pytest.mark.parametrize(
    ("seed", "rate", "epochs", "warning"),
    [
        (0, 0.02, {1: 0, 2: 1}, "Epoch 2 .* the epochs 3 are still those"),
        (1, 0.01, {0: 1}, "Epoch 0 .* the epochs 1, 2, 3 are still those"),
        (1, 0.01, {4: 3}, "weights of epoch 4 are unlike"),
        (0, 0.002, {4: 1}, "weights of epoch 4 are unlike"),
        (0, 0.01, {2: 1, 3: 2, 4: 3}, None),
        (0, 0.01, {9: 8}, None),
    ],
    ids=["same start", "earlier", "later", "later from the same start", "repeated", "resumed"],
)
def test_another_training_in_the_same_run_is_told_from_a_resume(
    seed, rate, epochs, warning, spec, world, tmp_path, monkeypatch, recwarn
):
    """``epochs`` gives the number under which the second training records each of its own."""
    monkeypatch.setattr("confusion_atlas.recorder.submit", lambda spec: None)
    data = world.data if spec else Augmented()
    for models, numbers in ((trained(0, 0.01, 3), {1: 0, 2: 1, 3: 2}), (trained(seed, rate, 9), epochs)):
        record = None
        for own, model in enumerate(models):
            record = record or Recorder(model, data, out=tmp_path / "run", spec=spec, layers="third", lambdas=1)
            assert all(record(epoch) for epoch, at in numbers.items() if at == own)
    said = [str(own.message) for own in recwarn if own.category is AtlasWarning]
    assert len(said) == bool(warning) and all(re.search(warning, text) for text in said), said
