"""Gymnasium's spaces as state indices, features, action indices and controls."""

import numpy as np
import pytest
from gymnasium import spaces
from gymnasium_tasks import (
    SMOKE_SETTINGS,
    SPACES,
    ConstantRewardEnv,
    collect_rewards,
    create_random_task,
    create_task,
)

import headstart
from headstart import Gymnasium, InputError, Tasks
from headstart.config.resolve import resolve_config
from headstart.envs.task_env import TaskEnv
from headstart.networks.conv import build_conv_module

DISCRETE_SIZES = {"offset": 3, "multi": 6, "binary": 8, "tuple": 6, "dict": 18}


@pytest.mark.parametrize("name", [*DISCRETE_SIZES, "many"])
def test_discrete_observations_map_to_unique_indices_and_features(name):
    task_env = TaskEnv(create_random_task(observation_kind=name))
    table = task_env.spaces.state_features
    assert len(table) == len(np.unique(table, axis=0)) == DISCRETE_SIZES.get(name, 5000)
    task_env.reset(seed=0)
    pairs = {(task_env.step(0)[0], str(task_env.dynamics.env.observation)) for _ in range(300)}
    assert len(pairs) == len({index for index, _ in pairs}) == len({observation for _, observation in pairs})
    assert name == "many" or {index for index, _ in pairs} == set(range(len(table)))


@pytest.mark.parametrize("name", ["matrix", "boxes", "mixed", "image"])
def test_continuous_observations_map_to_features(name):
    task_env = TaskEnv(create_random_task(observation_kind=name))
    features, _ = task_env.reset(seed=0)
    expected = spaces.flatten(SPACES[name], task_env.dynamics.env.observation)
    np.testing.assert_allclose(features.ravel(), expected, rtol=1e-6)
    assert task_env.spaces.states == 0
    assert features in (SPACES["image"] if name == "image" else task_env.observation_space)


@pytest.mark.parametrize("name", DISCRETE_SIZES)
def test_action_indices_cover_discrete_space(name):
    task_env = TaskEnv(create_random_task(action_kind=name))
    task_env.reset(seed=0)
    actions = set()
    for action in range(task_env.action_space.n):
        task_env.step(action)
        actions.add(str(task_env.dynamics.env.action))
    assert len(actions) == task_env.action_space.n == DISCRETE_SIZES[name]


@pytest.mark.parametrize(("name", "expected"), [("matrix", [2, -1, 0.5, 2]), ("boxes", [1, -1, 0.5])])
def test_controls_are_clipped_and_reshaped(name, expected):
    task_env = TaskEnv(create_random_task(action_kind=name))
    task_env.reset(seed=0)
    task_env.step([9, -9, 0.5, 9][: len(expected)])
    assert spaces.flatten(SPACES[name], task_env.dynamics.env.action).tolist() == expected


def test_actions_are_copied_before_step():
    class MutatingEnv(ConstantRewardEnv):
        action_space = spaces.Dict(move=spaces.MultiDiscrete([2]))

        def get_reward(self, action):
            action["move"] += 1
            return action["move"]

    assert collect_rewards(create_task(MutatingEnv)) == [1] * 5


@pytest.mark.parametrize(
    ("role", "name", "message"),
    [
        ("observation_kind", "text", "observation space Text"),
        ("observation_kind", "sequence", "observation space Sequence"),
        ("action_kind", "mixed", "action space Tuple"),
        ("action_kind", "many", r"action space Discrete\(5000\)"),
        ("action_kind", "unbounded", r"action space Box\(-inf"),
    ],
)
def test_unsupported_space_is_rejected_by_name(role, name, message):
    with pytest.raises(InputError, match=message):
        Tasks().sample_tasks(create_random_task(**{role: name}), 0)


@pytest.mark.parametrize(
    "space",
    [
        spaces.Box(0, 255, (24, 28), np.uint8),
        spaces.Box(0, 255, (2, 24, 28, 3), np.uint8),
        spaces.Box(0, 1, (3, 24, 28)),
        spaces.Dict(angle=spaces.Discrete(3), camera=spaces.Box(0, 255, (24, 28, 3), np.uint8)),
    ],
    ids=str,
)
def test_conv_reads_common_image_layouts(space):
    import torch

    class ImageEnv(ConstantRewardEnv):
        observation_space = space

        def get_observation(self):
            return space.sample()

    task = create_task(ImageEnv)
    module = build_conv_module(task.get_spaces(), (2,), (), 1, 1.0, np.random.default_rng(0))
    assert module.input_shape[1:] == (24, 28)
    rows = torch.rand(4, task.get_spaces().low.size, requires_grad=True)
    module(rows).sum().backward()
    assert (rows.grad.abs().sum(axis=0) > 0).float().mean() > 0.9
    assert resolve_config({"env": task}).learner.approximator == "conv"
    assert resolve_config({"env": task, "learner.approximator": "mlp"}).learner.approximator == "mlp"
    assert Gymnasium.suggest_settings({"id": "CartPole-v1"}) == {}


def test_macros_accept_varied_observation_sizes():
    class VariableSizeEnv(ConstantRewardEnv):
        def __init__(self, length=3):
            self.observation_space = spaces.Box(0, 1, (length,))

        def get_observation(self):
            return self.observation_space.sample()

    tasks = {"vary": {"kwargs.length": {"integers": [2, 40]}}}
    settings = SMOKE_SETTINGS | {"method.transitions": 100, "method.samples": 20}
    run = headstart.compare(
        env=create_task(VariableSizeEnv), tasks=tasks, method="macros", baseline=False, **settings
    )
    assert len({task["params"]["kwargs.length"] for task in run.tasks if task["split"] == "source"}) == 2
    assert run.prior.details["candidates"] > 0
