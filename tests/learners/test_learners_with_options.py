"""Options in the training loop, in the Gymnasium wrapper and in storage."""

import dataclasses

import gymnasium
import numpy as np
import pytest
from neural_lifetimes import LINEAR_NETWORK, SMALL_REPLAY, Corridor
from tabular_lifetimes import build_dense_transitions, create_lifetime, estimate_converged_values

import headstart as hs
from headstart.execution.lifetime import run_loop
from headstart.priors.skills.options import TabularOptions


def sample_tabular_options(env, **settings):
    spaces = env.get_spaces()
    rng = np.random.default_rng(0)
    return TabularOptions(
        features=spaces.state_features,
        policies=rng.dirichlet([2, 2], (spaces.states, 2)),
        termination_probabilities=rng.uniform(0.1, 0.6, (spaces.states, 2)),
        **settings,
    )


def extract_random_options(env):
    run = hs.compare(env=env, method="random_options", budget="smoke", eval={"episodes": 1}, baseline=False)
    return run.prior


def run_option_value_iteration(transitions, rewards, options, gamma):
    """Return the optimal Q[state, choice] over the primitives and `options`."""
    beta = options.termination_probabilities
    state_values = np.zeros(len(transitions))
    option_values = np.zeros(beta.shape)
    for _ in range(500):
        values_upon_arrival = (1 - beta) * option_values + beta * state_values[:, None]
        targets = rewards[..., None] + gamma * transitions @ values_upon_arrival
        option_values = np.einsum("soa,sao->so", options.policies, targets)
        values = np.hstack([rewards + gamma * transitions @ state_values, option_values])
        state_values = values.max(axis=1)
    return values


@pytest.mark.parametrize("rule", ["expected", "weighted", "executed"])
def test_q_learning_converges_to_stochastic_option_values(rule):
    env = hs.Chain(length=7, start=3, slip=0.4, max_steps=1000)
    model = env.get_model()
    options = sample_tabular_options(env)
    learner = hs.QLearning(gamma=0.8, step_size=0.002, epsilon=1, option_updates=rule)
    expected = run_option_value_iteration(build_dense_transitions(model), model.rewards, options, 0.8)
    values = estimate_converged_values(create_lifetime(env, learner, skills=options))
    assert np.abs(values - expected)[1:-1].max() < 8  # the values reach 800


@pytest.mark.parametrize(("rule", "is_updated"), [("expected", True), ("executed", False)])
def test_intra_option_learning_updates_options_that_never_run(rule, is_updated):
    env = hs.Chain(length=7, start=3)
    primitive_explorer = hs.Weighted(probabilities=(1, 1, 0, 0))
    learner = hs.QLearning(epsilon=1, option_updates=rule)
    lifetime = create_lifetime(env, learner, skills=sample_tabular_options(env), explorer=primitive_explorer)
    run_loop(lifetime, 10_000, 10**6)
    assert lifetime.agent.values[1:-1, 2:].any() == is_updated


@pytest.mark.parametrize("intra_option", [True, False])
def test_dqn_converges_to_stochastic_option_values(intra_option):
    env = Corridor(max_steps=200)
    dynamics = env.create_dynamics()
    options = sample_tabular_options(env)
    transitions = np.eye(5)[dynamics.next_states] * ~dynamics.terminal
    expected = run_option_value_iteration(transitions, dynamics.rewards[dynamics.next_states], options, 0.6)
    settings = SMALL_REPLAY | LINEAR_NETWORK | {"batch_size": 128, "learning_rate": 0.001}
    learner = hs.DQN(gamma=0.6, buffer_size=10**6, epsilon=1, intra_option=intra_option, **settings)
    lifetime = create_lifetime(env, learner, skills=options)
    run_loop(lifetime, 300_000, 10**6)
    values, _ = lifetime.agent.q_network.forward(np.eye(5, dtype=np.float32))
    assert np.abs(values - expected)[:-1].max() < 0.25


def test_termination_increment_gives_expected_option_length():
    env = Corridor(has_terminal_state=False, max_steps=50_000)
    options = sample_tabular_options(env, termination_increment=0.25)
    options = options.replace({"termination_probabilities": np.zeros_like(options.termination_probabilities)})
    option_explorer = hs.Weighted(probabilities=(0, 0, 1, 1))
    lifetime = create_lifetime(env, hs.QLearning(epsilon=1), 1, skills=options, explorer=option_explorer)
    run_loop(lifetime, 50_000, 1)
    expected = 1 + 0.75 + 0.75 * 0.5 + 0.75 * 0.5 * 0.25
    assert lifetime.steps[0] / lifetime.decisions[0] == pytest.approx(expected, rel=0.02)


def test_network_options_match_their_tabulated_form():
    spaces = hs.FourRooms(size=9).get_spaces()
    skills = extract_random_options({"name": "four_rooms", "size": 9}).skills
    tables = skills.build(spaces)
    networks = skills.build_networks(spaces)
    for state, features in enumerate(spaces.state_features):
        row = networks.get_row(0, features)
        assert networks.policies[row] == pytest.approx(tables.policies[state], abs=1e-5)
        expected = tables.termination_probabilities[state]
        assert networks.termination_probabilities[row] == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    ("env", "learner"),
    [(hs.CartPole(), hs.PPO(n_steps=32)), (hs.ContinuousCartPole(), hs.DPG(learning_starts=50))],
    ids=["ppo", "dpg"],
)
def test_neural_learners_run_options_for_several_steps(env, learner):
    lifetime = create_lifetime(env, learner, 20, skills=extract_random_options(env).skills)
    run_loop.__wrapped__(lifetime, 10**6, 20)
    assert lifetime.decisions.sum() < 0.95 * lifetime.steps.sum()


@pytest.mark.parametrize(
    ("env_name", "env_id", "option_action"),
    [("cartpole", "CartPole-v1", 2), ("mountain_car", "MountainCarContinuous-v0", np.array([0, 1, 0, 0, 0]))],
)
def test_loaded_options_run_in_gymnasium_wrapper(env_name, env_id, option_action, tmp_path):
    prior = extract_random_options(env_name)
    prior.save(tmp_path)
    loaded_prior = hs.load(tmp_path)
    assert loaded_prior.content_hash == prior.content_hash
    env = loaded_prior.wrap(gymnasium.make(env_id))
    lengths = []
    for seed in range(30):
        env.reset(seed=seed)
        *_, info = env.step(option_action)
        lengths.append(info["steps"])
    assert min(lengths) == 1
    assert max(lengths) > 2


def test_compare_rejects_options_with_different_feature_count():
    prior = dataclasses.replace(extract_random_options("cartpole"), actions=hs.Chain().get_spaces().actions)
    with pytest.raises(hs.InputError, match="read 4 features"):
        hs.compare(env="chain", prior=prior, budget="smoke")
