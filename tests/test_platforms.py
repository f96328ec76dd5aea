"""Models, checkpoints and machines that differ from the tests' own, each on a mock."""

import io
import pickle
import re
import shutil
import sys
import zipfile
from pathlib import Path, PurePosixPath
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

from confusion_atlas import AtlasError, AtlasWarning, Recorder
from confusion_atlas.models.devices import pick_device
from confusion_atlas.models.factories import Model
from confusion_atlas.models.weights import read_weights
from confusion_atlas.pipeline import checkpoint_analysis, costs, free_memory
from confusion_atlas.pipeline.analysis import Analysis, Lacking
from confusion_atlas.pipeline.checkpoint_analysis import list_pieces, model_of
from confusion_atlas.pipeline.feature_stores import FeatureStore, plan_budget
from confusion_atlas.pipeline.inputs import load_data
from confusion_atlas.pipeline.output_scores import OutputScores
from confusion_atlas.pipeline.probes import Fitter
from confusion_atlas.pipeline.subject import trial_batch
from confusion_atlas.pipeline.targets import choose_targets
from confusion_atlas.probing import paging, solver
from confusion_atlas.probing.capture import Capture, evaluating
from confusion_atlas.probing.compaction import compact
from confusion_atlas.probing.tuning import tuned
from confusion_atlas.runs.folder import RunFolder
from confusion_atlas.values.specs import Options
from simulated_gpu import simulated
from test_accelerators import agreement
from tiny_net import Tiny
from worlds import NORMALISATION, Listener, tensors

pytestmark = pytest.mark.filterwarnings("error::confusion_atlas.AtlasWarning")
CPU = torch.device("cpu")
DATASET = TensorDataset(*tensors("train", 10))


def recorded(model, out):
    assert Recorder(model, DATASET, DATASET, out=out, layers="second.2", lambdas=1, keep_features=False)(0)
    return RunFolder(out)


def test_a_card_without_kernels_in_this_torch_is_passed_over_with_the_reason(monkeypatch):
    def launch(*arguments, **options):
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device\nSearch for ...")

    with simulated():
        monkeypatch.setattr(torch, "ones", launch)
        with pytest.warns(AtlasWarning, match=r"cannot use the GPU: CUDA error: no kernel image .* device\.$"):
            assert pick_device("auto") == CPU
        with pytest.raises(AtlasError, match="torch cannot use cuda:0: CUDA error: no kernel image"):
            pick_device("cuda:0")


def test_tied_logits_give_one_prediction():
    labels = np.arange(400) % 40
    targets = choose_targets([str(label) for label in range(40)], {}, [], labels, 200, None)
    logits = torch.randint(0, 3, (400, 40), generator=torch.Generator().manual_seed(0)).float()
    outputs = OutputScores(targets, CPU)
    outputs.add(logits, torch.from_numpy(targets.row_of_each_sample(400)))
    held_out = outputs.frames(0)[-1]
    assert held_out.predicted.tolist() == held_out.scores.top[:, 0].tolist() == logits[200:].argmax(1).tolist()
    assert all(len(set(classes)) == len(classes) for classes in held_out.scores.top.tolist())


@pytest.mark.parametrize("source", ["folder", "loader"])
def test_the_trial_batch_has_every_class_of_data_that_is_sorted_by_class(source, world):
    images, labels = tensors("train", 40)
    given = world.data if source == "folder" else DataLoader(TensorDataset(images, labels), 25)
    batch = trial_batch(load_data(Model(Tiny()), given, None, Options(**NORMALISATION)), 16)
    drawn = labels[torch.cdist(batch.flatten(1), images.flatten(1)).argmin(1)]
    assert sorted(drawn.bincount().tolist()) == [1] * 4 + [2] * 6


def test_batch_norms_are_folded_on_a_gpu_too():
    model, images = Tiny(), DATASET.tensors[0][::10]
    with evaluating(model):
        expected = model(images)
    with simulated(), evaluating(model.to("cuda")):
        capture = tuned(Capture(model, [], torch.device("cuda")), images.to("cuda"), try_bfloat16=False)
        scores = capture(images.to("cuda"))[0].cpu()
    assert not any(isinstance(module, nn.BatchNorm2d) for module in capture.model.modules())
    torch.testing.assert_close(scores, expected)


