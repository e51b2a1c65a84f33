"""The chain of Garcia (2020, section 3.5.3), in which a small reward is closer than a large one."""

from typing import Annotated

import numpy as np
from pydantic import Field

from headstart.base.errors import InputError
from headstart.base.settings import NonNegativeInt, Probability
from headstart.envs.base import Params, StepLimit
from headstart.envs.drawing import AGENT_COLOR, BACKGROUND_COLOR, GOAL_COLOR, SMALL_GOAL_COLOR, scale_image
from headstart.envs.tabular.dynamics import TabularDynamics, TabularEnv
from headstart.spaces import Actions, Spaces

NEAR_REWARD = 10.0
FAR_REWARD = 1000.0


class Chain(TabularEnv):
    """A line of states, with a reward of +10 at the end nearer the start and +1,000 at the other end.

    Both ends are terminal. Every other step has a reward of -1.
    """

    name: str = "chain"
    """The name of the task family."""
    max_steps: StepLimit = 1000
    """The maximum length of an episode, in primitive steps."""
    slip: Probability = 0.1
    """The probability that an action is replaced by a uniformly random one."""
    length: Annotated[int, Field(ge=4, le=100_000)] = 50
    """The number of states, including the two ends."""
    start: NonNegativeInt | None = None
    """The index of the initial state. If null, it is sampled for each task."""

    def sample_params(self, rng: np.random.Generator) -> Params | None:
        start = int(rng.integers(1, self.length - 1)) if self.start is None else self.start
        if not 0 < start < self.length - 1:
            raise InputError(f"env.start={start} is not inside the chain. Choose 1 to {self.length - 2}.")
        return {"start": start} if min(start, self.length - 1 - start) <= self.max_steps else None

    def get_spaces(self) -> Spaces:
        state_features = np.arange(self.length, dtype=np.float32)[:, None]
        actions = Actions(names=("r", "l"))
        return Spaces(actions, state_features[0], state_features[-1], state_features, self.deterministic)

    def create_dynamics(self) -> TabularDynamics:
        assert self.start is not None
        states = np.arange(self.length, dtype=np.int32)
        next_states = np.stack([states + 1, states - 1], axis=1).clip(0, self.length - 1)
        positions = states[:, None].astype(np.float32)
        near_end, far_end = (0, -1) if 2 * self.start < self.length else (-1, 0)
        rewards = np.full(self.length, -1.0)
        rewards[near_end] = NEAR_REWARD
        rewards[far_end] = FAR_REWARD
        return TabularDynamics(next_states, positions, rewards, rewards > 0, self.slip, self.start)

    def get_threshold(self) -> float:
        return FAR_REWARD / 2

    def render(self, dynamics: TabularDynamics) -> np.ndarray:
        cell_colors = np.full((self.length, 3), BACKGROUND_COLOR)
        cell_colors[dynamics.rewards == NEAR_REWARD] = SMALL_GOAL_COLOR
        cell_colors[dynamics.rewards == FAR_REWARD] = GOAL_COLOR
        cell_colors[dynamics.state] = AGENT_COLOR
        return scale_image(cell_colors[None].repeat(2, axis=0))
