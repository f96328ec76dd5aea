"""The queue and the worker, as real processes."""

import errno
import os
import random
import shutil
import signal
import subprocess
import time

import numpy as np
import pytest
import torch

from confusion_atlas import AtlasError, analyze, open_run
from confusion_atlas.jobs import client, gpus, queue
from confusion_atlas.jobs.launcher import default_devices, devices_for, ensure_workers
from confusion_atlas.runs.folder import RunFolder, is_run
from worlds import ATLAS, NORMALISATION, ROOT, TINY, World, atlas, files_of, until, workers

pytestmark = pytest.mark.usefixtures("own_home")
MISBEHAVING = ROOT / "tests" / "misbehaving_nets.py"


def epochs_of(out):
    return list(RunFolder(out).headers) if is_run(out) else []


def agreement(path, other):
    ours, theirs = RunFolder(path), RunFolder(other)
    assert ours.records.keys() == theirs.records.keys()
    return min(np.mean(ours.frame(key).predicted == theirs.frame(key).predicted) for key in ours.records)


def test_the_command_and_the_function_make_the_same_run_and_leave_no_process(world, analysed, tmp_path, own_home):
    done = atlas(*world.command(tmp_path / "run"))
    assert done.stdout == "" and "Estimate:" in done.stderr and "Analysed 3 of 3" in done.stderr
    until(lambda: not workers(own_home))  # the audit follows the command
    before = files_of(tmp_path / "run")
    analyze(TINY, world.checkpoints, world.data, tmp_path / "run", precision="float32", **NORMALISATION)
    assert "Nothing was computed" in queue.all_jobs()[-1].message
    assert files_of(tmp_path / "run") == before and agreement(tmp_path / "run", analysed) == 1
    assert "done" in atlas("jobs").stdout
    until(lambda: not workers(own_home))


def test_mistakes_get_one_message_and_touch_no_run(world, run, tmp_path):
    before = files_of(run)
    assert "absent do not exist" in atlas(*world.command(run, checkpoints=tmp_path / "absent"), fails=True).stderr
    assert "lambdas cannot be '2'" in atlas(*world.command(run), "--lambdas", "0,2", fails=True).stderr
    assert "closest are: first" in atlas(*world.command(run), "--layers", "frist", fails=True).stderr.splitlines()[-1]
    assert files_of(run) == before


def test_the_command_says_what_it_waits_for_and_what_it_assumed(world, tmp_path):
    first = client.submit(world.spec(tmp_path / "first", f"{MISBEHAVING}:Slow"))
    command = ("analyze", "--model", TINY, "--checkpoints", world.checkpoints, "--data", world.data, "--lambdas", "1")
    waiting = subprocess.Popen([*ATLAS, *command, "--out", tmp_path / "second"], stderr=subprocess.PIPE, text=True)
    assert f"Queued, while job {first.id} runs" in waiting.stderr.readline()
    queue.cancel(first.id)
    assert "give --mean and --std" in waiting.communicate()[1]


def test_layers_are_listed_with_their_shapes(world):
    lines = atlas(
        "analyze", "--model", TINY, "--data", world.data, "--model-arg", "classes=7", "--list-layers"
    ).stdout.splitlines()
    assert [line.split()[1:3] for line in lines if line[0] == "*"] == [
        ["first", "4×14×14"],
        ["second", "8×7×7"],
        ["third", "16×4×4"],
    ]
    assert lines[-1].split()[:2] == ["head", "7"]


def test_ctrl_c_cancels_and_leaves_no_process_and_a_retry_finishes(world, tmp_path, own_home):
    out = tmp_path / "run"
    command = subprocess.Popen(
        [*ATLAS, *map(str, world.command(out, f"{MISBEHAVING}:Slow"))], stderr=subprocess.PIPE, text=True
    )
    until(lambda: epochs_of(out))
    command.send_signal(signal.SIGINT)
    assert "Traceback" not in command.communicate()[1] and command.returncode != 0
    until(lambda: not workers(own_home), 30)
    (job,) = queue.all_jobs()
    finished = epochs_of(out)
    assert job.state == "cancelled" and len(finished) < 3
    assert "Analysed 3 of 3" in client.wait(client.retry(job.id)).message


def test_sigkill_at_twenty_moments_loses_nothing(world, tmp_path, own_home):
    checkpoints, out, moments, count = tmp_path / "checkpoints", tmp_path / "run", random.Random(0), 80
    checkpoints.mkdir()
    for epoch in range(count):
        state = torch.load(world.checkpoints / f"epoch_{epoch % 3 + 1}.pth")
        torch.save({**state, "head.bias": state["head.bias"] + epoch}, checkpoints / f"epoch_{epoch}.pth")
    spec = world.spec(out, checkpoints=checkpoints, layers=["third"], lambdas=[1])
    start = time.monotonic()
    world.analyze(tmp_path / "calm", checkpoints=checkpoints, layers=["third"], lambdas=[1])
    each = (time.monotonic() - start) / count

    def is_probing():
        job = client.submit(spec) if not any(job.active for job in queue.all_jobs()) else queue.all_jobs()[-1]
        ensure_workers()
        return job.state == "running" and job.heartbeat > killed and job.piece

    def has_stored_another():
        return is_probing() and len(epochs_of(out)) > len(finished)

    finished, killed = {}, 0
    for stage in (None, is_probing, has_stored_another, is_probing) * 5:
        assert len(finished) < count
        if stage:
            until(stage)
            time.sleep(moments.uniform(0, 2 * each))
        else:  # while it starts up
            ensure_workers() if killed else client.submit(spec)
            time.sleep(moments.uniform(0.2, 2))
        for process in workers(own_home):
            process.kill()
        until(lambda: not workers(own_home))
        killed = time.time()
        if is_run(out):
            run = RunFolder(out)
            assert run.problems == [] and all(run.frame(key) for key in run.records)
            now = {epoch: run.epoch_file(epoch).stat().st_mtime_ns for epoch in run.headers}
            assert finished.items() <= now.items()
            finished = now
    assert len(finished) >= 5
    client.wait(client.submit(spec))
    assert agreement(out, tmp_path / "calm") >= 0.98 and not list(out.rglob("*.partial"))