def test_the_batch_halves_when_mps_is_out_of_memory_and_for_no_other_error():
    class Limited(nn.Module):
        message = "MPS backend out of memory (MPS allocated: 8.1 GB, other allocations: 1 GB, max allowed: 9.07 GB)."

        def forward(self, inputs):
            if len(inputs) > 5:
                raise RuntimeError(self.message)
            return 2 * inputs

    model, inputs = Limited(), torch.randn(16, 3)
    capture = Capture(model, [], CPU)
    assert torch.equal(capture(inputs)[0], 2 * inputs) and capture.largest_batch == 4
    model.message = "shapes cannot be multiplied"
    with pytest.raises(RuntimeError, match="shapes"):
        Capture(model, [], CPU)(inputs)


@pytest.mark.slow
@pytest.mark.parametrize("part", ["", "second"])
def test_a_compiled_model_is_probed_as_the_plain_one_is_and_stays_compiled(part, tmp_path):
    graphs_run = []

    def counting(graph, examples):
        return lambda *inputs: graphs_run.append(graph) or graph(*inputs)

    model = Tiny()
    plain = recorded(model, tmp_path / "plain")
    model.get_submodule(part).compile(backend=counting)
    with torch.no_grad():
        for size in (7, 16):  # as a validation does, so that there is a graph for batches of any size
            model.eval()(DATASET.tensors[0][:size])
        compiled = recorded(model, tmp_path / "compiled")
        assert len(graphs_run) == 2
        model(DATASET.tensors[0][:7])
    assert len(graphs_run) == 3 and compiled.records.keys() == plain.records.keys()
    assert all(compiled.records[key].digest == record.digest for key, record in plain.records.items())


def test_the_run_states_the_precision_of_the_model_s_own_weights_or_autocast(tmp_path):
    with_autocast = Tiny()
    with_autocast.forward = torch.autocast("cpu", torch.bfloat16)(with_autocast.forward)
    for name, model in {"weights": Tiny().bfloat16(), "autocast": with_autocast}.items():
        assert recorded(model, tmp_path / name).headers[0].checkpoint.precision == "bfloat16"


def test_a_first_batch_s_warm_up_is_not_taken_for_the_cost_of_a_sample(monkeypatch):
    clock = SimpleNamespace(now=0.0, sizes=set())

    class WarmingUp(nn.Module):
        def forward(self, inputs):
            clock.now += 0.001 * len(inputs) + 5 * (len(inputs) not in clock.sizes)
            clock.sizes.add(len(inputs))
            return inputs.flatten(1)

    monkeypatch.setattr(costs, "time", SimpleNamespace(perf_counter=lambda: clock.now))
    samples = load_data(Model(Tiny()), DataLoader(DATASET, 50), DATASET, Options()).train
    assert costs._seconds_per_sample(Capture(WarmingUp(), [], CPU), samples) == pytest.approx(0.001)


@pytest.mark.parametrize("name", ["pathlib\nWindowsPath", "pathlib._local\nPosixPath", "pathlib\nPureWindowsPath"])
def test_a_checkpoint_may_hold_a_path_of_any_system_and_python(name, tmp_path):
    model, saved = Tiny(), io.BytesIO()
    torch.save({"model": model.state_dict(), "data": PurePosixPath("data/birds")}, saved)
    ours = f"{PurePosixPath.__module__}\nPurePosixPath".encode()
    with zipfile.ZipFile(saved) as original, zipfile.ZipFile(tmp_path / "epoch_1.pth", "w") as foreign:
        for entry in original.namelist():
            foreign.writestr(entry, original.read(entry).replace(ours, name.encode()))
    assert pickle.GLOBAL + name.encode() in (tmp_path / "epoch_1.pth").read_bytes()
    torch.testing.assert_close(read_weights(tmp_path / "epoch_1.pth", model).state, model.state_dict())


