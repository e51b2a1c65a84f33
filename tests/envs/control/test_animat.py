"""The animat's actions, collisions, return bound and task sampling."""

import math

import numpy as np
import pytest
from env_rollouts import make_random_policy, run_episode

from headstart import Animat, InputError, Tasks
from headstart.envs.control.animat import ACTION_DISPLACEMENTS, IS_NULL_ACTION
from headstart.envs.task_env import TaskEnv
from headstart.envs.tasks import sample_task_env

TASK_WITHOUT_WALLS = Animat(walls=0, layout=0, start=(5, 16), goal=(35, 16))


def test_animat_has_sixteen_null_actions():
    assert IS_NULL_ACTION.sum() == 16
    assert IS_NULL_ACTION[0b00010001]
    assert not IS_NULL_ACTION[0b00000011]
    assert np.linalg.norm(ACTION_DISPLACEMENTS, axis=1).max() == pytest.approx(1 / math.sin(math.pi / 8))


def test_animat_displacement_has_standard_normal_noise():
    env = TaskEnv(TASK_WITHOUT_WALLS)
    positions = np.array([run_episode(env, lambda _: 0b101, seed, 1)[0, :2] for seed in range(2000)])
    displacements = positions - (5.5, 16.5)
    np.testing.assert_allclose(displacements.mean(axis=0), [1, 1], atol=0.1)
    np.testing.assert_allclose(np.cov(displacements.T), np.eye(2), atol=0.1)


def test_animat_slides_along_walls_without_crossing():
    dynamics = TASK_WITHOUT_WALLS.create_dynamics()
    dynamics.passable[:, 8] = False  # the cells at x = 7
    rng = np.random.default_rng(0)
    dynamics.reset(rng)
    dynamics.apply_displacement(6.0, 3.0)
    assert (dynamics.x, dynamics.y) == pytest.approx((7, 19.5))
    for dx, dy in rng.normal(0, 8, (2000, 2)).round(1):  # rounding makes it hit corners exactly
        dynamics.apply_displacement(dx, dy)
        assert -1e-9 < dynamics.x < 7 + 1e-9
        assert -1e-9 < dynamics.y < 32 + 1e-9


@pytest.mark.parametrize("noise", [0, 1])
def test_animat_best_return_is_tight_upper_bound(noise):
    def select_action_toward_goal(position):
        return (ACTION_DISPLACEMENTS @ ((35.5, 16.5) - position)).argmax()

    task = TASK_WITHOUT_WALLS.replace({"noise": noise})
    env = TaskEnv(task)
    returns = [run_episode(env, select_action_toward_goal, seed)[:, 2].sum() for seed in range(100)]
    assert task.compute_best_return() - 4 < np.mean(returns) < task.compute_best_return()


def test_animat_tasks_have_distinct_layouts_and_reachable_goals():
    tasks_by_split = Tasks(n_source=2, n_heldout=4).sample_tasks(Animat(max_steps=20_000), 0)
    tasks = tasks_by_split["source"] + tasks_by_split["heldout"]
    assert len({task.env.get_grid_layout().passable.tobytes() for task in tasks}) == 6
    for task in tasks:
        env = TaskEnv(task.env)
        assert run_episode(env, make_random_policy(env), max_steps=20_000)[-1, 2] == 100


def test_animat_rejects_goal_outside_maze():
    with pytest.raises(InputError, match=r"env.goal=\[99, 0\] is outside the maze"):
        sample_task_env(Animat(layout=0, goal=(99, 0)), 0)
