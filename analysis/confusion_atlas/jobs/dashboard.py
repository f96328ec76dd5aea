"""Showing a run's dashboard from Python. The server is a process of its own, which ends with ours."""

import os
import re
import subprocess
import sys
import webbrowser
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlencode

from confusion_atlas.values.errors import AtlasError


@dataclass(frozen=True)
class _Server:
    process: subprocess.Popen[str]
    url: str


_servers: dict[Path, _Server] = {}


def show(path: Path, height: int) -> str:
    """The address of the run's dashboard, which is shown in the notebook or else opened in the browser."""
    if path not in _servers or _servers[path].process.poll() is not None:
        _servers[path] = _start_server(path)
    url = _servers[path].url
    # The page names its run, because a saved cell outlives its server, and another may come to listen there.
    page = f"{url}?{urlencode({'run': path.resolve().name})}"
    ipython = sys.modules.get("IPython")
    if ipython is not None and hasattr(ipython.get_ipython(), "kernel"):
        ipython.display.display(ipython.display.IFrame(page, "100%", height))
    else:
        webbrowser.open(page)
    return url


def _start_server(path: Path) -> _Server:
    command = [sys.executable, "-P", "-m", "confusion_atlas_app", "serve", str(path), "--no-browser"]
    # Interrupting a notebook's cell signals the kernel's whole process group, so the server gets its own.
    process = subprocess.Popen(
        [*command, "--with-process", str(os.getpid())],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        text=True,
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
    )
    assert process.stdout is not None
    address = re.search(r"http://\S+", process.stdout.readline())
    if address is None:
        raise AtlasError(f"The dashboard did not start. `confusion-atlas serve {path}` shows why.")
    return _Server(process, address[0])