def test_a_model_that_raises_or_crashes_fails_that_checkpoint_alone(world, checkpoints, tmp_path):
    for epoch, mark in ((1, 111.0), (2, 222.0)):
        state = torch.load(checkpoints / f"epoch_{epoch}.pth")
        state["head.bias"][0] = mark
        torch.save(state, checkpoints / f"epoch_{epoch}.pth")
    job = client.wait(client.submit(world.spec(tmp_path / "run", f"{MISBEHAVING}:Fragile", checkpoints)))
    assert epochs_of(tmp_path / "run") == [3] and job.message.endswith("It lacks epochs 1, 2.")
    assert "Epoch 2 was not analysed. epoch_2.pth was skipped" in RunFolder(tmp_path / "run").problems[1]
    assert (
        "epoch_1.pth: ValueError: marked" in job.problems[0]
        and "epoch_2.pth was skipped: the process died" in job.problems[1]
    )


def test_a_deleted_dataset_and_a_full_disk_fail_with_their_cause_and_can_be_retried(world, analysed, tmp_path):
    data, full = tmp_path / "data", tmp_path / "disk-is-full"
    job = client.submit(
        world.spec(tmp_path / "run", f"{MISBEHAVING}:on_a_small_disk", data=data, model_args={"flag": str(full)})
    )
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


def test_two_writers_on_one_run_take_turns(world, tmp_path, monkeypatch):
    jobs = []
    for layer in ("first", "third"):
        environment = {**os.environ, "CONFUSION_ATLAS_HOME": str(tmp_path / f"home-{layer}")}
        jobs.append(
            subprocess.Popen([*ATLAS, *map(str, world.command(tmp_path / "run")), "--layers", layer], env=environment)
        )
    assert [job.wait(200) for job in jobs] == [0, 0]
    run = RunFolder(tmp_path / "run")
    assert sorted(run.layers) == ["first", "output", "third"] and len(run.records) == 3 * 5 * 2


@pytest.fixture
def three_gpus(tmp_path, monkeypatch):
    """As far as nvidia-smi tells. torch sees none of them, and so computes on the CPU."""
    lines = [f"GPU {number}: NVIDIA A100 (UUID: GPU-{uuid}-0f)" for number, uuid in enumerate(("a1", "a2", "b3"))]
    program = tmp_path / "nvidia-smi"
    program.write_text("#!/bin/sh\n" + "".join(f"echo '{line}'\n" for line in lines))
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    gpus._installed.cache_clear()
    yield
    gpus._installed.cache_clear()


@pytest.mark.parametrize(
    ("visible", "device", "expected"),
    [
        (None, "auto", {"cuda:0": "cuda:0", "cuda:1": "cuda:1", "cuda:2": "cuda:2"}),
        ("2", "auto", {"cuda:2": "cuda:0"}),
        ("2, 0", "cuda", {"cuda:2": "cuda:0", "cuda:0": "cuda:1"}),
        ("2,0", "cuda:1", {"cuda:0": "cuda:1"}),
        ("GPU-b3-0f,GPU-a2", "auto", {"cuda:2": "cuda:0", "cuda:1": "cuda:1"}),
        ("MIG-c4", "auto", {"cuda:MIG-c4": "cuda:0"}),
        ("1,-1,2", "auto", {"cuda:1": "cuda:0"}),
        ("", "auto", {"cpu": "cpu"}),
        ("2", "cpu", {"cpu": "cpu"}),
    ],
)
def test_a_job_s_workers_follow_the_gpus_that_it_saw(visible, device, expected, three_gpus, monkeypatch, tmp_path):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "1")  # of whoever asks, which is not the job's
    spec = World(tmp_path, tmp_path).spec(tmp_path, device=device)
    job = queue.Job(spec=spec, context=queue.Context(environment={"CUDA_VISIBLE_DEVICES": visible}))
    assert devices_for(job) == expected and default_devices() == ["cuda:0"]


def test_jobs_that_see_different_gpus_run_side_by_side(three_gpus, world, tmp_path, monkeypatch):
    jobs = []
    for visible in ("2", "1"):
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
        jobs.append(client.submit(world.spec(tmp_path / visible, f"{MISBEHAVING}:Slow", device="auto")))
    until(lambda: [job.state for job in queue.all_jobs()] == ["running", "running"], 60)
    assert [queue.cancel(job.id).worker for job in jobs] == ["cuda:2", "cuda:1"]


@pytest.mark.parametrize("damage", ["deleted", "corrupted"])
def test_damaged_caches_cost_only_time(damage, world, run, own_home):
    command = ["export", run, "--table", "metrics", "--epoch", 3, "--layer", "output"]
    before = atlas(*command).stdout
    atlas("jobs")
    world.analyze(run)
    for file in [path for path in own_home.rglob("*") if path.is_file()]:
        file.unlink() if damage == "deleted" else file.write_bytes(b"rubbish" * 999)
    assert atlas(*command).stdout == before
    assert "no jobs" in atlas("jobs").stderr
    assert "Analysed 3 of 3" in world.analyze(run, lambdas=[0.5]).summary
    assert 0.5 in set(open_run(run).table("probes")["lambda"])
