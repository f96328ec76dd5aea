"""Keeping an environment's secrets out of what is stored and shown."""

import os
import re
from collections.abc import Mapping

MIN_SECRET_LENGTH = 6
"""Shorter values, such as ``1`` and ``true``, are settings, and replacing them would garble the text."""
_SECRET_NAME = re.compile(r"TOKEN|SECRET|PASS|KEY|CREDENTIAL|AUTH|DSN", re.IGNORECASE)
_PASSWORD_IN_URL = re.compile(r"://[^/:@\s]*:([^@\s]+)@")


def redacted(text: str, environment: Mapping[str, str]) -> str:
    """The text, with the variable's name in the place of each secret.

    A secret is a URL's password, or the value of a variable that is named like one, unless that is an existing path.
    """
    variable_of = {value: name for name, value in environment.items() if _SECRET_NAME.search(name)}
    for name, value in environment.items():
        for password in _PASSWORD_IN_URL.findall(value):
            variable_of[password] = name
    for secret in sorted(variable_of, key=len, reverse=True):  # one secret may contain another
        is_path = os.path.exists(secret)  # noqa: PTH110 - it may be too long for a Path
        if len(secret) >= MIN_SECRET_LENGTH and not is_path:
            text = text.replace(secret, f"<{variable_of[secret]}>")
    return text
