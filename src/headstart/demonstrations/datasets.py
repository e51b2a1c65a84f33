"""External demonstrations, which replace source training."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from gymnasium import Space

from headstart.base.errors import InputError
from headstart.base.hashing import hash_tree
from headstart.buffers.recorder import Transitions
from headstart.spaces import Actions, Spaces

# Both tolerances are fractions of the range between a space's bounds.
_ROUNDING_TOLERANCE = 1e-4
_MAX_BOUND_EXCESS = 0.5  # for the majority of an episode's rows, if the dataset does not declare the space
_FORMAT_HINT = 'Give a list of episodes, each {"observations": [steps + 1, ...], "actions": [steps, ...]}'

type SpacePair = tuple[Space, Space]
"""A Gymnasium observation space and action space."""


class _IncompatibleDataError(Exception):
    """Demonstrations that are malformed or do not match the spaces. The message is the reason."""


@dataclass(frozen=True, eq=False)
class Dataset:
    """Demonstrations. An observation is a state index or features, and an action an index or a control."""

    origin: str
    """The dataset's directory, or "arrays" for episodes that were passed from Python."""
    episodes: list[tuple[np.ndarray, np.ndarray]]
    """For each episode, its step_count + 1 observations and its step_count actions."""
    state_count: int | None = None
    """The size of the declared `Discrete` observation space, 0 for any other, or None if undeclared."""
    actions: Actions | None = None
    """The declared action space, if there is one."""
    provenance: Mapping[str, Any] = field(default_factory=dict)
    """The source tasks and the cost of demonstrations that Headstart exported, as JSON data."""
    gymnasium_spaces: SpacePair | None = None
    """The spaces by which `episodes` were encoded, if any."""
    read_for_spaces: Callable[[SpacePair], Dataset] | None = None
    """Encodes the dataset again for an environment's spaces, whose `Dict` keys may have another order."""

    @classmethod
    def from_episodes(cls, episodes: Iterable[Any], origin: str = "arrays", **fields: Any) -> Dataset:
        """Validate `episodes`, each a mapping with `observations` and `actions` or a pair of those arrays."""
        if isinstance(episodes, Mapping) or not isinstance(episodes, Iterable):
            raise InputError(
                f"demos is a {type(episodes).__name__}. {_FORMAT_HINT}, or a Minari dataset's directory."
            )
        parsed_episodes = []
        for index, episode in enumerate(episodes):
            try:
                observations, actions = _parse_episode(episode)
            except _IncompatibleDataError as error:
                raise InputError(f"Episode {index} of demos={origin} {error}. {_FORMAT_HINT}.") from None
            if len(actions):
                parsed_episodes.append((observations, actions))
        if not parsed_episodes:
            raise InputError(f"demos={origin} contains no steps. Give at least one episode with an action.")
        return cls(origin, parsed_episodes, **fields)

    @cached_property
    def checksum(self) -> str:
        """The digest of the episodes and their spaces."""
        return hash_tree(
            [self.episodes, str(self.gymnasium_spaces)] if self.gymnasium_spaces else self.episodes
        )

    def to_transitions(self, task_spaces: Sequence[Spaces]) -> list[Transitions]:
        """Return each episode encoded for tasks with `task_spaces`, or raise `InputError` on a mismatch."""
        try:
            return self._align_keys(task_spaces[0])._convert_episodes(task_spaces)
        except _IncompatibleDataError as error:
            raise InputError(
                f"demos={self.origin} does not fit the environment: {error}. "
                "Use demonstrations from an environment with the same spaces."
            ) from None

    def list_notes(self, task_spaces: Sequence[Spaces]) -> list[str]:
        """Return the report's warnings about using the dataset on tasks with `task_spaces`."""
        action_space = task_spaces[0].actions
        if action_space.discrete:
            return []
        episodes = self._align_keys(task_spaces[0]).episodes
        controls = np.concatenate([actions.reshape(len(actions), -1) for _, actions in episodes])
        low = np.array(action_space.low)
        high = np.array(action_space.high)
        clipped_count = _is_outside_bounds(controls, low, high, _ROUNDING_TOLERANCE).sum()
        note = f"{clipped_count:,} of {len(controls):,} demonstrated actions were clipped to their bounds."
        return [note] if clipped_count else []

    def _align_keys(self, spaces: Spaces) -> Dataset:
        """Return the dataset with the order of `Dict` keys that `spaces` has."""
        if self.read_for_spaces is None or spaces.gymnasium_spaces is None:
            return self
        if str(spaces.gymnasium_spaces) == str(self.gymnasium_spaces):  # == would ignore the order of keys
            return self
        return self.read_for_spaces(spaces.gymnasium_spaces)

    def _convert_episodes(self, task_spaces: Sequence[Spaces]) -> list[Transitions]:
        action_space = task_spaces[0].actions
        if self.actions and self.actions != drop_action_names(action_space):
            raise _IncompatibleDataError(f"it has {self.actions}, and the environment has {action_space}")
        return [
            _build_transitions(
                self._convert_observations(observations, task_spaces),
                *_convert_actions(actions, action_space, has_same_space=self.actions is not None),
            )
            for observations, actions in self.episodes
        ]

    def _convert_observations(self, observations: np.ndarray, task_spaces: Sequence[Spaces]) -> np.ndarray:
        """Return the features of `observations`, of shape (observation_count, feature_count)."""
        spaces = task_spaces[0]
        if self.state_count or (self.state_count is None and spaces.states and observations.ndim == 1):
            return self._convert_state_indices(observations, task_spaces)
        low = spaces.low.ravel()
        high = spaces.high.ravel()
        if any(not np.array_equal(spaces.high, other.high) for other in task_spaces):
            # The bounds vary between tasks, so those of the demonstrated tasks are unknown.
            low = np.full(len(low), -np.inf)
            high = np.full(len(low), np.inf)
        has_same_space = (
            self.gymnasium_spaces is not None
            and spaces.gymnasium_spaces is not None
            and self.gymnasium_spaces[0] == spaces.gymnasium_spaces[0]
        )
        rows = _validate_vectors(observations, low, high, "an observation", has_same_space)
        if spaces.low.dtype == np.uint8 and observations.dtype != np.uint8:
            _validate_indices(rows.ravel(), 256, "a pixel")
        return rows.astype(spaces.low.dtype)

    def _convert_state_indices(self, states: np.ndarray, task_spaces: Sequence[Spaces]) -> np.ndarray:
        state_count = task_spaces[0].states
        table = task_spaces[0].state_features
        if table is None or self.state_count not in (None, state_count):
            description = f"{state_count} states" if state_count else "no discrete state space"
            raise _IncompatibleDataError(
                f"it has {self.state_count} states, and the environment has {description}"
            )
        if not all(np.array_equal(table, other.state_features) for other in task_spaces):  # type: ignore[arg-type]
            raise _IncompatibleDataError(
                "it has state indices instead of features, and an index is a different state in each task"
            )
        return table[_validate_indices(states, state_count, "a state")]


