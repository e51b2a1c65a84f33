"""Any task as a Gymnasium environment, on the dynamics that the compiled loop runs."""

import contextlib
import pkgutil
from collections.abc import Iterator
from typing import Any

import gymnasium
import numpy as np

from headstart.base.errors import InputError
from headstart.base.global_generators import get_global_states, preserve_global_generators, set_global_states
from headstart.envs.base import Env
from headstart.envs.tasks import sample_task_env
from headstart.spaces import Actions
from headstart.step import Step, write_info


def build_action_space(actions: Actions) -> gymnasium.Space:
    """Return the `Discrete` or float32 `Box` space that is equivalent to `actions`."""
    if actions.discrete:
        return gymnasium.spaces.Discrete(len(actions.names))
    return gymnasium.spaces.Box(np.array(actions.low, np.float32), np.array(actions.high, np.float32))


class TaskEnv(gymnasium.Env):
    """A task with Gymnasium's interface.

    An observation is the state's index if the state space is discrete and `features` is false. Otherwise
    it is the state's features. `info` is that of the underlying Gymnasium environment, if there is one. A
    task's action mask is in `info["action_mask"]` and `action_masks()`.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 20}  # noqa: RUF012

    def __init__(self, task: Env, render_mode: str | None = None, features: bool = False) -> None:
        if render_mode not in (None, "rgb_array"):
            raise InputError(f"render_mode={render_mode!r} is not available. Use 'rgb_array'.")
        self.task = task
        self.render_mode = render_mode
        self.spaces = task.get_spaces()
        self.dynamics = task.create_dynamics()
        self._observes_index = self.spaces.states > 0 and not features
        self.action_space = build_action_space(self.spaces.actions)
        self.observation_space = (
            gymnasium.spaces.Discrete(self.spaces.states)
            if self._observes_index
            else gymnasium.spaces.Box(self.spaces.low, self.spaces.high, dtype=self.spaces.low.dtype.type)
        )
        self._step = Step.create_empty(self.spaces)
        self._generator_states: dict[str, Any] | None = None
        self._action_mask = getattr(self.dynamics, "action_mask", np.ones(0, bool))
        if len(self._action_mask):  # libraries take the presence of this method to mean that there is a mask
            self.action_masks = self._copy_action_mask

    def _copy_action_mask(self) -> np.ndarray:
        return self._action_mask.astype(np.int8)

    def _get_info(self) -> dict[str, Any]:
        write_info(self.dynamics, self._step)
        info = dict(self._step.info or {})
        return info | {"action_mask": self._copy_action_mask()} if len(self._action_mask) else info

    @contextlib.contextmanager
    def _swap_global_generators(self) -> Iterator[None]:
        """Give a user's environment its own global generators, since a reset seeds them."""
        if not getattr(self.dynamics, "has_custom_code", False):
            yield
            return
        with preserve_global_generators():
            if self._generator_states:
                set_global_states(self._generator_states)
            yield
            self._generator_states = get_global_states()

    def _get_observation(self) -> int | np.ndarray:
        self._step.read_observation(self.dynamics)
        if self._observes_index:
            return self._step.next_state
        return self._step.next_features.reshape(self.spaces.low.shape).copy()

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        with self._swap_global_generators():
            self.dynamics.reset(self.np_random)
        self._step = Step.create_empty(self.spaces)
        return self._get_observation(), self._get_info()

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        step = self._step
        if not self.spaces.actions.discrete:
            step.control[:] = action
        elif 0 <= action < self.spaces.actions.primitive_count:
            step.action = int(action)
            if len(self._action_mask) and not self._action_mask[step.action]:
                raise InputError(f"The action mask {self._copy_action_mask()} forbids the action {action}.")
        else:
            raise InputError(f"{action!r} is not an action of {self.action_space}.")
        with self._swap_global_generators():
            self.dynamics.step(step, self.np_random)
        step.time += 1
        truncated = step.truncated or step.time >= self.task.max_steps
        return (
            self._get_observation(),
            float(step.reward),
            bool(step.terminated),
            bool(truncated),
            self._get_info(),
        )

    def render(self) -> Any:
        return self.task.render(self.dynamics) if self.render_mode else None

    def close(self) -> None:
        if hasattr(self.dynamics, "close"):
            self.dynamics.close()


def make_task_env(
    family: str, task_seed: int = 0, render_mode: str | None = None, features: bool = False, **settings: Any
) -> TaskEnv:
    """Return one task of `family`, a class named as module:Class. This is the registered ids' entry point.

    The settings that are not in `settings` and vary between tasks are sampled with `task_seed`.
    """
    env = pkgutil.resolve_name(family).parse(settings)
    return TaskEnv(sample_task_env(env, task_seed), render_mode, features)


make_task_env.metadata = TaskEnv.metadata  # type: ignore[attr-defined]
