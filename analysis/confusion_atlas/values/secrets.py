"""Keeping an environment's secrets out of what is stored and shown."""

import os
import re
from collections.abc import Mapping

SHORTEST = 6
_SECRET_NAME = re.compile(r"TOKEN|SECRET|PASS|KEY|CREDENTIAL|AUTH|DSN", re.IGNORECASE)
_PASSWORD_IN_URL = re.compile(r"://[^/:@\s]*:([^@\s]+)@")


def redacted(text: str, environment: Mapping[str, str]) -> str:
    """With the variable's name in the place of each value that is named like a secret, or is a URL's password."""
    found = {value: name for name, value in environment.items() if _SECRET_NAME.search(name)}
    found |= {match: name for name, value in environment.items() for match in _PASSWORD_IN_URL.findall(value)}
    for value in sorted(found, key=len, reverse=True):
        if len(value) >= SHORTEST and not os.path.exists(value):  # noqa: PTH110 - it may be too long for a Path
            text = text.replace(value, f"<{found[value]}>")
    return text
