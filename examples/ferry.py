"""Your own environment: plain Gymnasium, with nothing from Headstart in it."""

from typing import Any

import gymnasium
import numpy as np

MOVES = [(1, 0), (0, 1), (-1, 0), (0, -1)]  # across, downstream, back, upstream
RIVER_LENGTH = 15


class Ferry(gymnasium.Env):
    """Cross a river to a dock on the far bank. Every step costs 1, and docking gives +10."""

    def __init__(self, width: int = 12, dock: int = 7) -> None:
        self.dock = (width - 1, dock)
        self.current = 0.2  # the chance of drifting one cell downstream in a step
        self.observation_space = gymnasium.spaces.MultiDiscrete([width, RIVER_LENGTH])
        self.action_space = gymnasium.spaces.Discrete(len(MOVES))

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict]:
        super().reset(seed=seed)
        self.x, self.y = 0, RIVER_LENGTH // 2
        return np.array([self.x, self.y]), {}

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict]:
        dx, dy = MOVES[action]
        dy += self.np_random.random() < self.current
        self.x = min(max(self.x + dx, 0), self.dock[0])
        self.y = min(max(self.y + dy, 0), RIVER_LENGTH - 1)
        docked = (self.x, self.y) == self.dock
        return np.array([self.x, self.y]), 10.0 if docked else -1.0, docked, False, {}


class LooseRudder(gymnasium.ActionWrapper):
    """Now and then, a random action takes the place of the chosen one."""

    def __init__(self, env: gymnasium.Env, chance: float) -> None:
        super().__init__(env)
        self.chance = chance

    def action(self, action: int) -> int:
        return self.action_space.sample() if self.np_random.random() < self.chance else action


gymnasium.register("Ferry-v0", Ferry, max_episode_steps=500)
