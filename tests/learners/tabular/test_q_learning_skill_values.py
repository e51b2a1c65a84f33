"""The values that each update rule converges to, for options and for macros that stop when stuck."""

import numpy as np
import pytest

import headstart as hs
from headstart.envs.tasks import sample_task_env
from headstart.execution.lifetime import Lifetime, run_loop

GAMMA = 0.8


def learn_q_values(env, prior, **settings):
    learner = hs.QLearning(gamma=GAMMA, epsilon=1, step_size=0.003, initial_value=-3, **settings)
    lifetime = Lifetime.create(env, learner, prior, 10**6, np.random.default_rng(0))
    run_loop(lifetime, 8_000_000, 10**6)
    return lifetime.agent.values


def compute_macro_values(model, macro, stops_when_stuck):
    """Return the exact Q(s, macro) of each nonterminal state."""
    probabilities = model.build_transition_matrix().toarray().reshape(*model.rewards.shape, -1)
    state_values = model.compute_optimal_q_values(GAMMA).max(axis=1) * ~model.terminal
    is_stopped = np.eye(len(probabilities)) * stops_when_stuck
    suffix_values = state_values
    for action in reversed(macro):
        next_values = np.where(is_stopped, state_values, suffix_values * ~model.terminal)
        suffix_values = model.rewards[:, action] + GAMMA * (probabilities[:, action] * next_values).sum(
            axis=1
        )
    return suffix_values[~model.terminal]


@pytest.mark.parametrize(
    ("rule", "slip"), [("executed", 0.2), ("windows", 0.2), ("suffixes", 0.2), ("matches", 0)]
)
def test_macro_updates_converge_when_macros_stop_when_stuck(rule, slip):
    env = sample_task_env(hs.Gridworld(size=5, walls=0.1, slip=slip, layout=0, goal_reward=1), 0)
    macros = ((0, 0), (0, 0, 0, 0), (1, 0, 0))
    prior = hs.Prior(env.get_spaces().actions, hs.MacroSet(macros=macros, stops_when_stuck=True))
    model = env.get_model()
    q_values = learn_q_values(env, prior, macro_updates=rule)[~model.terminal]
    for choice, macro in enumerate(macros, 4):
        assert np.abs(q_values[:, choice] - compute_macro_values(model, macro, True)).max() < 0.15
    differences = compute_macro_values(model, macros[1], True) - compute_macro_values(model, macros[1], False)
    assert np.abs(differences).max() > 0.5


def test_option_window_updates_match_expected_updates():
    env = sample_task_env(hs.Gridworld(size=5, walls=0, layout=0, goal_reward=1), 0)
    method = {"name": "random_options", "termination_increment": 0}
    prior = hs.compare(env="gridworld", method=method, budget="smoke").prior
    expected = learn_q_values(env, prior, option_updates="expected")
    q_values = learn_q_values(env, prior, option_updates="windows")
    assert np.abs(q_values - expected).max() < 0.2 < np.ptp(expected[:, 4:])
