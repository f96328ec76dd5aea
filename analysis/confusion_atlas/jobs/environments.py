"""A job runs in its submitter's environment. That may hold secrets, so it is kept only while the job is active.

A later job for the same run therefore has the environment of whoever asks for it. The run itself refuses another
architecture, dataset or preprocessing, but a variable can also change what the same layers compute. So a later job is
refused if an environment variable that the user's own source files mention has changed.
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
"""The variables that say where code and caches are, and which hardware to use. They hold no secrets."""
_QUOTED_CAPITALS = re.compile(rb"""["']([A-Z][A-Z0-9_]*)["']""")
"""A string literal that may be the name of an environment variable, as in ``os.environ["MODEL_SIZE"]``."""


def allocation() -> str:
    """A suffix that names the SLURM task of which this process is a part. It is empty outside SLURM.

    A task has its own GPUs, memory and lifetime, so it has its own jobs and workers too.
    """
    if "SLURM_JOB_ID" not in os.environ:
        return ""
    return "@" + ".".join(os.environ.get(name, "") for name in ("SLURM_JOB_ID", "SLURM_STEP_ID", "SLURM_PROCID"))


def keep(job_id: str) -> None:
    """Store this process's environment for the job, in a file that only this user can read."""
    _file(job_id).touch(0o600)
    _file(job_id).write_text(json.dumps(dict(os.environ)))


def kept(job_id: str) -> dict[str, str] | None:
    """The environment that was stored for the job, or ``None`` if it is gone or unreadable."""
    try:
        environment: dict[str, str] = json.loads(_file(job_id).read_text())
    except (OSError, ValueError):
        return None
    return environment


def forget(job_id: str) -> None:
    """Delete the job's stored environment, if there is one."""
    _file(job_id).unlink(missing_ok=True)


def _file(job_id: str) -> Path:
    return home("environments") / f"{job_id}.json"


def carried_variables() -> dict[str, str | None]:
    """The current values of the variables that later jobs for the same run inherit, with ``None`` where unset.

    They hold no secrets, so they may be stored after the job has ended.
    """
    return {name: os.environ.get(name) for name in _CARRIED}


def fingerprint_named_variables(environment: Mapping[str, str]) -> dict[str, str]:
    """A short hash of the value in ``environment`` of each variable that the user's code may read, by name.

    Every quoted upper-case name in the user's imported source files counts, except for the carried variables.
    """
    names: set[str] = set()
    for file in _user_source_files():
        names.update(name.decode() for name in _QUOTED_CAPITALS.findall(file.read_bytes()))
    return {name: _fingerprint(name, environment) for name in sorted(names.difference(_CARRIED))}


def refuse_changed_variables(fingerprints: Mapping[str, str]) -> None:
    """Raise if a variable has changed since ``fingerprint_named_variables`` returned these ``fingerprints``."""
    changed = [name for name, earlier in fingerprints.items() if _fingerprint(name, os.environ) != earlier]
    if changed:
        raise AtlasError(
            f"This run's code names {listing(changed)}, which was different in the environment when the run was made. "
            "Repeat the command there, or start this program with the same values."
        )


def _fingerprint(name: str, environment: Mapping[str, str]) -> str:
    """A 16-bit hash of the variable's value: enough to notice a change, and too little to recover a secret from."""
    return digest(name, environment.get(name))[:4]


def _user_source_files() -> Iterator[Path]:
    """The files of the imported modules that belong neither to Python, to an installed package nor to this one."""
    stdlib_folder = sysconfig.get_path("stdlib") + os.sep
    atlas_folder = str(Path(__file__).parents[1]) + os.sep
    for module in list(sys.modules.values()):
        file = str(inspect.getattr_static(module, "__file__", ""))  # getattr would load a lazy module
        if file.startswith((stdlib_folder, atlas_folder)) or "site-packages" in file or "dist-packages" in file:
            continue
        if file.endswith(".py") and Path(file).is_file():
            yield Path(file)
