"""Jobs from the command to the run, and workers that are killed, interrupted or given GPUs."""

import errno
import itertools
import multiprocessing
import os
import random
import re
import shutil
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
import torch

from confusion_atlas import AtlasError, analyze, open_run
from confusion_atlas.jobs import client, gpus, queue, records, task
from confusion_atlas.jobs.launcher import default_devices, devices_for, ensure_workers
from confusion_atlas.runs.folder import RunFolder, is_run
from confusion_atlas.values.features import kept_epochs
from inline_jobs import command, in_place_of_workers, python_that_waits, run_queued_jobs
from worlds import ATLAS, NORMALISATION, ROOT, TINY, World, atlas, files_of, until, workers

pytestmark = pytest.mark.usefixtures("own_home")
MISBEHAVING = ROOT / "tests" / "misbehaving_nets.py"
CHEAP = {"layers": ["third"], "lambdas": [1]}


def epochs_of(out):
    return list(RunFolder(out).headers) if is_run(out) else []


def agreement(path, other):
    """The lowest share of equal predictions in any frame of two runs."""
    ours, theirs = RunFolder(path), RunFolder(other)
    assert ours.records.keys() == theirs.records.keys()
    return min(np.mean(ours.frame(key).predicted == theirs.frame(key).predicted) for key in ours.records)


def without_analyses(spec):
    """A spec after which no audit is queued, so that no further process starts."""
    return spec.model_copy(update={"complete": False})


def forked(action):
    """A running process that calls ``action``. It has torch at once, which a new one takes seconds to import."""

    def in_one_thread():
        torch.set_num_threads(1)  # OpenMP's threads do not survive a fork
        action()

    process = multiprocessing.get_context("fork").Process(target=in_one_thread, daemon=True)
    process.start()
    return process


@pytest.fixture
def stalling(tmp_path):
    """A model's spec and arguments. It stalls after one epoch of ``tmp_path / "run"``, until ``flag`` is deleted."""
    (tmp_path / "flag").touch()
    yield f"{MISBEHAVING}:Stalling", {"flag": str(tmp_path / "flag")}
    (tmp_path / "flag").unlink(missing_ok=True)


@pytest.mark.slow
def test_the_command_and_the_function_make_the_same_run_and_leave_no_process(
    world, analysed, tmp_path, own_home, monkeypatch
):
    done = atlas(*world.command(tmp_path / "run"))
    assert done.stdout == "" and "Estimate:" in done.stderr and "Analysed 3 of 3" in done.stderr
    assert "will follow in the background, at the lowest priority: audit, causes" in done.stderr
    until(lambda: not any(job.active for job in queue.all_jobs()) and not workers(own_home))  # the audit follows
    before = files_of(tmp_path / "run")
    in_place_of_workers(monkeypatch, run_queued_jobs)
    analyze(TINY, world.checkpoints, world.data, tmp_path / "run", precision="float32", **NORMALISATION)
    assert "Nothing was computed" in queue.all_jobs()[-1].message
    assert files_of(tmp_path / "run") == before and agreement(tmp_path / "run", analysed) == 1
    assert {line.split()[1] for line in command("jobs").stdout.splitlines() if line[0] != " "} == {"done"}


def test_a_worker_imports_nothing_that_only_a_job_needs():
    program = "import sys, confusion_atlas.jobs.worker; print(*sys.modules)"
    imported = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout
    assert {"torch", "pandas", "scipy", "pyarrow", "confusion_atlas.analyses"}.isdisjoint(imported.split())


def test_mistakes_get_one_message_and_touch_no_run(world, run, tmp_path, monkeypatch):
    in_place_of_workers(monkeypatch, run_queued_jobs)
    before = files_of(run)
    with pytest.raises(AtlasError, match="lambdas cannot be '2'"):
        command(*world.command(run), "--lambdas", "0,2")
    with pytest.raises(AtlasError, match="closest are: first"):
        command(*world.command(run), "--layers", "frist")
    with pytest.raises(AtlasError, match="absent do not exist"):
        command(*world.command(run, checkpoints=tmp_path / "absent"))
    assert files_of(run) == before


def test_the_command_says_what_it_waits_for_and_what_it_assumed(world, tmp_path, monkeypatch):
    first = queue.enqueue(queue.Job(spec=world.spec(tmp_path / "first")))
    records.claim("cpu", lambda job: True)
    looks = itertools.count(1)

    def end_the_first_job_at_the_third_look():
        if next(looks) == 3:
            queue.cancel(first.id)
            run_queued_jobs()

    in_place_of_workers(monkeypatch, end_the_first_job_at_the_third_look)
    source = ("--model", TINY, "--checkpoints", world.checkpoints / "epoch_3.pth", "--data", world.data)
    said = command("analyze", *source, "--lambdas", "1", "--device", "cpu", "--out", tmp_path / "second").stderr
    assert said.startswith(f"Queued, while job {first.id} runs") and "give --mean and --std" in said


