"""The reporter, through which a long computation tells its caller what it is doing."""

import warnings

from confusion_atlas.values.errors import AtlasWarning
from confusion_atlas.values.specs import AnalysisSpec


class Reporter:
    """This base class shows no progress and turns problems into warnings. A job keeps both in its record."""

    def progress(self, message: str, share: float) -> None:
        """Report the step in hand, and the share of the whole work that is done, from 0 to 1."""

    def note(self, text: str) -> None:
        """Report something that is worth knowing, and is no problem."""

    def problem(self, text: str) -> None:
        """Report that a part of the work failed, or that its result is suspect. The rest goes on."""
        warnings.warn(text, AtlasWarning, stacklevel=2)

    def opened(self, spec: AnalysisSpec) -> None:
        """Report that the run ``spec.out`` now exists, and that this spec can compute more of it."""

    def begin(self, piece: str | None) -> bool:
        """Whether to go ahead with the named checkpoint: not if it keeps killing the process.

        ``None`` reports that the checkpoint in hand is finished.
        """
        return True
