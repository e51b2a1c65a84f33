"""The rewards for entering each node, and the optimistic value of what has not been observed."""

import numpy as np

from headstart.jit import jitable, part
from headstart.priors.model import PooledModel

UNKNOWN = 0
FROM_PRIOR = 1
OBSERVED = 2

_MIN_OPTIMISM = 1e-6  # so that an unknown outcome is still preferred to a known cycle without a goal


@jitable
def compute_goal_value(reward: float, terminated: bool, step_reward: float, gamma: float) -> float:
    """Return the value of a goal, which is repeated forever unless it is terminal, or -inf for a non-goal.

    A goal is a positive reward, or a termination that is better than both one step and endless steps.
    """
    if not terminated:
        return reward / (1 - gamma) if reward > 0 else -np.inf
    return reward if reward >= step_reward and reward > step_reward / (1 - gamma) else -np.inf


@part
class RewardModel:
    """What entering each node gave, and the goals that were found."""

    rewards: np.ndarray  # [node]
    terminal: np.ndarray  # [node]
    origins: np.ndarray  # [node]: UNKNOWN, FROM_PRIOR or OBSERVED
    gamma: float
    optimism: float
    max_value: float  # from learner.max_reward, or -inf
    step_reward: float = 0.0  # the largest reward of a non-terminal step that is not positive
    has_step_reward: bool = False
    best_value: float = -np.inf  # of the goals that were found
    goal_count: int = 0  # of those that are worth at least `source_min_value`
    source_min_value: float = -np.inf
    source_max_value: float = -np.inf
    source_goal_count: int = 0  # the maximum over the source tasks
    uses_prior_rewards: bool = False
    is_exploring: bool = True
    baseline_value: float = 0.0  # of endless steps
    unknown_value: float = 0.0
    max_goal_value: float = 0.0  # which no known path exceeds

    def load_prior(self, model: PooledModel) -> None:
        """Take the number and the size of the goals from `model`, and their nodes if its tasks share them."""
        self.has_step_reward = model.step_reward is not None
        self.step_reward = model.step_reward or 0.0
        values = [
            compute_goal_value(reward, terminated, self.step_reward, self.gamma)
            for reward, terminated in zip(model.goal_rewards, model.goal_terminal, strict=True)
        ]
        if values:
            self.source_min_value = min(values)
            self.source_max_value = max(values)
            self.source_goal_count = model.max_goal_count
        self.uses_prior_rewards = model.shares_rewards
        if model.shares_rewards:
            nodes = model.outcome_counts.successors
            self.rewards[nodes] = model.outcome_counts.rewards
            self.terminal[nodes] = model.outcome_counts.terminal
            self.origins[nodes] = FROM_PRIOR

    def drop_prior_rewards(self) -> None:
        self.uses_prior_rewards = False
        for node in range(len(self.origins)):
            if self.origins[node] == FROM_PRIOR:
                self.origins[node] = UNKNOWN

    def is_consistent(self, node: int, reward: float, terminated: bool) -> bool:
        """Return whether entering `node` gave what the model predicts, if it predicts anything."""
        if self.origins[node] == UNKNOWN:
            return True
        return self.rewards[node] == reward and self.terminal[node] == terminated

    def record_arrival(self, node: int, reward: float, terminated: bool) -> None:
        if not terminated and reward <= 0 and (reward > self.step_reward or not self.has_step_reward):
            self.step_reward = reward
            self.has_step_reward = True
        goal_value = compute_goal_value(reward, terminated, self.step_reward, self.gamma)
        self.best_value = max(self.best_value, goal_value)
        if self.origins[node] != OBSERVED:
            self.origins[node] = OBSERVED
            self.rewards[node] = reward
            self.terminal[node] = terminated
            self.goal_count += goal_value > -np.inf and goal_value >= self.source_min_value

    def update_values(self, counts_goals: bool) -> bool:
        """Update the values of endless steps and of unknown outcomes, and return whether one changed.

        With `counts_goals`, the task is assumed to have no more goals than any source task had.
        """
        baseline_value = self.step_reward / (1 - self.gamma)
        best_value = self.best_value
        if self.uses_prior_rewards:
            best_value = max(best_value, self.source_max_value)
        optimism = 1.0
        if self.source_goal_count > 0 and self.goal_count <= self.source_goal_count:
            best_value = max(best_value, self.source_max_value)
            if counts_goals and (self.uses_prior_rewards or self.goal_count == self.source_goal_count):
                optimism = _MIN_OPTIMISM
        elif self.max_value > baseline_value:
            best_value = max(best_value, self.max_value)
        elif best_value > baseline_value:
            optimism = max(self.optimism, _MIN_OPTIMISM)
        else:
            best_value = baseline_value + max(-self.step_reward, 1.0) / (1 - self.gamma)
        if not self.is_exploring:
            optimism = _MIN_OPTIMISM
        unknown_value = baseline_value + optimism * (best_value - baseline_value)
        is_changed = unknown_value != self.unknown_value or baseline_value != self.baseline_value
        self.baseline_value = baseline_value
        self.unknown_value = unknown_value
        self.max_goal_value = baseline_value + (best_value - baseline_value)
        return is_changed
