"""The queue: what it keeps of a job, what it refuses, and how jobs pass from one worker to another."""

import json
import os
import resource
import signal
import subprocess
import sys
import threading
import time

import pytest

from confusion_atlas import AtlasError, AtlasWarning
from confusion_atlas.jobs import client, environments, queue, records
from confusion_atlas.jobs.launcher import ensure_workers
from confusion_atlas.runs.caches import keep
from confusion_atlas.runs.folder import RunFolder
from confusion_atlas.values.specs import DerivedSpec
from confusion_atlas_app.library import Library
from inline_jobs import in_place_of_workers, python_that_waits, run_queued_jobs, store_as_it_is
from worlds import ATLAS, ROOT, atlas, files_of, until, workers

pytestmark = pytest.mark.usefixtures("own_home")
MISBEHAVING = ROOT / "tests" / "misbehaving_nets.py"
CHEAP = {"layers": ["third"], "lambdas": [1]}


def audit_of(out, **fields):
    return queue.Job(spec=DerivedSpec(kind="audit", out=out), **fields)


def last_epoch_of(world, out, **changes):
    return world.spec(out, checkpoints=world.checkpoints / "epoch_3.pth", **CHEAP, **changes)


@pytest.mark.slow
def test_a_job_runs_in_its_submitters_environment_whose_secrets_do_not_outlive_it(
    world, tmp_path, own_home, monkeypatch
):
    monkeypatch.setenv("VARIANT", "first")
    first = queue.enqueue(audit_of(tmp_path / "one", context=records.Context(python=python_that_waits(tmp_path))))
    ensure_workers()
    until((tmp_path / "environment").exists)
    secrets = {"API_TOKEN": "hush-1234567", "DATABASE": "sql://me:whisper-99@db", "UNREAD": "quiet-7654321"}
    for name, value in {"VARIANT": "second", **secrets}.items():
        monkeypatch.setenv(name, value)
    second = client.submit(world.spec(tmp_path / "two", f"{MISBEHAVING}:giving_secrets_away"))
    assert b"hush" in b"".join(files_of(own_home).values())
    queue.cancel(first.id)
    with pytest.raises(AtlasError, match="variant second at <API_TOKEN>, sql://me:<DATABASE>@db"):
        client.wait(second)
    until(lambda: not workers(own_home))
    assert "VARIANT=first" in (tmp_path / "environment").read_text().splitlines()
    assert b"<API_TOKEN>" in (own_home / "logs" / f"{second.id}.log").read_bytes()
    stored = b"".join(files_of(tmp_path).values())
    assert [secret for secret in (b"hush", b"whisper", b"quiet-") if secret in stored] == []


MODEL_WITH_SETTINGS = """
from settings_of_the_model import GAIN, SHIFT
from tiny_net import Tiny

class Adjustable(Tiny):
    def forward(self, images):
        return super().forward(images * GAIN + SHIFT)
"""
SETTINGS = """
import os

def number(name, default):
    return float(os.environ.setdefault(name, default))

GAIN = number({gain!r}, "1")
SHIFT = number({shift!r}, "0")
"""


def test_more_work_on_a_run_is_refused_where_a_variable_that_its_code_names_has_changed(
    world, tmp_path, own_home, monkeypatch
):
    # This file is imported beside the model here, so it must not have these names in quotes itself.
    gain, shift, unrelated = "model_gain model_shift shell_session".upper().split()
    (tmp_path / "adjustable.py").write_text(MODEL_WITH_SETTINGS)
    (tmp_path / "settings_of_the_model.py").write_text(SETTINGS.format(gain=gain, shift=shift))
    in_place_of_workers(monkeypatch, run_queued_jobs)
    monkeypatch.setenv(gain, "1.0078125")
    monkeypatch.setenv(unrelated, "1")
    spec = last_epoch_of(world, tmp_path / "run", model=f"{tmp_path / 'adjustable.py'}:Adjustable")
    made = client.wait(client.submit(spec))
    del os.environ[shift]  # which the model's code has set
    assert b"1.0078125" not in b"".join(files_of(own_home).values())

    in_place_of_workers(monkeypatch, lambda: None)
    for changed in (gain, shift):
        for more_work in (lambda: client.retry(made.id), lambda: client.extend(RunFolder(spec.out), None, 0.5)):
            with monkeypatch.context() as patch, pytest.raises(AtlasError, match=f"names {changed}, which was differ"):
                patch.setenv(changed, "2")
                more_work()
    monkeypatch.setenv(unrelated, "2")
    monkeypatch.setenv("OMP_NUM_THREADS", "7")  # which the later job takes over from the first
    assert client.extend(RunFolder(spec.out), None, 0.5).context.environment == made.context.environment


