"""The command that makes a run from predictions."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from confusion_atlas_app.cli import options as given


def import_(
    paths: Annotated[
        list[Path], Argument(metavar="PATH...", help="Tables, matrices, or another tool's folder of logs.")
    ],
    out: given.Out,
    classes: given.Classes = None,
    groups: given.Groups = None,
    transpose: Annotated[bool, Option("--transpose", help="A matrix's columns are the true classes.")] = False,
    metadata: given.Metadata = None,
    drop_column: given.DropColumn = None,
    column: Annotated[
        list[str] | None,
        Option(
            metavar="ROLE=NAME",
            help="Name the column for true, predicted, confidence, id, text, split, epoch or scores.CLASS. Repeatable.",
        ),
    ] = None,
) -> None:
    """Make a run from predictions or confusion matrices."""
    from confusion_atlas.importers.columns import named_columns
    from confusion_atlas.importers.files import import_files
    from confusion_atlas.runs.folder import RunFolder
    from confusion_atlas.values.errors import counted

    def say(line: str) -> None:
        print(line, file=sys.stderr)

    made = import_files(
        paths,
        out,
        classes,
        groups,
        transpose,
        metadata=metadata,
        drop_columns=drop_column or (),
        columns=named_columns(column or ()),
        say=say,
    )
    for run in map(RunFolder, made):
        for note in run.manifest.notes:
            say(note)
        frames = counted(len(run.records), "frame")
        say(f"Imported {frames} of {len(run.classes)} classes. Open the run with: confusion-atlas serve {run.path}")
