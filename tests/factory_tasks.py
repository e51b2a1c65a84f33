"""Unregistered Gymnasium environments, for the tests of factories, reset options and `info`."""

import gymnasium
import numpy as np


class Corridor(gymnasium.Env):
    """Action 1 moves right and action 0 left. Each step costs 1, and `size` or `options["goal"]` ends it."""

    def __init__(self, size=4, is_discrete=False):
        self.size = size
        self.is_discrete = is_discrete
        self.action_space = gymnasium.spaces.Discrete(2)
        self.observation_space = (
            gymnasium.spaces.Discrete(size + 1) if is_discrete else gymnasium.spaces.Box(0, 100, (1,))
        )

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.goal = (options or {}).pop("goal", self.size)
        self.position = 0
        self.time = 0
        return self._observe(), {"distance": self.goal}

    def step(self, action):
        self.position = max(self.position + 2 * action - 1, 0)
        self.time += 1
        info = {"distance": self.goal - self.position, "text": "ignored", "state": {"xy": [self.position, 0]}}
        terminated = self.position == self.goal
        if terminated:
            info["success"] = True
        return self._observe(), -1.0, terminated, self.time == 30, info

    def _observe(self):
        return self.position if self.is_discrete else np.array([self.position], np.float32)


class CartPole(Corridor):
    """A class with the name of a registered environment."""


def make_corridor(size):
    return Corridor(size)
