"""Translating Gymnasium's spaces to state indices, features, action indices and controls."""

import copy
import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from headstart.base.errors import InputError
from headstart.envs.gymnasium.flatten import build_flattener
from headstart.spaces import Actions, ImageLayout

MAX_STATE_COUNT = 200_000
MAX_ACTION_COUNT = 4096
_MAX_ONE_HOT_SIZE = 1024
_MAX_ENUMERATED_DIMENSIONS = 64
_MAX_FINITE_BOUND = 1e18  # some environments declare the largest float instead of infinity


@dataclass(frozen=True, eq=False)
class ObservationEncoding:
    """How the observations of a Gymnasium space become state indices or features."""

    low: np.ndarray
    """The lower bound of each feature."""
    high: np.ndarray
    """The upper bound of each feature."""
    table: np.ndarray | None
    """The features of each state, of shape (state_count, feature_count), if the states are enumerable."""
    encode: Callable[[Any], Any]
    """Maps an observation to its row of `table` (negative if it has none), or else to its features."""
    image: ImageLayout | None = None
    """The layout of the largest image among the features, if there is one."""


def translate_observations(space: Space, coordinates: np.ndarray | None = None) -> ObservationEncoding:
    """Return the encoding of `space`. `coordinates` are the features of a `Discrete` space's states."""
    box_space = _convert_to_boxes(space, "observation")
    flat_space = _flatten_space(box_space)
    if isinstance(space, spaces.Discrete) and space.n <= MAX_STATE_COUNT:
        table = (_encode_indices(int(space.n)) if coordinates is None else coordinates).astype(np.float32)
        start = int(space.start)
        return ObservationEncoding(
            table.min(axis=0), table.max(axis=0), table, lambda observation: int(observation) - start
        )

    vectors = _list_integer_vectors(flat_space, MAX_STATE_COUNT)
    if vectors is not None:
        state_indices = {vector: index for index, vector in enumerate(vectors)}
        table = np.array(vectors, np.float32)

        def get_state_index(observation: Any) -> int:
            return state_indices.get(tuple(np.asarray(spaces.flatten(box_space, observation)).tolist()), -1)

        return ObservationEncoding(table[0], table[-1], table, get_state_index)

    if isinstance(space, spaces.Box):
        if space.dtype == np.uint8 and len(space.shape) > 1:  # an image keeps its shape and its dtype
            return ObservationEncoding(space.low, space.high, None, np.ravel, _find_image(space))
        encode = np.asarray if len(space.shape) == 1 else np.ravel
        return ObservationEncoding(*_get_bounds(flat_space), None, encode, _find_image(space))

    uses_one_hot = spaces.flatdim(space) <= flat_space.shape[0] + _MAX_ONE_HOT_SIZE
    encoded_space = space if uses_one_hot else box_space
    low, high = _get_bounds(_flatten_space(encoded_space))
    return ObservationEncoding(
        low,
        high,
        None,
        build_flattener(encoded_space),
        _find_image(encoded_space),
    )


def _find_image(space: Space) -> ImageLayout | None:
    """Return the layout of the largest image among the flattened features of `space`, if there is one."""
    images = []
    offset = 0
    for leaf in _list_leaves(space):
        if isinstance(leaf, spaces.Box) and (image := ImageLayout.from_bounds(leaf.low, leaf.high, offset)):
            images.append(image)
        offset += spaces.flatdim(leaf)
    return max(images, key=lambda image: math.prod(image.shape), default=None)


def translate_actions(space: Space) -> tuple[Actions, Callable[[Any], Any]]:
    """Return the actions of `space`, and a function from an action index or a control to its member."""
    box_space = _convert_to_boxes(space, "action")
    flat_space = _flatten_space(box_space)
    vectors = _list_integer_vectors(flat_space, MAX_ACTION_COUNT)
    if vectors is not None:
        names = tuple("_".join(map(str, vector)) for vector in vectors)
        members = [_cast_to_space(space, spaces.unflatten(box_space, np.array(vector))) for vector in vectors]
        if isinstance(space, spaces.Discrete):
            return Actions(names=names), members.__getitem__
        copy_action = np.ndarray.copy if isinstance(members[0], np.ndarray) else copy.deepcopy
        return Actions(names=names), lambda index: copy_action(members[index])  # step may modify it

    if any(leaf.dtype.kind != "f" for leaf in _list_leaves(box_space)):
        raise InputError(
            f"The action space {space} mixes integers and real numbers, or has over {MAX_ACTION_COUNT:,} "
            "actions. Add a wrapper to env.wrappers that makes it Discrete or a Box."
        )
    low, high = _get_bounds(flat_space)
    if not np.isfinite([low, high]).all():
        raise InputError(
            f"The action space {space} is unbounded. Give it finite bounds, or add a wrapper to "
            "env.wrappers that does."
        )
    is_vector = space == flat_space and flat_space.dtype == np.float32

    def decode_control(control: np.ndarray) -> Any:
        clipped = np.minimum(np.maximum(control, low), high)  # np.clip takes three times as long
        return clipped if is_vector else spaces.unflatten(space, clipped)

    return Actions(low=tuple(low.tolist()), high=tuple(high.tolist())), decode_control


