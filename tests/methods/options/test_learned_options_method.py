"""Option learning on synthetic demonstrations whose generating options are known."""

import numpy as np
import pytest

import headstart as hs
from headstart.demonstrations.datasets import Dataset
from headstart.envs.tabular.grid_layout import DIRECTIONS
from headstart.methods.options.objective import DemonstrationBatch
from headstart.methods.options.training import OptionTrainingState, add_options

OPEN_GRID = {"name": "gridworld", "size": 16, "walls": 0, "slip": 0}
SMOKE_SETTINGS = {"budget": "smoke", "baseline": False}
METHOD_SETTINGS = {"name": "options", "fit_weight": 1, "learning_rate": 0.01}


def generate_two_option_episodes(episode_count=60):
    """Return episodes that move right and then down, or down and then right, to the cell (12, 12)."""
    rng = np.random.default_rng(0)
    episodes = []
    for _ in range(episode_count):
        start = rng.integers(0, 6, 2)
        first_action = rng.integers(2)
        second_action = 1 - first_action
        actions = [first_action] * (12 - start[first_action]) + [second_action] * (12 - start[second_action])
        states = np.vstack([start, start + DIRECTIONS[actions].cumsum(axis=0)])
        episodes.append((states, np.array(actions)))
    return episodes


def test_learned_options_recover_discrete_options():
    method = METHOD_SETTINGS | {"epochs": 200, "max_options": 2}
    run = hs.compare(env=OPEN_GRID, method=method, demos=generate_two_option_episodes(), **SMOKE_SETTINGS)
    spaces = run.make_env().spaces
    options = run.prior.skills.build(spaces)
    positions = spaces.state_features
    is_interior = ((positions > 4) & (positions < 11)).all(axis=1)
    is_demonstrated = is_interior & (positions.min(axis=1) < 6)
    mean_policies = options.policies[is_demonstrated].mean(axis=0)
    assert sorted(mean_policies.argmax(axis=1)) == [0, 1]
    assert mean_policies.max(axis=1).min() > 0.9
    assert options.termination_probabilities[is_demonstrated].mean() < 0.1
    assert run.prior.details["terminations"] < 2.5  # in 19 steps


def test_learned_options_recover_continuous_options():
    rng = np.random.default_rng(0)
    episodes = [
        (rng.uniform(-0.1, 0.1, (41, 4)), np.repeat(rng.permutation([-0.7, 0.7]), 20)[:, None])
        for _ in range(20)
    ]
    method = METHOD_SETTINGS | {"epochs": 150, "max_options": 4, "threshold": 0.1}
    run = hs.compare(env="cartpole_continuous", method=method, demos=episodes, **SMOKE_SETTINGS)
    options = run.prior.skills.build(run.make_env().spaces).to_tables(np.zeros((1, 4), np.float32))
    assert sorted(options.policies[0, :, 0]) == pytest.approx([-0.7, 0.7], abs=0.1)
    assert len(run.prior.details["curves"]["objective"]) == 3  # a third option was trained and rejected


def test_add_options_resumes_with_the_same_result():
    spaces = hs.Gridworld(size=16, walls=0, layout=0).get_spaces()
    method = hs.LearnedOptions(epochs=20, threshold=0)
    transitions = Dataset.from_episodes(generate_two_option_episodes(8)).to_transitions([spaces])
    batch = DemonstrationBatch.from_episodes(transitions, spaces.actions, np.array([[8, 8], [4, 4]]))
    uninterrupted_state = OptionTrainingState()
    add_options(method, batch, spaces, uninterrupted_state, np.random.default_rng(0).spawn(3))
    resumed_state = OptionTrainingState()
    for max_options in (1, 3):
        add_options(method, batch, spaces, resumed_state, np.random.default_rng(0).spawn(3)[:max_options])
    assert len(uninterrupted_state.weights) > 1
    assert np.array_equal(uninterrupted_state.weights, resumed_state.weights)
