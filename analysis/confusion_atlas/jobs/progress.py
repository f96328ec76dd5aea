"""Following a job on standard error."""

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from confusion_atlas.jobs.client import wait
from confusion_atlas.jobs.queue import Job, all_jobs


def follow(job: Job, show_problems: bool = True) -> Job:
    """Wait for the job. A terminal gets a bar, and a log gets a line for each step."""
    console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
    )
    said: set[str] = set()
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task(job.message, total=1)

        def watch(job: Job) -> None:
            bar.update(task, description=job.message, completed=job.share)
            steps = [job.message.split(":")[0]] if job.state == "running" and not console.is_terminal else []
            if job.state == "queued":
                running = (other for other in all_jobs() if other.state == "running" and other.id != job.id)
                steps = [f"Queued, while job {other.id} runs for {other.target}." for other in running]
            problems = [f"Warning: {text}" for text in job.problems if show_problems and text != job.message]
            for line in job.notes + problems + steps:
                if line not in said:
                    said.add(line)
                    console.print(line)

        job = wait(job, watch)
    console.print(job.message)
    return job
