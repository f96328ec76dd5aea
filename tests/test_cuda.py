"""What only a real GPU can show. test_accelerators.py runs everywhere."""

import copy

import numpy as np
import pytest
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

from confusion_atlas import Recorder, analyze, from_activations
from confusion_atlas.jobs import client, queue
from confusion_atlas.models.layers import select_layers, trace_layers
from confusion_atlas.pipeline.coactivations import correlate_on
from confusion_atlas.pipeline.feature_stores import FeatureStore, plan_budget
from confusion_atlas.pipeline.probes import Fitter
from confusion_atlas.probing.capture import Capture, evaluating
from confusion_atlas.probing.coactivation import correlate
from confusion_atlas.probing.tuning import tuned
from confusion_atlas.runs.folder import RunFolder
from confusion_atlas.training.trainer import Trainer
from confusion_atlas.values.specs import Options, TrainingSpec
from test_accelerators import CUDA, agreement, assert_same_correlations, pixels_as_neurons, user_setting
from tiny_net import Tiny
from worlds import NORMALISATION, TINY, fashion, tensors

pytestmark = [
    pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU"),
    pytest.mark.filterwarnings("error::confusion_atlas.AtlasWarning"),
]


def accuracy(path, **frame):
    run = RunFolder(path)
    return np.mean(run.frame(run.find(**frame)).predicted == run.true_labels("val"))


@pytest.fixture
def with_tf32():
    with user_setting(torch.backends.cuda.matmul, "allow_tf32", True):
        yield


@pytest.fixture
def limit_memory():
    """Lets this process allocate only so many bytes more."""

    def limit(size):
        torch.cuda.empty_cache()
        torch.cuda.set_per_process_memory_fraction((torch.cuda.memory_reserved() + size) / torch.cuda.mem_get_info()[1])

    yield limit
    torch.cuda.set_per_process_memory_fraction(1.0)


@pytest.mark.parametrize(("precision", "least"), [("float32", 0.98), ("auto", 0.96)])
def test_the_gpu_agrees_with_the_cpu(world, analysed, tmp_path, precision, least):
    heard = world.analyze(tmp_path / "run", device="cuda", precision=precision)
    gpu, cpu = RunFolder(tmp_path / "run"), RunFolder(analysed)
    assert any("on cuda" in note for note in heard.notes) and gpu.records.keys() == cpu.records.keys()
    assert np.mean([np.mean(gpu.frame(key).predicted == cpu.frame(key).predicted) for key in cpu.records]) >= least


def test_the_paper_s_recipe_runs_on_the_gpu(world, tmp_path):
    world.analyze(tmp_path / "run", device="cuda", recipe="paper", lambdas=[1], layers=["first"], probe_rate=0.003)
    assert accuracy(tmp_path / "run") > 0.6


@pytest.mark.parametrize("hidden", [False, True])
def test_the_worker_takes_the_gpu_unless_it_is_hidden(hidden, world, analysed, tmp_path, own_home, monkeypatch):
    if hidden:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    analyze(TINY, world.checkpoints, world.data, tmp_path / "run", precision="float32", **NORMALISATION)
    job, *following = queue.all_jobs()
    for other in following:
        queue.cancel(other.id)
    kind = "cpu" if hidden else "cuda"
    assert job.worker.startswith(kind) and any(f"on {kind}" in note for note in job.notes)
    assert all(other.background for other in following)
    assert len(RunFolder(tmp_path / "run").headers) == 3 and agreement(tmp_path / "run", analysed) >= 0.97


@pytest.mark.parametrize("mixed_precision", [False, True])
def test_training_is_bit_identical_with_and_without_the_recorder(mixed_precision, tmp_path, with_tf32):
    def train(recording):
        torch.manual_seed(0)
        model, loader = Tiny().cuda(), DataLoader(TensorDataset(*tensors("train", 20)), 40, shuffle=True)
        optimiser, record = torch.optim.SGD(model.parameters(), 0.05, 0.9), Recorder(model, loader, out=tmp_path / "r")
        for epoch in range(3):
            for inputs, labels in loader:
                optimiser.zero_grad()
                with torch.autocast("cuda", torch.bfloat16, enabled=mixed_precision):
                    loss = nn.functional.cross_entropy(model(inputs.cuda()), labels.cuda())
                loss.backward()
                optimiser.step()
            with torch.autocast("cuda", torch.bfloat16, enabled=mixed_precision):
                assert not recording or record(epoch)
        return {**model.state_dict(), "generator": torch.cuda.get_rng_state()}

    with user_setting(torch.backends.cudnn, "deterministic", True):
        torch.testing.assert_close(train(recording=True), train(recording=False), rtol=0, atol=0)
    assert list(RunFolder(tmp_path / "r").headers) == [0, 1, 2] and accuracy(tmp_path / "r") > 0.5


def test_activations_are_probed_on_the_gpu_as_on_the_cpu(tmp_path, monkeypatch):
    images, labels = fashion("train", 100)
    layers = {"pixels": images.reshape(len(images), -1)}
    before = torch.cuda.memory_stats().get("allocated_bytes.all.allocated", 0)
    from_activations(layers, labels, tmp_path / "gpu")
    assert torch.cuda.memory_stats()["allocated_bytes.all.allocated"] - before > 4 * images.size
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    from_activations(layers, labels, tmp_path / "cpu")
    assert agreement(tmp_path / "gpu", tmp_path / "cpu") >= 0.98 and accuracy(tmp_path / "gpu") > 0.7


