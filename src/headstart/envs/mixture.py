"""An environment that samples one of several tasks for each episode, for multi-task training."""

import dataclasses
from collections.abc import Sequence
from typing import Any, ClassVar, Self, override

import numpy as np
from pydantic import InstanceOf, SerializeAsAny

from headstart.envs.base import Env
from headstart.spaces import Spaces
from headstart.step import Step, write_info


class MixtureDynamics:
    """Delegates each episode to the dynamics of a uniformly sampled task, with that task's step limit."""

    def __init__(self, envs: Sequence[Env], spaces: Spaces) -> None:
        self.members: list[Any] = [env.create_dynamics() for env in envs]
        self.spaces = spaces
        self.task_index = 0
        self.state = 0
        self.has_custom_code = any(getattr(member, "has_custom_code", False) for member in self.members)
        self.action_mask = np.ones(spaces.actions.primitive_count * spaces.has_action_mask, bool)
        self._step_limits = [env.max_steps for env in envs]
        self._remaining_step_count = 0

    @property
    def is_resumable(self) -> bool:
        """Whether a new instance can continue a lifetime from the start of an episode."""
        return all(getattr(member, "is_resumable", True) for member in self.members)

    def reset(self, rng: np.random.Generator) -> None:
        self.task_index = int(rng.integers(len(self.members)))
        self._remaining_step_count = self._step_limits[self.task_index]
        self.members[self.task_index].reset(rng)
        self._copy_member_state()

    def step(self, step: Step, rng: np.random.Generator) -> None:
        step.has_learning_reward = False  # the previous episode's task may have set it
        self.members[self.task_index].step(step, rng)
        self._remaining_step_count -= 1
        step.truncated = step.truncated or self._remaining_step_count == 0
        self._copy_member_state()

    def write_info(self, step: Step) -> None:
        write_info(self.members[self.task_index], step)

    def observe(self, features: np.ndarray) -> None:
        self.members[self.task_index].observe(features)

    def close(self) -> None:
        for member in self.members:
            if hasattr(member, "close"):
                member.close()

    def _copy_member_state(self) -> None:
        member = self.members[self.task_index]
        self.state = member.state
        if len(self.action_mask):
            member_mask = getattr(member, "action_mask", ())
            self.action_mask[:] = member_mask if len(member_mask) else True


class TaskMixture(Env):
    """A uniform mixture of tasks that have the same actions and the same feature shape."""

    envs: tuple[SerializeAsAny[InstanceOf[Env]], ...]
    """The settings of each task."""

    spaces_need_params: ClassVar[bool] = False

    @classmethod
    def from_envs(cls, envs: Sequence[Env]) -> Self:
        """Return the mixture of `envs`, with the name of the first and the largest of their step limits."""
        return cls(name=envs[0].name, max_steps=max(env.max_steps for env in envs), envs=tuple(envs))

    @override
    def get_identity(self) -> list[Any]:
        return [self.get_code_identity(), [env.get_identity() for env in self.envs]]

    @override
    def describe_inputs(self) -> list[Any]:
        return [env.describe_inputs() for env in self.envs]

    @override
    def get_spaces(self) -> Spaces:
        member_spaces = [env.get_spaces() for env in self.envs]
        has_action_mask = any(spaces.has_action_mask for spaces in member_spaces)
        return dataclasses.replace(member_spaces[0], deterministic=False, has_action_mask=has_action_mask)

    @override
    def create_dynamics(self) -> MixtureDynamics:
        return MixtureDynamics(self.envs, self.get_spaces())

    @override
    def render(self, dynamics: MixtureDynamics) -> np.ndarray:
        return self.envs[dynamics.task_index].render(dynamics.members[dynamics.task_index])
