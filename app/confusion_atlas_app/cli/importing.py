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
) -> None:
    """Make a run from predictions or confusion matrices."""
    from confusion_atlas.importers.files import import_files
    from confusion_atlas.runs.folder import RunFolder

    made = import_files(paths, out, classes, groups, transpose, metadata=metadata, drop_columns=drop_column or ())
    for run in map(RunFolder, made):
        frames = f"{len(run.records)} frame{'s' * (len(run.records) > 1)}"
        summary = (
            f"Imported {frames} of {len(run.classes)} classes. Open the run with: confusion-atlas serve {run.path}"
        )
        print(*run.manifest.notes, summary, sep="\n", file=sys.stderr)
