"""`env=gymnasium`: any registered environment as a task family."""

import subprocess
import sys

import numpy as np
import pytest
from gymnasium_tasks import (
    create_random_task,
    parse_task,
)

from headstart import Gymnasium, InputError, Tasks
from headstart.base.errors import HeadstartError
from headstart.envs.task_env import TaskEnv


def test_tasks_vary_arguments_attributes_and_wrappers():
    env = parse_task("Pendulum-v1", wrappers=[{"name": "ClipReward", "kwargs": {"min_reward": -9}}])
    vary = {"kwargs": {"g": {"uniform": [9, 10]}}, "wrappers.0.kwargs.min_reward": {"choice": [-1e-3, -2e-3]}}
    heldout = {"moon": {"kwargs.g": {"uniform": [1, 2]}}, "heavy": {"attributes.m": {"each": [4, 5]}}}
    tasks = Tasks.parse({"n_source": 2, "n_heldout": 2, "vary": vary, "heldout": heldout}).sample_tasks(
        env, 0
    )
    for task in tasks["source"] + tasks["heldout"]:
        gymnasium_env = task.env.make()
        gymnasium_env.reset(seed=0)
        assert gymnasium_env.step(np.zeros(1))[1] == task.params["wrappers.0.kwargs.min_reward"]
        assert (gymnasium_env.unwrapped.g < 2) == (task.set_name == "moon")
    assert [task.env.make().unwrapped.m for task in tasks["heldout"]] == [1, 1, 4, 5]
    assert env.wrappers[0].kwargs == {"min_reward": -9}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"id": None}, "needs an id"),
        ({"id": "Taxi-v1"}, "Did you mean env.id=Taxi-v"),
        ({"id": "FrozenLak-v1"}, "Did you mean env.id=FrozenLake-v1"),
        ({"id": "not an id"}, "An id looks like"),
        ({"id": "no_such_module:Thing-v0"}, "--config-dir"),
        ({"attributes": {"lenght": 1}}, "Did you mean env.attributes.length"),
        ({"attributes": {"length": "long"}}, "should be a number"),
        ({"kwargs": {"length": 1}}, "not an argument of CartPole-v1"),
        ({"id": "FrozenLake-v1", "kwargs": {"map_name": "5x5"}}, "KeyError: '5x5'"),
        ({"wrappers": ["ClipRewad"]}, "Did you mean ClipReward"),
        ({"wrappers": ["FrameStackObservation"]}, "stack_size"),
        (
            {
                "id": "RandomObservationEnv-v0",
                "kwargs": create_random_task().kwargs,
                "attributes": {"fuel": 9},
            },
            "reset overwrites it",
        ),
        ({"id": "FaultyEnv-v0", "kwargs": {"fault": "old_api"}}, "terminated, truncated, info"),
        ({"id": "FaultyEnv-v0", "kwargs": {"fault": "outside"}}, "outside its space Discrete"),
        ({"id": "FaultyEnv-v0", "kwargs": {"fault": "nan"}}, "reward nan"),
    ],
)
def test_invalid_settings_are_rejected_before_training(settings, message):
    with pytest.raises(HeadstartError, match=message):
        Tasks().sample_tasks(parse_task("CartPole-v1", **settings), 0)


def test_varied_key_requires_section_prefix():
    with pytest.raises(InputError, match=r"kwargs\.length .* attributes\.length"):
        Tasks.parse({"vary": {"length": {"uniform": [1, 2]}}}).sample_tasks(parse_task("CartPole-v1"), 0)


def test_missing_simulator_error_names_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "mujoco", None)
    with pytest.raises(InputError, match="pip install mujoco"):
        parse_task("Walker2d-v5").get_spaces()


def test_limit_and_threshold_default_to_registration():
    assert (parse_task("CartPole-v1").max_steps, parse_task("CartPole-v1").get_threshold()) == (500, 475)
    assert (
        parse_task("CartPole-v1", max_steps=200).get_threshold() is None
    )  # the registered threshold would be unreachable
    assert parse_task("CliffWalking-v1").to_record()["max_steps"] is None


@pytest.mark.parametrize("wrappers", [[], ["RecordEpisodeStatistics"]])
def test_max_steps_overrides_registered_limit(wrappers):
    task_env = TaskEnv(parse_task("Pendulum-v1", max_steps=230, wrappers=wrappers))
    task_env.reset(seed=0)
    assert [task_env.step([0])[3] for _ in range(230)] == [False] * 229 + [True]


def test_time_limit_follows_varied_id():
    assert Gymnasium(id="CartPole-v1").with_params({"id": "MountainCar-v0"}).max_steps == 200


def test_atari_id_resolves_without_module_or_limit():
    pytest.importorskip("ale_py")
    assert Gymnasium(id="ALE/Pong-v5").to_record()["max_steps"] is None


def test_minigrid_needs_no_wrappers():
    env = parse_task("MiniGrid-Empty-5x5-v0")
    assert env.get_spaces().high.shape == (7 * 7 * 3 + 4,) and env.get_spaces().high.max() == 10
    assert "mission" in env.list_notes()[0]


def test_inputs_change_with_user_code(tmp_path):
    source = (
        "import gymnasium\nfrom gymnasium.envs.toy_text import FrozenLakeEnv\n"
        "class Pond(FrozenLakeEnv): depth = {}\ngymnasium.register('Pond-v0', Pond)"
    )

    def describe_inputs(depth):
        (tmp_path / "pond.py").write_text(source.format(depth))
        code = "import headstart; print(headstart.Gymnasium(id='pond:Pond-v0').describe_inputs())"
        return subprocess.check_output([sys.executable, "-Bc", code], cwd=tmp_path)

    assert describe_inputs(1) == describe_inputs(1) != describe_inputs(2)
