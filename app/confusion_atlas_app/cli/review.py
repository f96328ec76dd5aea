"""The command that takes a run's review to Label Studio, and back."""

import json
from pathlib import Path
from typing import Annotated

from typer import Option

from confusion_atlas.values.errors import AtlasError
from confusion_atlas_app.cli import options as given


def review(
    run: given.RunPath,
    to_label_studio: Annotated[
        Path | None,
        Option(metavar="FILE", help="Write the queue as tasks (.json), and their labelling configuration beside it."),
    ] = None,
    from_label_studio: Annotated[
        Path | None, Option(metavar="FILE", help="Add the answers in Label Studio's JSON export to the run's log.")
    ] = None,
) -> None:
    """Have the suspect labels reviewed in Label Studio."""
    if to_label_studio is None and from_label_studio is None:
        raise AtlasError(
            "Give --to-label-studio FILE or --from-label-studio FILE. To review here, use the Review tab of "
            f"`confusion-atlas serve {run}`."
        )
    if to_label_studio is not None and to_label_studio.suffix.lower() != ".json":
        raise AtlasError(f"Label Studio reads tasks as JSON. End {to_label_studio.name} in .json.")
    if from_label_studio is not None:
        _take_answers(run, from_label_studio)
    if to_label_studio is not None:
        _write_tasks(run, to_label_studio)


def _take_answers(run: Path, file: Path) -> None:
    from confusion_atlas.review.label_studio import import_annotations
    from confusion_atlas.runs.folder import RunFolder

    tally = import_annotations(RunFolder(run), file)
    print(f"Tasks in {file.name}: {tally.tasks:,}")
    print(f"  answered: {tally.answered:,}, of which disputed: {tally.disputed:,}")
    print(f"  skipped: {tally.skipped:,}")
    print(f"  not answered yet: {tally.unanswered:,}")
    if tally.unknown:
        print(f"  left out, since {run.name} has no such sample: {tally.unknown:,}")
    print(f"New decisions in the log: {tally.added:,}")
    if tally.disputed:
        print("A disputed sample keeps its label until that is settled in the Review tab.")


def _write_tasks(run: Path, file: Path) -> None:
    from confusion_atlas.jobs.analyses import prepare_table
    from confusion_atlas.review.label_studio import labelling_configuration, queue_tasks
    from confusion_atlas.runs.files import replacing
    from confusion_atlas.runs.folder import RunFolder

    prepare_table(RunFolder(run), "suspects")
    audited = RunFolder(run)
    tasks = queue_tasks(audited)
    if not tasks:
        print("The queue has no undecided label, so nothing was written.")
        return
    configuration = file.with_suffix(".xml")
    with replacing(configuration) as written:
        written.write(labelling_configuration(audited, tasks))
    with replacing(file) as written:
        written.write(json.dumps(tasks, ensure_ascii=False, indent=1).encode())
    contents = ["ids", "labels", *(f"{key}s" for key in ("text", "image") if key in tasks[0]["data"])]
    print(f"{file} holds a task for each of {len(tasks):,} samples, with their {', '.join(contents)}.")
    print(f"In a new Label Studio project, import it, and paste {configuration} as the labelling interface's code.")
