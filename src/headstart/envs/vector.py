"""Copies of one task that step together, and exchange their actions and observations through an array.

Each episode has its own generator, seeded from the copy's index and its number of earlier episodes. So a copy
does not depend on the others or on its process, and replaying its actions restores it within an episode.
"""

import contextlib
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from headstart.base.global_generators import preserve_global_generators, seed_global_generators
from headstart.base.hooks import is_built_in
from headstart.envs.base import Env
from headstart.envs.gymnasium.adapter import GymnasiumDynamics
from headstart.envs.gymnasium.info_metrics import InfoRecorder, list_recorded_keys
from headstart.jit.generators import seed_compiled_generators
from headstart.spaces import Spaces
from headstart.step import Step, write_info


class ReplayMismatchError(Exception):
    """The saved actions of an episode did not reproduce its saved observation."""


@dataclass(frozen=True)
class CopyConfig:
    """What every copy of a task is created from."""

    env: Env
    seed: int
    info_keys: tuple[str, ...] | None = None

    def build_row_dtype(self) -> np.dtype:
        """Return the type of a copy's row: its action, the step's result, and the next episode's start."""
        spaces = self.env.get_spaces()
        observation_dtype = np.dtype(
            [
                ("features", spaces.low.dtype, (spaces.low.size,)),
                ("state", int),
                ("action_mask", bool, (spaces.actions.primitive_count * spaces.has_action_mask,)),
            ],
            align=True,
        )
        fields = [
            ("is_active", bool),
            ("action", int),
            ("control", np.float32, (len(spaces.actions.low),)),
            ("reward", float),
            ("learning_reward", float),
            ("terminated", bool),
            ("truncated", bool),
            ("next", observation_dtype),
            ("info", float, (len(list_recorded_keys(self.info_keys or ())),)),  # of the episode that ended
            ("initial", observation_dtype),
        ]
        return np.dtype(fields, align=True)


class EnvCopy:
    """One simulator of a task, and the actions of its current episode."""

    def __init__(self, config: CopyConfig, spaces: Spaces, index: int) -> None:
        self.dynamics: Any = config.env.create_dynamics()
        self.info_recorder = InfoRecorder(config.info_keys or ())
        if config.info_keys is not None and isinstance(self.dynamics, GymnasiumDynamics):
            self.dynamics.info_recorder = self.info_recorder
        self.info_recorder.start_episode()
        self.uses_global_generators = getattr(
            self.dynamics, "has_custom_code", not is_built_in(type(self.dynamics))
        )
        self._spaces = spaces
        self._max_steps = config.env.max_steps
        self._seeds = (config.seed, index)

    def reset(self, episode: int) -> None:
        """Start this copy's episode with the index `episode`."""
        self.episode = episode
        self._actions: list[Any] = []
        self._step = Step.create_empty(self._spaces, with_features=False)
        self._rng = np.random.default_rng([*self._seeds, episode])
        self._seed_global_generators()
        self.dynamics.reset(self._rng)
        write_info(self.dynamics, self._step)

    @property
    def info(self) -> Mapping[str, Any]:
        """The `info` of the latest reset or step."""
        return self._step.info

    def take_step(self, action: Any) -> Step:
        """Apply `action`, which is an index or a list of continuous values, and return the result."""
        step = self._step
        if type(action) is int:
            step.action = action
        else:
            step.control[:] = action
        self._actions.append(action)
        if self.uses_global_generators:
            self._seed_global_generators()
        self.dynamics.step(step, self._rng)
        step.time += 1
        step.truncated = step.truncated or step.time == self._max_steps
        return step

    def _seed_global_generators(self) -> None:
        """Make a user's draws from the global generators independent of the other copies' draws."""
        if self.uses_global_generators:
            seed = int(self._rng.integers(2**63))
            seed_global_generators(seed)
            seed_compiled_generators(seed)

    def get_state(self) -> dict[str, Any]:
        """Return what `replay_episode` needs."""
        return {"episode": self.episode, "actions": np.array(self._actions), "checksum": self._get_checksum()}

    def replay_episode(self, state: dict[str, Any]) -> None:
        """Return to a result of `get_state`, or raise `ReplayMismatchError`."""
        self.reset(state["episode"])
        for action in state["actions"].tolist():
            if self.take_step(action).ends_episode:
                raise ReplayMismatchError
        if self._get_checksum() != state["checksum"]:
            raise ReplayMismatchError

    def _get_checksum(self) -> int:
        features = np.zeros(self._spaces.low.size, self._spaces.low.dtype)
        self.dynamics.observe(features)
        return zlib.crc32(features.tobytes(), self.dynamics.state)

    def close(self) -> None:
        with contextlib.suppress(Exception):  # it must not replace an error that is being raised
            if hasattr(self.dynamics, "close"):
                self.dynamics.close()


