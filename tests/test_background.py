"""Work that nobody waits for, and the jobs of other hosts and allocations, stay out of a job's way."""

import os
import socket
from types import SimpleNamespace

import psutil
import pytest

from confusion_atlas.audit.analysis import AUDIT_ANALYSIS
from confusion_atlas.jobs import analyses, client, queue, records
from confusion_atlas.jobs.launcher import ensure_workers, worker_lock
from confusion_atlas.runs.folder import RunFolder
from confusion_atlas.values.reporter import Reporter
from confusion_atlas.values.specs import DerivedSpec
from inline_jobs import in_place_of_workers, python_that_waits
from worlds import until, workers

pytestmark = pytest.mark.usefixtures("own_home")


def waiting_job(folder, out, kind="audit", background=False):
    """A queued job whose process writes its environment into ``folder``, and then waits."""
    context = records.Context(python=python_that_waits(folder))
    return queue.enqueue(queue.Job(spec=DerivedSpec(kind=kind, out=out), context=context, background=background))


def process_of(folder):
    """The niceness and the threads of the process that has started for that folder's job."""
    file = folder / "environment"
    until(file.exists)
    variables = dict(line.partition("=")[::2] for line in file.read_text().splitlines())
    file.unlink()
    (process,) = psutil.Process(int(variables["CONFUSION_ATLAS_WORKER"])).children()
    return process, variables["OMP_NUM_THREADS"]


@pytest.fixture
def cancelling(own_home):
    yield
    for job in queue.all_jobs():
        queue.cancel(job.id)
    until(lambda: not workers(own_home))


@pytest.mark.usefixtures("cancelling")
def test_a_background_job_has_the_lowest_priority_and_gives_way_to_those_that_are_awaited(tmp_path, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "8")
    background = waiting_job(tmp_path / "background", tmp_path / "run", background=True)
    ensure_workers()
    first_process, threads = process_of(tmp_path / "background")
    assert until(lambda: first_process.nice() == 19) and threads == "4"

    of_another_run = waiting_job(tmp_path / "other", tmp_path / "another run")
    ensure_workers()
    process, threads = process_of(tmp_path / "other")
    assert (process.nice(), threads) == (os.nice(0), "8") and first_process.is_running()
    queue.cancel(of_another_run.id)

    of_its_run = waiting_job(tmp_path / "same", tmp_path / "run", kind="causes")
    ensure_workers()
    process_of(tmp_path / "same")
    assert queue.get_job(background.id).state == "queued" and not first_process.is_running()
    queue.cancel(of_its_run.id)
    process_of(tmp_path / "background")

    client.to_foreground(background)
    process, threads = process_of(tmp_path / "background")
    assert (process.nice(), threads) == (os.nice(0), "8")


def test_what_follows_a_job_is_background_work_until_someone_asks_for_it(world, run, monkeypatch):
    in_place_of_workers(monkeypatch, lambda: None)
    following = analyses.queue_after(queue.Job(spec=world.spec(run)))
    assert [(job.spec.kind, job.background) for job in queue.all_jobs()] == [(name, True) for name in following]
    asked = analyses.ask_for(RunFolder(run), "causes")
    assert not asked.background and len(queue.all_jobs()) == len(following)
    assert records.claim("cpu", lambda job: True).id == asked.id


def test_a_queued_job_is_closed_once_another_has_done_its_work(world, run, monkeypatch):
    in_place_of_workers(monkeypatch, lambda: None)
    job = queue.Job(spec=world.spec(run))
    analyses.queue_after(job)
    AUDIT_ANALYSIS.carry_out(DerivedSpec(kind="audit", out=run), Reporter())
    analyses.close_needless(job)
    states = {job.spec.kind: job.state for job in queue.all_jobs()}
    assert states == {"audit": "done", "causes": "queued", "plan": "queued"}


def jobs_and_lock(tmp_path):
    """How many jobs there are once one has been added, and the file that their worker locks."""
    queue.enqueue(queue.Job(spec=DerivedSpec(kind="audit", out=tmp_path), state="done"))
    return len(queue.all_jobs()), worker_lock("cpu").lock_file


@pytest.mark.parametrize(("file_system", "shared"), [("nfs4", False), ("lustre", False), ("ext4", True)])
def test_hosts_share_no_queue_on_a_network_disk_and_a_renamed_laptop_keeps_its(
    file_system, shared, tmp_path, monkeypatch
):
    mounts = [("/", "ext4"), (str(tmp_path), "autofs"), (str(tmp_path), file_system), (f"{tmp_path}/ho", "cifs")]
    partitions = [SimpleNamespace(mountpoint=point, fstype=kind) for point, kind in mounts]
    monkeypatch.setattr(psutil, "disk_partitions", lambda all: partitions)
    monkeypatch.setattr(socket, "gethostname", lambda: "node1")
    _, first_lock = jobs_and_lock(tmp_path)
    monkeypatch.setattr(socket, "gethostname", lambda: "node2")
    jobs, second_lock = jobs_and_lock(tmp_path)
    assert (jobs == 2, first_lock == second_lock) == (shared, shared)


def test_each_slurm_allocation_has_its_own_jobs_and_workers(tmp_path, monkeypatch):
    seen = []
    for allocation in ("71", "72", "71"):
        monkeypatch.setenv("SLURM_JOB_ID", allocation)
        seen.append(jobs_and_lock(tmp_path))
    jobs, locks = zip(*seen, strict=True)
    assert jobs == (1, 1, 2) and locks[0] == locks[2] != locks[1]
