"""The explorers that the advisor and the macro search produce, as learners use them."""

import numpy as np
import pytest

import headstart as hs
from headstart.envs.tasks import sample_task_env
from headstart.execution.lifetime import Lifetime, run_loop
from headstart.learners.on_policy.advantages import apply_importance_weights
from headstart.priors.exploration.advice import AdvisorExplorer, ScheduledExplorer
from headstart.priors.exploration.explorers import PolicyBiasExplorer


def create_lifetime(env, learner, explorer, episode_count, recorder_capacity=0):
    prior = hs.Prior(env.get_spaces().actions, explorer=explorer)
    rng = np.random.default_rng(0)
    return Lifetime.create(env, learner, prior, episode_count, rng, recorder_capacity=recorder_capacity)


def test_schedule_replaces_learner_epsilon():
    env = hs.Chain(length=1000, start=500, max_steps=400)
    lifetime = create_lifetime(env, hs.QLearning(epsilon=0), ScheduledExplorer(), 600, 240_000)
    run_loop(lifetime, 10**6, 600)
    rates = [episode.explored.mean() for episode in lifetime.recorder.flush_transitions().split_episodes()]
    assert np.abs(rates - np.maximum(0.1, 0.8 * 0.995 ** np.arange(600))).mean() < 0.025


def test_importance_weights_divide_by_behavior_probability():
    explorer_mixtures = np.array([[0.8, 0.9], [0, 0]], np.float32)
    weights = np.full(2, 2.0)
    apply_importance_weights(weights, np.log([0.25, 0.25]), explorer_mixtures, np.arange(2))
    assert weights == pytest.approx([2 * 0.25 / (0.8 * 0.9 + 0.2 * 0.25), 2])


def test_importance_weights_stop_when_epsilon_reaches_zero():
    explorer = ScheduledExplorer(initial_epsilon=1, decay=0, min_epsilon=0, weighted=True)
    lifetime = create_lifetime(hs.CartPole(), hs.Reinforce(), explorer, 3)
    run_loop(lifetime, 5, 1)
    assert lifetime.agent.explorer_mixtures[:5].tolist() == [[1, 0.5]] * 5
    run_loop(lifetime, 1000, 1)
    run_loop(lifetime, 5, 2)
    assert lifetime.agent.rollout.added_count == 5
    assert not lifetime.agent.explorer_mixtures.any()


def test_advisor_explorer_deferral_reduces_exploration_rate():
    explorer = AdvisorExplorer(
        net_arch=(),
        can_defer=True,
        weights=np.r_[np.zeros(12), np.log([1, 3, 6])],
        log_std=np.zeros(0),
        moments=np.ones((3, 4)),
        initial_epsilon=0.5,
        decay=1,
        weighted=True,
    )
    lifetime = create_lifetime(hs.CartPole(), hs.Reinforce(net_arch=(8,)), explorer, 10**4, 20_000)
    run_loop(lifetime, 20_000, 10**4)
    transitions = lifetime.recorder.flush_transitions()
    action_rates = np.bincount(transitions.action[transitions.explored]) / 20_000
    assert action_rates == pytest.approx([0.05, 0.15], abs=0.01)
    assert lifetime.step.explorer_rate == pytest.approx(0.2)
    assert lifetime.step.explorer_density == pytest.approx([0.25, 0.75][lifetime.step.action])


def test_advisor_explorer_observes_moving_average_of_state_deltas():
    explorer = AdvisorExplorer(
        net_arch=(),
        observe_state=False,
        state_delta_window=2,
        weights=np.zeros(768),
        log_std=np.zeros(0),
        moments=np.ones((3, 2)),
        initial_epsilon=1,
    )
    lifetime = create_lifetime(sample_task_env(hs.Animat(), 0), hs.Reinforce(net_arch=(8,)), explorer, 1, 4)
    run_loop(lifetime, 4, 1)
    state_deltas = np.diff(lifetime.recorder.flush_transitions().features, axis=0)
    observation = lifetime.exploration_policy.sampler.observation_builder.features
    assert observation == pytest.approx([1 / 8, 1 / 4, 1 / 2] @ state_deltas, abs=1e-5)


def test_policy_bias_explorer_initializes_policy_and_disables_epsilon():
    env = hs.CartPole()
    explorer = PolicyBiasExplorer(probabilities=(0.1, 0.2, 0.7))
    prior = hs.Prior(env.get_spaces().actions, hs.MacroSet(macros=((0, 1),)), explorer)
    agent = Lifetime.create(env, hs.PPO(), prior, 1, np.random.default_rng(0)).agent
    assert np.exp(agent.compute_policy_outputs(np.zeros(4, np.float32))) == pytest.approx([0.1, 0.2, 0.7])
    assert agent.epsilon == 0
