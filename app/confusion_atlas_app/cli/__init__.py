"""The ``confusion-atlas`` command. Each command imports what it needs when it runs, so that --help is quick."""

import sys
from importlib.metadata import version
from typing import Annotated

import typer

from confusion_atlas.errors import AtlasError
from confusion_atlas_app.cli import files, jobs, making, serving

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
for command in (serving.demo, serving.serve, making.analyze):
    app.command()(command)
app.command("import")(files.import_)
for command in (making.taxonomy, files.export, files.attach, making.train, jobs.worker, jobs.jobs):
    app.command()(command)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(version("confusion-atlas"))
        raise typer.Exit


@app.callback()
def _about(_: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version.")] = False) -> None:
    """See what a classifier confuses, in which layer, and when in training."""


def main() -> None:
    try:
        app(prog_name="confusion-atlas")
    except (AtlasError, OSError) as error:
        sys.exit(str(error))
