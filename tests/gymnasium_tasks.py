"""Small Gymnasium environments, and functions that create and run their tasks."""

import gymnasium
import numpy as np
from gymnasium import spaces

from headstart import Gymnasium, Prior, QLearning, Tasks
from headstart.envs.task_env import TaskEnv
from headstart.execution.lifetime import Lifetime, run_loop

SMOKE_SETTINGS = {"budget": "smoke", "jobs": 1, "report": {"figures": False}}


SPACES = {
    "offset": spaces.Discrete(3, start=-1),
    "many": spaces.Discrete(5000),
    "multi": spaces.MultiDiscrete([2, 3], start=[5, -1]),
    "binary": spaces.MultiBinary(3),
    "tuple": spaces.Tuple([spaces.Discrete(2, start=7), spaces.Discrete(3)]),
    "dict": spaces.Dict(a=spaces.Box(0, 2, (2,), int), b=spaces.Tuple([spaces.Discrete(2)])),
    "matrix": spaces.Box(-1, 2, (2, 2), np.float64),
    "boxes": spaces.Dict(a=spaces.Box(-1, 1, (2,)), b=spaces.Box(0, 3, (1,))),
    "mixed": spaces.Tuple([spaces.Discrete(3), spaces.Box(0, 1, (2,))]),
    "image": spaces.Box(0, 255, (8, 6, 3), np.uint8),
    "unbounded": spaces.Box(-np.inf, np.inf, (1,)),
    "text": spaces.Dict(name=spaces.Text(5)),
    "sequence": spaces.Sequence(spaces.Discrete(2)),
}


class ConstantRewardEnv(gymnasium.Env):
    """One state, two actions, and episodes of five steps with a reward of 4 each."""

    observation_space = spaces.Discrete(1)
    action_space = spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        return self.get_observation(), {}

    def step(self, action):
        self.time += 1
        return self.get_observation(), self.get_reward(action), self.time == 5, False, {}

    def get_observation(self):
        return 0

    def get_reward(self, action):
        return 4.0


class ConfigurableEnv(ConstantRewardEnv):
    def __init__(self, goal=(0, 0), walls=(), path=[], size: tuple[int, int] | None = None, extra=None):  # noqa: B006
        self.goal = goal
        self.walls = walls
        self.path = path
        self.size = size
        self.extra = extra
        self.path.append(0)


class RandomObservationEnv(gymnasium.Env):
    """Has any two of `SPACES`. It samples observations, and asserts that actions are in their space."""

    def __init__(self, observation_kind, action_kind):
        self.observation_space = SPACES[observation_kind]
        self.action_space = SPACES[action_kind]
        self.fuel = 3

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.observation_space.seed(seed)
        self.fuel = 3
        return self._sample_observation(), {}

    def step(self, action):
        assert action in self.action_space
        self.action = action
        return self._sample_observation(), 0.0, False, False, {}

    def _sample_observation(self):
        self.observation = self.observation_space.sample()
        return self.observation


class FaultyEnv(gymnasium.Env):
    observation_space = spaces.Discrete(3)
    action_space = spaces.Discrete(2)

    def __init__(self, fault):
        self.fault = fault
        self.episode_count = 0

    def reset(self, *, seed=None, options=None):
        self.episode_count += 1
        return 0, {}

    def step(self, action):
        return {
            "old_api": (0, 0.0, False, {}),
            "outside": (-1, 0.0, False, False, {}),
            "nan": (0, float("nan"), False, False, {}),
            "memory": (0, self.episode_count, False, False, {}),
            "truncates": (0, 1.0, False, True, {}),
        }[self.fault]


gymnasium.register("RandomObservationEnv-v0", RandomObservationEnv)


gymnasium.register("FaultyEnv-v0", FaultyEnv)


def parse_task(env_id, **settings):
    return Gymnasium.parse({"id": env_id, **settings}, "env")


def create_task(cls, **settings):
    """Register the environment class or factory `cls` under a new id, and return its settings."""
    env_id = f"UserTest{len(gymnasium.registry)}-v0"
    gymnasium.register(env_id, cls)
    return parse_task(env_id, **settings)


def create_random_task(observation_kind="offset", action_kind="offset"):
    return parse_task(
        "RandomObservationEnv-v0", kwargs={"observation_kind": observation_kind, "action_kind": action_kind}
    )


def sample_task_pair(task, **settings):
    tasks = Tasks.parse({"n_source": 1, "n_heldout": 1, **settings}).sample_tasks(task, 0)
    return tasks["source"] + tasks["heldout"]


def run_lifetime(task, episode_count=2, seed=0, **settings):
    prior = Prior(task.get_spaces().actions)
    rng = np.random.default_rng(seed)
    lifetime = Lifetime.create(task, QLearning(**settings), prior, episode_count, rng)
    run_loop(lifetime, 10**9, episode_count)
    return lifetime


def collect_rewards(task, seed=0):
    with TaskEnv(task) as env:
        env.reset(seed=seed)
        return [env.step(0)[1] for _ in range(5)]
