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
    from confusion_atlas.runs.home import home, size_of

    limit = image_cache.limit_bytes()
    if clear:
        before = size_of(home())
        caches.forget_derived()
        for entry in image_cache.entries():
            if not entry.evict():
                print(f"Kept, since a job is using it: {entry.read_index()[1]}", file=sys.stderr)
        print(f"Freed {_shown(max(before - size_of(home()), 0)).strip()}.", file=sys.stderr)
    images, derived, downloads = (size_of(home(name)) for name in ("images", "derived", "datasets"))
    print(home())
    print(f"{_shown(images)}  Decoded images, of at most {limit / 1e9:g} GB ({image_cache.LIMIT_VARIABLE})")
    for entry in reversed(image_cache.entries()):
        index, description = entry.read_index()
        held = f"{(index['slot'] >= 0).sum():,} of {len(index):,} images of {description}"
        used = f"last used {datetime.fromtimestamp(entry.used):%Y-%m-%d %H:%M}"
        print(f"{_shown(entry.size)}    {held if description else 'Left by an earlier version'}, {used}")
    print(f"{_shown(derived)}  Derived results, of at most {caches.DERIVED_LIMIT_BYTES / 1e9:.1f} GB")
    print(f"{_shown(downloads)}  Downloaded datasets, which --clear keeps")
    print(f"{_shown(max(size_of(home()) - images - derived - downloads, 0))}  Jobs, logs and the demo, likewise")


def _shown(size: int) -> str:
    return f"{size / 1e9:6.1f} GB" if size >= 1e9 else f"{size / 1e6:6.1f} MB"
