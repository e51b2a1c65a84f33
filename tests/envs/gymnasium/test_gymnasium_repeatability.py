"""Environments that draw random numbers outside `reset(seed=...)`."""

import os
import random

import numpy as np
import pytest
from gymnasium_tasks import ConstantRewardEnv, collect_rewards, create_task, sample_task_pair

from headstart import Gymnasium, InputError
from headstart.envs.tasks import sample_example_env, sample_task_env

RANDOM_SOURCES = {
    "np_random": lambda env: env.np_random.random(),
    "default_rng": lambda env: np.random.default_rng().random(),
    "RandomState": lambda env: np.random.RandomState().random(),
    "numpy_global": lambda env: np.random.random(),
    "python_global": lambda env: random.random(),
    "Random": lambda env: random.Random().random(),
}


@pytest.mark.parametrize("source", RANDOM_SOURCES)
def test_random_constructor_gives_one_task_per_seed(source):
    class RandomConstructorEnv(ConstantRewardEnv):
        def __init__(self):
            self.fixed_reward = RANDOM_SOURCES[source](self)

        def get_reward(self, action):
            return self.fixed_reward

    first, second = sample_task_pair(create_task(RandomConstructorEnv))
    assert list(first.params) == ["construction_seed"]
    assert collect_rewards(first.env) == collect_rewards(first.env, 1) != collect_rewards(second.env)


def test_task_sampled_by_first_reset_is_fixed():
    class LazyInitEnv(ConstantRewardEnv):
        fixed_reward = None

        def get_observation(self):
            self.fixed_reward = self.fixed_reward or self.np_random.random()
            return 0

        def get_reward(self, action):
            return self.fixed_reward

    first, second = sample_task_pair(create_task(LazyInitEnv))
    assert collect_rewards(first.env) == collect_rewards(first.env, 1) != collect_rewards(second.env)


def test_random_frozen_lake_gives_one_map_per_task():
    first, second = sample_task_pair(Gymnasium(id="FrozenLake-v1", kwargs={"map_name": None}))
    assert first.env.make().desc.tolist() == first.env.make().desc.tolist() != second.env.make().desc.tolist()


@pytest.mark.parametrize("source", ["np_random", "numpy_global", "python_global", "attribute"])
def test_step_noise_follows_episode_seed(source):
    class NoisyEnv(ConstantRewardEnv):
        def __init__(self):
            self.rng = np.random.default_rng()

        def reset(self, *, seed=None, options=None):
            self.time = 0
            return 0, {}

        def get_reward(self, action):
            return self.rng.random() if source == "attribute" else RANDOM_SOURCES[source](self)

    task = sample_task_pair(create_task(NoisyEnv))[0]
    assert task.params == {}
    state = random.getstate()
    assert collect_rewards(task.env) == collect_rewards(task.env) != collect_rewards(task.env, 1)
    assert random.getstate() == state


def test_unrepeatable_constructor_is_rejected():
    class UnrepeatableEnv(ConstantRewardEnv):
        def __init__(self):
            self.fixed_reward = int.from_bytes(os.urandom(4))

        def get_reward(self, action):
            return self.fixed_reward

    with pytest.raises(InputError, match=r"These differ: UnrepeatableEnv\.fixed_reward"):
        sample_task_pair(create_task(UnrepeatableEnv))


def test_sample_example_env_creates_only_the_trial_instance():
    instances = []

    class RecordedEnv(ConstantRewardEnv):
        def __init__(self):
            instances.append(self)

    task = create_task(RecordedEnv)
    assert sample_example_env(task).get_default_learner() == "q_learning"
    assert len(instances) == 1
    sample_task_env(task, 0)
    assert len(instances) > 1
