"""Short digests that detect changes to settings, data or code."""

import hashlib
import json
from typing import Any

import numpy as np

DIGEST_LENGTH = 20  # hexadecimal digits


def hash_bytes(data: bytes) -> str:
    """Return the SHA-256 digest of `data`, truncated to `DIGEST_LENGTH`."""
    return hashlib.sha256(data).hexdigest()[:DIGEST_LENGTH]


def hash_tree(tree: Any) -> str:
    """Return a digest of nested dictionaries, lists, scalars and arrays."""
    return hash_bytes(json.dumps(tree, sort_keys=True, default=_describe_array).encode())


def _describe_array(array: np.ndarray) -> list[object]:
    return [str(array.dtype), array.shape, hash_bytes(array.tobytes())]
