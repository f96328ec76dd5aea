"""Showing a run's dashboard from Python. The server is a process of its own, which ends with ours."""

import os
import re
import socket
import subprocess
import sys
import webbrowser
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlencode, urlsplit

from confusion_atlas.values.errors import AtlasError

HUB_PREFIX_VARIABLE = "JUPYTERHUB_SERVICE_PREFIX"
"""The path under which JupyterHub offers this user's server, such as ``/user/ada/``."""


@dataclass(frozen=True)
class _Server:
    process: subprocess.Popen[str]
    url: str


_servers: dict[Path, _Server] = {}


def show(path: Path, height: int) -> str:
    """The address of the run's dashboard, which is shown in the notebook or else opened in the browser.

    On Colab and JupyterHub the browser cannot reach this machine's loopback, so the frame goes through their proxy.
    """
    if path not in _servers or _servers[path].process.poll() is not None:
        _servers[path] = _start_server(path)
    url = _servers[path].url
    address = urlsplit(url)
    # The page names its run, because a saved cell outlives its server, and another may come to listen there.
    query = "&".join(filter(None, [address.query, urlencode({"run": path.resolve().name})]))
    page = address._replace(query=query).geturl()
    page_on_proxy = f"{address.path}?{query}"
    ipython = sys.modules.get("IPython")
    if _is_colab():
        sys.modules["google.colab"].output.serve_kernel_port_as_iframe(address.port, path=page_on_proxy, height=height)
    elif ipython is not None and hasattr(ipython.get_ipython(), "kernel"):
        source = page_on_proxy if HUB_PREFIX_VARIABLE in os.environ else page
        ipython.display.display(ipython.display.IFrame(source, "100%", height))
    else:
        webbrowser.open(page)
    return url


def _is_colab() -> bool:
    return "google.colab" in sys.modules


def _proxy_options() -> list[str]:
    """The options of ``serve`` for the notebook host's proxy, if there is one. With them it requires a token."""
    if not _is_colab() and HUB_PREFIX_VARIABLE not in os.environ:
        return []
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    if _is_colab():
        return ["--port", str(port), "--url", f"http://127.0.0.1:{port}/", "--framed"]
    prefix = f"{os.environ[HUB_PREFIX_VARIABLE]}proxy/absolute/{port}/"  # the route of jupyter-server-proxy
    return ["--port", str(port), "--url", f"http://127.0.0.1:{port}{prefix}"]


def _start_server(path: Path) -> _Server:
    command = [sys.executable, "-P", "-m", "confusion_atlas_app", "serve", str(path), "--no-browser"]
    # Interrupting a notebook's cell signals the kernel's whole process group, so the server gets its own.
    process = subprocess.Popen(
        [*command, *_proxy_options(), "--with-process", str(os.getpid())],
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
