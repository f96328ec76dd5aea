import random
import subprocess
import sys

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader, Dataset

from confusion_atlas import AtlasError, AtlasWarning, Recorder, from_predictions
from confusion_atlas.jobs.queue import all_jobs
from confusion_atlas.pipeline.schedule import is_due
from confusion_atlas.store.folder import RunFolder
from tiny_net import Tiny
from worlds import NORMALISATION, ROOT, TINY, tensors, until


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


def test_under_distributed_training_one_rank_writes(tmp_path):
    command = [sys.executable, ROOT / "tests" / "distributed_rank.py", tmp_path]
    ranks = [subprocess.Popen([*command, str(rank)], stdout=subprocess.PIPE, text=True) for rank in (0, 1)]
    assert [rank.communicate(timeout=200)[0].strip().splitlines()[-1] for rank in ranks] == [
        "[True, True]",
        "[False, False]",
    ]
    assert RunFolder(tmp_path / "run").layers == ["first", "second", "third", "output"]
