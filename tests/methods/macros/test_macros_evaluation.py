import itertools

import numpy as np
import pytest

import headstart as hs
from headstart.envs.tabular.model import TabularModel
from headstart.methods.macros.evaluation import TabularEvaluator


def sample_mdp(rng, state_count=5, action_count=3):
    """Return the transition probabilities [state, action, next state], and the model."""
    probabilities = rng.dirichlet(np.ones(state_count), (state_count, action_count))
    rewards = rng.normal(0, 5, (state_count, action_count))
    offsets = np.arange(0, probabilities.size + 1, state_count)
    successors = np.tile(np.arange(state_count), state_count * action_count)
    terminal = np.arange(state_count) == state_count - 1
    start = np.eye(state_count)[0]
    return probabilities, TabularModel(offsets, successors, probabilities.ravel(), rewards, terminal, start)


def compute_macro_value(probabilities, model, state_values, gamma, start_state, macro):
    """Return Q(start_state, macro) by enumerating every path."""
    expectation = 0.0
    for path in itertools.product(range(len(state_values)), repeat=len(macro)):
        probability = 1.0
        value = 0.0
        is_terminated = False
        for k, (state, action, next_state) in enumerate(zip((start_state, *path), macro, path, strict=False)):
            probability *= probabilities[state, action, next_state]
            if not is_terminated:
                value += gamma**k * model.rewards[state, action]
            is_terminated |= model.terminal[next_state]
        if not is_terminated:
            value += gamma ** len(macro) * state_values[path[-1]]
        expectation += probability * value
    return expectation


@pytest.mark.parametrize("seed", range(3))
def test_tabular_utilities_match_enumeration(seed):
    rng = np.random.default_rng(seed)
    probabilities, model = sample_mdp(rng)
    q_values = model.compute_optimal_q_values(0.9)
    state_values = q_values.max(axis=1)
    macros = [tuple(rng.integers(3, size=length).tolist()) for length in (1, 2, 2, 3, 3, 4)]
    expected = np.array(
        [
            [compute_macro_value(probabilities, model, state_values, 0.9, state, macro) for macro in macros]
            for state in range(4)
        ]
    )
    for visited_states in ([0], [1], [2], [3], [0, 2, 2, 3]):
        evaluator = TabularEvaluator(model, q_values, 0.9, np.array(visited_states), np.eye(5))
        utilities = evaluator.compute_utilities(macros, rng)
        assert utilities == pytest.approx(expected[visited_states].mean(axis=0), abs=1e-9)


def test_tabular_displacements_follow_slip_probability():
    env = hs.Gridworld(size=21, walls=0, layout=0, start=(10, 10), goal=(0, 0), slip=0.2)
    visited_states = np.array([env.create_dynamics().start])
    state_features = env.get_spaces().state_features
    evaluator = TabularEvaluator(env.get_model(), np.zeros((441, 4)), 1, visited_states, state_features)
    displacements = evaluator.sample_displacements([(0, 0, 3), (2,)], 20_000, np.random.default_rng(0))
    assert displacements.mean(axis=1).ravel() == pytest.approx([1.6, -0.8, -0.8, 0], abs=0.02)
    assert (displacements[1] == (-1, 0)).all(axis=1).mean() == pytest.approx(0.85, abs=0.01)
