"""Showing a run's dashboard from Python. The server is a process of its own, which ends with ours."""

import os
import re
import subprocess
import sys
import webbrowser
from pathlib import Path
from urllib.parse import urlencode

from confusion_atlas.values.errors import AtlasError

_servers: dict[Path, tuple[subprocess.Popen[str], str]] = {}


def show(path: Path, height: int) -> str:
    if path not in _servers or _servers[path][0].poll() is not None:
        command = [sys.executable, "-P", "-m", "confusion_atlas_app", "serve", str(path), "--no-browser"]
        # Interrupting a notebook's cell signals the kernel's whole process group, so the server gets its own.
        server = subprocess.Popen(
            [*command, "--with-process", str(os.getpid())],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        assert server.stdout is not None
        address = re.search(r"http://\S+", server.stdout.readline())
        if address is None:
            raise AtlasError(f"The dashboard did not start. `confusion-atlas serve {path}` shows why.")
        _servers[path] = server, address[0]
    url = _servers[path][1]
    # A saved cell outlives its server, and another may come to listen there.
    page = f"{url}?{urlencode({'run': path.resolve().name})}"
    ipython = sys.modules.get("IPython")
    if ipython is not None and hasattr(ipython.get_ipython(), "kernel"):
        ipython.display.display(ipython.display.IFrame(page, "100%", height))
    else:
        webbrowser.open(page)
    return url
