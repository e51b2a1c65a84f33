"""The global random number generators of `random`, NumPy and torch, which user code may draw from."""

import contextlib
import random
import sys
import threading
from collections.abc import Iterator
from typing import Any

import numpy as np

_LOCK = threading.RLock()


def get_global_states() -> dict[str, Any]:
    """Return the state of each global generator. That of torch is None unless torch is imported."""
    torch = sys.modules.get("torch")
    return {
        "python": random.getstate(),
        "numpy": np.random.get_state(legacy=False),
        "torch": torch and torch.get_rng_state().numpy(),
    }


def set_global_states(states: dict[str, Any]) -> None:
    """Restore the `states` that `get_global_states` returned."""
    version, state_vector, next_gaussian = states["python"]
    random.setstate((version, tuple(state_vector), next_gaussian))
    np.random.set_state(states["numpy"])
    if states["torch"] is not None:
        import torch

        torch.set_rng_state(torch.tensor(states["torch"]))


@contextlib.contextmanager
def preserve_global_generators() -> Iterator[None]:
    """Lock the global generators against other lifetimes' threads, and restore their states on exit."""
    with _LOCK:
        states = get_global_states()
        try:
            yield
        finally:
            set_global_states(states)


def seed_global_generators(seed: int) -> None:
    """Seed `random`, `numpy.random` and, if it is imported, torch."""
    random.seed(seed)
    np.random.seed(seed % 2**32)
    if torch := sys.modules.get("torch"):
        torch.default_generator.manual_seed(seed)
