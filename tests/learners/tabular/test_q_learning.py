"""Tabular Q-learning with macros, options and explorers."""

import dataclasses

import numpy as np
import pytest
from tabular_lifetimes import build_dense_transitions, create_lifetime, estimate_converged_values

import headstart as hs
from headstart.execution.checkpoint import capture_state, restore_state
from headstart.execution.lifetime import run_loop
from headstart.priors.exploration.explorers import EzGreedyExplorer
from headstart.priors.skills.options import EdgeOptions

MACROS = ((0, 0), (0, 0, 0), (1, 1), (0, 1, 0), (1, 0), (0, 0, 1, 1))
GRID = hs.Gridworld(size=5, walls=0, layout=0, start=(0, 0), goal=(3, 2), goal_reward=10, max_steps=50)
PRIOR_COMPONENTS = [
    {"skills": hs.MacroSet(macros=MACROS)},
    {"skills": EdgeOptions()},
    {"explorer": EzGreedyExplorer(exponent=2, max_repeat_count=50)},
]


def run_smdp_value_iteration(env, macros, gamma):
    """Return the optimal Q[state, choice] over the primitives and `macros`."""
    model = env.get_model()
    transitions = build_dense_transitions(model)
    sequences = [*((action,) for action in range(transitions.shape[1])), *macros]
    state_values = np.zeros(len(model.rewards))
    for _ in range(500):
        columns = []
        for sequence in sequences:
            column = state_values
            for action in reversed(sequence):
                column = model.rewards[:, action] + gamma * transitions[:, action] @ column
            columns.append(column)
        state_values = np.max(columns, axis=0)
    return np.transpose(columns)


def measure_max_value_error(rule, slip):
    env = hs.Chain(length=7, start=3, slip=slip, max_steps=30)
    learner = hs.QLearning(gamma=0.8, step_size=0.002, epsilon=0.7, macro_updates=rule)
    values = estimate_converged_values(create_lifetime(env, learner, skills=hs.MacroSet(macros=MACROS)))
    expected = run_smdp_value_iteration(env, MACROS, 0.8)
    return np.abs(values[1:-1, : 2 + len(MACROS)] - expected[1:-1]).max()


@pytest.mark.parametrize("rule", ["executed", "windows", "suffixes", "auto"])
def test_macro_backups_converge_to_smdp_values_with_slip(rule):
    assert measure_max_value_error(rule, slip=0.4) < 6  # the values reach 900


def test_matches_rule_is_exact_without_slip_and_biased_with_slip():
    assert measure_max_value_error("matches", slip=0) < 1e-3
    assert measure_max_value_error("matches", slip=0.4) > 20


def test_windows_rule_updates_macros_that_are_never_selected():
    def find_unchanged_values(rule):
        lifetime = create_lifetime(
            hs.Chain(start=20, slip=0),
            hs.QLearning(epsilon=1, macro_updates=rule),
            skills=hs.MacroSet(macros=((0, 0), (0, 0, 0))),
            explorer=hs.Weighted(probabilities=(0, 0, 0, 1)),
        )
        run_loop(lifetime, 3, 1)
        return (lifetime.agent.values[20:23, :4] == 0).astype(int).tolist()

    assert find_unchanged_values("executed") == [[0, 1, 1, 0], [0, 1, 1, 1], [0, 1, 1, 1]]
    assert find_unchanged_values("windows") == [[0, 1, 0, 0], [0, 1, 0, 1], [0, 1, 1, 1]]


@pytest.mark.parametrize("rule", ["executed", "windows", "suffixes", "matches"])
def test_truncation_inside_macro_bootstraps_value(rule):
    env = hs.Chain(length=4, start=1, max_steps=5)
    learner = hs.QLearning(gamma=0.9, epsilon=1, macro_updates=rule)
    lifetime = create_lifetime(env, learner, skills=hs.MacroSet(macros=MACROS))
    lifetime.dynamics = dataclasses.replace(lifetime.dynamics, rewards=np.ones(4), terminal=np.zeros(4, bool))
    run_loop(lifetime, 500_000, 10**6)
    assert lifetime.agent.values[1] == pytest.approx(1 / (1 - 0.9))


def test_option_backups_learn_exact_values_within_initiation_sets():
    env = GRID.replace({"slip": 0})
    lifetime = create_lifetime(env, hs.QLearning(gamma=0.9, step_size=1, epsilon=1), skills=EdgeOptions())
    run_loop(lifetime, 200_000, 10**6)
    values = lifetime.agent.values
    optimal_values = env.get_model().compute_optimal_q_values(0.9).max(axis=1)
    top_row_reward = -(1 + 0.9 + 0.9**2 + 0.9**3)
    assert values[0, 4] == pytest.approx(top_row_reward + 0.9**4 * optimal_values[4])
    assert values[10, 4] == pytest.approx(-1 - 0.9 + 0.9**2 * 10)  # the goal interrupts the option
    assert values[0, 6] == values[0, 7] == -np.inf


