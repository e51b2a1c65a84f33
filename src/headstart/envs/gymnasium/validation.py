"""Checking each observation and reward that a Gymnasium environment returns.

A value is rejected if reading it would change it: another shape, a fraction in an integer space, or a
number that is not finite. Real numbers outside a `Box`'s bounds are valid, as they are in Gymnasium.
"""

from collections.abc import Callable, Mapping
from typing import Any, NoReturn

import numpy as np
from gymnasium import Space, spaces

MAX_FLOAT32 = float(np.finfo(np.float32).max)
_MAX_SUMMED_SIZE = 64  # up to this size, summing a list is faster than a NumPy reduction
_SCALAR_TYPES = (float, int)
_INTEGER_TYPES = (int, np.integer)

type Validator = Callable[[Any], Any]


class InvalidValueError(Exception):
    """An invalid observation or reward. The message is a predicate whose subject is the value."""


def format_value(value: object) -> str:
    """Return the representation of `value` on one line of at most 200 characters."""
    with np.printoptions(threshold=12, edgeitems=2):
        return f"{' '.join(repr(value).split()):.200}"


def validate_reward(reward: Any) -> float:
    """Return `reward` as a float, or raise `InvalidValueError`. An array of one element is valid."""
    if not isinstance(reward, _SCALAR_TYPES):
        array = _convert_to_array(reward)
        if array.size != 1:
            raise InvalidValueError(f"has {array.size} elements, but a reward must be one number")
        reward = array.item()
    if not -MAX_FLOAT32 <= reward <= MAX_FLOAT32:
        raise InvalidValueError("is not a finite float32 number")
    return float(reward)


def build_validator(space: Space) -> Validator:
    """Return a function that casts an observation to the types of `space` or raises `InvalidValueError`."""
    match space:
        case spaces.Dict():
            return _build_dict_validator(space)
        case spaces.Tuple():
            return _build_tuple_validator(space)
        case spaces.Discrete():
            return _build_discrete_validator(space)
        case spaces.Box() if np.issubdtype(space.dtype, np.floating):
            return _build_real_validator(space)
    return _build_integer_validator(space)


def _build_dict_validator(space: spaces.Dict) -> Validator:
    validators = {key: build_validator(subspace) for key, subspace in space.items()}

    def validate_value(value: Any) -> dict[str, Any]:
        if not isinstance(value, Mapping) or not validators.keys() <= value.keys():
            raise InvalidValueError(f"is not a mapping with the keys {list(validators)}")
        return {key: _validate_item(validator, value, key) for key, validator in validators.items()}

    return validate_value


def _build_tuple_validator(space: spaces.Tuple) -> Validator:
    validators = [build_validator(subspace) for subspace in space]

    def validate_value(value: Any) -> tuple[Any, ...]:
        if not isinstance(value, tuple | list | np.ndarray) or len(value) != len(validators):
            raise InvalidValueError(f"is not a tuple of {len(validators)} items")
        return tuple(_validate_item(validator, value, index) for index, validator in enumerate(validators))

    return validate_value


def _validate_item(validator: Validator, container: Any, key: Any) -> Any:
    try:
        return validator(container[key])
    except InvalidValueError as error:
        raise InvalidValueError(f"has at [{key!r}] {format_value(container[key])}, which {error}") from None


def _build_discrete_validator(space: spaces.Discrete) -> Validator:
    start = int(space.start)
    stop = int(space.start + space.n)

    def validate_value(value: Any) -> int:
        if not isinstance(value, _INTEGER_TYPES):
            value = _cast_to_integers(_convert_to_shape(value, ()), np.int64)
        if not start <= value < stop:
            raise InvalidValueError(f"is not between {start} and {stop - 1}")
        return int(value)

    return validate_value


def _build_real_validator(space: spaces.Box) -> Validator:
    shape = space.shape
    is_short_vector = len(shape) == 1 and shape[0] <= _MAX_SUMMED_SIZE

    def validate_value(value: Any) -> np.ndarray:
        if type(value) is not np.ndarray or value.shape != shape or value.dtype.kind != "f":
            value = _convert_to_shape(value, shape).astype(np.float64)
        if is_short_vector and -MAX_FLOAT32 <= sum(value.tolist()) <= MAX_FLOAT32:
            return value
        if not float(np.abs(value).max(initial=0)) <= MAX_FLOAT32:
            _reject_element(value, ~(np.abs(value, dtype=float) <= MAX_FLOAT32), "a finite float32 number")
        return value

    return validate_value


def _build_integer_validator(space: Any) -> Validator:
    shape = space.shape
    dtype = space.dtype
    bounds = None
    if isinstance(space, spaces.MultiDiscrete):  # its values are categories, and others have no encoding
        bounds = (space.start, space.start + space.nvec - 1)

    def validate_value(value: Any) -> np.ndarray:
        if type(value) is not np.ndarray or value.shape != shape or value.dtype != dtype:
            value = _cast_to_integers(_convert_to_shape(value, shape), dtype)
        if bounds and np.count_nonzero(is_outside := (value < bounds[0]) | (value > bounds[1])):
            _reject_element(value, is_outside, "within the bounds")
        return value

    return validate_value


def _convert_to_array(value: Any) -> np.ndarray:
    try:
        array = np.asarray(value)
    except ValueError, TypeError, RuntimeError:
        array = np.asarray(None)
    if array.dtype.kind not in "biuf":
        raise InvalidValueError("is not a number or an array of numbers")
    return array


def _convert_to_shape(value: Any, shape: tuple[int, ...]) -> np.ndarray:
    """Return `value` as an array of `shape`. Only axes of length 1 may differ, which keeps the order."""
    array = _convert_to_array(value)
    if array.squeeze().shape != tuple(length for length in shape if length != 1):
        raise InvalidValueError(f"has the shape {array.shape} instead of {shape}")
    return array.reshape(shape)


def _cast_to_integers(array: np.ndarray, dtype: Any) -> np.ndarray:
    with np.errstate(invalid="ignore"):
        integers = array.astype(dtype)
    is_changed = integers != array
    if np.count_nonzero(is_changed):
        _reject_element(array, is_changed, f"an integer of type {np.dtype(dtype)}")
    return integers


def _reject_element(array: np.ndarray, is_invalid: np.ndarray, expected: str) -> NoReturn:
    if array.ndim == 0:
        raise InvalidValueError(f"is not {expected}")
    index = np.argwhere(is_invalid)[0].tolist()
    raise InvalidValueError(f"contains {array[tuple(index)]!s} at index {index}, which is not {expected}")