def test_a_layer_and_a_lambda_that_are_asked_for_at_once_are_probed_together(world, tmp_path, monkeypatch):
    (tmp_path / "served").mkdir()
    (tmp_path / "served" / "linked").symlink_to(tmp_path / "run")
    in_place_of_workers(monkeypatch, lambda: None)
    made = client.submit(last_epoch_of(world, tmp_path / "run"))
    run_queued_jobs()
    library = Library(tmp_path / "served")
    jobs = [client.extend(library.open("linked"), *more) for more in (("first", None), (None, 0.25))]
    run_queued_jobs()
    assert [client.wait(job).spec.subject for job in jobs] == ["Adding the layer first", "Adding λ = 0.25"]
    probed = {(key.layer, key.lam) for key in RunFolder(tmp_path / "run").records if key.lam is not None}
    assert probed == {(layer, lam) for layer in ("first", "third") for lam in (0.25, 1)}
    assert {job.id for job in (made, *jobs)} <= {job.id for job in library.jobs()}
    assert library.jobs(library.open("linked"))[0].id == made.id


def test_a_cache_that_is_first_opened_during_a_change_of_the_queue_does_not_block_it(tmp_path):
    job = queue.enqueue(audit_of(tmp_path))

    def edit(job):
        keep("key", "text")
        return {"message": "changed"}

    changing = threading.Thread(target=records.change, args=(job.id, edit), daemon=True)
    changing.start()
    changing.join(20)
    assert not changing.is_alive() and queue.get_job(job.id).message == "changed"


def test_jobs_that_this_version_cannot_read_are_reported_once_and_dropped_with_their_environments(tmp_path):
    readable = queue.enqueue(audit_of(tmp_path, state="done"))
    fields = json.loads(readable.model_dump_json())
    unreadable = {
        "kind": {**fields, "spec": {"kind": "divine", "out": str(tmp_path)}},
        "option": {**fields, "spec": {**fields["spec"], "depth": 3}},
        "state": {**fields, "state": "paused"},
    }
    for job_id, job in unreadable.items():
        store_as_it_is(f"job:{job_id}", {**job, "id": job_id})
        environments.keep(job_id)
    listed = atlas("jobs")
    assert [line.split()[0] for line in listed.stdout.splitlines()] == [readable.id]
    assert listed.stderr.startswith("Warning: ") and "were dropped: kind, option, state. " in listed.stderr
    assert atlas("jobs").stderr == "" and not any(map(environments.kept, unreadable))

    store_as_it_is("job:other", {})
    with pytest.warns(AtlasWarning, match="were dropped: other"):
        queue.enqueue(audit_of(tmp_path))


def test_a_run_that_release_0_2_made_can_be_extended_and_its_queued_job_is_carried_out(world, run, monkeypatch):
    job = {
        "id": "0a1b2c3d",
        "spec": json.loads(last_epoch_of(world, run).model_dump_json()),
        "context": {"python": sys.executable, "folder": str(run.parent), "environment": {}, "reads": {}},
        "state": "queued",
        "a field that is gone": 1,
    }
    store_as_it_is("job:0a1b2c3d", job)
    store_as_it_is(f"run:{RunFolder(run).manifest.id}:{run.resolve()}", job)
    in_place_of_workers(monkeypatch, lambda: None)
    client.extend(RunFolder(run), None, 0.5)
    run_queued_jobs()
    assert [job.state for job in queue.all_jobs()] == ["done", "done"]
    assert 0.5 in {key.lam for key in RunFolder(run).records}


def claimed_by(worker):
    job = records.claim(worker, lambda job: True)
    return job and job.id


def test_a_job_is_taken_over_only_once_its_worker_has_stopped_answering_and_not_for_ever(tmp_path):
    job = queue.enqueue(audit_of(tmp_path))
    assert (claimed_by("cuda:7"), claimed_by("cpu")) == (job.id, None)
    records.change(job.id, lambda _: {"heartbeat": time.time() - records.STALE_SECONDS})
    # A worker that claims while a job runs under its own name has been restarted.
    assert [claimed_by("cpu") for _ in range(5)] == [job.id] * 4 + [None]
    assert queue.get_job(job.id).state == "failed" and "died 5 times" in queue.get_job(job.id).message


def test_jobs_for_one_run_wait_for_each_other_and_an_equal_one_is_not_queued_twice(tmp_path):
    first, again = (queue.enqueue(audit_of(tmp_path / "one")) for _ in range(2))
    second = queue.enqueue(queue.Job(spec=DerivedSpec(kind="causes", out=tmp_path / "one")))
    elsewhere = queue.enqueue(audit_of(tmp_path / "two"))
    assert again.id == first.id
    assert [claimed_by(f"cuda:{number}") for number in range(3)] == [first.id, elsewhere.id, None]
    queue.cancel(first.id)
    assert claimed_by("cuda:2") == second.id


@pytest.mark.slow
def test_a_full_disk_under_the_cache_gives_its_place_and_no_traceback(run, own_home):
    def no_room():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    environment = {**os.environ, "PYTHONDONTWRITEBYTECODE": "1"}
    done = subprocess.run(
        [*ATLAS, "taxonomy", run], capture_output=True, text=True, preexec_fn=no_room, env=environment
    )
    assert done.returncode == 1 and done.stderr.startswith(f"The queue in {own_home} cannot be used")
