"""The accelerators' code paths, on a simulated device. test_cuda.py needs a real one."""

from contextlib import contextmanager

import numpy as np
import pytest
import torch
from torch.nn.functional import adaptive_avg_pool2d
from torch.utils.data import TensorDataset

from confusion_atlas import Recorder, analyze
from confusion_atlas.pipeline.coactivations import correlate_on
from confusion_atlas.pipeline.feature_stores import plan_budget
from confusion_atlas.probing.capture import Capture, evaluating
from confusion_atlas.probing.coactivation import correlate
from confusion_atlas.probing.float32 import full_float32, tf32
from confusion_atlas.probing.pooling import Pooling
from confusion_atlas.probing.tuning import tuned
from confusion_atlas.runs.folder import RunFolder
from simulated_gpu import simulated
from tiny_net import Tiny
from worlds import fashion, tensors

CUDA = torch.device("cuda")


def agreement(path, other):
    """The share of equal predictions, in the frame of ``path`` that has the fewest."""
    ours, theirs = RunFolder(path), RunFolder(other)
    return min(np.mean(ours.frame(key).predicted == theirs.frame(key).predicted) for key in ours.records)


def pixels_as_neurons():
    """More than one block of neurons, with many ties, and a dead one."""
    pixels = fashion("train", 30)[0].reshape(300, -1).astype(np.float32)
    return {"early": np.hstack([pixels, pixels // 64]), "output": np.hstack([-pixels[:, 400:409], 0 * pixels[:, :1]])}


def assert_same_correlations(found, expected):
    differences = np.abs(found.correlation.astype(int) - expected.correlation)
    assert found.layers == expected.layers and np.mean(expected.correlation > 0) > 0.2
    assert np.mean(differences > 0) < 1e-3 and np.mean(differences > 1) < 1e-5  # at the threshold, a value drops to 0


def test_the_simulation_refuses_what_a_gpu_does():
    with simulated():
        there, here = torch.ones(3, device="cuda") * 2, torch.ones(3)
        assert there.device.type == "cuda" and (there.cpu() + here).numpy().tolist() == [3, 3, 3]
        for mistake in (lambda: there + here, there.numpy, lambda: np.asarray(there), lambda: here[there.long()]):
            with pytest.raises((RuntimeError, TypeError), match="device"):
                mistake()


def test_the_simulation_refuses_what_mps_does():
    with simulated("mps"):
        maps = torch.ones(1, 1, 7, 7, device="mps")
        for mistake in (maps.double, lambda: maps.to("cpu", non_blocking=True), lambda: adaptive_avg_pool2d(maps, 2)):
            with pytest.raises((RuntimeError, TypeError), match="MPS"):
                mistake()


@pytest.mark.parametrize("kind", ["cuda", "mps"])
def test_checkpoints_give_the_cpu_s_run(kind, world, analysed, tmp_path):
    with simulated(kind) as simulation:
        heard = world.analyze(tmp_path / "run", checkpoints=world.checkpoints / "epoch_3.pth", device=kind)
    assert heard.problems == [] and any(f"on {kind}" in note for note in heard.notes) and simulation.operations > 1000
    assert agreement(tmp_path / "run", analysed) >= 0.97


@pytest.mark.filterwarnings("error::confusion_atlas.AtlasWarning")
def test_analyze_and_the_recorder_take_a_live_model_on_the_gpu(world, tmp_path):
    data, options = TensorDataset(*tensors("train", 40)), {"layers": ["third"], "precision": "float32"}
    model = Tiny()
    model.load_state_dict(torch.load(world.checkpoints / "epoch_3.pth"))
    analyze(model, data=data, out=tmp_path / "cpu", **options)
    with simulated():
        model.to("cuda")
        analyze(model, data=data, out=tmp_path / "analysed", **options)
        assert Recorder(model, data, out=tmp_path / "recorded", **options)(0)
        assert model.head.weight.device.type == "cuda"
    assert min(agreement(tmp_path / name, tmp_path / "cpu") for name in ("analysed", "recorded")) >= 0.97


@pytest.mark.parametrize(("height", "width", "grid"), [(7, 7, 2), (14, 9, 4), (8, 5, 4)])
def test_mps_pools_sides_that_the_grid_does_not_divide(height, width, grid):
    maps = torch.randn(3, 5, height, width)
    with simulated("mps"):
        pooled = Pooling("grid", grid=grid)(maps.to("mps")).cpu()
    torch.testing.assert_close(pooled, adaptive_avg_pool2d(maps, grid).flatten(1))


def test_the_gpu_correlates_neurons_as_scipy_does():
    with simulated() as simulation:
        found = correlate_on(CUDA, pixels_as_neurons())
    assert simulation.operations > 0
    assert_same_correlations(found, correlate(pixels_as_neurons()))


@pytest.mark.parametrize(("reserved", "allocated", "place"), [(0, 0, "memory"), (7, 1, "device"), (7, 7, "memory")])
def test_what_torch_has_cached_counts_as_free(reserved, allocated, place):
    with simulated(), pytest.MonkeyPatch.context() as patch:
        patch.setattr(torch.cuda, "mem_get_info", lambda _: (1e9, 8e9))
        patch.setattr(torch.cuda, "memory_reserved", lambda _: reserved * 1e9)
        patch.setattr(torch.cuda, "memory_allocated", lambda _: allocated * 1e9)
        assert plan_budget(500_000, [1000], torch.float32, CUDA, memory_gb=10).place == place


class WithoutBfloat16(torch.nn.Module):
    def forward(self, inputs):
        if torch.is_autocast_enabled("cuda"):
            raise RuntimeError("not implemented for 'BFloat16'")
        self.in_tf32 = torch.backends.cuda.matmul.allow_tf32 and torch.backends.cudnn.allow_tf32
        return inputs


@pytest.mark.parametrize(("auto", "precision"), [(True, "tf32"), (False, "float32")])
def test_tf32_stands_in_for_bfloat16_unless_float32_was_asked_for(auto, precision):
    model = WithoutBfloat16()
    with simulated(), evaluating(model):
        inputs = torch.randn(8, 3, device="cuda")
        capture = tuned(Capture(model, [], CUDA), inputs, try_bfloat16=auto)
        capture(inputs)
        assert (capture.precision, model.in_tf32) == (precision, auto) and not torch.backends.cudnn.allow_tf32


@contextmanager
def user_setting(owner, name, value):
    """monkeypatch cannot undo these, which are no real attributes."""
    before = getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, before)


def switches():
    backends = torch.backends
    parts = (backends.cuda.matmul, backends.cudnn.conv, backends.cudnn.rnn, backends.mkldnn.matmul)
    return [part.fp32_precision for part in parts]


@pytest.mark.parametrize(
    ("owner", "name", "value"),
    [
        (torch.backends.cudnn, "allow_tf32", True),
        (torch.backends.cudnn, "allow_tf32", False),
        (torch.backends.cuda.matmul, "allow_tf32", True),
        (torch.backends.cuda.matmul, "fp32_precision", "tf32"),
        (torch.backends, "fp32_precision", "tf32"),
    ],
)
def test_tf32_is_off_for_us_however_the_user_set_it_and_then_as_it_was(owner, name, value):
    with user_setting(owner, name, value):
        before = switches()
        with pytest.raises(KeyError), full_float32():
            with tf32(True):
                assert set(switches()) == {"tf32"}
            assert set(switches()) <= {"ieee", "none"}
            assert not torch.backends.cuda.matmul.allow_tf32 and not torch.backends.cudnn.allow_tf32
            raise KeyError
        assert switches() == before and getattr(owner, name) == value
    assert torch.backends.cudnn.allow_tf32  # torch's default, and reading it raises if the newer switches disagree
