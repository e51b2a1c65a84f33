"""The loop's API: budgets, hooks, the learning reward and action masks."""

import dataclasses
from typing import ClassVar

import numpy as np
import pytest

import headstart as hs
from headstart.base.budget import UNLIMITED, Budget
from headstart.envs.tasks import sample_task_env
from headstart.execution.lifetime import Lifetime
from headstart.jit import can_compile, part
from headstart.learners.random_agent import RandomLearner
from headstart.priors.base import RewardTransform

CHAIN = sample_task_env(hs.Chain(), 0)
NO_PRIOR = hs.Prior(CHAIN.get_spaces().actions)


@part
class ThreeStepDynamics:
    """Each episode has three steps, with a scored reward of 1 and a learning reward of 10."""

    action_mask: np.ndarray
    state: int = 0

    def reset(self, rng):
        self.state = 0
        self.action_mask[0] = True
        self.action_mask[1] = False

    def step(self, step, rng):
        self.state += 1
        self.action_mask[0] = self.state != 1
        self.action_mask[1] = self.state == 1
        step.reward = 1.0
        step.set_learning_reward(10.0)
        step.terminated = self.state == 3

    def observe(self, features):
        features[0] = self.state


@part
class CountingAgent:
    epsilon: float = 1.0
    reward_sum: float = 0.0
    start_count: int = 0

    def on_episode_start(self, step):
        self.start_count += 1

    def choose(self, step, repertoire, rng):
        return 0

    def learn(self, step, repertoire, rng):
        self.reward_sum += step.reward


class CountingLearner(RandomLearner):
    def build(self, spaces, repertoire, prior, rng):
        return CountingAgent()


class DoubledReward(RewardTransform):
    kind: ClassVar[str] = "doubled_reward"

    def build(self, spaces, gamma):
        return self

    def transform_reward(self, step):
        return 2 * step.reward


def create_lifetime(budget, prior=NO_PRIOR, recorder_capacity=0):
    lifetime = Lifetime.create(
        CHAIN, CountingLearner(), prior, budget, np.random.default_rng(0), recorder_capacity=recorder_capacity
    )
    lifetime.switch_task(ThreeStepDynamics(np.ones(2, bool)), max_steps=100)
    return lifetime


@pytest.mark.parametrize("components, expected_reward", [([], 10), ([DoubledReward()], 20)])
def test_learning_reward_is_learned_but_not_scored_or_recorded(components, expected_reward):
    lifetime = create_lifetime(2, hs.Prior(NO_PRIOR.actions, components=components), recorder_capacity=10)
    lifetime.run_steps(100, UNLIMITED)
    assert lifetime.agent.reward_sum == 6 * expected_reward
    assert lifetime.returns.tolist() == [3, 3]
    assert lifetime.recorder.flush_transitions().reward.tolist() == [1] * 6


def test_step_budget_grows_the_log_and_marks_the_last_episode_incomplete():
    lifetime = create_lifetime(Budget(steps=3 * 5000 + 2))
    assert can_compile(lifetime)
    lifetime.run_steps(UNLIMITED, UNLIMITED)
    log = lifetime.get_episode_log()
    assert lifetime.is_finished
    assert log["steps"].tolist() == log["returns"].tolist() == log["decisions"].tolist() == [3] * 5000 + [2]
    assert log["complete"].tolist() == [True] * 5000 + [False]


def test_step_budget_that_ends_with_an_episode_adds_no_empty_episode():
    lifetime = create_lifetime(Budget(steps=6))
    lifetime.run_steps(UNLIMITED, UNLIMITED)
    assert lifetime.get_episode_log()["complete"].tolist() == [True, True]


def test_large_step_budget_allocates_a_small_log():
    assert len(create_lifetime(Budget(steps=10**12)).returns) <= 1024


def test_start_episode_calls_the_hook_once_per_episode():
    lifetime = create_lifetime(4)
    lifetime.start_episode()
    lifetime.start_episode()
    assert lifetime.agent.start_count == 1
    lifetime.run_steps(100, UNLIMITED)
    assert lifetime.agent.start_count == 4


def test_switch_task_raises_during_an_episode():
    lifetime = create_lifetime(4)
    lifetime.run_steps(1, UNLIMITED)
    with pytest.raises(RuntimeError, match="during episode 0"):
        lifetime.switch_task(CHAIN.create_dynamics(), 10)


@pytest.mark.parametrize("explorer", [None, hs.Weighted(probabilities=(1, 0))])
def test_explorer_takes_only_actions_that_the_mask_allows(explorer):
    lifetime = create_lifetime(20, dataclasses.replace(NO_PRIOR, explorer=explorer), recorder_capacity=60)
    lifetime.run_steps(60, UNLIMITED)
    assert lifetime.recorder.flush_transitions().action.tolist() == [0, 1, 0] * 20
