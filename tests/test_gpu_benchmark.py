"""What is to run on the first GPU, at a tiny size on the CPU, so that it does not stop there for another reason."""

import re
import sys

import pytest

import gpu
import test_cuda
from confusion_atlas.jobs import records, task
from inline_jobs import in_place_of_workers

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def awaited_jobs_run_here(own_home, monkeypatch):
    """The analyses that follow a job are queued, as they are by a worker, and stay so."""

    def work():
        while job := records.claim("cpu", lambda job: not job.background):
            task.run(job.id, "cpu")

    monkeypatch.setattr(sys, "path", list(sys.path))
    in_place_of_workers(monkeypatch, work)


def test_the_benchmark_measures_although_a_test_has_failed_and_then_says_so(monkeypatch, capsys):
    monkeypatch.setattr(gpu, "passes_tests", lambda: False)
    tiny = ["--device", "cpu", "--images", "72", "--classes", "3", "--width", "1", "--checkpoints", "1"]
    with pytest.raises(SystemExit, match="Some CUDA tests failed"):
        gpu.main(tiny)
    printed = capsys.readouterr().out
    assert len(re.findall(r"precision \w+: .*checkpoints 1; .*frames 18; ", printed)) == 2
    assert "auto against float32: times as fast" in printed


def test_the_cuda_test_of_the_worker_passes_with_the_gpu_hidden(world, analysed, tmp_path, own_home, monkeypatch):
    test_cuda.test_the_worker_takes_the_gpu_unless_it_is_hidden(True, world, analysed, tmp_path, own_home, monkeypatch)
