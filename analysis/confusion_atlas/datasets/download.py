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
LOOK_SECONDS = 0.3


def download_archive(url: str, md5: str, file: Path, progress: Callable[[int], None]) -> None:
    """``progress`` gets the bytes so far. A whole ``file`` is not fetched again. For a job's process only, since
    torchvision takes no time limit and gets that of every new socket."""
    from torchvision.datasets.utils import download_url

    socket.setdefaulttimeout(SILENT_SECONDS)
    with ThreadPoolExecutor(1) as pool:
        fetching = pool.submit(download_url, url, file.parent, file.name, md5)
        while wait([fetching], LOOK_SECONDS).not_done:
            with suppress(FileNotFoundError):
                progress(file.stat().st_size)
    by_hand = f"Or fetch {url} elsewhere, put it into {file.parent}, and try again."
    try:
        fetching.result()
    except RuntimeError as error:  # of the checksum
        file.unlink(missing_ok=True)
        raise AtlasError(f"{file.name} arrived incomplete or changed. Try again. {by_hand}") from error
    except (OSError, HTTPException) as error:
        file.unlink(missing_ok=True)
        cause = getattr(error, "reason", error)
        raise AtlasError(
            f"The download from {urlsplit(url).hostname} failed ({getattr(cause, 'strerror', None) or cause}). "
            f"If you are offline, connect and try again. {by_hand}"
        ) from error
