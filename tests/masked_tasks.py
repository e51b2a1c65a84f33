"""A Gymnasium environment that gives an action mask in each usual way, and rejects illegal actions."""

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium_tasks import parse_task

GOAL_STATE = 4


class MaskedCorridor(gymnasium.Env):
    """Action 0 or 1 advances, whichever has the state's parity, and the other is illegal. Action 2 waits."""

    action_space = spaces.Discrete(3)

    def __init__(self, source="method", wait_reward=-1.0):
        self.source = source
        self.wait_reward = wait_reward
        self.observation_space = spaces.Discrete(GOAL_STATE + 1)
        if source == "method":
            self.action_masks = self.get_mask
        if source == "observation":
            self.observation_space = spaces.Dict(
                state=self.observation_space, action_mask=spaces.MultiBinary(3)
            )

    def get_mask(self):
        mask = np.array([self.state % 2 == 0, self.state % 2 == 1, True], np.int8)
        return mask * (self.state < GOAL_STATE)

    def get_observation_and_info(self):
        entry = {"action_mask": self.get_mask()}
        observation = entry | {"state": self.state} if self.source == "observation" else self.state
        return observation, entry if self.source == "info" else {}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = 0
        return self.get_observation_and_info()

    def step(self, action):
        if not self.get_mask()[action]:
            raise ValueError("illegal action")
        self.state += int(action != 2)
        observation, info = self.get_observation_and_info()
        return observation, self.wait_reward if action == 2 else -1.0, self.state == GOAL_STATE, False, info


gymnasium.register("MaskedCorridor-v0", MaskedCorridor, max_episode_steps=30)


def create_masked_task(source="method", **settings):
    return parse_task("MaskedCorridor-v0", kwargs={"source": source}, **settings)
