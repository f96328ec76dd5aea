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
from urllib.parse import quote, unquote, urlsplit

import waitress

from confusion_atlas.jobs import statistics
from confusion_atlas.jobs.launcher import stop_own
from confusion_atlas.jobs.lifetimes import when_gone
from confusion_atlas.values.errors import AtlasError
from confusion_atlas_app.library import Library
from confusion_atlas_app.server.access import Access, is_loopback
from confusion_atlas_app.server.dashboard import create_app

DEFAULT_PORT = 8050
"""Dash's usual port."""
THREADS = 8
MAX_CONNECTIONS = 400
MAX_REQUEST_BYTES = 16_000_000
_GC_THRESHOLD = 2000
"""The command line makes garbage collection rare, to start quickly. A server runs for days, and needs it more often."""


def serve_library(
    library: Library,
    host: str,
    port: int | None,
    browser: bool,
    url: str | None = None,
    with_process: int | None = None,
    started: Callable[[], None] = lambda: None,
    framed: bool = False,
) -> None:
    """Serve the library's dashboard until interrupted, and with ``browser`` open it in one.

    ``url`` is the public address, if the server is behind a proxy. The server also stops when the process with the id
    ``with_process`` ends. ``started`` is called once the port is open, just before requests are answered.
    ``framed`` is for a page that is shown in a frame of another site.
    """
    if url is not None and not url.startswith(("http://", "https://")):
        raise AtlasError(f"--url {url} is not an address. Write it as in https://example.org/atlas/.")
    listener = _listen(host, port)
    token = _access_token(host, url)
    prefix = urlsplit(url or "").path.rstrip("/")
    bound_port = listener.getsockname()[1]
    host_and_port = f"{_host_in_url(host)}:{bound_port}"
    base_url = (url or f"http://{host_and_port}").rstrip("/")
    address = f"{base_url}/?token={quote(token, safe='')}" if token else f"{base_url}/"

    logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # it warns whenever a request waits for a thread
    app = create_app(library, Access(token, f"{prefix}/", framed))
    server = waitress.create_server(
        app.server,
        sockets=[listener],
        threads=THREADS,
        url_prefix=unquote(prefix),
        connection_limit=MAX_CONNECTIONS,
        max_request_body_size=MAX_REQUEST_BYTES,
    )
    gc.set_threshold(_GC_THRESHOLD)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # stop as on Ctrl-C, so that the clean-up below runs
    proxy_note = f"the proxy reaches it at {host_and_port}; " if url else ""
    print(f"Confusion Atlas is at {address} ({proxy_note}Ctrl-C stops it)", flush=True)
    if browser:
        threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
    if with_process is not None:
        when_gone(with_process, lambda: signal.raise_signal(signal.SIGTERM))
    try:
        started()
        server.run()
    finally:
        # End the background workers that this server started.
        stop_own(statistics.NAME)
        stop_own(statistics.FINDER)


def _access_token(host: str, url: str | None) -> str | None:
    """The token that visitors need, or ``None`` for a server on loopback that is not behind a proxy."""
    if is_loopback(host) and url is None:
        return None
    return os.environ.get("CONFUSION_ATLAS_TOKEN") or secrets.token_urlsafe(24)


def _host_in_url(host: str) -> str:
    """The host as a browser needs it: loopback in place of a wildcard, and an IPv6 address in brackets."""
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"[{host}]" if ":" in host else host


def _listen(host: str, port: int | None) -> socket.socket:
    """A listening socket. Without a ``port``, it takes ``DEFAULT_PORT``, or any free port if that is in use."""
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
