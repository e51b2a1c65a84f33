"""The pendulum's dynamics, against Gymnasium's."""

import gymnasium
import numpy as np
import pytest
from env_rollouts import run_episode

from headstart import Pendulum
from headstart.envs.task_env import TaskEnv


def select_pumping_torque(observation):
    return np.float32([np.copysign(3, observation[2])])  # over the limit, so that it is clipped


@pytest.mark.parametrize("physics", [{}, {"gravity": 8, "mass": 0.7, "length": 1.2}])
def test_pendulum_matches_gymnasium(physics):
    task = Pendulum(**physics)
    reference_env = gymnasium.make("Pendulum-v1", g=task.gravity)
    reference_env.unwrapped.m = task.mass
    reference_env.unwrapped.l = task.length
    for seed in range(3):
        rows = run_episode(TaskEnv(task), select_pumping_torque, seed)
        np.testing.assert_allclose(rows, run_episode(reference_env, select_pumping_torque, seed), atol=1e-4)
        assert len(rows) == 200
        assert abs(rows[:, 2]).max() == 8  # the episode reaches the speed limit
