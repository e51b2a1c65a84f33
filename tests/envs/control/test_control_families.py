"""Properties that all the control families share."""

import sys

import gymnasium
import numpy as np
import pytest
from env_rollouts import make_random_policy, run_episode, select_pumping_throttle
from gymnasium.utils.env_checker import check_env

from headstart import Animat, Ant, Hopper, InputError, LunarLander, MountainCar, Pendulum
from headstart.envs.task_env import TaskEnv
from headstart.envs.tasks import sample_task_env

FAMILIES = [Animat, MountainCar, Pendulum, LunarLander, Hopper, Ant]
OVERRIDES_BY_TASK = {
    Animat(layout=0, start=(1, 1), goal=(20, 16)): {
        "width": 30,
        "height": 20,
        "walls": 0.02,
        "layout": 1,
        "start": (2, 1),
        "goal": (10, 10),
        "goal_radius": 6,
        "push": 1.1,
        "noise": 0.5,
    },
    MountainCar(): {"goal": 0.3, "left_speed": 0.04, "right_speed": 0.04, "power": 0.002},
    Pendulum(): {"gravity": 9, "mass": 1.1, "length": 1.1},
    LunarLander(): {"pad_x": 2, "pad_height": 2, "pad_width": 2, "terrain": 5, "thrust": 1.2},
    Hopper(): dict.fromkeys(["torso", "thigh", "shin", "foot", "girth"], 1.2),
    Ant(): dict.fromkeys(["torso", "thigh", "shin"], 1.2),
}


def run_random_episode(env, seed, max_steps):
    return run_episode(env, make_random_policy(env), seed, max_steps)


@pytest.mark.filterwarnings("ignore:.*infinity", "ignore:.*symmetric and normalized")
@pytest.mark.parametrize("family", FAMILIES)
def test_control_env_passes_gymnasium_checks_and_renders(family):
    env = gymnasium.make(f"headstart/{family.__name__}-v0", render_mode="rgb_array").unwrapped
    check_env(env)
    env.reset(seed=0)
    initial_frame = env.render()
    run_random_episode(env, 0, 30)
    assert initial_frame.dtype == np.uint8
    assert (initial_frame != env.render()).any()


@pytest.mark.parametrize("family", FAMILIES)
def test_episode_is_independent_of_previous_episodes(family):
    used_env, new_env = (TaskEnv(sample_task_env(family(), 0)) for _ in range(2))
    run_random_episode(used_env, 1, 150)
    np.testing.assert_array_equal(run_random_episode(used_env, 0, 150), run_random_episode(new_env, 0, 150))


@pytest.mark.parametrize("base_task", OVERRIDES_BY_TASK, ids=lambda task: task.name)
def test_each_parameter_changes_trajectory(base_task):
    def collect_trajectories(task):
        env = TaskEnv(task)
        policy = select_pumping_throttle if task.name == "mountain_car" else make_random_policy(env)
        max_steps = 2000 if task.name == "animat" else 150
        return np.vstack([run_episode(env, policy, seed, max_steps) for seed in range(3)]).tolist()

    overrides = OVERRIDES_BY_TASK[base_task]
    assert overrides.keys() == type(base_task).model_fields.keys() - {"name", "max_steps"}
    base_trajectories = collect_trajectories(base_task)
    for key, value in overrides.items():
        assert collect_trajectories(base_task.replace({key: value})) != base_trajectories, key


@pytest.mark.parametrize(
    ("task", "env_id", "kwargs"),
    [
        (LunarLander(), "LunarLander-v3", {}),
        (Hopper(), "Hopper-v5", {}),
        (Ant(), "Ant-v5", {"include_cfrc_ext_in_observation": False}),
    ],
)
def test_default_parameters_match_gymnasium(task, env_id, kwargs):
    env = task.make()
    reference_env = gymnasium.make(env_id, **kwargs)
    for seed in range(3):
        expected = run_random_episode(reference_env, seed, 200)
        np.testing.assert_allclose(run_random_episode(env, seed, 200), expected, atol=1e-6)


@pytest.mark.parametrize(("family", "module"), [(LunarLander, "Box2D"), (Hopper, "mujoco"), (Ant, "mujoco")])
def test_missing_simulator_error_gives_install_command(monkeypatch, family, module):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(InputError, match=f"needs {module}.*pip install .*{module.lower()}"):
        family().make()
