"""Hyperparameters that depend on the fraction of the budget that is spent."""

import numpy as np
import pytest
from neural_lifetimes import Corridor

import headstart as hs
from headstart.base.errors import InputError
from headstart.execution.lifetime import Lifetime, run_loop

ENV = Corridor(has_terminal_state=False, max_steps=10)
BUDGETS = pytest.mark.parametrize(
    ("budget", "expected_progress"), [(hs.Budget(steps=100), 0.24), (hs.Budget(episodes=10), 0.2)]
)


def run_agent(learner, budget, env=ENV):
    lifetime = Lifetime.create(
        env, learner, hs.Prior(env.get_spaces().actions), budget, np.random.default_rng(0)
    )
    run_loop.__wrapped__(lifetime, 24, 10)
    return lifetime.agent


def test_linear_prefix_sets_value_and_schedule():
    learner = hs.PPO(learning_rate="lin_2.5e-4", clip_range="lin_0.1")
    schedules = {"learning_rate_schedule": "linear", "clip_range_schedule": "linear"}
    assert learner == hs.PPO(learning_rate=2.5e-4, clip_range=0.1, **schedules)


@pytest.mark.parametrize("values", [{"learning_rate": "lin_-1"}, {"gamma": "lin_0.9"}])
def test_linear_prefix_rejects_invalid_value_or_key(values):
    with pytest.raises(InputError, match="is not valid"):
        hs.PPO.parse(values)


@BUDGETS
def test_ppo_schedules_follow_budget(budget, expected_progress):
    learner = hs.PPO(learning_rate="lin_0.001", clip_range="lin_0.2", n_steps=8, net_arch=(4,))
    agent = run_agent(learner, budget)
    factors = [agent.policy.learning_rate_factor, agent.value.learning_rate_factor]
    assert [*factors, agent.update_config.clip_range_factor] == pytest.approx([1 - expected_progress] * 3)


@BUDGETS
def test_exploration_fraction_follows_budget(budget, expected_progress):
    agent = run_agent(hs.DQN(exploration_fraction=0.5, epsilon=0.2), budget)
    assert agent.epsilon == pytest.approx(1 - 0.8 * expected_progress / 0.5)


def test_linear_learning_rate_scales_first_adam_step():
    learner = hs.DQN(learning_rate="lin_0.01", learning_starts=23, train_freq=1, net_arch=())
    initial_values = run_agent(learner.replace({"learning_starts": 99}), hs.Budget(steps=32)).q_network.values
    values = run_agent(learner, hs.Budget(steps=32)).q_network.values
    assert np.abs(values - initial_values).max() == pytest.approx(0.01 * (1 - 24 / 32), rel=1e-3)


def test_negative_gradient_steps_equal_train_freq():
    agent = run_agent(hs.DQN(gradient_steps=-1, train_freq=6, learning_starts=0), hs.Budget(steps=100))
    assert agent.q_network.update_count == 24


def test_rl_zoo_synonym_error_names_key():
    with pytest.raises(InputError, match=r"exploration_final_eps is learner\.epsilon"):
        hs.DQN.parse({"exploration_final_eps": 0.1}, "learner")
