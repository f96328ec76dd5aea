"""Downloading one of torchvision's archives, with progress."""

import socket
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from http.client import HTTPException
from pathlib import Path
from urllib.parse import urlsplit

from confusion_atlas.values.errors import AtlasError

SILENT_SECONDS = 30
"""A server that sends nothing for this long is given up, since a stalled download would hold the queue for ever."""
PROGRESS_SECONDS = 0.3
"""Short enough for a progress bar to look alive."""


def download_archive(url: str, md5: str, file: Path, progress: Callable[[int], None]) -> None:
    """Download to ``file``, unless that is whole already. ``progress`` gets the bytes so far.

    This is for a job's process only: torchvision takes no time limit, so one is set for every new socket.
    """
    from torchvision.datasets.utils import download_url

    socket.setdefaulttimeout(SILENT_SECONDS)
    with ThreadPoolExecutor(1) as pool:
        download = pool.submit(download_url, url, file.parent, file.name, md5)
        while wait([download], PROGRESS_SECONDS).not_done:
            with suppress(FileNotFoundError):
                progress(file.stat().st_size)
    by_hand = f"Or fetch {url} elsewhere, put it into {file.parent}, and try again."
    try:
        download.result()
    except RuntimeError as error:  # torchvision's complaint about the checksum
        file.unlink(missing_ok=True)
        raise AtlasError(f"{file.name} arrived incomplete or changed. Try again. {by_hand}") from error
    except (OSError, HTTPException) as error:
        file.unlink(missing_ok=True)
        cause = getattr(error, "reason", error)
        raise AtlasError(
            f"The download from {urlsplit(url).hostname} failed ({getattr(cause, 'strerror', None) or cause}). "
            f"If you are offline, connect and try again. {by_hand}"
        ) from error