def drop_action_names(actions: Actions) -> Actions:
    """Return `actions` with discrete actions named by their indices, as they are in a dataset."""
    return Actions.from_count(actions.primitive_count) if actions.discrete else actions


def _parse_episode(episode: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return the observations and the actions of `episode`. A missing final observation is a repeat."""
    episode = getattr(episode, "__dict__", None) or episode  # such as Minari's own episodes
    try:
        columns = (episode["observations"], episode["actions"]) if isinstance(episode, Mapping) else episode
        observations, actions = map(np.asarray, columns)
    except KeyError, TypeError, ValueError:
        raise _IncompatibleDataError("is not an array of observations and an array of actions") from None
    if any(array.dtype.kind not in "biuf" or array.ndim == 0 for array in (observations, actions)):
        raise _IncompatibleDataError("contains something other than rows of numbers")
    if not (np.isfinite(observations).all() and np.isfinite(actions).all()):
        raise _IncompatibleDataError("contains a number that is not finite")
    if len(observations) - len(actions) not in (0, 1):
        raise _IncompatibleDataError(f"has {len(observations)} observations for {len(actions)} actions")
    return np.concatenate([observations, observations[-1:]])[: len(actions) + 1], actions


def _validate_indices(array: np.ndarray, index_count: int, label: str) -> np.ndarray:
    """Return `array` as a vector of integers below `index_count`. `label` names an element in an error."""
    if array.size != len(array):
        raise _IncompatibleDataError(f"{label} has {array[0].size} numbers, where one integer is needed")
    invalid_values = array[(array % 1 != 0) | (array < 0) | (array >= index_count)]
    if len(invalid_values):
        raise _IncompatibleDataError(
            f"{label} is {invalid_values[0]:g}, where an integer from 0 to {index_count - 1} is needed"
        )
    return array.ravel().astype(np.int64)


def _is_outside_bounds(rows: np.ndarray, low: np.ndarray, high: np.ndarray, tolerance: float) -> np.ndarray:
    """Return for each row whether it exceeds the bounds by more than `tolerance` times their range."""
    margin = tolerance * np.nan_to_num(high - low.astype(float), posinf=0)
    return ((rows < low - margin) | (rows > high + margin)).any(axis=1)


def _validate_vectors(
    array: np.ndarray, low: np.ndarray, high: np.ndarray, label: str, has_same_space: bool
) -> np.ndarray:
    """Return `array` with shape (row_count, len(low)). `label` names a row in an error.

    Noise and inexact bounds put some rows outside a space. If the majority are far outside it, they are
    rejected as members of another space, unless the dataset declares the same one.
    """
    rows = array.reshape(len(array), -1)
    if rows.shape[1] != len(low):
        raise _IncompatibleDataError(f"{label} has {rows.shape[1]} numbers, where {len(low)} are needed")
    if has_same_space:
        return rows
    is_outlier = _is_outside_bounds(rows, low, high, _MAX_BOUND_EXCESS)
    if is_outlier.mean() > 0.5:
        row = rows[is_outlier][0]
        index = np.argmax(np.maximum(low - row, row - high))
        raise _IncompatibleDataError(
            f"{label} has {row[index]:g} at index {index}, far outside {low[index]:g} to {high[index]:g}, "
            "and so do most others in its episode"
        )
    return rows


def _convert_actions(
    actions: np.ndarray, action_space: Actions, has_same_space: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Return the columns `action` and `control`. Controls are clipped, as before an environment's step."""
    if action_space.discrete:
        indices = _validate_indices(actions, action_space.primitive_count, "an action")
        return indices, np.zeros((len(actions), 0), np.float32)
    low = np.array(action_space.low)
    high = np.array(action_space.high)
    controls = _validate_vectors(actions, low, high, "an action", has_same_space).clip(low, high)
    return np.zeros(len(actions), np.int64), controls.astype(np.float32)


def _build_transitions(features: np.ndarray, actions: np.ndarray, controls: np.ndarray) -> Transitions:
    """Return one episode's transitions. Rewards and state indices, which depend on the task, are 0."""
    step_count = len(actions)
    return Transitions(
        state=np.zeros(step_count, np.int64),
        features=features[:-1],
        choice=actions,
        explored=np.zeros(step_count, bool),
        probability=np.ones(step_count),
        action=actions,
        control=controls,
        reward=np.zeros(step_count),
        next_state=np.zeros(step_count, np.int64),
        next_features=features[1:],
        terminated=np.zeros(step_count, bool),
        truncated=np.arange(step_count) == step_count - 1,
        completed=np.ones(step_count, bool),
    )
