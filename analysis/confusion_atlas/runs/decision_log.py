"""The log of people's decisions: a file of JSON lines that only ever grows."""

import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from typing import Literal

from filelock import FileLock
from pydantic import ValidationError

from confusion_atlas.runs.folder import REVIEW_FOLDER
from confusion_atlas.runs.records import Record
from confusion_atlas.values.errors import AtlasError

LOG_FILE = Path(REVIEW_FOLDER, "decisions.jsonl")

EARLIER_ROUND = "An earlier round"
"""The reviewer of what a label table confirms. The table does not say who decided."""

Action = Literal["keep", "relabel", "drop"]

Entry = tuple[str, str, str]
"""A step, a split and an identity. The log holds at most one line for each."""


class Line(Record):
    """What ``reviewer`` did with the sample whose identity in ``split`` is ``sample``.

    All that one key or click does is one ``step``. A line takes the place of its reviewer's earlier one, and of the
    steps that it ``replaces``; ``clear`` does only that. ``undo`` takes back the step that it ``undoes``.
    ``label`` is the class of a ``relabel``. What release 0.2 stored has no ``time`` and no ``reviewer``.
    """

    time: datetime | None = None
    reviewer: str = ""
    step: str
    split: str
    sample: str
    action: Action | Literal["clear", "undo"]
    label: str | None = None
    replaces: tuple[str, ...] = ()
    undoes: str | None = None

    @property
    def entry(self) -> Entry:
        return self.step, self.split, self.sample


class DecisionLog:
    """A run's log as this process has read it. Reading again and appending cost the same however long it is."""

    def __init__(self, run: Path) -> None:
        self.path = run / LOG_FILE
        self._thread_lock = threading.RLock()
        self._file_lock = FileLock(self.path.with_name(".lock"))
        self._forget()

    def _forget(self) -> None:
        self._lines: list[Line] = []
        self._entries: set[Entry] = set()
        self._offset = 0
        self._last_line = b""
        self._line_count = 0

    def lines(self) -> list[Line]:
        """Every line, oldest first. The same list grows from call to call, unless the file was replaced."""
        with self._thread_lock:
            self._read_on()
            return self._lines

    @contextmanager
    def locked(self) -> Iterator[None]:
        """While this is held, no other thread or process appends."""
        self.path.parent.mkdir(exist_ok=True)
        with self._thread_lock, self._file_lock:
            yield

    def append(self, lines: Sequence[Line]) -> None:
        """Add those that the log lacks, so that sending a step twice is harmless. They are on disk when it returns."""
        with self.locked():
            unfinished = self._read_on()
            new_lines = [line for line in lines if line.entry not in self._entries]
            if not new_lines:
                return
            text = "".join(line.model_dump_json(exclude_defaults=True) + "\n" for line in new_lines)
            with self.path.open("ab") as file:
                if _parsed(unfinished):
                    file.write(b"\n")  # an editor saved the file without the last line's end
                elif unfinished:
                    file.truncate(self._offset)  # a crash tore this line, so nobody was told that it is stored
                file.write(text.encode())
                file.flush()
                os.fsync(file.fileno())

    def _read_on(self) -> bytes:
        """Take in the lines that were added since the last reading. Returns what follows the last line's end."""
        try:
            with self.path.open("rb") as file:
                file.seek(self._offset - len(self._last_line))
                if file.read(len(self._last_line)) != self._last_line:
                    self._forget()
                    file.seek(0)
                *whole_lines, unfinished = file.read().split(b"\n")
        except (FileNotFoundError, NotADirectoryError):
            if self._lines:
                self._forget()
            return b""
        for text in whole_lines:
            if text.strip():
                self._take_in(_parsed(text) or self._refuse_damage())
            self._last_line = text + b"\n"
            self._offset += len(self._last_line)
            self._line_count += 1
        if last_line := _parsed(unfinished):
            self._take_in(last_line)
        return unfinished

    def _take_in(self, line: Line) -> None:
        if line.entry not in self._entries:
            self._entries.add(line.entry)
            self._lines.append(line)

    def _refuse_damage(self) -> Line:
        raise AtlasError(
            f"Line {self._line_count + 1:,} of {LOG_FILE.as_posix()} in the run {self.path.parent.parent.name} is "
            "damaged. Repair that line, or restore the file from a backup."
        )


def _parsed(text: bytes) -> Line | None:
    try:
        return Line.model_validate_json(text.decode("utf-8-sig"))
    except (ValidationError, UnicodeDecodeError):
        return None


def log_of(run: Path) -> DecisionLog:
    """The run's log, which all threads of this process share."""
    return _shared_log(run.resolve())


_shared_log = lru_cache(maxsize=32)(DecisionLog)
