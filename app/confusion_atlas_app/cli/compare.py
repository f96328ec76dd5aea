"""The command that says whether a new model is safe to ship."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from confusion_atlas.values.errors import AtlasError
from confusion_atlas_app.cli import options

CHECK_FAILED = 3
_SIDE = (
    "A run, a file of predictions, or a folder of runs that differ in their seed. Add @3 or @layer=NAME for a frame."
)


def compare(
    before: Annotated[str, Argument(metavar="BEFORE", help=_SIDE)],
    after: Annotated[str, Argument(metavar="AFTER", help="The same, for the new model.")],
    check: Annotated[
        bool, Option("--check", help=f"Exit with {CHECK_FAILED} on a regression, or if something is missing.")
    ] = False,
    tolerance: Annotated[
        str | None,
        Option(
            metavar="T",
            help="The fall that is no regression: 2% for everything, or overall and for a class or slice. "
            "[default: 1%,5%]",
        ),
    ] = None,
    policy: Annotated[
        Path | None, Option(metavar="FILE", help="A TOML file with the metric, tolerances, floors and costs.")
    ] = None,
    group: Annotated[
        str | None, Option(metavar="COLUMN", help="Samples that share a value of this column are not independent.")
    ] = None,
    allow_missing: Annotated[
        bool, Option("--allow-missing", help="Let the new model lack samples or classes that the old one has.")
    ] = False,
    mapping: Annotated[
        Path | None, Option(metavar="FILE", help="Classes and what they are scored as. By default it is inferred.")
    ] = None,
    column: Annotated[
        list[str] | None,
        Option(metavar="ROLE=NAME", help="The files' column that has a role, as in true=topic. Repeatable."),
    ] = None,
    drop_column: Annotated[
        list[str] | None, Option(metavar="NAME", help="Do not slice by this column. Repeatable.")
    ] = None,
    table: Annotated[
        str | None, Option(metavar="NAME", help="classes, confusions, slices, samples, overall, mapping or missing.")
    ] = None,
    out: Annotated[
        Path | None, Option(metavar="FILE", help=".html, .md or .json for a report; .csv or .parquet for a table.")
    ] = None,
    with_: options.With = None,
) -> None:
    """Say whether a new model is better or worse, overall and in each class and slice."""
    from confusion_atlas import comparison
    from confusion_atlas.comparing.reports import FORMATS
    from confusion_atlas.exporters.table_files import table_bytes
    from confusion_atlas.importers.columns import named_columns
    from confusion_atlas.runs.files import replacing
    from confusion_atlas.values.sharing import contents_in_words, extras_of

    suffix = out.suffix.lower() if out else ".csv"
    report_file = out if suffix in FORMATS else None
    table_file = None if report_file else out
    extras = extras_of(with_)
    if table_file and table is None:
        raise AtlasError(
            f"A report cannot be {table_file.name}. End it in .html, .md or .json, "
            "or name a --table for .csv or .parquet."
        )
    if extras and report_file is None:
        raise AtlasError("--with is for a report (.html, .md or .json). A table always has all its columns.")
    _refuse_to_overwrite(out, [Path(before), Path(after), policy, mapping])

    result = comparison.compare(
        before,
        after,
        tolerance=tolerance,
        mapping=mapping,
        policy=policy,
        group=group,
        allow_missing=allow_missing,
        columns=named_columns(column or []),
        drop_columns=drop_column or [],
    )
    content = None if table is None else table_bytes(result.table(table), suffix if table_file else ".csv")
    verdict_stream = sys.stdout if content is None or table_file else sys.stderr
    verdict_stream.buffer.write(f"{result}\n".encode())
    verdict_stream.buffer.flush()
    if content is not None and table_file:
        with replacing(table_file) as file:
            file.write(content)
    elif content is not None:
        sys.stdout.buffer.write(content)
    if report_file:
        result.save(report_file, include=extras)
        print(contents_in_words(report_file.name, extras, FORMATS[suffix]), file=sys.stderr)
    if check and result.regressed:
        raise Exit(CHECK_FAILED)


def _refuse_to_overwrite(out: Path | None, inputs: list[Path | None]) -> None:
    if out and out.exists() and any(path and path.exists() and out.samefile(path) for path in inputs):
        raise AtlasError(f"{out} is one of the inputs. Give --out another name.")
