"""The commands that start the dashboard."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from confusion_atlas_app.cli import options as given


def demo(host: given.Host = "127.0.0.1", port: given.Port = None, no_browser: given.NoBrowser = False) -> None:
    """Open the bundled CIFAR-100 runs, and watch a small network being trained and probed. Needs no network."""
    from confusion_atlas_app.server.demo import run_demo

    run_demo(host, port, browser=not no_browser)


def serve(
    folder: Annotated[Path, Argument(help="A run, or a folder of runs.")] = Path(),
    host: given.Host = "127.0.0.1",
    port: given.Port = None,
    no_browser: given.NoBrowser = False,
    read_only: Annotated[bool, Option("--read-only", help="Refuse every job from the page.")] = False,
    url: Annotated[
        str | None,
        Option("--url", metavar="URL", help="The address under which a reverse proxy offers the dashboard."),
    ] = None,
    with_process: Annotated[int | None, Option(hidden=True)] = None,
    framed: Annotated[bool, Option("--framed", hidden=True)] = False,
) -> None:
    """Open the dashboard. Runs that are still being computed fill in as they go."""
    from confusion_atlas_app.library import Library
    from confusion_atlas_app.server.listener import serve_library

    if not folder.exists():
        print(f"{folder} does not exist yet. Its runs will appear once it does.", file=sys.stderr)
    serve_library(Library(folder, read_only), host, port, not no_browser, url, with_process, framed=framed)