def test_greedy_skills_false_excludes_skills_from_greedy_policy():
    def count_steps_inside_macros(greedy_skills):
        learner = hs.QLearning(epsilon=0, greedy_skills=greedy_skills)
        lifetime = create_lifetime(GRID, learner, episode_count=20, skills=hs.MacroSet(macros=MACROS))
        run_loop(lifetime, 10**6, 20)
        return (lifetime.steps - lifetime.decisions).sum()

    assert count_steps_inside_macros(False) == 0 < count_steps_inside_macros(True)


def test_exploration_follows_explorer_probabilities():
    probabilities = (0, 0, 0.1, 0, 0.6, 0.3)
    lifetime = create_lifetime(
        GRID,
        hs.QLearning(epsilon=0.25),
        recording=50_000,
        explorer=hs.Weighted(probabilities=probabilities),
        skills=hs.MacroSet(macros=((0,), (1,))),
    )
    run_loop(lifetime, 50_000, 10**6)
    transitions = lifetime.recorder.flush_transitions()
    frequencies = np.bincount(transitions.choice[transitions.explored]) / transitions.explored.sum()
    assert transitions.explored.mean() == pytest.approx(0.25, abs=0.01)
    assert frequencies == pytest.approx(probabilities, abs=0.015)


def test_ez_greedy_repeat_count_follows_zeta_distribution():
    env = hs.Chain(length=100_000, start=50_000, slip=0, max_steps=400_000)
    explorer = EzGreedyExplorer(exponent=2, max_repeat_count=4)
    lifetime = create_lifetime(env, hs.QLearning(epsilon=0.01), recording=400_000, explorer=explorer)
    run_loop(lifetime, 400_000, 10**6)
    explored = lifetime.recorder.flush_transitions().explored
    boundaries = np.flatnonzero(np.diff(explored, prepend=False, append=False))
    lengths = boundaries[1::2] - boundaries[::2]
    expected = 1 / np.arange(1, 5) ** 2
    assert np.bincount(lengths)[1:5] / len(lengths) == pytest.approx(expected / expected.sum(), abs=0.025)


def test_choose_breaks_ties_uniformly():
    lifetime = create_lifetime(GRID, hs.QLearning())
    lifetime.agent.values[0, 1] = -1
    choices = [lifetime.agent.choose(lifetime.step, lifetime.repertoire, lifetime.rng) for _ in range(6000)]
    assert np.bincount(choices) / 6000 == pytest.approx([1 / 3, 0, 1 / 3, 1 / 3], abs=0.025)


@pytest.mark.parametrize("components", PRIOR_COMPONENTS)
def test_compiled_loop_matches_uncompiled_loop(components):
    learner = hs.QLearning(macro_updates="suffixes")
    compiled = create_lifetime(GRID, learner, 200, **components)
    uncompiled = create_lifetime(GRID, learner, 200, **components)
    run_loop(compiled, 10**6, 200)
    run_loop.__wrapped__(uncompiled, 10**6, 200)
    assert compiled.is_finished
    assert np.array_equal(compiled.agent.values, uncompiled.agent.values)
    assert np.array_equal(compiled.returns, uncompiled.returns)
    assert np.array_equal(compiled.decisions, uncompiled.decisions)


@pytest.mark.parametrize("components", PRIOR_COMPONENTS)
def test_restore_state_resumes_agent_and_skills_at_any_step(components):
    uninterrupted = create_lifetime(GRID, hs.QLearning(), 60, **components)
    run_loop(uninterrupted, 10**6, 60)
    resumed = create_lifetime(GRID, hs.QLearning(), 60, **components)
    while not resumed.is_finished:
        run_loop(resumed, 7, 60)
        new_lifetime = create_lifetime(GRID, hs.QLearning(), 60, seed=9, **components)
        new_lifetime.dynamics = resumed.dynamics  # a checkpoint excludes the environment's state
        resumed = restore_state(new_lifetime, capture_state(resumed))
    assert np.array_equal(uninterrupted.agent.values, resumed.agent.values)
    assert np.array_equal(uninterrupted.steps, resumed.steps)


def test_compute_action_values_finds_rows_by_features():
    spaces = hs.Chain(length=5).get_spaces()
    values = np.arange(15.0).reshape(5, 3)  # the last column is a skill's
    learner = hs.QLearning()
    all_values = learner.compute_action_values(spaces, {"values": values}, spaces.state_features)
    selected_values = learner.compute_action_values(spaces, {"values": values}, spaces.state_features[[3, 1]])
    assert np.array_equal(all_values, values[:, :2])
    assert selected_values.tolist() == [[9, 10], [3, 4]]
