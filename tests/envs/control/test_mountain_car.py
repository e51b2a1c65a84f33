"""The mountain car's dynamics and its solvability check."""

import gymnasium
import numpy as np
import pytest
from env_rollouts import run_episode, select_pumping_throttle

from headstart import MountainCar, Tasks
from headstart.envs.task_env import TaskEnv


def test_mountain_car_defaults_match_gymnasium():
    rows = run_episode(TaskEnv(MountainCar()), select_pumping_throttle)
    expected = run_episode(gymnasium.make("MountainCarContinuous-v0"), select_pumping_throttle)
    np.testing.assert_allclose(rows[:, [0, 1, 3]], expected[:, [0, 1, 3]], atol=1e-5)
    assert rows[:, 0].min() == pytest.approx(-1.2)  # the episode includes a collision with the left boundary
    assert rows[:, 2].tolist() == [-1] * (len(rows) - 1) + [100]


def test_sampled_mountain_cars_are_solvable():
    def is_solved(task):
        return run_episode(TaskEnv(task), select_pumping_throttle)[-1, -1]

    tasks = Tasks.parse({"n_heldout": 8, "vary": {"right_speed": {"uniform": [0.005, 0.04]}}})
    assert not is_solved(MountainCar(right_speed=0.01))
    assert all(is_solved(task.env) for task in tasks.sample_tasks(MountainCar(), 0)["heldout"])