def _convert_to_boxes(space: Space, role: str) -> Space:
    """Return `space` with an integer `Box` for each discrete subspace. `role` names it in an error."""
    match space:
        case spaces.Box():
            return space
        case spaces.Discrete():
            return spaces.Box(int(space.start), int(space.start + space.n - 1), (), np.int64)
        case spaces.MultiDiscrete():
            return spaces.Box(space.start, space.start + space.nvec - 1, dtype=np.int64)
        case spaces.MultiBinary():
            return spaces.Box(0, 1, space.shape, np.int64)
        case spaces.Tuple() if space.spaces:
            return spaces.Tuple([_convert_to_boxes(subspace, role) for subspace in space.spaces])
        case spaces.Dict() if space.spaces:
            return spaces.Dict([(key, _convert_to_boxes(subspace, role)) for key, subspace in space.items()])
    raise InputError(
        f"The {role} space {space!s:.200} cannot be flattened to a fixed-size vector. Add a wrapper to "
        "env.wrappers that removes it, or converts it to a Box or a Discrete."
    )


def _list_leaves(space: Space) -> list[Any]:
    """Return the subspaces of `space` that are not a `Dict` or a `Tuple`, in the order of flattening."""
    if not isinstance(space, spaces.Dict | spaces.Tuple):
        return [space]
    subspaces = space.values() if isinstance(space, spaces.Dict) else space
    return [leaf for subspace in subspaces for leaf in _list_leaves(subspace)]


def _cast_to_space(space: Space, value: Any) -> Any:
    """Convert a member of `_convert_to_boxes(space)` to the types of a member of `space`."""
    if isinstance(space, spaces.Dict):
        return {key: _cast_to_space(subspace, value[key]) for key, subspace in space.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(map(_cast_to_space, space, value, strict=False))
    return int(value) if isinstance(space, spaces.Discrete) else value.astype(space.dtype)


def _flatten_space(space: Space) -> spaces.Box:
    flat_space = spaces.flatten_space(space)
    assert isinstance(flat_space, spaces.Box)
    return flat_space


def _get_bounds(box: spaces.Box) -> tuple[np.ndarray, np.ndarray]:
    """Return the lower and upper bounds of `box` as float32, with huge bounds replaced by infinity."""

    def convert_bound(bound: np.ndarray) -> np.ndarray:
        is_unbounded = abs(bound.astype(float)) > _MAX_FINITE_BOUND
        return np.where(is_unbounded, np.copysign(np.inf, bound), bound).astype(np.float32)

    return convert_bound(box.low), convert_bound(box.high)


def _list_integer_vectors(box: spaces.Box, max_count: int) -> list[tuple[int, ...]] | None:
    """Return every member of a flat `box`, or None if it is real-valued or has over `max_count` members."""
    if box.low.dtype.kind == "f" or box.low.size > _MAX_ENUMERATED_DIMENSIONS:
        return None
    intervals = [(int(low), int(high) + 1) for low, high in zip(box.low, box.high, strict=True)]
    if math.prod(stop - start for start, stop in intervals) > max_count:
        return None
    return list(itertools.product(*itertools.starmap(range, intervals)))


def _encode_indices(state_count: int) -> np.ndarray:
    """Return one row of features for each state index: one-hot, or binary digits if there are many."""
    if state_count <= _MAX_ONE_HOT_SIZE:
        return np.eye(state_count)
    bit_count = (state_count - 1).bit_length()
    return (np.arange(state_count)[:, None] >> np.arange(bit_count)) & 1
