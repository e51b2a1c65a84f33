"""Reading a Gymnasium environment's action mask, and replacing an action that a mask forbids."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

import gymnasium
import numpy as np

from headstart.base.errors import InputError
from headstart.envs.gymnasium.toy_text import is_toy_text
from headstart.envs.gymnasium.validation import format_value

_KEY = "action_mask"
_HINT = "Correct it, or set env.action_masks=false to ignore masks."


def replace_illegal_action(action: int, dynamics: object, rng: np.random.Generator) -> int:
    """Return `action`, or a uniformly random legal action if the mask of `dynamics` forbids it."""
    action_mask = getattr(dynamics, "action_mask", ())
    if len(action_mask) == 0 or action_mask[action]:
        return action
    return int(rng.choice(np.flatnonzero(action_mask)))


class ActionMaskReader:
    """Finds the mask of `env` after its first reset, and validates it in every state."""

    def __init__(
        self, env: gymnasium.Env, name: str, action_count: int, observation: Any, info: Any, is_required: bool
    ) -> None:
        """Select the first of `action_masks()`, `info` and `observation` that has a mask.

        Unless `is_required`, the `info` of Gymnasium's Taxi is skipped: all of its actions are legal, and
        its mask only marks those that change the state.
        """
        self.name = name
        self.action_count = action_count
        self.source = ""  # as the user's code would write it; empty if there is no mask
        self._get_value: Callable[[Any, Any], Any]
        self._reads_info = is_required or not is_toy_text(env.unwrapped)
        space = env.action_space
        self._sizes = space.nvec.ravel() if isinstance(space, gymnasium.spaces.MultiDiscrete) else None
        if env.has_wrapper_attr("action_masks") and callable(method := env.get_wrapper_attr("action_masks")):
            self.source = "action_masks()"
            self._get_value = lambda observation, info: method()
        elif self._reads_info and isinstance(info, Mapping) and _KEY in info:
            self.source = f"info[{_KEY!r}]"
            self._get_value = lambda observation, info: info.get(_KEY)
        elif isinstance(observation, Mapping) and _KEY in observation:
            self.source = f"observation[{_KEY!r}]"
            self._get_value = lambda observation, info: observation.get(_KEY)
        elif is_required:
            raise InputError(
                f"env.action_masks=true, but {name} has no action_masks() method, and reset gave no "
                f"{_KEY!r} key in its info or its observation."
            )

    def update_mask(self, action_mask: np.ndarray, observation: Any, info: Any, ends_episode: bool) -> None:
        """Write the current mask to `action_mask`. An episode's last state may have none, or an empty one."""
        if not self.source:
            if self._reads_info and type(info) is dict and _KEY in info:
                raise InputError(f"{self.name} gives info[{_KEY!r}], but not from every reset. {_HINT}")
            return
        value = self._get_value(observation, info)
        if value is None and ends_episode:
            action_mask.fill(True)
            return
        action_mask[:] = self._convert_value(value)
        if not action_mask.any():
            if not ends_episode:
                raise self._create_error(value, "allows no action, although the episode has not ended")
            action_mask.fill(True)

    def _convert_value(self, value: Any) -> np.ndarray:
        """Return a flag for each action. A `MultiDiscrete` mask has one for each value of each dimension."""
        sizes = self._sizes
        expected_size = self.action_count if sizes is None else int(sizes.sum())
        try:
            flags = np.asarray(np.hstack(value) if isinstance(value, tuple) else value)
        except ValueError:  # a ragged sequence
            flags = np.zeros(0)
        if flags.shape != (expected_size,):
            raise self._create_error(value, f"does not have the shape ({expected_size},)")
        if flags.dtype != bool and not ((flags == 0) | (flags == 1)).all():
            raise self._create_error(value, "has values other than 0 and 1")
        if sizes is None:
            return flags
        return functools.reduce(np.logical_and.outer, np.split(flags, sizes.cumsum()[:-1])).ravel()

    def _create_error(self, value: Any, reason: str) -> InputError:
        return InputError(f"{self.name} gave {format_value(value)} as {self.source}, which {reason}. {_HINT}")
