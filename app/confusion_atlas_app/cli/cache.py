"""The command that shows and clears the caches."""

import sys
from datetime import datetime
from typing import Annotated

from typer import Option


def cache(
    clear: Annotated[
        bool, Option("--clear", help="Delete the decoded images and derived results. Runs and jobs are untouched.")
    ] = False,
) -> None:
    """Show what the cache folder holds."""
    from confusion_atlas.datasets import image_cache
    from confusion_atlas.runs import caches
    from confusion_atlas.runs.home import home, host_home, size_of

    image_limit = image_cache.limit_bytes()
    if clear:
        _clear()
    images = size_of(home("images"))
    derived = size_of(host_home("derived"))
    downloads = size_of(home("datasets"))
    rest = max(size_of(home()) - images - derived - downloads, 0)
    print(home())
    _print_row(images, f"Decoded images, of at most {image_limit / 1e9:g} GB ({image_cache.LIMIT_VARIABLE})")
    for entry in reversed(image_cache.entries()):
        index, dataset = entry.read_index()
        if dataset:
            content = f"{(index['slot'] >= 0).sum():,} of {len(index):,} images of {dataset}"
        else:
            content = "Left by an earlier version"
        _print_row(entry.size, f"  {content}, last used {datetime.fromtimestamp(entry.used):%Y-%m-%d %H:%M}")
    _print_row(derived, f"Derived results, of at most {caches.DERIVED_LIMIT_BYTES / 1e9:.1f} GB")
    _print_row(downloads, "Downloaded datasets, which --clear keeps")
    _print_row(rest, "Jobs, logs and the demo, likewise")


def _clear() -> None:
    from confusion_atlas.datasets import image_cache
    from confusion_atlas.runs import caches
    from confusion_atlas.runs.home import home, size_of

    size_before = size_of(home())
    caches.forget_derived()
    for entry in image_cache.entries():
        if not entry.evict():
            _, dataset = entry.read_index()
            print(f"Kept, since a job is using it: {dataset}", file=sys.stderr)
    freed = max(size_before - size_of(home()), 0)
    print(f"Freed {_size_text(freed)}.", file=sys.stderr)


def _print_row(size: int, description: str) -> None:
    print(f"{_size_text(size):>9}  {description}")


def _size_text(size: int) -> str:
    return f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{size / 1e6:.1f} MB"
