"""Short fingerprints of values, stable across processes and machines."""

import hashlib
import json

import numpy as np


def digest(*parts: object) -> str:
    """Twenty hexadecimal digits that fingerprint arrays, bytes and anything that JSON can hold.

    Runs store these, so the same parts must always give the same digits. An array counts by its bytes alone.
    """
    state = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            data = part.tobytes()
        elif isinstance(part, bytes):
            data = part
        else:
            data = json.dumps(part, sort_keys=True, default=str).encode()
        # With its length before each part, ("ab", "c") differs from ("a", "bc").
        state.update(len(data).to_bytes(8, "little") + data)
    return state.hexdigest()[:20]
