"""Reading and validating the action masks of Gymnasium environments, and passing them on."""

import gymnasium
import numpy as np
import pytest
from gymnasium_tasks import create_task, parse_task, run_lifetime, sample_task_pair
from masked_tasks import MaskedCorridor, create_masked_task

from headstart import InputError, Prior
from headstart.envs.action_masks import ActionMaskReader
from headstart.envs.behavior import TaskBehavior
from headstart.envs.task_env import TaskEnv
from headstart.priors.skills.macros import MacroSet


@pytest.mark.parametrize("source", ["method", "info", "observation"])
def test_mask_is_read_through_wrappers_and_followed_by_probes(source):
    task = create_masked_task(source, wrappers=["RecordEpisodeStatistics"])
    assert "action mask" in task.list_notes()[0]
    sample_task_pair(task)
    assert not TaskBehavior(task).is_same_task(TaskBehavior(task.with_params({"kwargs.wait_reward": -2.0})))
    run_lifetime(task, 5)
    env = TaskEnv(task)
    assert env.reset(seed=0)[1]["action_mask"].tolist() == [1, 0, 1]
    assert env.step(0)[4]["action_mask"].tolist() == env.action_masks().tolist() == [0, 1, 1]
    with pytest.raises(InputError, match=r"\[0 1 1\] forbids the action 0"):
        env.step(0)


def test_taxi_mask_is_followed_only_on_request():
    task = parse_task("Taxi-v4")
    assert not task.get_spaces().has_action_mask
    assert task.get_model() is not None
    assert not hasattr(TaskEnv(task), "action_masks")
    masked_task = parse_task("Taxi-v4", action_masks=True)
    assert masked_task.get_spaces().has_action_mask
    assert masked_task.get_model() is None


@pytest.mark.parametrize(
    ("env_id", "action_masks", "message"),
    [
        ("MaskedCorridor-v0", False, "illegal action"),
        ("FrozenLake-v1", True, "has no action_masks"),
        ("Pendulum-v1", True, "needs discrete actions"),
    ],
)
def test_action_masks_setting_overrides_detection(env_id, action_masks, message):
    with pytest.raises(InputError, match=message):
        parse_task(env_id, action_masks=action_masks).get_spaces()


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ([1, 1], r"\[1, 1\] as action_masks\(\), which does not have the shape \(3,\)"),
        (None, "None as action_masks"),
        ([0, 0, 0], r"\[0, 0, 0\] .* allows no action"),
        ([0, -np.inf, 0], "values other than 0 and 1"),
    ],
)
def test_invalid_mask_is_reported_with_its_value(value, message):
    class InvalidMaskEnv(MaskedCorridor):
        def get_mask(self):
            return value

    with pytest.raises(InputError, match=message):
        create_task(InvalidMaskEnv).get_spaces()


def test_mask_that_reset_omits_is_an_error():
    class LateMaskEnv(MaskedCorridor):
        def step(self, action):
            return 0, 0.0, False, False, {"action_mask": [1, 1, 1]}

    with pytest.raises(InputError, match="not from every reset"):
        create_task(LateMaskEnv, kwargs={"source": "none"}).get_spaces()


@pytest.mark.parametrize("value", [[0, 1, 1, 0, 1], (np.array([0, 1]), np.array([1, 0, 1]))])
def test_multi_discrete_mask_allows_the_product_of_its_dimensions(value):
    env = MaskedCorridor("info")
    env.action_space = gymnasium.spaces.MultiDiscrete([2, 3])
    info = {"action_mask": value}
    action_mask = np.ones(6, bool)
    ActionMaskReader(env, "Env", 6, 0, info, False).update_mask(action_mask, 0, info, False)
    assert action_mask.tolist() == [0, 0, 0, 1, 0, 1]


@pytest.mark.parametrize("source", ["method", "info", "observation"])
def test_skill_wrapper_follows_and_extends_the_mask(source):
    actions = create_masked_task().get_spaces().actions
    env = Prior(actions, skills=MacroSet(macros=((0, 1, 1), (1, 0)))).wrap(MaskedCorridor(source))
    assert env.reset(seed=0)[1]["action_mask"].tolist() == [1, 0, 1, 1, 0]
    assert env.step(3)[4]["steps"] == 2
    for seed in range(10):
        env.reset(seed=seed)
        assert env.step(1)[4]["steps"] == 1
