"""Short fingerprints of values, stable across processes and machines."""

import hashlib
import json

import numpy as np


def digest(*parts: object) -> str:
    """Fingerprint arrays, bytes and anything that JSON can hold."""
    state = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            part = np.ascontiguousarray(part).tobytes()
        data = part if isinstance(part, bytes) else json.dumps(part, sort_keys=True, default=str).encode()
        state.update(len(data).to_bytes(8, "little") + data)
    return state.hexdigest()[:20]
