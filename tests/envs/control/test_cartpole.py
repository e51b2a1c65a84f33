"""Pole balancing: its dynamics, its tasks and its default learner settings."""

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import headstart as hs
from headstart.config.resolve import resolve_config
from headstart.envs.task_env import TaskEnv
from headstart.execution.lifetime import Lifetime, run_loop

FAMILIES = [hs.CartPole, hs.ContinuousCartPole]


def collect_observations(task, actions):
    env = TaskEnv(task)
    return np.array([env.reset(seed=0)[0], *(env.step(action)[0] for action in actions)])


@pytest.mark.parametrize("family", FAMILIES)
def test_cartpole_defaults_match_gymnasium(family):
    env = TaskEnv(family(max_steps=500))
    reference_env = gymnasium.make("CartPole-v1")
    rng = np.random.default_rng(0)
    ended_off_track = set()
    for seed in range(20):
        state, _ = env.reset(seed=seed)
        assert state == pytest.approx(reference_env.reset(seed=seed)[0])
        is_done = False
        while not is_done:  # odd seeds balance the pole until the cart leaves the track
            action = int(state[2] + 0.2 * state[3] > 0.03) if seed % 2 else int(rng.integers(2))
            state, *outcome, _ = env.step(action if family is hs.CartPole else [2 * action - 1])
            expected_state, *expected_outcome, _ = reference_env.step(action)
            assert state == pytest.approx(expected_state, abs=1e-5)
            assert outcome == expected_outcome
            is_done = any(outcome[1:])
        ended_off_track.add(abs(state[0]) > 2.4)
    assert ended_off_track == {False, True}


@pytest.mark.parametrize("key", ["force", "half_length", "cart_mass", "pole_mass"])
@pytest.mark.parametrize("family", FAMILIES)
def test_cartpole_parameter_changes_trajectory(family, key):
    modified_task = family(**{key: 2 * getattr(family(), key)})
    assert (
        abs(collect_observations(modified_task, [1] * 5) - collect_observations(family(), [1] * 5)).max()
        > 0.01
    )


def test_continuous_action_is_clipped_fraction_of_force():
    expected = collect_observations(hs.CartPole(force=2.5), [0, 1, 1])
    assert collect_observations(hs.ContinuousCartPole(), [-0.25, 0.25, 0.25]) == pytest.approx(expected)
    assert collect_observations(hs.ContinuousCartPole(force=2.5), [-9, 1, 9]) == pytest.approx(expected)


@pytest.mark.parametrize("family", FAMILIES)
def test_sample_params_rejects_unstabilizable_task(family):
    rng = np.random.default_rng(0)
    underpowered_task = family(force=2, cart_mass=5)
    dynamics = underpowered_task.create_dynamics()
    state = (0, 0, 0.05, 0.05)
    for _ in range(100):
        state = dynamics.compute_next_state(state, 1.0)
        if state[2] > 0.21:
            break
    assert state[2] > 0.21  # the pole falls even under the maximum corrective force
    assert underpowered_task.sample_params(rng) is None
    assert family(force=1e-30).sample_params(rng) is None
    assert underpowered_task.replace({"force": 5}).sample_params(rng) == {}
    assert underpowered_task.replace({"max_steps": 10}).sample_params(rng) == {}


@pytest.mark.filterwarnings("ignore:.*infinity")
@pytest.mark.parametrize("name", ["CartPole", "ContinuousCartPole"])
def test_cartpole_passes_gymnasium_checks_and_renders(name):
    env = gymnasium.make(f"headstart/{name}-v0", render_mode="rgb_array", half_length=1.0).unwrapped
    check_env(env)
    env.reset(seed=0)
    initial_frame = env.render()
    for _ in range(8):
        env.step(1)
    assert not np.array_equal(env.render(), initial_frame)


@pytest.mark.parametrize(
    ("env", "learner", "min_score"),
    [
        ("cartpole", None, 0.9),
        ("cartpole", "reinforce", 0.9),
        ("cartpole", "dqn", 0.8),
        ("cartpole_continuous", None, 0.9),
        ("cartpole_continuous", "reinforce", 0.7),
        ("cartpole_continuous", "dpg", 0.4),  # a random policy scores under 0.15
    ],
)
def test_default_learner_settings_learn_cartpole(env, learner, min_score):
    config = resolve_config({"env": env, "learner": learner, "method": "none"})
    final_scores = []
    for task in config.tasks.sample_tasks(config.env, 1)["source"][:5]:
        prior = hs.Prior(task.env.get_spaces().actions)
        lifetime = Lifetime.create(task.env, config.learner, prior, 300, np.random.default_rng(task.index))
        run_loop(lifetime, 10**9, 300)
        final_scores.append(lifetime.returns[-100:].mean() / task.env.compute_best_return())
    assert np.median(final_scores) > min_score  # the median, because a policy gradient occasionally collapses
