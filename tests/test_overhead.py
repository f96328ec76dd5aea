"""The clock is the tests' own, so nothing here depends on the machine's speed."""

from types import SimpleNamespace

import pytest
from torch.utils.data import DataLoader, TensorDataset

from confusion_atlas import AtlasError, AtlasWarning, Recorder
from confusion_atlas.pipeline.allowance import Allowance
from confusion_atlas.pipeline.costs import Costs
from confusion_atlas.runs.folder import RunFolder
from tiny_net import Tiny
from worlds import tensors

COSTS = Costs(
    100,
    (50_000, 10_000),
    opening=0.5,
    reading_per_sample=0.0005,
    recording=2.0,
    forward_per_sample=0.001,
    per_training_sample=0.0003,
)


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr("confusion_atlas.pipeline.allowance.perf_counter", lambda: clock.now)
    return clock


def training(clock, epoch_seconds, epochs, slower=1.0):
    """The samples, the recorded epochs, and the highest share after any call. The last epoch is forced."""

    def estimate():
        clock.now += 1.5
        return COSTS

    allowance, samples, recorded, shares, start = Allowance(0.1), None, [], [], clock.now
    for epoch in range(1, epochs + 1):
        clock.now += epoch_seconds
        with allowance.charged():
            due = samples is not None and (epoch == epochs or allowance.can_record())
            if samples is None and (samples := allowance.choose_samples(estimate, None, False, epoch == epochs)):
                clock.now, due = clock.now + slower * COSTS.seconds(samples)[0], True
            if due:
                with allowance.recording():
                    clock.now += slower * COSTS.seconds(samples)[1]
                recorded.append(epoch)
        shares.append(1 - epoch * epoch_seconds / (clock.now - start))
    return samples, recorded, max(shares)


@pytest.mark.parametrize("slower", [0.7, 1, 1.2])
@pytest.mark.parametrize("epoch_seconds", [50, 200])
def test_the_share_holds_after_every_call_and_no_two_epochs_in_a_row_are_skipped(clock, epoch_seconds, slower):
    for epochs in range(2, 14):
        samples, recorded, share = training(clock, epoch_seconds, epochs, slower)
        assert share <= 0.1 and 1000 <= samples < 50_000
        assert all(later - earlier <= 2 for earlier, later in zip([0, *recorded], recorded, strict=False))
    assert share > 0.06


def test_a_long_epoch_pays_for_everything_and_a_short_one_for_ten_samples_a_class_now_and_then(clock):
    assert training(clock, 3000, 4)[:2] == (50_000, [1, 2, 3, 4])
    samples, recorded, share = training(clock, 5, 100)
    assert samples == 1000 and 8 <= len(recorded) <= 12 and share <= 0.1


def test_an_estimate_that_is_far_too_low_is_paid_back(clock):
    recorded = training(clock, 50, 60, slower=3)[1]
    assert 1 - 60 * 50 / clock.now <= 0.1 and len(recorded) > 10


def test_the_recorder_says_what_it_chose_and_a_resume_keeps_the_samples(clock, tmp_path, monkeypatch, capsys):
    from confusion_atlas import recorder

    def estimate(*given):
        """A tenth of a second for each sample, whatever this machine takes."""
        costs = real(*given)
        assert (costs.classes, costs.sizes) == (10, (400, 300))
        assert min(costs.opening, costs.reading_per_sample, costs.recording, costs.forward_per_sample) > 0
        return Costs(costs.classes, costs.sizes, opening=0, reading_per_sample=0, recording=0, forward_per_sample=0.1)

    def recorded(epochs, seconds):
        record = Recorder(model, *loaders, out=tmp_path / "run", overhead=0.1, lambdas=0, layers="first")
        for epoch in epochs:
            clock.now += seconds
            yield record(epoch)

    real, model = recorder.estimate, Tiny()
    monkeypatch.setattr(recorder, "estimate", estimate)
    loaders = [DataLoader(TensorDataset(*tensors(*split)), 50) for split in (("train", 40), ("test", 30))]
    assert list(recorded([1, 2], 275)) == [False, True]
    run, said = RunFolder(tmp_path / "run"), capsys.readouterr().err.strip()
    assert "up to 180 samples of each split, and records at least every other call" in said and said in run.notes
    assert list(recorded([3], 10_000)) == [True]
    run = RunFolder(tmp_path / "run")
    assert [run.frame(run.find(epoch)).confusions.count.sum() for epoch in run.headers] == [180, 180]
    with pytest.warns(AtlasWarning, match="Nothing is recorded yet"):
        assert list(recorded([4, 5], 1)) == [False, False]


def test_a_part_of_a_loader_may_lack_the_last_class(tmp_path):
    inputs, labels = tensors("train", 30)
    data = TensorDataset(inputs[labels < 9], labels[labels < 9])
    assert Recorder(Tiny(), data, data, out=tmp_path / "run", max_samples=100, lambdas=0, layers="first")(0)
    assert RunFolder(tmp_path / "run").train_counts[9] == 0


@pytest.mark.parametrize("options", [{"overhead": 10}, {"overhead": "10%"}, {"overhead": 0.1, "recipe": "paper"}])
def test_a_budget_that_cannot_be_kept_is_refused(options, tmp_path):
    with pytest.raises(AtlasError, match="overhead"):
        Recorder(Tiny(), TensorDataset(*tensors("train", 2)), out=tmp_path, **options)
