"""How long work tells its caller what it is doing."""

import warnings

from confusion_atlas.values.errors import AtlasWarning
from confusion_atlas.values.specs import AnalysisSpec


class Reporter:
    """The default shows no progress and turns problems into warnings. The worker keeps both with the job."""

    def progress(self, message: str, share: float) -> None:
        """``share`` is of the whole work, from 0 to 1."""

    def note(self, text: str) -> None:
        """Something worth knowing."""

    def problem(self, text: str) -> None:
        """A piece of the work failed, or its result is suspect. The rest goes on."""
        warnings.warn(text, AtlasWarning, stacklevel=2)

    def opened(self, spec: AnalysisSpec) -> None:
        """The run ``spec.out`` now exists, and that spec can compute more of it."""

    def begin(self, piece: str | None) -> bool:
        """Announce a piece of work, or with ``None`` its end. False if it is to be skipped."""
        return True