def test_layers_are_listed_with_their_shapes(world, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    listed = command("analyze", "--model", TINY, "--data", world.data, "--model-arg", "classes=7", "--list-layers")
    lines = listed.stdout.splitlines()
    chosen = [line.split()[1:3] for line in lines if line[0] == "*"]
    assert chosen == [["first", "4×14×14"], ["second", "8×7×7"], ["third", "16×4×4"]]
    assert lines[-1].split()[:2] == ["head", "7"]


@pytest.mark.slow
def test_ctrl_c_cancels_and_leaves_no_process_and_a_retry_finishes(world, stalling, tmp_path, own_home, monkeypatch):
    out = tmp_path / "run"
    model, arguments = stalling
    line = [*ATLAS, *map(str, world.command(out, model)), "--model-arg", f"flag={arguments['flag']}"]
    with subprocess.Popen(line, stderr=subprocess.PIPE, text=True) as waiting:
        until(lambda: epochs_of(out))
        waiting.send_signal(signal.SIGINT)
        assert "Traceback" not in waiting.communicate()[1] and waiting.returncode != 0
    until(lambda: not workers(own_home), 30)
    (job,) = queue.all_jobs()
    assert job.state == "cancelled" and epochs_of(out) == [1]
    (tmp_path / "flag").unlink()
    in_place_of_workers(monkeypatch, run_queued_jobs)
    assert "Analysed 3 of 3" in client.wait(client.retry(job.id)).message


@pytest.mark.slow
def test_a_job_ends_with_its_worker_and_one_in_the_foreground_carries_it_on(world, stalling, tmp_path, own_home):
    out = tmp_path / "run"
    model, arguments = stalling
    job = client.submit(without_analyses(world.spec(out, model, model_args=arguments, **CHEAP)))
    until(lambda: queue.get_job(job.id).piece == "epoch_2.pth")
    (worker,) = [process for process in workers(own_home) if "confusion_atlas.jobs.worker" in process.cmdline()]
    worker.kill()
    until(lambda: not workers(own_home), 30)
    (tmp_path / "flag").unlink()
    with subprocess.Popen([*ATLAS, "worker", "--device", "cpu"], stderr=subprocess.DEVNULL) as foreground:
        try:
            until(lambda: not queue.get_job(job.id).active)
        finally:
            foreground.send_signal(signal.SIGINT)
    assert queue.get_job(job.id).message.endswith("1 of them earlier.") and epochs_of(out) == [1, 2, 3]


@pytest.mark.slow
def test_deleting_the_cache_during_a_job_costs_only_time(world, stalling, tmp_path, own_home, monkeypatch):
    out = tmp_path / "run"
    model, arguments = stalling
    job = client.submit(world.spec(out, model, model_args=arguments, **CHEAP))
    until(lambda: epochs_of(out))
    shutil.rmtree(own_home, ignore_errors=True)
    until(lambda: not workers(own_home), 30)
    (tmp_path / "flag").unlink()
    in_place_of_workers(monkeypatch, run_queued_jobs)
    done = client.wait(job)
    assert "queued again" in done.notes[0] and "Analysed 3 of 3" in done.message


@pytest.mark.slow
def test_sigkill_at_twenty_moments_loses_nothing(world, tmp_path):
    checkpoints, out, moments = tmp_path / "checkpoints", tmp_path / "run", random.Random(0)
    checkpoints.mkdir()
    spec = world.spec(out, checkpoints=checkpoints, **CHEAP)
    world.analyze(tmp_path / "warm", **CHEAP)  # which imports all that the forked jobs need
    stored = {}
    with_features = set()

    def add_checkpoints(epochs):
        for epoch in epochs:
            state = torch.load(world.checkpoints / f"epoch_{epoch % 3 + 1}.pth")
            torch.save({**state, "head.bias": state["head.bias"] + epoch}, checkpoints / f"epoch_{epoch}.pth")

    def has_started():
        return queue.get_job(job.id).state != "queued"

    def is_probing():
        return queue.get_job(job.id).piece or not process.is_alive()

    def has_stored_another():
        return len(epochs_of(out)) > len(stored)

    for stage in (has_started, is_probing, has_stored_another, is_probing) * 5:
        add_checkpoints(range(len(list(checkpoints.iterdir())), len(stored) + 3))  # there is always work left
        job = queue.enqueue(queue.Job(spec=spec))
        process = forked(run_queued_jobs)
        until(stage)
        time.sleep(moments.uniform(0, 0.15))
        process.kill()
        process.join()
        queue.cancel(job.id)
        if is_run(out):
            run = RunFolder(out)
            assert run.problems == [] and all(run.frame(key) for key in run.records)
            now_stored = {epoch: run.epoch_file(epoch).stat().st_mtime_ns for epoch in run.headers}
            # An epoch is measured again only for its features, which are written after it, and only for some epochs.
            owed_features = set(kept_epochs(range(len(list(checkpoints.iterdir()))))) - with_features
            rewritten = {epoch for epoch in stored if now_stored[epoch] != stored[epoch]}
            assert rewritten <= owed_features
            stored = now_stored
            with_features = set(run.feature_layers)
    assert len(stored) >= 5
    for folder in (out, tmp_path / "calm"):
        world.analyze(folder, checkpoints=checkpoints, **CHEAP)
    assert agreement(out, tmp_path / "calm") >= 0.98 and not list(out.rglob("*.partial"))


@pytest.mark.slow
def test_a_model_that_raises_or_crashes_fails_that_checkpoint_alone(world, checkpoints, tmp_path):
    for epoch, mark in ((1, 111.0), (2, 222.0)):
        state = torch.load(checkpoints / f"epoch_{epoch}.pth")
        state["head.bias"][0] = mark
        torch.save(state, checkpoints / f"epoch_{epoch}.pth")
    spec = without_analyses(world.spec(tmp_path / "run", f"{MISBEHAVING}:Fragile", checkpoints, **CHEAP))
    job = client.wait(client.submit(spec))
    assert epochs_of(tmp_path / "run") == [3] and job.message.endswith("It lacks epochs 1, 2.")
    assert "Epoch 2 was not analysed. epoch_2.pth was skipped" in RunFolder(tmp_path / "run").problems[1]
    assert "epoch_1.pth: ValueError: marked" in job.problems[0]
    assert "epoch_2.pth was skipped: the process died" in job.problems[1]


def test_a_deleted_dataset_and_a_full_disk_fail_with_their_cause_and_can_be_retried(
    world, analysed, tmp_path, monkeypatch
):
    in_place_of_workers(monkeypatch, run_queued_jobs)
    monkeypatch.setattr(os, "fsync", os.fsync)  # so that it is put back, as the model replaces it
    data, full = tmp_path / "data", tmp_path / "disk-is-full"
    model = f"{MISBEHAVING}:on_a_small_disk"
    job = client.submit(world.spec(tmp_path / "run", model, data=data, model_args={"flag": str(full)}))
    with pytest.raises(AtlasError, match="data does not exist"):
        client.wait(job)
    shutil.copytree(world.data, data)
    full.touch()
    with pytest.raises(AtlasError, match=f"{os.strerror(errno.ENOSPC)}: .{tmp_path}/run/"):
        client.wait(client.retry(job.id))
    assert epochs_of(tmp_path / "run") == [1] and not list((tmp_path / "run").rglob("*.partial"))
    full.unlink()
    assert "Analysed 3 of 3" in client.wait(client.retry(job.id)).message
    assert agreement(tmp_path / "run", analysed) == 1


def test_two_writers_on_one_run_take_turns(world, tmp_path):
    def probe(layer):
        os.environ["CONFUSION_ATLAS_HOME"] = str(tmp_path / f"home-{layer}")
        world.analyze(tmp_path / "run", layers=[layer], lambdas=[1])

    writers = [forked(lambda: probe("first")), forked(lambda: probe("third"))]
    for writer in writers:
        writer.join(200)
    assert [writer.exitcode for writer in writers] == [0, 0]
    run = RunFolder(tmp_path / "run")
    assert sorted(run.layers) == ["first", "output", "third"] and len(run.records) == 3 * 3 * 2


@pytest.fixture
def nvidia_smi(tmp_path, monkeypatch):
    """Installs a script as that program. torch sees none of the GPUs that it lists."""

    def install(script):
        program = tmp_path / "nvidia-smi"
        program.write_text(f"#!/bin/sh\n{script}")
        program.chmod(0o755)
        gpus._installed.cache_clear()

    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    yield install
    gpus._installed.cache_clear()


def listing(**models):
    return "".join(
        f"echo 'GPU {number}: NVIDIA {model} (UUID: GPU-{uuid})'\n"
        for number, (uuid, model) in enumerate(models.items())
    )


@pytest.fixture
def three_gpus(nvidia_smi):
    nvidia_smi(listing(a1f="A100", a2f="A100", b3f="A100"))


def workers_for(folder, device="auto", **environment):
    spec = World(folder, folder).spec(folder, device=device)
    return devices_for(queue.enqueue(queue.Job(spec=spec, context=records.Context(environment=environment))))


@pytest.mark.parametrize(
    ("visible", "device", "expected"),
    [
        (None, "auto", {"cuda:GPU-a1f": "cuda:0", "cuda:GPU-a2f": "cuda:1", "cuda:GPU-b3f": "cuda:2"}),
        ("2", "auto", {"cuda:GPU-b3f": "cuda:0"}),
        ("2, 0", "cuda", {"cuda:GPU-b3f": "cuda:0", "cuda:GPU-a1f": "cuda:1"}),
        ("2,0", "cuda:1", {"cuda:GPU-a1f": "cuda:1"}),
        ("GPU-b3f,GPU-a2", "auto", {"cuda:GPU-b3f": "cuda:0", "cuda:GPU-a2f": "cuda:1"}),
        ("MIG-c4", "auto", {"cuda:MIG-c4": "cuda:0"}),
        ("1,-1,2", "auto", {"cuda:GPU-a2f": "cuda:0"}),
        ("", "auto", {"cpu": "cpu"}),
        ("2", "cpu", {"cpu": "cpu"}),
    ],
)
def test_a_job_s_workers_follow_the_gpus_that_it_saw(visible, device, expected, three_gpus, monkeypatch, tmp_path):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "1")  # of whoever asks, which is not the job's
    assert workers_for(tmp_path, device, CUDA_VISIBLE_DEVICES=visible) == expected
    assert default_devices() == ["cuda:0"]


