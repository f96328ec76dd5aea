"""The process in which one job runs. This is the only module of ``jobs`` that reaches torch."""

import gc
import os
import sys
import time
import traceback
from pathlib import Path

from confusion_atlas.jobs import queue, records
from confusion_atlas.jobs.analyses import close_needless, queue_after
from confusion_atlas.jobs.environments import fingerprint_named_variables
from confusion_atlas.jobs.lifetimes import WORKER_PID_VARIABLE, when_gone
from confusion_atlas.runs.folder import read_manifest
from confusion_atlas.values.errors import AtlasError
from confusion_atlas.values.reporter import Reporter
from confusion_atlas.values.secrets import redacted
from confusion_atlas.values.specs import AnalysisSpec

MAX_CRASHES = 2
"""One death during a checkpoint may be chance. After the second, that checkpoint is skipped."""
REPORT_SECONDS = 0.3
"""The least time between reports of progress within one step. Each is a write that waits for the disk."""


class JobReporter(Reporter):
    """Keeps what is reported in the job's record, without the environment's secrets."""

    def __init__(self, record: records.JobRecord) -> None:
        self._record = record
        self._last_report = 0.0
        self._given_environment = dict(os.environ)  # the user's code may go on to change it

    def _change(self, **changes: object) -> None:
        """A job that has been cancelled meanwhile stays as it is."""
        self._record = records.change(self._record.id, lambda record: changes if record.state == "running" else {})

    def progress(self, message: str, share: float) -> None:
        if message != self._record.message or time.monotonic() - self._last_report > REPORT_SECONDS:
            self._last_report = time.monotonic()
            self._change(message=message, share=share)

    def note(self, text: str) -> None:
        self._change(notes=_with_line(self._record.notes, text))

    def problem(self, text: str) -> None:
        self._change(problems=_with_line(self._record.problems, text))

    def opened(self, spec: AnalysisSpec) -> None:
        reads = fingerprint_named_variables(self._given_environment)
        context = self._record.context.model_copy(update={"reads": reads})
        self._change(context=context)
        maker = queue.Job(id=self._record.id, spec=spec, context=context)
        queue.remember(read_manifest(maker.target).id, maker)

    def begin(self, piece: str | None) -> bool:
        if piece is None:
            self._change(piece=None, attempts=0)
            return True
        if self._record.crashes.count(piece) >= MAX_CRASHES:
            return False
        self._change(piece=piece)
        return True

    def succeed(self, summary: str) -> None:
        self._change(state="done", message=redacted(summary, os.environ), piece=None, share=1.0)

    def fail(self, cause: str) -> None:
        self._change(state="failed", message=redacted(cause, os.environ), piece=None)


def _with_line(lines: list[str], text: str) -> list[str]:
    """The lines with the redacted text at their end, unless they have it."""
    line = redacted(text, os.environ)
    return lines if line in lines else [*lines, line]


def _prepare_for_a_model(job: queue.Job, device: str, reporter: Reporter) -> None:
    """Make ``device`` torch's current GPU, and let a model spec name a module in the submitter's folder."""
    from confusion_atlas.models.devices import ON_THE_CPU, take_gpu

    obstacle = take_gpu(device) if device.startswith("cuda") else None
    if obstacle and job.device == "auto":
        reporter.note(ON_THE_CPU.format(obstacle))
    sys.path.insert(0, str(Path.cwd()))


def run(job_id: str, device: str) -> None:
    """Carry the job out, and record how it ended."""
    job = queue.get_job(job_id)
    reporter = JobReporter(job)
    try:
        if job.kind.device:
            _prepare_for_a_model(job, device, reporter)
        summary = job.kind.carry_out(job.spec, reporter)
        close_needless(job)
        if following := queue_after(job):
            summary += f" These will follow in the background, at the lowest priority: {', '.join(following)}."
        reporter.succeed(summary)
    except AtlasError as error:
        reporter.fail(str(error))
    except OSError as error:
        reporter.fail(f"{error}. Finished checkpoints are kept: put that right, and retry.")
    except Exception as error:
        traceback.print_exc()
        reporter.fail(f"{type(error).__name__}: {error}")


if __name__ == "__main__":
    gc.set_threshold(10_000)  # or collecting takes a fifth of the time that torch needs to start
    # If the worker dies, the next one takes the job over.
    when_gone(int(os.environ.pop(WORKER_PID_VARIABLE)), lambda: os._exit(1))
    run(*sys.argv[1:])
    sys.stdout.flush()
    os._exit(0)  # a model's stray threads must not hold up the next job
