"""Running the dashboard on waitress."""

import gc
import logging
import os
import secrets
import signal
import socket
import threading
import webbrowser
from collections.abc import Callable
from contextlib import suppress
from urllib.parse import urlsplit

import waitress

from confusion_atlas.jobs import statistics
from confusion_atlas.jobs.launcher import stop_own
from confusion_atlas.jobs.lifetimes import when_gone
from confusion_atlas.values.errors import AtlasError
from confusion_atlas_app.library import Library
from confusion_atlas_app.server.access import Access, is_loopback
from confusion_atlas_app.server.dashboard import create_app

DEFAULT_PORT = 8050
THREADS = 8
MOST_REQUEST_BYTES = 16_000_000


def serve_library(
    library: Library,
    host: str,
    port: int | None,
    browser: bool,
    url: str | None = None,
    with_process: int | None = None,
    started: Callable[[], None] = lambda: None,
) -> None:
    """Block until interrupted. Anywhere but on loopback, and behind a proxy at ``url``, a token is required."""
    if url is not None and not url.startswith(("http://", "https://")):
        raise AtlasError(f"--url {url} is not an address. Write it as in https://example.org/atlas/.")
    listener = _listen(host, port)
    token = (
        None
        if is_loopback(host) and url is None
        else os.environ.get("CONFUSION_ATLAS_TOKEN") or secrets.token_urlsafe(24)
    )
    prefix = urlsplit(url or "").path.rstrip("/")
    shown = "127.0.0.1" if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
    address = (url or f"http://{shown}:{listener.getsockname()[1]}").rstrip("/") + (
        f"/?token={token}" if token else "/"
    )

    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    app = create_app(library, Access(token, f"{prefix}/"))
    server = waitress.create_server(
        app.server,
        sockets=[listener],
        threads=THREADS,
        url_prefix=prefix,
        connection_limit=400,
        max_request_body_size=MOST_REQUEST_BYTES,
    )
    gc.set_threshold(2000)  # the command line collects seldom, to start quickly; a server runs for days
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    behind = f"the proxy reaches it at {shown}:{listener.getsockname()[1]}; " if url else ""
    print(f"Confusion Atlas is at {address} ({behind}Ctrl-C stops it)", flush=True)
    if browser:
        threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
    if with_process is not None:
        when_gone(with_process, lambda: signal.raise_signal(signal.SIGTERM))
    try:
        started()
        server.run()
    finally:
        stop_own(statistics.NAME)
        stop_own(statistics.FINDER)


def _listen(host: str, port: int | None) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    if port is None:
        with suppress(OSError):
            return socket.create_server((host, DEFAULT_PORT), family=family)
    try:
        return socket.create_server((host, port or 0), family=family)
    except OSError as error:
        raise AtlasError(
            f"Cannot listen on {host}, port {port or 'any'}: {error.strerror}. Choose another --host or --port."
        ) from error
