"""An invalid observation or reward is rejected with its value, in any step."""

import numpy as np
import pytest
from gymnasium import spaces
from gymnasium_tasks import ConstantRewardEnv, create_task

from headstart import InputError
from headstart.envs.task_env import TaskEnv


def create_late_fault(space, observation=None, reward=1.0):
    """Return an environment that gives `observation` and `reward` after 40 steps, so after the trial."""

    class LateFaultEnv(ConstantRewardEnv):
        observation_space = space
        step_count = 0

        def get_observation(self):
            self.step_count += 1
            return observation if self.step_count > 40 else space.sample()

        def get_reward(self, action):
            if isinstance(reward, BaseException) and self.step_count > 40:
                raise reward
            return reward if self.step_count > 40 else 0.0

    return TaskEnv(create_task(LateFaultEnv))


def run_steps(env):
    env.reset(seed=0)
    return [env.step(0) for _ in range(50)][-1]


@pytest.mark.parametrize(
    ("space", "observation", "message"),
    [
        (spaces.Discrete(3), 0.5, "0.5.*not an integer"),
        (spaces.Discrete(3), float("nan"), "nan.*not an integer"),
        (spaces.Discrete(3), 3, "not between 0 and 2"),
        (spaces.Box(0, 1, (2,)), np.zeros(1), r"shape \(1,\) instead of \(2,\)"),
        (spaces.Box(0, 1, (2,)), None, "None.*not a number"),
        (spaces.Box(0, 1, (2,)), np.array([0, np.inf]), r"inf at index \[1\]"),
        (spaces.Box(0, 1, (9, 9)), np.full((9, 9), np.nan, np.float32), r"nan at index \[0, 0\]"),
        (spaces.Box(0, 255, (4, 4), np.uint8), np.full((4, 4), 0.25), "0.25 at index"),
        (spaces.Box(0, 255, (4, 4), np.uint8), np.full((4, 4), 256), "256 at index"),
        (spaces.Box(0, 255, (4, 5, 3), np.uint8), np.zeros((3, 4, 5), np.uint8), r"shape \(3, 4, 5\)"),
        (spaces.Box(0, 1, (2,), int), np.array([0, 2]), "not within the bounds"),
        (spaces.Dict(a=spaces.Box(0, 1, (2,))), {"b": [0, 0]}, r"keys \['a'\]"),
        (spaces.Tuple([spaces.Box(0, 1, (1,)), spaces.Discrete(2)]), ([0], -1), r"at \[1\] -1"),
    ],
)
def test_invalid_observation_is_rejected_in_any_step(space, observation, message):
    with pytest.raises(InputError, match=message):
        run_steps(create_late_fault(space, observation))


@pytest.mark.parametrize(
    ("space", "observation", "expected"),
    [
        (spaces.Box(0, 1, (2,)), np.array([1.5, -3]), [1.5, -3]),
        (spaces.Box(0, 1, (2,)), [1, 0], [1, 0]),
        (spaces.Discrete(3), np.array([2]), 2),
        (spaces.Discrete(3), 2.0, 2),
    ],
)
def test_lossless_observation_is_accepted(space, observation, expected):
    result = run_steps(create_late_fault(space, observation, np.array([0.5])))
    assert np.array_equal(result[0], expected) and result[1] == 0.5


@pytest.mark.parametrize(
    ("reward", "message"),
    [
        (None, "reward None"),
        (np.ones(2), "must be one number"),
        (1e300, r"reward 1e\+300"),
        (SystemExit(0), "SystemExit: 0"),
        (RuntimeError("no license"), r"RuntimeError: no license, at .*test_gymnasium_validation\.py:\d+"),
    ],
)
def test_invalid_reward_or_exception_is_reported(reward, message):
    with pytest.raises(InputError, match=message):
        run_steps(create_late_fault(spaces.Discrete(1), 0, reward))
