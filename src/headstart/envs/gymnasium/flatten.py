"""`gymnasium.spaces.flatten` for one space, without its dispatch on every call."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from gymnasium import Space, spaces


def build_flattener(space: Space) -> Callable[[Any], np.ndarray]:
    """Return a function that flattens a valid member of `space` to float32 features."""
    size = 0
    leaves = []
    for path, leaf in _generate_leaves(space, ()):
        start = size
        size += spaces.flatdim(leaf)
        leaves.append((path, _build_leaf_writer(leaf, start, size)))

    def flatten_observation(observation: Any) -> np.ndarray:
        features = np.zeros(size, np.float32)
        for path, write_leaf in leaves:
            value = observation
            for key in path:
                value = value[key]
            write_leaf(features, value)
        return features

    return flatten_observation


def _generate_leaves(space: Space, path: tuple[Any, ...]) -> Iterator[tuple[tuple[Any, ...], Space]]:
    """Yield each subspace that is not a `Dict` or a `Tuple`, after the keys that lead to it."""
    if not isinstance(space, spaces.Dict | spaces.Tuple):
        yield path, space
        return
    for key, subspace in space.items() if isinstance(space, spaces.Dict) else enumerate(space):
        yield from _generate_leaves(subspace, (*path, key))


def _build_leaf_writer(leaf: Space, start: int, stop: int) -> Callable[[np.ndarray, Any], None]:
    one_hot_offset = start - int(leaf.start) if isinstance(leaf, spaces.Discrete) else 0

    def write_one_hot(features: np.ndarray, value: Any) -> None:
        features[one_hot_offset + value] = 1

    def write_box(features: np.ndarray, value: Any) -> None:
        features[start:stop] = np.asarray(value, leaf.dtype).ravel()

    def write_other(features: np.ndarray, value: Any) -> None:
        features[start:stop] = spaces.flatten(leaf, value)

    if isinstance(leaf, spaces.Discrete):
        return write_one_hot
    return write_box if isinstance(leaf, spaces.Box) else write_other
