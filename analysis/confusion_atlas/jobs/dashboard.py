"""Showing a run's dashboard from Python. The server is a process of its own, which ends with ours."""

import re
import subprocess
import sys
import webbrowser
from pathlib import Path

from confusion_atlas.values.errors import AtlasError

_servers: dict[Path, tuple[subprocess.Popen[str], str]] = {}


def show(path: Path, height: int) -> str:
    if path not in _servers or _servers[path][0].poll() is not None:
        command = [
            sys.executable,
            "-P",
            "-m",
            "confusion_atlas_app",
            "serve",
            str(path),
            "--no-browser",
            "--until-input-ends",
        ]
        server = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        assert server.stdout is not None
        address = re.search(r"http://\S+", server.stdout.readline())
        if address is None:
            raise AtlasError(f"The dashboard did not start. `confusion-atlas serve {path}` shows why.")
        _servers[path] = server, address[0]
    url = _servers[path][1]
    ipython = sys.modules.get("IPython")
    if ipython is not None and hasattr(ipython.get_ipython(), "kernel"):
        ipython.display.display(ipython.display.IFrame(url, "100%", height))
    else:
        webbrowser.open(url)
    return url