def test_among_different_models_a_number_tells_the_gpu_only_in_the_order_of_the_bus(nvidia_smi, tmp_path):
    nvidia_smi(listing(a1f="T400", b3f="H100"))
    assert list(workers_for(tmp_path, "cuda:0", CUDA_DEVICE_ORDER="PCI_BUS_ID")) == ["cuda:GPU-a1f"]
    assert list(workers_for(tmp_path, "cuda:0")) == ["cuda:fastest-0"]


def test_a_driver_that_hangs_holds_up_no_job(nvidia_smi, tmp_path, monkeypatch):
    nvidia_smi("exec sleep 300")
    monkeypatch.setattr(gpus, "LISTING_SECONDS", 0.1)
    assert workers_for(tmp_path) == {"cpu": "cpu"}


@pytest.mark.skipif(torch.cuda.is_available(), reason="this torch can use the GPU")
def test_a_gpu_that_torch_cannot_use_leaves_auto_to_the_cpu_and_fails_cuda(three_gpus, world, tmp_path, monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 3)  # which asks the driver's monitor, and not CUDA
    monkeypatch.setattr(sys, "path", list(sys.path))

    def carried_out(device):
        spec = world.spec(tmp_path / device, checkpoints=world.checkpoints / "epoch_3.pth", device=device, **CHEAP)
        job = queue.enqueue(queue.Job(spec=without_analyses(spec)))
        records.claim("cuda:GPU-a1f", lambda job: True)
        task.run(job.id, "cuda:0")
        return queue.get_job(job.id)

    automatic = carried_out("auto")
    assert automatic.state == "done" and any(" on cpu" in note for note in automatic.notes)
    assert re.fullmatch(r"This runs on the CPU, because torch cannot use the GPU: \w.+", automatic.notes[0])
    assert carried_out("cuda").message.startswith("torch cannot use cuda: ")


