"""A bandit whose meta-MDP is small enough to enumerate, for the tests of the advisor."""

from collections import defaultdict

import numpy as np

import headstart as hs
from headstart.envs.tabular.dynamics import TabularDynamics
from headstart.spaces import Actions, Spaces

REWARDS = (1.0, 0.0, 2.0)
EPISODE_COUNT = 6
EPSILON = 0.3
LEARNER = hs.QLearning(step_size=1, initial_value=0)
SCHEDULE = {"initial_epsilon": EPSILON, "decay": 1, "min_epsilon": 0}


class Bandit(hs.Env):
    """One step with three actions, each of which has a deterministic reward."""

    name: str = "bandit"
    max_steps: int = 1
    rewards: tuple[float, ...] = REWARDS

    def get_spaces(self):
        state_features = np.zeros((4, 1), np.float32)
        return Spaces(Actions.from_count(3), state_features[0], state_features[0] + 1, state_features)

    def create_dynamics(self):
        next_states = np.tile(np.arange(1, 4), (4, 1))
        rewards = np.array([0, *self.rewards])
        return TabularDynamics(
            next_states, self.get_spaces().state_features, rewards, np.arange(4) > 0, 0.0, 0
        )

    def render(self, dynamics):
        raise NotImplementedError


def compute_exact_return(advisor_probabilities, rewards, episode_count=EPISODE_COUNT, epsilon=EPSILON):
    """Return a lifetime's expected return, by enumerating the sets of actions that the agent has tried."""
    distribution = {frozenset(): 1.0}
    total_return = 0.0
    for _ in range(episode_count):
        next_distribution = defaultdict(float)
        for tried_actions, probability in distribution.items():
            values = np.array([rewards[action] * (action in tried_actions) for action in range(3)])
            is_greedy = values == values.max()
            policy = epsilon * np.asarray(advisor_probabilities) + (1 - epsilon) * is_greedy / is_greedy.sum()
            for action, action_probability in enumerate(policy):
                next_distribution[tried_actions | {action}] += probability * action_probability
                total_return += probability * action_probability * rewards[action]
        distribution = next_distribution
    return total_return
