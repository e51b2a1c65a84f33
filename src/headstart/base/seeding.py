"""Random streams, identified by labels so that they are independent of each other and of execution order."""

import numpy as np

from headstart.base.hashing import hash_tree

Stream = tuple[int | str, ...]


def make_rng(*stream: int | str) -> np.random.Generator:
    """Return a generator that is seeded from the labels in `stream`, such as (seed, "heldout", task)."""
    return np.random.default_rng(int(hash_tree(stream), 16))
