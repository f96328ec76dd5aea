"""The command that takes tables, graphs, a page or a copy out of a run."""

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from confusion_atlas.values.errors import AtlasError, unknown
from confusion_atlas_app.cli import options as given

if TYPE_CHECKING:
    from confusion_atlas.values.frames import FrameKey
    from confusion_atlas.values.sharing import Extra
    from confusion_atlas.views.viewed_run import ViewedRun


def export(
    run: given.RunPath,
    table: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="plan, confusions, metrics, classes, samples, slices, edges, probes, findings, suspects, relabel, "
            "duplicates, outliers, labels, decisions, causes or taxonomy.",
        ),
    ] = None,
    out: Annotated[
        Path | None,
        Option(
            metavar="FILE", help=".csv or .parquet for a table; else .gexf, .graphml, .svg, .png, .nwk, .html or .zip."
        ),
    ] = None,
    epoch: Annotated[
        int | None, Option(metavar="N", help="For a graph, by default the last. A table is cut down to it.")
    ] = None,
    layer: Annotated[str | None, Option(metavar="NAME", help="For a graph, by default the model's output.")] = None,
    lam: Annotated[float | None, Option("--lambda", metavar="L", help="For a graph, by default the lowest.")] = None,
    split: Annotated[str | None, Option(metavar="NAME", help="For a graph, by default the held-out one.")] = None,
    with_: given.With = None,
    images: Annotated[bool, Option("--images", help="The same as --with images.")] = False,
) -> None:
    """Write one of a run's tables, a frame's graph, or the whole run as a page or as a copy to send."""
    from confusion_atlas.runs.files import replacing
    from confusion_atlas.values.sharing import extras_of

    if table is None and out is None:
        raise AtlasError("Say what to export: --table metrics, for example, or --out graph.svg.")
    extras = extras_of(with_) | extras_of("images" if images else None)
    suffix = out.suffix.lower() if out else ".csv"
    if with_ is not None and (table is not None or suffix not in (".html", ".zip")):
        raise AtlasError("--with is for a page (.html) or a copy (.zip). A table always has all its columns.")
    opened = _opened(run)
    key = opened.find(epoch, layer, lam, split)
    if table is not None:
        only = {"epoch": epoch, "layer": layer, "lambda": None if key.lam is None else lam, "split": split}
        content = _table(opened, table, only, suffix)
    elif out is not None and suffix == ".zip":
        _write_copy(opened, out, extras)
        return
    elif out is not None and suffix == ".html":
        content = _page(opened, key, out, extras)
    else:
        from confusion_atlas.exporters.catalogue import frame_bytes

        content = frame_bytes(opened, key, suffix)
    if out is None:
        sys.stdout.buffer.write(content)
    else:
        with replacing(out) as file:
            file.write(content)


def _opened(path: Path) -> "ViewedRun":
    from confusion_atlas.views.viewed_run import ViewedRun, verified

    run = verified(ViewedRun(path))
    for problem in run.problems:
        print(f"Warning: {problem}", file=sys.stderr)
    return run


def _table(run: "ViewedRun", name: str, only: Mapping[str, object], suffix: str) -> bytes:
    from confusion_atlas.exporters.table_files import TABLE_FORMATS, table_bytes
    from confusion_atlas.exporters.tables import table
    from confusion_atlas.jobs.analyses import prepare_table
    from confusion_atlas.views.viewed_run import ViewedRun

    if suffix not in TABLE_FORMATS:
        raise unknown("table format", suffix, TABLE_FORMATS)
    prepare_table(run, name)
    return table_bytes(table(ViewedRun(run.path), name, only), suffix)


def _page(run: "ViewedRun", key: "FrameKey", out: Path, extras: frozenset["Extra"]) -> bytes:
    from confusion_atlas.jobs.analyses import prepare_table
    from confusion_atlas.values.sharing import contents_in_words
    from confusion_atlas_app.offline.page import PAGE_EXTRAS, page_of

    prepare_table(run, "plan")
    content = page_of(run, key, extras)
    print(contents_in_words(out.name, extras, PAGE_EXTRAS), file=sys.stderr)
    return content


def _write_copy(run: "ViewedRun", out: Path, extras: frozenset["Extra"]) -> None:
    from confusion_atlas.exporters.run_copy import write_copy
    from confusion_atlas.values.sharing import EXTRAS, contents_in_words

    write_copy(run, out, extras)
    print(contents_in_words(out.name, extras, EXTRAS), file=sys.stderr)
