"""The current primitive step, which is the state that the parts of the lifetime loop share."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, Protocol, cast

import numpy as np

from headstart.jit import inline_kernel, inline_method, optional_method, part
from headstart.spaces import Spaces

DEFER_TO_AGENT = -1  # returned by an exploration policy, instead of a choice, to let the agent choose


@inline_kernel
def copy_into(target: np.ndarray, source: np.ndarray) -> None:
    """Copy the vector `source` into `target`. Numba takes seconds to compile `target[:] = source`."""
    for i in range(len(source)):
        target[i] = source[i]


@inline_kernel
def are_equal(left: np.ndarray, right: np.ndarray) -> bool:
    """Return whether two vectors of the same length are equal."""
    i = 0
    while i < len(left) and left[i] == right[i]:
        i += 1
    return i == len(left)


class Dynamics(Protocol):
    """The mutable state and the transition function of one task.

    It may also have `action_mask`, a Boolean array over the primitives that `reset` and `step` update in
    place. `Repertoire.is_available` then rejects a masked primitive, and a macro that starts with one.
    The task's `Spaces` must then have `has_action_mask=True`.
    """

    state: int
    """The index of the current state, or 0 if the state space is not discrete."""

    def reset(self, rng: np.random.Generator) -> None:
        """Start an episode. The new state must not depend on earlier episodes."""

    def step(self, step: Step, rng: np.random.Generator) -> None:
        """Apply `step.action` or `step.control`, and set `step.reward` and `step.terminated`.

        `step.reward` is the scored reward. If agents should train on another one, such as a normalized
        reward, also call `step.set_learning_reward` in every step.
        """

    def observe(self, features: np.ndarray) -> None:
        """Write the features of the current state into the flat array `features`."""


@part
class Step:
    """One primitive step. The loop reuses a single instance, so copy any array that must outlast a call.

    A *choice* is an index into the primitive actions followed by the skills. On a Gymnasium environment,
    `info` is the dictionary that its latest step or reset returned.
    """

    features: np.ndarray
    """The flat features before the step. Empty unless the learner, the prior or a recorder uses features."""
    next_features: np.ndarray
    """The flat features after the step. Empty if `features` is."""
    control: np.ndarray
    """The continuous action, of shape [action_dim]. Empty if actions are discrete."""
    state: int = 0
    """The index of the state before the step, or 0 if the state space is not discrete."""
    next_state: int = 0
    """The index of the state after the step, or 0 if the state space is not discrete."""
    action: int = 0
    """The index of the discrete primitive action."""
    reward: float = 0.0
    """The scored reward, except during `Agent.learn`, where it is the learning reward."""
    learning_reward: float = 0.0
    """The environment's reward for training, if `has_learning_reward` is true."""
    has_learning_reward: bool = False
    """Whether the environment has called `set_learning_reward`."""
    terminated: bool = False
    """Whether the next state is terminal, so that its value is 0."""
    truncated: bool = False
    """Whether a time limit ended the episode, so that learners bootstrap from the next state."""
    episode: int = 0
    """The index of the episode in the lifetime, from 0."""
    time: int = 0
    """The number of steps in this episode. It includes this step once the environment has applied it."""
    choice: int = 0
    """The index of the primitive or the skill that is being executed."""
    elapsed: int = 0
    """The number of steps under this choice. It includes this step once the environment has applied it."""
    completed: bool = False
    """Whether the choice reached its own termination condition in this step. A primitive always does."""
    explored: bool = False
    """Whether the exploration policy, and not the agent, made the choice."""
    probability: float = 1.0
    """The probability of the choice under the policy that made it, or 1 if that policy reports none."""
    explorer_rate: float = 0.0
    """The probability that the exploration policy chooses, if it requests importance weighting; else 0."""
    explorer_density: float = 0.0
    """The exploration policy's probability or density for this action, if `explorer_rate` is positive."""
    learning: bool = True
    """False if a fixed policy is being evaluated, without exploration or updates."""
    episode_start_progress: float = 0.0
    """The value of `progress` at the start of this episode."""
    progress_per_step: float = 0.0
    """The increase of `progress` in each step. It is negligible under an episode budget."""

    # It has no annotation, which would make it a field that compiled code must convert.
    info = cast(Mapping[str, Any], MappingProxyType({}))
    """The `info` of a Gymnasium environment's latest step or reset. Compiled code cannot read it."""

    @classmethod
    def create_empty(cls, spaces: Spaces, with_features: bool = True) -> Step:
        """Return a zeroed step for `spaces`. Without `with_features`, its feature arrays are empty."""
        features = np.zeros(spaces.low.size if with_features else 0, spaces.low.dtype)
        return cls(features, features.copy(), np.zeros(len(spaces.actions.low), np.float32))

    @property
    def progress(self) -> float:
        """The fraction of the lifetime's budget that is spent, from 0 to 1, for schedules."""
        return min(self.episode_start_progress + self.time * self.progress_per_step, 1.0)

    @property
    def ends_episode(self) -> bool:
        """Whether the episode terminated or was truncated in this step."""
        return self.terminated or self.truncated

    @property
    def ends_choice(self) -> bool:
        """Whether the choice completed, or the episode ended, in this step."""
        return self.completed or self.terminated or self.truncated

    @property
    def is_stuck(self) -> bool:
        """Whether the step changed neither the state index nor the features."""
        return self.state == self.next_state and are_equal(self.features, self.next_features)

    def set_learning_reward(self, reward: float) -> None:
        """Make the agent train on `reward` in this step. Returns and recordings still use `self.reward`."""
        self.learning_reward = reward
        self.has_learning_reward = True

    def read_observation(self, dynamics: Dynamics) -> None:
        """Set `next_state` and `next_features` from the current state of `dynamics`."""
        self.next_state = dynamics.state
        if len(self.next_features):
            dynamics.observe(self.next_features)

    @inline_method
    def shift_observation(self) -> None:
        """Copy `next_state` and `next_features` to `state` and `features`, to begin the next step."""
        self.state = self.next_state
        if len(self.features):
            copy_into(self.features, self.next_features)


@optional_method
def write_info(dynamics: Dynamics, step: Step) -> None:
    """Set `step.info` from the latest reset or step of `dynamics`, if that has an `info`."""
    dynamics.write_info(step)  # type: ignore[attr-defined]
