"""Following a job, or work in this process, on standard error."""

from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from confusion_atlas.jobs.client import wait
from confusion_atlas.jobs.queue import Job
from confusion_atlas.jobs.records import all_records
from confusion_atlas.values.reporter import Reporter


def _bar() -> Progress:
    """A progress bar that shows only on a terminal."""
    console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
    columns = (TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeElapsedColumn())
    return Progress(*columns, console=console, transient=True, disable=not console.is_terminal)


class _BarReporter(Reporter):
    def __init__(self, bar: Progress) -> None:
        self._bar = bar
        self._task = bar.add_task("", total=None)
        self._step = ""

    def progress(self, message: str, share: float) -> None:
        if message != self._step:
            self._bar.reset(self._task, total=1, description=message)
            if self._bar.disable:
                self.note(message)
        self._step = message
        self._bar.update(self._task, completed=share)

    def note(self, text: str) -> None:
        self._bar.console.print(text)


@contextmanager
def reporting() -> Iterator[Reporter]:
    """A reporter for work in this process. A terminal gets a bar for each step, and a log gets a line."""
    with _bar() as bar:
        yield _BarReporter(bar)


def follow(job: Job, show_problems: bool = True) -> Job:
    """The job once it is done. Meanwhile a terminal gets a bar, and a log gets a line for each step."""
    printed: set[str] = set()
    with _bar() as bar:
        console = bar.console
        task = bar.add_task(job.message, total=1)

        def watch(job: Job) -> None:
            bar.update(task, description=job.message, completed=job.share)
            for line in _lines_about(job, show_problems, show_steps=not console.is_terminal):
                if line not in printed:
                    printed.add(line)
                    console.print(line)

        job = wait(job, watch)
    console.print(job.message)
    return job


def _lines_about(job: Job, show_problems: bool, show_steps: bool) -> list[str]:
    """The job's notes and problems so far, and what it is doing or waiting for."""
    lines = list(job.notes)
    if show_problems:
        lines += [f"Warning: {problem}" for problem in job.problems if problem != job.message]
    if job.state == "queued":
        awaited = [other for other in all_records() if not other.background and other.id != job.id]
        running = [other for other in awaited if other.state == "running"]
        lines += [f"Queued, while job {other.id} runs for {other.target}." for other in running]
    elif job.state == "running" and show_steps:
        lines.append(job.message.partition(":")[0])  # a percentage follows the colon
    return lines
