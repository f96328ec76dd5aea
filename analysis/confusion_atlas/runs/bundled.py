"""The files that ship with the package."""

from importlib.resources import files
from pathlib import Path


def bundled(*parts: str) -> Path:
    """A path under the package's data folder, which is never written to."""
    return Path(str(files("confusion_atlas_data"))).joinpath(*parts)


def assets() -> Path:
    """The folder of style sheets and scripts."""
    return Path(str(files("confusion_atlas_assets")))
