"""A job runs in its submitter's environment. That may hold secrets, so it is kept only while the job is active.

A later job for the same run therefore has the environment of whoever asks for it. The run itself refuses another
architecture, dataset or preprocessing, but a variable can also change what the same layers compute. So a later job is
refused if a variable that the user's own code names has changed.
"""

import inspect
import json
import os
import re
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from pathlib import Path

from confusion_atlas.runs.home import home
from confusion_atlas.values.digests import digest
from confusion_atlas.values.errors import AtlasError, listing

_CARRIED = (
    "PYTHONPATH",
    "CUDA_VISIBLE_DEVICES",
    "CUDA_DEVICE_ORDER",
    "OMP_NUM_THREADS",
    "HF_HOME",
    "HF_HUB_OFFLINE",
    "TORCH_HOME",
)
_QUOTED_CAPITALS = re.compile(rb"""["']([A-Z][A-Z0-9_]*)["']""")


def keep(job_id: str) -> None:
    """Store this process's environment for the job, in a file that only this user can read."""
    _file(job_id).touch(0o600)
    _file(job_id).write_text(json.dumps(dict(os.environ)))


def kept(job_id: str) -> dict[str, str] | None:
    """The environment that was stored for the job, if it is still there."""
    try:
        environment: dict[str, str] = json.loads(_file(job_id).read_text())
    except (OSError, ValueError):
        return None
    return environment


def forget(job_id: str) -> None:
    _file(job_id).unlink(missing_ok=True)


def _file(job_id: str) -> Path:
    return home("environments") / f"{job_id}.json"


def carried_variables() -> dict[str, str | None]:
    """The variables that later jobs for the same run take over. None is a secret, so they may outlast the job."""
    return {name: os.environ.get(name) for name in _CARRIED}


def fingerprint_named_variables(environment: Mapping[str, str]) -> dict[str, str]:
    """A fingerprint, in ``environment``, of each name in capitals that the user's imported code has in quotes."""
    names: set[str] = set()
    for file in _user_source_files():
        names.update(name.decode() for name in _QUOTED_CAPITALS.findall(file.read_bytes()))
    return {name: _fingerprint(name, environment) for name in sorted(names.difference(_CARRIED))}


def refuse_changed_variables(fingerprints: Mapping[str, str]) -> None:
    """Raise unless this process's environment has those fingerprints."""
    changed = [name for name, earlier in fingerprints.items() if _fingerprint(name, os.environ) != earlier]
    if changed:
        raise AtlasError(
            f"This run's code names {listing(changed)}, which was different in the environment when the run was made. "
            "Repeat the command there, or start this program with the same values."
        )


def _fingerprint(name: str, environment: Mapping[str, str]) -> str:
    """Sixteen bits: enough to notice another value, and too few to recover a secret from."""
    return digest(name, environment.get(name))[:4]


def _user_source_files() -> Iterator[Path]:
    """The files of the imported modules that belong neither to Python, to an installed package nor to this one."""
    not_the_users = (sysconfig.get_path("stdlib") + os.sep, str(Path(__file__).parents[1]) + os.sep)
    for module in list(sys.modules.values()):
        file = str(inspect.getattr_static(module, "__file__", ""))  # getattr would load a lazy module
        is_installed = file.startswith(not_the_users) or "site-packages" in file or "dist-packages" in file
        if file.endswith(".py") and not is_installed and Path(file).is_file():
            yield Path(file)
