"""Writing measurements into a run, here or in another process while the device goes on to the next checkpoint.

Most of that work is Python's, for the graphs. In a thread it would hold the lock that every launch of a kernel needs.
Nothing here imports torch.
"""

import pickle
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from confusion_atlas.probing.coactivation import Coactivation
from confusion_atlas.runs.folder import read_manifest
from confusion_atlas.runs.records import Checkpoint
from confusion_atlas.runs.writer import RunWriter
from confusion_atlas.values.errors import AtlasError
from confusion_atlas.values.features import CompactFeatures
from confusion_atlas.values.frames import Frame


@dataclass(frozen=True)
class Measurement:
    """All that one checkpoint adds to a run. ``precision`` is that of the forward pass."""

    frames: list[Frame]
    coactivation: Coactivation | None
    precision: str
    features: dict[str, CompactFeatures]


def store(writer: RunWriter, epoch: int, checkpoint: Checkpoint, measurement: Measurement) -> None:
    """Write the measurement into the run."""
    checkpoint = checkpoint.model_copy(update={"precision": measurement.precision})
    if measurement.coactivation is not None:
        writer.add_coactivation(epoch, checkpoint, measurement.coactivation)
    writer.add_epoch(epoch, measurement.frames, checkpoint)
    if measurement.features:
        writer.add_features(epoch, checkpoint, measurement.features)


class StoringProcess:
    """Stores one measurement at a time in the run ``out``. Leaving the context waits for the last.

    The process ends with its input, and so also when ours is killed.
    """

    def __init__(self, out: Path) -> None:
        self._is_storing = False
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", f"import {__name__}; {__name__}.serve()", out.absolute()],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,  # so that Ctrl-C does not cost the checkpoint in hand
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *details: object) -> None:
        try:
            if error_type is None:
                self._wait()
        finally:
            self._process.communicate()

    def store(self, epoch: int, checkpoint: Checkpoint, measurement: Measurement) -> None:
        """Hand the measurement over, once the one before it is stored. A failure to store that one is raised."""
        assert self._process.stdin is not None
        self._wait()
        self._is_storing = True
        with suppress(BrokenPipeError):  # which the next wait reports
            pickle.dump((epoch, checkpoint, measurement), self._process.stdin, pickle.HIGHEST_PROTOCOL)
            self._process.stdin.flush()

    def _wait(self) -> None:
        assert self._process.stdout is not None
        if not self._is_storing:
            return
        self._is_storing = False
        try:
            failure = pickle.load(self._process.stdout)
        except EOFError:
            raise AtlasError("The process that writes the run died. Finished checkpoints are kept: retry.") from None
        if failure is not None:
            raise failure


def serve() -> None:
    """Be the ``StoringProcess``: answer each measurement on standard input with ``None``, or with its failure."""
    out = Path(sys.argv[1])
    with suppress(EOFError, BrokenPipeError):
        while True:
            epoch, checkpoint, measurement = pickle.load(sys.stdin.buffer)
            failure: Exception | None = None
            try:
                store(RunWriter(out, read_manifest(out)), epoch, checkpoint, measurement)
            except OSError as error:
                failure = error
            except AtlasError as error:
                failure = AtlasError(str(error))  # a subclass may not survive pickling
            pickle.dump(failure, sys.stdout.buffer)
            sys.stdout.flush()
