"""The dynamics that chains and grids share: a next-state table, with random action replacement."""

from abc import abstractmethod

import numpy as np

from headstart.base.settings import Probability
from headstart.envs.base import Env
from headstart.envs.tabular.model import TabularModel
from headstart.jit import part
from headstart.step import Step


@part
class TabularDynamics:
    """Transitions by table lookup. With probability `slip`, the action is replaced by a random one."""

    next_states: np.ndarray  # [state, action]
    positions: np.ndarray  # [state, feature]
    rewards: np.ndarray  # [state]: the reward for entering the state
    terminal: np.ndarray  # [state]
    slip: float
    start: int
    state: int = 0

    def reset(self, rng: np.random.Generator) -> None:
        self.state = self.start

    def step(self, step: Step, rng: np.random.Generator) -> None:
        action = step.action
        if self.slip > 0:
            action_count = self.next_states.shape[1]
            uniform_sample = rng.random()
            random_action = int(min(uniform_sample * (action_count / self.slip), action_count - 1.0))
            action += int(uniform_sample < self.slip) * (random_action - action)  # a branch would mispredict
        state = int(self.next_states[np.uint64(self.state), np.uint64(action)])
        self.state = state
        step.reward = self.rewards[np.uint64(state)]
        step.terminated = self.terminal[np.uint64(state)]

    def observe(self, features: np.ndarray) -> None:
        for axis in range(len(features)):
            features[axis] = self.positions[self.state, axis]


class TabularEnv(Env):
    """A task family with `TabularDynamics`, and therefore with an exact transition model."""

    slip: Probability = 0.0
    """The probability that an action is replaced by a uniformly random one."""

    @abstractmethod
    def create_dynamics(self) -> TabularDynamics: ...

    @property
    def deterministic(self) -> bool:
        return self.slip == 0

    def get_model(self) -> TabularModel:
        dynamics = self.create_dynamics()
        state_count, action_count = dynamics.next_states.shape
        # The probability of each executed action, as [intended action, executed action].
        action_probabilities = (1 - self.slip) * np.eye(action_count) + self.slip / action_count
        intended_actions, executed_actions = np.nonzero(action_probabilities)
        successors = dynamics.next_states[:, executed_actions].ravel()
        return TabularModel(
            offsets=np.arange(0, len(successors) + 1, len(executed_actions) // action_count),
            successors=successors,
            probabilities=np.tile(action_probabilities[intended_actions, executed_actions], state_count),
            rewards=dynamics.rewards[dynamics.next_states] @ action_probabilities.T,
            terminal=dynamics.terminal,
            start=np.eye(1, state_count, dynamics.start)[0],
        )
