"""Jobs and commands carried out in the test's own process, which spares starting Python and torch for each."""

import json
import shlex
import sys

import pytest
from typer.testing import CliRunner

from confusion_atlas.jobs import client, launcher, records, task
from confusion_atlas_app.cli import app


def run_queued_jobs():
    """What a worker and its jobs' processes do, but without the automatic analyses that follow a job."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(task, "queue_after", lambda job: None)
        patch.setattr(sys, "path", list(sys.path))
        while job := records.claim("cpu", lambda job: True):
            task.run(job.id, "cpu")


def in_place_of_workers(monkeypatch, action):
    """Call ``action`` wherever a client would see that there are workers."""
    monkeypatch.setattr(client, "ensure_workers", action)
    monkeypatch.setattr(launcher, "ensure_workers", action)


def command(*arguments):
    """The result of a command, with its ``stdout`` and ``stderr``. Its error is raised."""
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.stderr
    return result


def python_that_waits(folder):
    """A stand-in for a job's Python, which writes its environment to ``folder/environment`` and then only waits."""
    folder.mkdir(exist_ok=True)
    file, partial = (shlex.quote(str(folder / name)) for name in ("environment", "partial"))
    script = folder / "python"
    script.write_text(f"#!/bin/sh\nenv > {partial}\nmv {partial} {file}\nexec sleep 300\n")
    script.chmod(0o755)
    return str(script)


def store_as_it_is(key, job):
    """Put a dict into the queue's database, as another version would have."""
    with records.opened_store() as store:
        store.set(key, json.dumps(job))
