"""A job runs in its submitter's environment. That may hold secrets, so it is kept only while the job is active."""

import json
import os
import sys
import sysconfig
import traceback
from collections.abc import Mapping
from pathlib import Path

from confusion_atlas.runs.home import home
from confusion_atlas.values.digests import digest

_INSTALLED = (
    *(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")),
    str(Path(__file__).parents[1]),
    "<",
)


def _file(job_id: str) -> Path:
    return home("environments") / f"{job_id}.json"


def keep(job_id: str) -> None:
    _file(job_id).touch(0o600)
    _file(job_id).write_text(json.dumps(dict(os.environ)))


def kept(job_id: str) -> dict[str, str] | None:
    try:
        environment: dict[str, str] = json.loads(_file(job_id).read_text())
    except (OSError, ValueError):
        return None
    return environment


def forget(job_id: str) -> None:
    _file(job_id).unlink(missing_ok=True)


def fingerprint(name: str, environment: Mapping[str, str]) -> str:
    """Sixteen bits: enough to notice another value, and too few to recover a secret from."""
    return digest(name, environment.get(name))[:4]


def watch_reads() -> dict[str, str]:
    """From now on, the result gains the fingerprint of each variable that the user's own code reads.

    A later job of the same run has someone else's environment, and must not silently build another model.
    """
    read: dict[str, str] = {}
    original = dict(os.environ)

    class Watched(type(os.environ)):  # type: ignore[misc]
        def __getitem__(self, name: str) -> str:
            files = (frame.f_code for frame, _ in traceback.walk_stack(sys._getframe(1)))
            caller = next(code for code in files if code.co_name not in ("get", "getenv", "__contains__"))
            if not caller.co_filename.startswith(_INSTALLED):
                read[name] = fingerprint(name, original)
            value: str = super().__getitem__(name)
            return value

    os.environ.__class__ = Watched
    return read
