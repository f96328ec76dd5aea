"""The process in which one job runs. This is the only module of ``jobs`` that reaches torch."""

import gc
import os
import sys
import time
import traceback
from pathlib import Path

from confusion_atlas.jobs import queue
from confusion_atlas.jobs.analyses import queue_after
from confusion_atlas.jobs.environments import watch_reads
from confusion_atlas.jobs.lifetimes import WORKER, when_gone
from confusion_atlas.runs.folder import read_manifest
from confusion_atlas.values.errors import AtlasError
from confusion_atlas.values.reporter import Reporter
from confusion_atlas.values.secrets import redacted
from confusion_atlas.values.specs import AnalysisSpec

MOST_CRASHES = 2
REPORT_SECONDS = 0.3


class JobReporter(Reporter):
    def __init__(self, job: queue.Job) -> None:
        self.job = job
        self._reported, self._reads = 0.0, watch_reads()

    def _change(self, **fields: object) -> None:
        fields["context"] = self.job.context.model_copy(update={"reads": self.job.context.reads | self._reads})
        self.job = queue.change(self.job.id, lambda job: fields if job.state == "running" else {})

    def progress(self, message: str, share: float) -> None:
        if message != self.job.message or time.monotonic() - self._reported > REPORT_SECONDS:
            self._reported = time.monotonic()
            self._change(message=message, share=share)

    def note(self, text: str) -> None:
        self._change(notes=list(dict.fromkeys([*self.job.notes, redacted(text, os.environ)])))

    def problem(self, text: str) -> None:
        self._change(problems=list(dict.fromkeys([*self.job.problems, redacted(text, os.environ)])))

    def opened(self, spec: AnalysisSpec) -> None:
        self._change()
        queue.remember(read_manifest(self.job.target).id, self.job.model_copy(update={"spec": spec}))

    def begin(self, piece: str | None) -> bool:
        if piece is None:
            self._change(piece=None, attempts=0)
        elif self.job.crashes.count(piece) >= MOST_CRASHES:
            return False
        else:
            self._change(piece=piece)
        return True

    def finish(self, state: str, message: str) -> None:
        share = 1.0 if state == "done" else self.job.share
        self._change(state=state, message=redacted(message, os.environ), piece=None, share=share)


def _carry_out(job: queue.Job, device: str, reporter: Reporter) -> str:
    if job.kind.device:
        import torch

        if device.startswith("cuda") and int(device.partition(":")[2]) < torch.cuda.device_count():
            torch.cuda.set_device(device)
        sys.path.insert(0, str(Path.cwd()))
    return job.kind.carry_out(job.spec, reporter)


def run(job_id: str, device: str) -> None:
    # If the worker dies, the next one takes the job over.
    when_gone(int(os.environ.pop(WORKER, os.getppid())), lambda: os._exit(1))
    reporter = JobReporter(queue.get_job(job_id))
    try:
        summary = _carry_out(reporter.job, device, reporter)
        queue_after(reporter.job)
        reporter.finish("done", summary)
    except AtlasError as error:
        reporter.finish("failed", str(error))
    except OSError as error:
        reporter.finish("failed", f"{error}. Finished checkpoints are kept: put that right, and retry.")
    except Exception as error:
        traceback.print_exc()
        reporter.finish("failed", f"{type(error).__name__}: {error}")


if __name__ == "__main__":
    gc.set_threshold(10_000)  # or collecting takes a fifth of the time that torch needs to start
    run(*sys.argv[1:])
    sys.stdout.flush()
    os._exit(0)  # a model's stray threads must not hold up the next job
