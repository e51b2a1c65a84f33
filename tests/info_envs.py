"""A Gymnasium environment whose `info` follows from its rewards."""

import gymnasium


class ScriptedInfoEnv(gymnasium.Env):
    """Episodes of five steps, in which the reward is the action. `score` is the return so far."""

    SUCCESS_SCORE = 3
    observation_space = gymnasium.spaces.Discrete(6)
    action_space = gymnasium.spaces.Discrete(2)

    def __init__(self, has_success=True):
        self.has_success = has_success

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        self.score = 0
        return 0, {}

    def step(self, action):
        self.time += 1
        self.score += action
        info = {"score": self.score, "label": "text"}
        if self.has_success:
            info["success"] = self.score == self.SUCCESS_SCORE  # false again after a further reward
        return self.time, float(action), self.time == 5, False, info


gymnasium.register("ScriptedInfoEnv-v0", ScriptedInfoEnv)