class _ObservationWriter:
    """Writes the observations of copies to one observation column of their rows."""

    def __init__(self, column: np.ndarray) -> None:
        self._features = list(column["features"])
        self._states = column["state"]
        self._action_masks = list(column["action_mask"]) if column["action_mask"].size else None

    def write_observation(self, index: int, dynamics: Any) -> None:
        dynamics.observe(self._features[index])
        self._states[index] = dynamics.state
        if self._action_masks:
            self._action_masks[index][:] = dynamics.action_mask


class EnvGroup:
    """The copies that this process simulates. The first has the index `first_index` in the lifetime.

    With `has_spares`, a copy whose dynamics has `has_slow_reset` gets a second simulator, on which
    `reset_spare` can start its next episode in advance.
    """

    def __init__(
        self, config: CopyConfig, rows: np.ndarray, first_index: int = 0, has_spares: bool = False
    ) -> None:
        spaces = config.env.get_spaces()
        self.rows = rows
        self._actions = rows["action" if spaces.actions.discrete else "control"]
        self._columns = [rows[name] for name in ("reward", "learning_reward", "terminated", "truncated")]
        self._next_writer = _ObservationWriter(rows["next"])
        self._initial_writer = _ObservationWriter(rows["initial"])
        self.next_infos: list[Mapping[str, Any]] = [{}] * len(rows)
        self.initial_infos = self.next_infos.copy()
        self.copies: list[EnvCopy] = []
        self._spares: dict[int, EnvCopy] = {}
        self.stale_spare_indices: set[int] = set()
        with preserve_global_generators(), contextlib.ExitStack() as exit_stack:
            exit_stack.callback(self.close)
            for index in range(len(rows)):
                seed_global_generators(config.seed)
                self.copies.append(EnvCopy(config, spaces, first_index + index))
                self._reset_copy(index, episode=0)
                if has_spares and getattr(self.copies[index].dynamics, "has_slow_reset", False):
                    self._spares[index] = EnvCopy(config, spaces, first_index + index)
                    self._spares[index].reset(1)
            exit_stack.pop_all()
        is_isolated = self.copies[0].uses_global_generators
        self._isolate_generators = preserve_global_generators if is_isolated else contextlib.nullcontext

    def _reset_copy(self, index: int, episode: int) -> None:
        if index in self._spares and index not in self.stale_spare_indices:
            self.copies[index], self._spares[index] = self._spares[index], self.copies[index]
            self.stale_spare_indices.add(index)
        else:
            self.copies[index].reset(episode)
        self._write_initial_observation(index)

    def _write_initial_observation(self, index: int) -> None:
        self._initial_writer.write_observation(index, self.copies[index].dynamics)
        self.initial_infos[index] = self.copies[index].info

    def reset_spare(self) -> None:
        """Start the next episode of one of `stale_spare_indices` on its spare simulator."""
        index = self.stale_spare_indices.pop()
        self._spares[index].reset(self.copies[index].episode + 1)

    def take_step(self) -> None:
        """Step the active copies. One whose episode ends is reset, and writes to the column `initial`."""
        rewards, learning_rewards, terminations, truncations = self._columns
        actions = self._actions.tolist()
        write_observation = self._next_writer.write_observation
        with self._isolate_generators():
            for index in self.rows["is_active"].nonzero()[0].tolist():
                copy = self.copies[index]
                step = copy.take_step(actions[index])
                write_observation(index, copy.dynamics)
                rewards[index] = step.reward
                learning_rewards[index] = step.learning_reward if step.has_learning_reward else step.reward
                terminations[index] = step.terminated
                truncations[index] = step.truncated
                self.next_infos[index] = step.info
                if step.terminated or step.truncated:
                    self.next_infos[index] = dict(step.info)  # the reset may reuse the dictionary
                    self.rows["info"][index] = copy.info_recorder.get_episode_values()
                    self._reset_copy(index, copy.episode + 1)

    def get_states(self) -> list[dict[str, Any]]:
        """Return the state of each copy."""
        return [copy.get_state() for copy in self.copies]

    def set_states(self, states: Sequence[dict[str, Any]]) -> None:
        """Restore a result of `get_states`, or raise `ReplayMismatchError`."""
        self.stale_spare_indices = set(self._spares)
        with self._isolate_generators():
            for index, (copy, state) in enumerate(zip(self.copies, states, strict=True)):
                copy.replay_episode(state)
                self._write_initial_observation(index)
                self.next_infos[index] = copy.info

    def close(self) -> None:
        for copy in (*self.copies, *self._spares.values()):
            copy.close()