def test_the_worker_trains_and_probes_on_the_gpu(world, tmp_path, own_home):
    spec = TrainingSpec(out=tmp_path / "weights", data=str(world.data), width=8, epochs=12, run=tmp_path / "run")
    assert client.wait(client.submit(spec)).worker.startswith("cuda")
    assert torch.load(tmp_path / "weights" / "epoch_12.pth")["fc.weight"].is_cuda
    assert len(RunFolder(tmp_path / "run").headers) == 12 and accuracy(tmp_path / "run", layer="output") > 0.5


@pytest.mark.parametrize("recipe", ["muon", "sgd", "adamw"])
def test_a_resumed_training_step_never_waits_for_the_gpu(recipe, world, tmp_path):
    spec = TrainingSpec(out=tmp_path, data=str(world.data), width=8, recipe=recipe, options=Options(device="cuda"))
    _, first_loss = next(Trainer(spec).epochs())
    steps = []

    def forbid_waiting_in_the_second_step(share):
        steps.append(share)
        torch.cuda.set_sync_debug_mode("error" if len(steps) == 1 else "default")

    try:
        *_, (_, last_loss) = Trainer(spec).epochs(forbid_waiting_in_the_second_step)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert len(steps) >= 2 * 11 and last_loss < first_loss


def wide_network():
    """Wide enough for cuDNN to choose TF32. One image's largest activation takes 0.4 MB."""
    torch.manual_seed(0)
    convolutions = [nn.Conv2d(inputs, 128, 3, padding=1) for inputs in (1, 128, 128)]
    return nn.Sequential(*convolutions, nn.AdaptiveAvgPool2d(2), nn.Flatten(), nn.Linear(512, 16)).cuda()


def test_float32_is_not_tf32_whatever_the_user_has_set(with_tf32):
    model, inputs = wide_network(), tensors("train", 10)[0].cuda()
    exact = copy.deepcopy(model).double()(inputs.double())
    with evaluating(model):
        ours = model(inputs)
    ours_error, users_error = ((scores - exact).norm() / exact.norm() for scores in (ours, model(inputs)))
    assert ours_error < 1e-5
    assert users_error > 1e-4 or torch.cuda.get_device_capability() < (8, 0)


@pytest.mark.parametrize(("offset", "precision"), [(0, "bfloat16"), (20, "tf32"), (2048, "float32")])
def test_a_model_gets_the_fewest_bits_that_keep_its_results(offset, precision):
    """The larger the offset, the more bits it takes to tell the inputs apart."""
    if torch.cuda.get_device_capability() < (8, 0):
        pytest.skip("the GPU has neither bfloat16 nor TF32")
    torch.manual_seed(0)
    model, inputs = nn.Sequential(nn.Linear(512, 512)).cuda(), torch.randn(256, 512, device="cuda") + offset
    with evaluating(model):
        capture = tuned(Capture(model, [], CUDA), inputs, try_bfloat16=True)
        assert capture.precision == precision
        assert torch.equal(capture(inputs)[0], model(inputs)) == (precision == "float32")


def test_running_out_of_memory_halves_the_batch(limit_memory):
    model, inputs = wide_network(), tensors("train", 100)[0].cuda()
    capture = Capture(model, select_layers(model, trace_layers(model, inputs[:7])[0], ["2"]), CUDA)
    with evaluating(model):
        whole = capture(inputs)
        limit_memory(300e6)
        torch.testing.assert_close(capture(inputs), whole, rtol=1e-3, atol=1e-4)
    assert 1 < capture.largest_batch < len(inputs) / 2


def test_features_stay_on_the_gpu_when_torch_s_cache_holds_most_of_it():
    rows = int(0.4 * torch.cuda.mem_get_info()[0]) // 4000
    for _ in range(3):
        budget = plan_budget(rows, [1000], torch.float32, CUDA, memory_gb=None)
        assert budget.place == "device" and FeatureStore(rows, 1000, torch.float32, budget, CUDA).values.is_cuda
    assert torch.cuda.mem_get_info()[0] < 2 * budget.features
    torch.cuda.empty_cache()


@pytest.mark.parametrize("place", ["cuda", "cpu"])
def test_probes_get_their_features_on_the_gpu_or_else_in_pieces(place, world, analysed, tmp_path, monkeypatch):
    places, frames = set(), Fitter.frames

    def watched(self, layer, pooling, features, *others):
        places.add(features.device.type)
        return frames(self, layer, pooling, features, *others)

    monkeypatch.setattr(Fitter, "frames", watched)
    if place == "cpu":
        monkeypatch.setattr(torch.cuda, "get_per_process_memory_fraction", lambda _: 0.0)
    world.analyze(tmp_path / "run", device="cuda")
    assert places == {place} and agreement(tmp_path / "run", analysed) >= 0.97


def test_the_gpu_correlates_neurons_as_scipy_does():
    assert_same_correlations(correlate_on(CUDA, pixels_as_neurons()), correlate(pixels_as_neurons()))