def test_jobs_that_see_different_gpus_run_side_by_side(three_gpus, tmp_path, own_home, monkeypatch):
    jobs = []
    for visible in ("2", "1"):
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
        spec = World(tmp_path, tmp_path).spec(tmp_path / visible, device="auto")
        context = records.Context(python=python_that_waits(tmp_path / visible))
        jobs.append(queue.enqueue(queue.Job(spec=spec, context=context)))
    ensure_workers()
    until(lambda: len(list(tmp_path.glob("*/environment"))) == 2, 60)
    assert [queue.cancel(job.id).worker for job in jobs] == ["cuda:GPU-b3f", "cuda:GPU-a2f"]
    assert "CUDA_VISIBLE_DEVICES=2" in (tmp_path / "2" / "environment").read_text().splitlines()
    until(lambda: not workers(own_home))


@pytest.mark.parametrize("damage", ["deleted", "corrupted"])
def test_damaged_caches_cost_only_time(damage, world, run, own_home, monkeypatch):
    export = ["export", run, "--table", "metrics", "--epoch", 3, "--layer", "output"]
    before = command(*export).stdout
    queue.enqueue(queue.Job(spec=world.spec(run), state="done"))
    world.analyze(run, **CHEAP)
    # The damaged folder gets another name, so that this process opens it afresh, as the next command would.
    damaged = shutil.copytree(own_home, own_home.with_name("damaged"))
    for file in [path for path in damaged.rglob("*") if path.is_file()]:
        file.unlink() if damage == "deleted" else file.write_bytes(b"rubbish" * 999)
    monkeypatch.setenv("CONFUSION_ATLAS_HOME", str(damaged))
    assert command(*export).stdout == before
    assert "no jobs" in command("jobs").stderr
    assert "Analysed 3 of 3" in world.analyze(run, layers=["third"], lambdas=[0.5]).summary
    assert 0.5 in set(open_run(run).table("probes")["lambda"])
