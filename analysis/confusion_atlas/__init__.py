"""See what a classifier confuses, in which layer, and when in training.

The names below are the whole public interface, with the ``AtlasCallback`` of ``confusion_atlas.lightning`` and of
``confusion_atlas.transformers``. Every other module is internal and may change.
They load on first use, so that importing costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from confusion_atlas.values.errors import AtlasError, AtlasWarning

if TYPE_CHECKING:
    from confusion_atlas.api import analyze, from_activations, from_predictions, inspect
    from confusion_atlas.comparison import compare
    from confusion_atlas.recorder import Recorder
    from confusion_atlas.run import Run, open_run

__all__ = [
    "AtlasError",
    "AtlasWarning",
    "Recorder",
    "Run",
    "analyze",
    "compare",
    "from_activations",
    "from_predictions",
    "inspect",
    "open_run",
]

_MODULES = {"Recorder": "recorder", "Run": "run", "open_run": "run", "compare": "comparison"}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'confusion_atlas' has no attribute {name!r}")
    return getattr(import_module(f"confusion_atlas.{_MODULES.get(name, 'api')}"), name)
