"""What a derived result was computed from, and whether that still holds."""

from typing import Literal

from confusion_atlas.runs.fingerprints import FEATURES, Fingerprints
from confusion_atlas.runs.records import Record

State = Literal["current", "outgrown", "stale"]
"""An outgrown result is true of the epochs that it read, but the run has gained more. A stale one is never shown."""


class Provenance(Record):
    """The ``version`` of a method, and a fingerprint of each part of the run that it ``reads``."""

    version: int
    reads: Fingerprints

    def state(self, now: "Provenance") -> State:
        """How a result with this provenance stands, where computing it again would have the provenance ``now``."""
        if self == now:
            return "current"
        changed = [part for part, fingerprint in self.reads.items() if now.reads.get(part) != fingerprint]
        # A growing run deletes the features of older epochs. That makes nothing that was found in them untrue.
        only_features_deleted = all(part.startswith(FEATURES) and part not in now.reads for part in changed)
        return "outgrown" if self.version == now.version and only_features_deleted else "stale"
