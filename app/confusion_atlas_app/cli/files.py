"""The commands that bring files into a run, and take them out."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from confusion_atlas.values.errors import AtlasError, unknown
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
    from confusion_atlas.store.folder import RunFolder

    made = import_files(paths, out, classes, groups, transpose, metadata=metadata, drop_columns=drop_column or ())
    for run in map(RunFolder, made):
        frames = f"{len(run.records)} frame{'s' * (len(run.records) > 1)}"
        summary = (
            f"Imported {frames} of {len(run.classes)} classes. Open the run with: confusion-atlas serve {run.path}"
        )
        print(*run.manifest.notes, summary, sep="\n", file=sys.stderr)


def export(
    run: given.RunPath,
    table: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="confusions, metrics, classes, samples, slices, edges, probes, findings, relabel, duplicates, "
            "outliers, labels, causes or taxonomy.",
        ),
    ] = None,
    out: Annotated[
        Path | None,
        Option(metavar="FILE", help=".csv or .parquet for a table; else .gexf, .graphml, .svg, .png, .html or .nwk."),
    ] = None,
    epoch: Annotated[
        int | None, Option(metavar="N", help="For a graph, by default the last. A table is cut down to it.")
    ] = None,
    layer: Annotated[
        str | None, Option(metavar="NAME", help="For a graph, by default the deepest that was probed.")
    ] = None,
    lam: Annotated[float | None, Option("--lambda", metavar="L", help="For a graph, by default the lowest.")] = None,
    split: Annotated[str | None, Option(metavar="NAME", help="For a graph, by default val.")] = None,
    images: Annotated[bool, Option("--images", help="Put the findings' images into an .html page.")] = False,
) -> None:
    """Write one of a run's tables, a frame's graph, or the whole run as a page."""
    from confusion_atlas.exporters.catalogue import frame_bytes
    from confusion_atlas.exporters.table_files import TABLE_FORMATS, table_bytes
    from confusion_atlas.jobs.causes import prepare_table
    from confusion_atlas.results import tables
    from confusion_atlas.results.viewed_run import ViewedRun, verified
    from confusion_atlas.store.files import replacing

    if table is None and out is None:
        raise AtlasError("Say what to export: --table metrics, for example, or --out graph.svg.")
    opened, suffix = verified(ViewedRun(run)), out.suffix.lower() if out else ".csv"
    for problem in opened.problems:
        print(f"Warning: {problem}", file=sys.stderr)
    key = opened.find(epoch, layer, lam, split)
    if table is None and suffix == ".html":
        from confusion_atlas_app.offline.page import page_of

        content = page_of(opened, key, images)
    elif table is None:
        content = frame_bytes(opened, key, suffix)
    elif suffix not in TABLE_FORMATS:
        raise unknown("table format", suffix, TABLE_FORMATS)
    else:
        only = {
            "epoch": epoch,
            "layer": layer,
            "lambda": lam if key.lam is not None else None,
            "split": split,
        }
        prepare_table(opened, table)
        content = table_bytes(tables.table(ViewedRun(run), table, only), suffix)
    if out is None:
        sys.stdout.buffer.write(content)
    else:
        with replacing(out) as file:
            file.write(content)


def attach(run: given.RunPath, data: given.Data, thumbnails_mb: given.ThumbnailsMb = None) -> None:
    """Store thumbnails of a dataset's images in a run that has none."""
    from confusion_atlas.pipeline.thumbnails import attach_images
    from confusion_atlas.values.specs import options_of

    attached = attach_images(run, data, options_of({"thumbnails_mb": thumbnails_mb}).thumbnails_mb)
    print(f"Attached {attached:,} images to {run}.", file=sys.stderr)
