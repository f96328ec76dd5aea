"""The ``confusion-atlas`` command. Each command imports what it needs when it runs, so that --help is quick."""

import gc
import sys
import warnings
from importlib.metadata import version
from typing import Annotated

import typer

from confusion_atlas.values.errors import AtlasError
from confusion_atlas_app.cli import attach, cache, compare, export, importing, inspecting, jobs, review, serve, submit

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
app.command()(serve.demo)
app.command()(serve.serve)
app.command()(inspecting.inspect)
app.command()(submit.analyze)
app.command("import")(importing.import_)
app.command()(submit.taxonomy)
app.command()(review.review)
app.command()(compare.compare)
app.command()(export.export)
app.command()(attach.attach)
app.command()(submit.train)
app.command()(jobs.worker)
app.command()(jobs.jobs)
app.command()(cache.cache)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(version("confusion-atlas"))
        raise typer.Exit


@app.callback()
def _about(
    _: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version.")] = False,
) -> None:
    """See what a classifier confuses, in which layer, and when in training."""


def _plain_warning(message: Warning | str, *_: object) -> str:
    """A warning without its place in the source, which means nothing to a command's user."""
    return f"Warning: {message}\n"


def main() -> None:
    warnings.formatwarning = _plain_warning  # type: ignore[assignment]
    gc.set_threshold(100_000)  # importing makes millions of objects, and collecting among them takes a third of it
    try:
        app(prog_name="confusion-atlas")
    except (AtlasError, OSError) as error:
        sys.exit(str(error))
