import functools

import numpy as np
import pytest

import headstart as hs
from headstart.execution.lifetime import Lifetime
from headstart.priors.reward_transforms import StatePotentials

GOALS = [(9, 3), (2, 10), (10, 10)]
RUN_CONFIG = {"budget": "smoke", "jobs": 1, "report": {"figures": False}}


def run_lifetime(env, model, episode_count=20, **settings):
    prior = hs.Prior(env.get_spaces().actions, components=[model])
    lifetime = Lifetime.create(env, hs.RMax(**settings), prior, episode_count, np.random.default_rng(0))
    lifetime.run_steps(10**8, 10**8)
    return lifetime


def build_model(envs):
    statistics = [run_lifetime(env, hs.PooledModel(), optimism=1.5).agent.parameters() for env in envs]
    return functools.reduce(hs.PooledModel.add_task, statistics, hs.PooledModel())


def create_rooms(goal):
    return hs.FourRooms(size=13, start=(1, 1), goal=goal)


def create_maze(layout, **settings):
    env = hs.Gridworld(size=14, layout=layout, **settings)
    return env.with_params(env.sample_params(np.random.default_rng([layout, settings.get("scramble", 0)])))


def count_blocked_steps(lifetime):
    outcomes = lifetime.agent.planner.model.outcomes.export_counts()
    return outcomes.counts[outcomes.rows // 4 == outcomes.successors].sum()


def test_model_learns_displacements_walls_and_goals():
    model = build_model(map(create_rooms, GOALS))
    np.testing.assert_array_equal(
        model.vectors[model.vector_counts.argmax(axis=1)], [(1, 0), (0, 1), (-1, 0), (0, -1)]
    )
    passable = create_rooms(GOALS[0]).get_grid_layout().passable
    np.testing.assert_array_equal(model.presence_evidence.reshape(13, 13).T > 0, passable)
    assert (model.step_reward, model.max_goal_count, set(model.goal_rewards)) == (-1, 1, {10})
    assert model.shares_presence and not model.shares_rewards


def test_model_learns_slip_probabilities():
    model = build_model(create_maze(layout) for layout in range(4))
    probabilities = model.vector_counts / model.vector_counts.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(probabilities.max(axis=1), 0.85, atol=0.04)
    assert not model.shares_presence


def test_shared_layout_gives_optimal_second_episode_without_collisions():
    env = create_rooms((8, 8))
    lifetime = run_lifetime(env, build_model(map(create_rooms, GOALS)))
    assert count_blocked_steps(lifetime) == 0
    assert (lifetime.returns[1:] == env.compute_best_return()).all()


def test_shared_goal_gives_optimal_first_episode():
    model = build_model(hs.FourRooms(size=13, start=start, goal=(8, 8)) for start in GOALS)
    env = create_rooms((8, 8))
    assert run_lifetime(env, model).returns[0] == env.compute_best_return()
    moved_env = create_rooms((3, 9))
    assert run_lifetime(moved_env, model).returns[-1] == moved_env.compute_best_return()


def test_shared_irregular_transitions_are_transferred():
    envs = [
        hs.Gridworld(size=8, walls=0, slip=0, layout=0, scramble=1, start=(0, 0), goal=(x, 7))
        for x in range(4)
    ]
    model = build_model(envs[:3])
    assert model.regularity < 0 and model.shares_outcomes
    assert run_lifetime(envs[3], model).returns[1] == envs[3].compute_best_return()
    assert not build_model(create_maze(0, scramble=seed) for seed in range(3)).shares_outcomes


def test_model_finds_larger_goal_that_source_tasks_had():
    model = build_model(hs.Chain(length=10, start=start, slip=0) for start in (2, 7))
    env = hs.Chain(length=50, start=3, slip=0)
    assert run_lifetime(env, model).returns[-1] == env.compute_best_return()
    assert run_lifetime(env, hs.PooledModel()).returns[-1] == 8


@pytest.mark.parametrize("changes", [{"layout": 5}, {"layout": 0, "scramble": 2}])
def test_model_yields_to_evidence_from_new_task(changes):
    model = build_model([create_maze(0, slip=0)] * 2)
    assert model.shares_rewards
    env = create_maze(slip=0, **changes)
    assert run_lifetime(env, model, 100).returns[-1] == env.compute_best_return()


def test_model_run_counts_source_steps_and_stores_prior(tmp_path, monkeypatch):
    monkeypatch.setattr(hs.FourRooms, "get_model", None)  # so that reading the true model fails
    run = hs.compare(env={"name": "four_rooms", "size": 13}, learner="rmax", out=tmp_path, **RUN_CONFIG)
    model = hs.load(tmp_path).components["model"]
    assert model.task_count == 2
    assert run.prior.provenance["costs"].popitem()[1] == model.outcome_counts.counts.sum()


def test_model_gives_optimal_initial_values_to_q_learning(tmp_path):
    env = {"name": "four_rooms", "size": 13, "goal": [8, 8]}
    run = hs.compare(env=env, method="model", out=tmp_path, **RUN_CONFIG)
    true_model = create_rooms((8, 8)).get_model()
    values = run.prior.parameters["values"][~true_model.terminal]
    np.testing.assert_allclose(
        values, true_model.compute_optimal_q_values(0.99)[~true_model.terminal], atol=0.01
    )


def test_corrupt_model_is_rejected():
    model = build_model([create_rooms(GOALS[0])])
    outcomes = model.outcomes | {"successors": model.outcomes["successors"] + 10**6}
    with pytest.raises(hs.InputError, match="inconsistent"):
        model.replace({"outcomes": outcomes})


@pytest.mark.parametrize("learner", ["q_learning", "rmax", "ppo"])
def test_max_q_init_is_maximum_of_optimal_values(learner, tmp_path):
    run = hs.compare(
        env={"name": "four_rooms", "size": 9, "max_steps": 50},
        tasks={"vary": {"start": {"fixed": [1, 1]}}},
        learner={"name": learner, "gamma": 0.9},
        method="max_q_init",
        source={"solver": "exact"},
        baseline=False,
        out=tmp_path,
        **RUN_CONFIG,
    )
    envs = [hs.FourRooms(size=9, **task["params"]) for task in run.prior.provenance["tasks"]]
    expected = np.maximum(*(env.get_model().compute_optimal_q_values(0.9) for env in envs))
    if learner == "ppo":
        assert isinstance(run.prior.reward_transform, StatePotentials)
        np.testing.assert_allclose(run.prior.reward_transform.potentials, expected.max(axis=1))
    else:
        np.testing.assert_allclose(run.prior.parameters["values"], expected)


@pytest.mark.parametrize("method", ["model", "max_q_init"])
def test_value_table_is_rejected_where_states_differ(method, tmp_path):
    with pytest.raises(hs.InputError, match="the same discrete states in every task"):
        hs.compare(env="gridworld", tasks="new_layouts", method=method, out=tmp_path, **RUN_CONFIG)
