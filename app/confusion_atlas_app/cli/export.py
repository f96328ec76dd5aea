"""The command that takes tables, graphs, a page or a copy out of a run."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from confusion_atlas.values.errors import AtlasError, unknown
from confusion_atlas_app.cli import options as given


def export(
    run: given.RunPath,
    table: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="confusions, metrics, classes, samples, slices, edges, probes, findings, relabel, duplicates, "
            "outliers, labels, decisions, causes or taxonomy.",
        ),
    ] = None,
    out: Annotated[
        Path | None,
        Option(metavar="FILE", help=".csv or .parquet for a table; else .gexf, .graphml, .svg, .png, .html or .nwk."),
    ] = None,
    epoch: Annotated[
        int | None, Option(metavar="N", help="For a graph, by default the last. A table is cut down to it.")
    ] = None,
    layer: Annotated[str | None, Option(metavar="NAME", help="For a graph, by default the model's output.")] = None,
    lam: Annotated[float | None, Option("--lambda", metavar="L", help="For a graph, by default the lowest.")] = None,
    split: Annotated[str | None, Option(metavar="NAME", help="For a graph, by default the held-out one.")] = None,
    images: Annotated[bool, Option("--images", help="Put the findings' images into an .html page.")] = False,
) -> None:
    """Write one of a run's tables, a frame's graph, or the whole run as a page."""
    from confusion_atlas.exporters import tables
    from confusion_atlas.exporters.catalogue import frame_bytes
    from confusion_atlas.exporters.table_files import TABLE_FORMATS, table_bytes
    from confusion_atlas.jobs.analyses import prepare_table
    from confusion_atlas.runs.files import replacing
    from confusion_atlas.views.viewed_run import ViewedRun, verified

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
