"""Numba's thread-local generators, which implement `random` and `np.random` in compiled code."""

import importlib
from typing import Any

_helperlib: Any = importlib.import_module("numba._helperlib")  # an extension module without type stubs


def _get_state_pointers() -> tuple[int, int]:
    return _helperlib.rnd_get_py_state_ptr(), _helperlib.rnd_get_np_state_ptr()


def seed_compiled_generators(seed: int) -> None:
    """Seed both generators of the calling thread."""
    for offset, pointer in enumerate(_get_state_pointers()):
        _helperlib.rnd_seed(pointer, (seed + offset) % 2**32)


def get_compiled_generator_states() -> list[Any]:
    return [_helperlib.rnd_get_state(pointer) for pointer in _get_state_pointers()]


def set_compiled_generator_states(states: list[Any]) -> None:
    for pointer, (index, state_vector) in zip(_get_state_pointers(), states, strict=True):
        _helperlib.rnd_set_state(pointer, (index, state_vector))
