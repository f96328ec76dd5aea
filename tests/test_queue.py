"""A queue that several shells, versions and workers share, with real processes."""

import json
import os
import resource
import shutil
import signal
import subprocess
import threading
import time

import pytest

from confusion_atlas import AtlasError
from confusion_atlas.jobs import client, queue
from confusion_atlas.runs.caches import keep, open_cache
from confusion_atlas.runs.folder import RunFolder, is_run
from confusion_atlas.values.specs import DerivedSpec
from confusion_atlas_app.library import Library
from worlds import ATLAS, ROOT, atlas, files_of, until, workers

pytestmark = pytest.mark.usefixtures("own_home")
MISBEHAVING = ROOT / "tests" / "misbehaving_nets.py"
CHEAP = {"layers": ["third"], "lambdas": [1]}


def test_a_job_runs_in_its_submitters_environment_whose_secrets_do_not_outlive_it(
    world, tmp_path, own_home, monkeypatch
):
    monkeypatch.setenv("VARIANT", str(tmp_path / "first"))
    first = client.submit(world.spec(tmp_path / "one", f"{MISBEHAVING}:noting_its_variant", **CHEAP))
    until(lambda: queue.get_job(first.id).state == "running")
    secrets = {"API_TOKEN": "hush-1234567", "DATABASE": "sql://me:whisper-99@db", "UNREAD": "quiet-7654321"}
    for name, value in {"VARIANT": "second", **secrets}.items():
        monkeypatch.setenv(name, value)
    second = client.submit(world.spec(tmp_path / "two", f"{MISBEHAVING}:chosen_by_the_environment"))
    assert b"hush" in b"".join(files_of(own_home).values())
    until(lambda: is_run(tmp_path / "one") and RunFolder(tmp_path / "one").records)
    queue.cancel(first.id)
    with pytest.raises(AtlasError, match="variant second at <API_TOKEN>, sql://me:<DATABASE>@db"):
        client.wait(second)
    until(lambda: not workers(own_home))
    stored = b"".join(files_of(tmp_path).values())
    assert (tmp_path / "first").exists() and b"<API_TOKEN>" in (own_home / "logs" / f"{second.id}.log").read_bytes()
    assert [secret for secret in (b"hush", b"whisper", b"quiet-") if secret in stored] == []

    for more in (lambda: client.retry(first.id), lambda: client.extend(RunFolder(tmp_path / "one"), None, 0.5)):
        with pytest.raises(AtlasError, match="reads VARIANT from the environment, which was different"):
            more()
    monkeypatch.setenv("VARIANT", str(tmp_path / "first"))
    assert queue.cancel(client.retry(first.id).id)


def test_a_layer_and_a_lambda_that_are_asked_for_at_once_are_probed_together(world, tmp_path):
    (tmp_path / "served").mkdir()
    (tmp_path / "served" / "linked").symlink_to(tmp_path / "run")
    made = client.wait(
        client.submit(world.spec(tmp_path / "run", checkpoints=world.checkpoints / "epoch_3.pth", **CHEAP))
    )
    library = Library(tmp_path / "served")
    jobs = [client.extend(library.open("linked"), *more) for more in (("first", None), (None, 0.25))]
    assert [client.wait(job).spec.subject for job in jobs] == ["Adding the layer first", "Adding λ = 0.25"]
    probed = {(key.layer, key.lam) for key in RunFolder(tmp_path / "run").records if key.lam is not None}
    assert probed == {(layer, lam) for layer in ("first", "third") for lam in (0.25, 1)}
    assert {job.id for job in (made, *jobs)} <= {job.id for job in library.jobs()}
    assert library.jobs(library.open("linked"))[0].id == made.id


def test_a_cache_that_is_first_opened_during_a_change_of_the_queue_does_not_block_it(run):
    job = queue.enqueue(queue.Job(spec=DerivedSpec(kind="audit", out=run)))

    def edit(job):
        keep("key", "text")
        return {"message": "changed"}

    changing = threading.Thread(target=queue.change, args=(job.id, edit), daemon=True)
    changing.start()
    changing.join(20)
    assert not changing.is_alive() and queue.get_job(job.id).message == "changed"


def test_jobs_of_a_newer_version_are_left_alone(run):
    ours = json.loads(queue.Job(spec={"kind": "taxonomy", "out": run}, state="done").model_dump_json())
    newer = {
        "kind": {**ours, "spec": {"kind": "divine", "out": str(run)}},
        "option": {**ours, "spec": {**ours["spec"], "depth": 3}},
        "state": {**ours, "state": "paused"},
    }
    store = open_cache("jobs", eviction_policy="none", sqlite_synchronous=2)
    for name, job in newer.items():
        store.set(f"job:{name}", json.dumps(job))
    store.set(f"job:{ours['id']}", json.dumps({**ours, "priority": 7}))
    assert atlas("jobs").stdout.count("taxonomy") == 1
    assert "Scored against" not in atlas("taxonomy", run, "--hierarchy", "cifar100", fails=True).stderr
    queue.change(ours["id"], lambda job: {"message": "changed"})
    assert len(queue.all_jobs()) == 2 and json.loads(store.get(f"job:{ours['id']}"))["priority"] == 7
    assert all(json.loads(store.get(f"job:{name}")) == job for name, job in newer.items())


def test_deleting_the_cache_during_a_job_costs_only_time(world, tmp_path, own_home):
    out = tmp_path / "run"
    line = [*ATLAS, *map(str, world.command(out, f"{MISBEHAVING}:Slow")), "--layers", "third"]
    with subprocess.Popen(line, stderr=subprocess.PIPE, text=True) as command:
        until(lambda: is_run(out) and RunFolder(out).headers)
        earlier = workers(own_home)
        shutil.rmtree(own_home, ignore_errors=True)
        until(lambda: not any(process.is_running() and process.status() != "zombie" for process in earlier), 30)
        said = command.communicate(timeout=200)[1]
    assert command.returncode == 0 and "queued again" in said and "Analysed 3 of 3" in said


def test_another_worker_takes_over_from_one_that_has_stopped_answering(world, tmp_path, own_home):
    out = tmp_path / "run"
    job = client.submit(world.spec(out, f"{MISBEHAVING}:Slow", **CHEAP))
    until(lambda: is_run(out) and RunFolder(out).headers)
    for process in workers(own_home):
        process.kill()
    until(lambda: not workers(own_home))
    queue.change(job.id, lambda _: {"worker": "cuda:7", "heartbeat": time.time()})
    with subprocess.Popen([*ATLAS, "worker", "--device", "cpu"], stderr=subprocess.PIPE) as other:
        try:
            other.stderr.readline()
            time.sleep(1)
            assert queue.get_job(job.id).worker == "cuda:7"
            queue.change(job.id, lambda _: {"heartbeat": time.time() - queue.STALE_SECONDS})
            until(lambda: not queue.get_job(job.id).active)
        finally:
            other.send_signal(signal.SIGINT)
    assert queue.get_job(job.id).worker == "cpu" and list(RunFolder(out).headers) == [1, 2, 3]


def test_a_full_disk_under_the_cache_gives_its_place_and_no_traceback(run, own_home):
    def no_room():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    environment = {**os.environ, "PYTHONDONTWRITEBYTECODE": "1"}
    done = subprocess.run(
        [*ATLAS, "taxonomy", run], capture_output=True, text=True, preexec_fn=no_room, env=environment
    )
    assert done.returncode == 1 and done.stderr.startswith(f"The queue in {own_home} cannot be used")
