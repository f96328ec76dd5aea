"""The command that says whether a new model is safe to ship."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

REGRESSION = 3
_SIDE = (
    "A run, a file of predictions, or a folder of runs that differ in their seed. Add @3 or @layer=NAME for a frame."
)


def compare(
    before: Annotated[str, Argument(metavar="BEFORE", help=_SIDE)],
    after: Annotated[str, Argument(metavar="AFTER", help="The same, for the new model.")],
    check: Annotated[bool, Option("--check", help=f"Exit with {REGRESSION} on a regression.")] = False,
    tolerance: Annotated[
        str | None,
        Option(
            metavar="T",
            help="The fall that is no regression: 0.02 or 2% for everything, or overall and for a class or slice. "
            "[default: 1%,5%]",
        ),
    ] = None,
    mapping: Annotated[
        Path | None, Option(metavar="FILE", help="Classes and what they are scored as. By default it is inferred.")
    ] = None,
    table: Annotated[
        str | None, Option(metavar="NAME", help="classes, confusions, slices, samples, overall or mapping.")
    ] = None,
    out: Annotated[
        Path | None, Option(metavar="FILE", help=".html or .md for a report; .csv or .parquet for a table.")
    ] = None,
) -> None:
    """Say whether a new model is better or worse, overall and in each class and slice."""
    from confusion_atlas import comparison
    from confusion_atlas.comparing.html_report import FORMATS
    from confusion_atlas.exporters.table_files import table_bytes
    from confusion_atlas.runs.files import replacing
    from confusion_atlas.values.errors import AtlasError

    suffix = out.suffix.lower() if out else ".csv"
    if out and table is None and suffix not in FORMATS:
        raise AtlasError(
            f"A report cannot be {out.name}. End it in .html or .md, or name a --table for .csv or .parquet."
        )
    if out and out.exists() and any(Path(given).exists() and out.samefile(given) for given in (before, after)):
        raise AtlasError(f"{out} is one of the inputs. Give --out another name.")
    found = comparison.compare(before, after, tolerance=tolerance, mapping=mapping)
    to_file = out is not None and suffix not in FORMATS
    content = None if table is None else table_bytes(found.table(table), suffix if to_file else ".csv")
    stream = sys.stdout if content is None or to_file else sys.stderr
    stream.buffer.write(f"{found}\n".encode())
    if content is not None and out is not None and to_file:
        with replacing(out) as file:
            file.write(content)
    elif content is not None:
        sys.stdout.buffer.write(content)
    if out is not None and not to_file:
        found.save(out)
    if check and found.regressed:
        raise Exit(REGRESSION)
