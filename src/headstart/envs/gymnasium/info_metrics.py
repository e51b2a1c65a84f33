"""Recording one value per episode for keys of a Gymnasium environment's `info`."""

import array
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from headstart.base.errors import InputError
from headstart.envs.gymnasium.validation import InvalidValueError, format_value, validate_reward
from headstart.results.curves import INFO_PREFIX, SUCCESS_COLUMN

SUCCESS_KEYS = ("success", "is_success")


def list_recorded_keys(listed_keys: Sequence[str]) -> list[str]:
    """Return the keys of an `InfoRecorder`'s columns: `SUCCESS_KEYS`, then the other `listed_keys`."""
    return list(dict.fromkeys([*SUCCESS_KEYS, *listed_keys]))


def build_info_columns(
    listed_keys: Sequence[str], values: np.ndarray, complete: np.ndarray
) -> dict[str, np.ndarray]:
    """Return the episode log's info columns from `values` [episode, recorded key], if they have a value.

    An episode that is not `complete` has no value.
    """
    masked_values = np.where(complete, values.T, np.nan)
    values_by_key = dict(zip(list_recorded_keys(listed_keys), masked_values, strict=True))
    columns = {SUCCESS_COLUMN: np.fmax(*(values_by_key[key] for key in SUCCESS_KEYS))}
    columns |= {INFO_PREFIX + key: values_by_key[key] for key in listed_keys}
    return {name: column for name, column in columns.items() if not np.isnan(column).all()}


class InfoRecorder:
    """Records each episode's maximum of `success`, and its last value of every other key.

    `listed_keys` must have numeric values. A value of `SUCCESS_KEYS` that is not a number is ignored.
    """

    def __init__(self, listed_keys: Sequence[str]) -> None:
        keys = list_recorded_keys(listed_keys)
        self._listed_keys = listed_keys
        self._offsets = [(key, index - len(keys)) for index, key in enumerate(keys)]  # in the last row
        self._empty_row = array.array("d", [math.nan] * len(keys))
        self._values = array.array("d")

    def start_episode(self) -> None:
        self._values.extend(self._empty_row)

    def record_step(self, info: Mapping[str, Any]) -> None:
        """Update the current episode's values from the `info` of one step."""
        for key, offset in self._offsets:
            if key in info and info[key] is not None:
                self._record_value(key, offset, info[key])

    def _record_value(self, key: str, offset: int, value: object) -> None:
        try:
            number = validate_reward(value)
        except InvalidValueError:
            if key not in self._listed_keys:
                return
            raise InputError(
                f"eval.info_metrics lists {key}, but info[{key!r}] was {format_value(value)}, "
                "which is not one finite number."
            ) from None
        if not (key == "success" and self._values[offset] > number):
            self._values[offset] = number

    def get_episode_values(self) -> list[float]:
        """Return the latest episode's value of each recorded key."""
        return self._values[-len(self._offsets) :].tolist()

    def get_values(self) -> np.ndarray:
        """Return [episode, recorded key], with NaN where no step of the episode gave the key."""
        return np.array(self._values).reshape(-1, len(self._offsets))

    def set_values(self, values: np.ndarray) -> None:
        """Restore a result of `get_values`."""
        self._values = array.array("d", values.tobytes())