CGROUPS = {
    "a container": ("0::/", {"memory.max": "900000000", "memory.stat": "anon 500000000\nfile 390000000"}),
    "a SLURM job": (
        "0::/job/step",
        {"job/step/memory.max": "max", "job/memory.max": "900000000", "job/memory.stat": "anon 500000000"},
    ),
    "version 1": (
        "5:cpu,cpuacct:/docker/1f\n4:memory:/docker/1f",
        {"memory/memory.limit_in_bytes": "900000000", "memory/memory.stat": "rss 1\ntotal_rss 500000000"},
    ),
}


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has control groups")
@pytest.mark.parametrize(("memberships", "files"), CGROUPS.values(), ids=CGROUPS)
def test_features_go_to_disk_within_a_control_group_s_limit(memberships, files, tmp_path, monkeypatch):
    for name, content in {"cgroup": memberships, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    monkeypatch.setattr(free_memory, "MEMBERSHIPS", tmp_path / "cgroup")
    monkeypatch.setattr(free_memory, "CGROUPS", tmp_path)
    places = [plan_budget(rows, [250] * 4, torch.float32, CPU, memory_gb=None).place for rows in (49_000, 51_000)]
    assert free_memory.free_memory() == 400_000_000 and places == ["memory", "disk"]


@pytest.mark.skipif(sys.platform != "linux", reason="it reads Linux's list of mappings")
def test_features_on_disk_stay_out_of_memory_while_they_are_probed_and_compacted(monkeypatch):
    rows, width = 16_000, 64
    budget = plan_budget(rows, [width], torch.float32, CPU, memory_gb=1e-3)
    store = FeatureStore(rows, width, torch.float32, budget, CPU)
    labels = np.arange(rows) % 2
    targets = choose_targets(["a", "b"], {}, [], labels, rows - 100, None)
    store.put(torch.arange(rows), torch.randn(rows, width) + torch.from_numpy(targets.labels)[:, None])
    resident = []

    def release(matrix):
        ours = Path("/proc/self/smaps").read_text().partition(f"{store.values.data_ptr():x}-")[2]
        resident.append(int(re.search(r"Rss: +(\d+)", ours)[1]) * 1024)
        paging.release(matrix)

    monkeypatch.setattr(solver, "CPU_CHUNK_VALUES", rows * width // 4)
    monkeypatch.setattr(solver, "MAX_PASSES", 2)
    monkeypatch.setattr(solver, "release", release)
    frames = Fitter(targets, 0, None, CPU).frames("layer", "flatten", store.values, [(1.0, 0)])
    compact(store.values, targets.parts, 8, CPU)
    assert frames[-1].predicted.tolist() == labels[-100:].tolist()
    assert 0 < max(resident) < 0.6 * budget.features


@pytest.mark.slow
def test_with_a_gpu_another_process_stores_the_same_run_and_its_failure_stops_the_job(
    world, analysed, tmp_path, monkeypatch
):
    cheap = {"layers": ["third"], "lambdas": [1], "device": "cuda", "keep_features": False}
    (tmp_path / "checkpoints").mkdir()
    for name in ("epoch_1.pth", "epoch_2.pth"):
        shutil.copy(world.checkpoints / name, tmp_path / "checkpoints")

    def block_the_second_epoch(reporter, spec):
        (spec.out / "neurons" / "000002.npz").mkdir(parents=True)

    monkeypatch.setattr(Analysis, "store", None)
    monkeypatch.setattr(Listener, "opened", block_the_second_epoch)
    with simulated(), pytest.raises(IsADirectoryError, match="neurons"):
        world.analyze(tmp_path / "run", checkpoints=tmp_path / "checkpoints", **cheap)
    assert list(RunFolder(tmp_path / "run").headers) == [1] and agreement(tmp_path / "run", analysed) >= 0.97
    assert not [child for child in psutil.Process().children() if "storing" in " ".join(child.cmdline())]


def test_weights_that_are_read_ahead_are_those_of_their_checkpoint(world, tmp_path, monkeypatch):
    spec = world.spec(tmp_path / "run")
    model = model_of(spec)
    work = [(piece, Lacking([], features=False)) for piece in list_pieces(model, world.checkpoints).pieces]
    subject = SimpleNamespace(model=model)
    measurer = SimpleNamespace(subject=subject, measure=lambda *_: model.module.head.bias.tolist())
    monkeypatch.setattr(checkpoint_analysis, "_estimate", lambda *_: "")
    analysis = SimpleNamespace(subject=subject, measurer=measurer)
    results = checkpoint_analysis._measure_here(analysis, work, Listener(), reads_ahead=True)
    assert [bias for _, bias in results] == [torch.load(piece.file)["head.bias"].tolist() for piece, _ in work]
