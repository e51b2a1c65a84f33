import numpy as np
import pytest
from gymnasium_tasks import parse_task
from masked_tasks import create_masked_task

import headstart as hs
from headstart.execution.checkpoint import capture_state, restore_state
from headstart.execution.lifetime import Lifetime
from headstart.jit import can_compile

ROOMS = hs.FourRooms(size=13, start=(1, 1), goal=(9, 3))
COMPONENTS = {"plain": [], "generalizing": [hs.PooledModel()]}
for_both_models = pytest.mark.parametrize("components", COMPONENTS.values(), ids=COMPONENTS)


def create_lifetime(env, episode_count, components=(), **settings):
    prior = hs.Prior(env.get_spaces().actions, components=components)
    return Lifetime.create(env, hs.RMax(**settings), prior, episode_count, np.random.default_rng(0))


def run_lifetime(*args, **settings):
    lifetime = create_lifetime(*args, **settings)
    lifetime.run_steps(10**8, 10**8)
    return lifetime


@for_both_models
def test_rmax_reaches_optimal_return(components):
    lifetime = run_lifetime(ROOMS, 30, components)
    assert can_compile(lifetime)
    assert (lifetime.returns[-10:] == ROOMS.compute_best_return()).all()


def test_rmax_values_equal_optimal_values_under_true_reward_bound():
    values = run_lifetime(ROOMS, 30, gamma=0.99, max_reward=10).agent.parameters()["values"]
    model = ROOMS.get_model()
    expected = model.compute_optimal_q_values(0.99)
    np.testing.assert_allclose(values[~model.terminal], expected[~model.terminal], atol=1e-6)


def test_rmax_tries_each_row_once_on_deterministic_task():
    env = hs.Chain(length=40, start=19, slip=0)
    lifetime = run_lifetime(env, 10, max_reward=1000)
    assert lifetime.returns[-1] == 1000 - 19
    assert (lifetime.agent.planner.model.outcomes.row_counts[1:-1] > 0).all()


@for_both_models
@pytest.mark.parametrize("scramble", [None, 3])
def test_rmax_is_near_optimal_under_slip(components, scramble):
    env = hs.Gridworld(size=10, layout=1, scramble=scramble, start=(0, 0), goal=(8, 7))
    lifetime = run_lifetime(env, 3000, components)
    assert lifetime.returns[1000:].mean() == pytest.approx(env.compute_best_return(), abs=0.6)
    if components:
        assert lifetime.agent.planner.model.displacements.is_regular == (scramble is None)


def test_rmax_estimates_stochastic_values():
    env = hs.Chain(length=6, start=2, slip=0.4)
    values = run_lifetime(env, 20_000, gamma=0.9, known_count=2000, max_reward=1000).agent.parameters()[
        "values"
    ]
    expected = env.get_model().compute_optimal_q_values(0.9)
    np.testing.assert_allclose(values[1:-1].max(axis=1), expected[1:-1].max(axis=1), rtol=0.03)
    assert (values[1:-1] > 0.97 * expected[1:-1]).all()  # an action with fewer tries stays optimistic


@for_both_models
def test_rmax_exploits_when_unknown_states_are_beyond_time_limit(components):
    env = hs.Chain(length=60, start=3, slip=0, max_steps=10)
    assert (run_lifetime(env, 60, components, max_reward=1000).returns[-20:] == 8).all()


@for_both_models
def test_rmax_stays_on_non_terminal_goal(components):
    assert run_lifetime(hs.DarkRoom(goal=(8, 7)), 60, components, gamma=0.95).returns[-1] == 14


@for_both_models
def test_rmax_follows_action_mask(components):
    assert run_lifetime(create_masked_task(), 10, components, known_count=1).returns[-1] == -4


def test_generalizing_model_becomes_plain_when_rewards_depend_on_action():
    lifetime = run_lifetime(parse_task("Taxi-v4"), 600, [hs.PooledModel()], known_count=1)
    assert lifetime.agent.planner.model.is_plain
    assert lifetime.returns[-200:].mean() > 7  # the optimum is 7.93


def test_generalizing_model_needs_fewer_steps():
    plain_steps, generalizing_steps = (run_lifetime(ROOMS, 30, value).steps for value in COMPONENTS.values())
    assert generalizing_steps.sum() - 30 * 10 < 0.6 * (plain_steps.sum() - 30 * 10)


def test_generalizing_model_does_not_know_walls_in_advance():
    displacements = run_lifetime(ROOMS, 1, [hs.PooledModel()]).agent.planner.model.displacements
    is_wall = ~ROOMS.get_grid_layout().passable.T.ravel()
    assert 0 < (displacements.passability[is_wall] < 0.5).sum() < is_wall.sum()
    assert (displacements.passability[~is_wall] == 1).all()


@for_both_models
def test_rmax_resumes_exactly_and_ignores_parameter_export(components):
    env = hs.Gridworld(size=10, layout=1, start=(0, 0), goal=(8, 7))
    interrupted = create_lifetime(env, 50, components)
    interrupted.run_steps(10**8, 3)
    interrupted.agent.parameters()
    resumed = restore_state(create_lifetime(env, 50, components), capture_state(interrupted))
    resumed.run_steps(10**8, 10**8)
    np.testing.assert_array_equal(resumed.returns, run_lifetime(env, 50, components).returns)


def test_rmax_parameters_give_its_greedy_policy():
    parameters = run_lifetime(ROOMS, 30).agent.parameters()
    prior = hs.Prior(ROOMS.get_spaces().actions, parameters=parameters)
    lifetime = Lifetime.create(ROOMS, hs.RMax(), prior, 1, np.random.default_rng(0), learning=False)
    lifetime.run_steps(10**4, 1)
    assert lifetime.returns[0] == ROOMS.compute_best_return()


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"env": "cartpole", "method": "none"}, "learner=rmax needs discrete states"),
        ({"env": "chain", "method": "repeat_macros"}, "learner=rmax cannot use the skills"),
    ],
)
def test_rmax_rejects_unsupported_run(config, message, tmp_path):
    with pytest.raises(hs.InputError, match=message):
        hs.compare(learner="rmax", budget="smoke", out=tmp_path, **config)
