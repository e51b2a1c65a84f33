"""Soft actor-critic: its gradients against torch autograd, its settings and its warm start."""

import copy

import numpy as np
import pytest
import torch
from job_runs import interrupt_job, run_job
from neural_lifetimes import FROZEN_NETWORK, SMALL_REPLAY, Corridor, get_torch_gradient, run_uncompiled
from torch.distributions import Normal, TanhTransform, TransformedDistribution
from torch.nn import functional

import headstart as hs
from headstart.base.errors import InputError
from headstart.envs.tasks import Task
from headstart.networks.torch_module import to_torch_module
from headstart.spaces import Actions, Spaces

STEP_COUNT = 60
ROWS = np.arange(3, STEP_COUNT, 2)
SPACES = Spaces(Actions(low=(-1, 0), high=(1, 4)), -np.ones(3, np.float32), np.ones(3, np.float32))


def build_agent(learner, prior=None):
    prior = prior or hs.Prior(SPACES.actions)
    return learner.build(SPACES, prior.skills.build(SPACES), prior, np.random.default_rng(0))


def sample_controls(actor, features, rng):
    """Return reparameterized controls and their log probabilities, in float64 because tanh saturates."""
    mean, log_std = actor(features).double().chunk(2, 1)
    std = log_std.clamp(-20, 2).exp()
    squash = TanhTransform(cache_size=1)
    controls = squash(mean + std * torch.tensor(rng.standard_normal(mean.shape)))
    return controls.float(), TransformedDistribution(Normal(mean, std), squash).log_prob(controls).sum(1)


def evaluate_minimum(critics, features, controls):
    return torch.minimum(*(critic(torch.hstack([features, controls])) for critic in critics))


def check_gradients(agent, target_entropy):
    rng = np.random.default_rng(1)
    networks = (agent.actor, agent.critic_0, agent.critic_1, agent.target_critic_0, agent.target_critic_1)
    for network in networks:
        network.set_flat_parameters(0.6 * rng.standard_normal(len(network.get_flat_parameters()), np.float32))
    actor, *critics = map(to_torch_module, networks[:3])
    target_critics = list(map(to_torch_module, networks[3:]))
    features, choices, controls, rewards, discounts, next_features = (
        torch.tensor(getattr(agent.replay_buffer, name)[ROWS])
        for name in ("features", "choices", "controls", "rewards", "discounts", "next_features")
    )
    noise_rng = copy.deepcopy(agent.noise_rng)

    with torch.no_grad():
        next_controls, next_log_probabilities = sample_controls(actor, next_features, noise_rng)
        next_values = evaluate_minimum(target_critics, next_features, 0 * next_controls)
        primitive_values = evaluate_minimum(target_critics, next_features, next_controls)[:, 0]
        next_values[:, 0] = primitive_values - 0.3 * next_log_probabilities
        targets = rewards + discounts * next_values.amax(1)
    for critic in critics:
        q_values = critic(torch.hstack([features, controls]))[range(len(ROWS)), choices]
        (functional.mse_loss(q_values, targets) / 2).backward()
    expected_critic_gradients = list(map(get_torch_gradient, critics))
    new_controls, log_probabilities = sample_controls(actor, features, noise_rng)
    (0.3 * log_probabilities - evaluate_minimum(critics, features, new_controls)[:, 0]).mean().backward()

    agent.train_on_batch(ROWS)
    assert agent.critic_0.gradient == pytest.approx(expected_critic_gradients[0], abs=1e-4)
    assert agent.critic_1.gradient == pytest.approx(expected_critic_gradients[1], abs=1e-4)
    assert agent.actor.gradient == pytest.approx(get_torch_gradient(actor), abs=1e-4)
    expected_gradient = -log_probabilities.mean().item() - target_entropy
    assert agent.log_ent_coef.gradient[0] == pytest.approx(expected_gradient, rel=1e-4)


def test_sac_gradients_match_autograd_with_skills():
    learner = hs.SAC(**FROZEN_NETWORK, ent_coef="auto_0.3", initial_epsilon=1, target_entropy=0.5)
    skills = hs.ControlMacroSet(macros=(((1,), (-1,)), ((0.5,),)))
    agent = run_uncompiled(hs.ContinuousCartPole(), learner, STEP_COUNT, skills=skills).agent
    assert set(agent.replay_buffer.choices[ROWS]) == {0, 1, 2}
    check_gradients(agent, target_entropy=0.5)


def test_sac_gradients_match_autograd_with_two_axes_and_clipped_std():
    agent = build_agent(hs.SAC(**FROZEN_NETWORK, ent_coef="auto_0.3", buffer_size=STEP_COUNT))
    rng = np.random.default_rng(2)
    for name in ("features", "controls", "rewards", "discounts", "next_features"):
        column = getattr(agent.replay_buffer, name)
        column[:] = rng.uniform(-3, 3, column.shape)
    check_gradients(agent, target_entropy=-2)
    log_stds = agent.actor.forward(agent.replay_buffer.features[ROWS])[0][:, 2:]
    assert log_stds.min() < 2 < log_stds.max()


@pytest.mark.parametrize(("has_terminal_state", "gamma_factor"), [(False, 0.8), (True, 0)])
def test_sac_converges_to_soft_value_and_bootstraps_truncation(has_terminal_state, gamma_factor):
    """Every control gives the reward 1, so the best policy is nearly uniform, with the entropy log(2)."""
    env = Corridor(rewards=(1,), has_terminal_state=has_terminal_state, max_steps=4, continuous=True)
    agent = run_uncompiled(env, hs.SAC(**SMALL_REPLAY, gamma=0.8, ent_coef=0.5), 1200).agent
    expected = (1 + gamma_factor * 0.5 * np.log(2)) / (1 - gamma_factor)
    assert agent.critic_0.forward_single(np.float32([1, 0]))[0] == pytest.approx(expected, abs=0.2)


def test_sac_compiled_lifetime_learns_and_resumes_exactly(tmp_path, monkeypatch):
    env = hs.ContinuousCartPole(max_steps=100)
    learner = hs.SAC(net_arch=(32, 32), batch_size=64, learning_rate=0.003, buffer_size=6000)
    prior = hs.Prior(env.get_spaces().actions)
    job = hs.Job(Task("heldout", 0, {}, env), learner, prior, hs.Budget(steps=6000), (0,))
    returns = run_job(job, tmp_path)["returns"]
    assert job.is_compiled
    assert returns[:10].mean() < 40 and returns[-11:-1].mean() > 80
    interrupt_job(job, tmp_path, monkeypatch, 20)
    assert run_job(job, tmp_path, "interrupted")["returns"].tolist() == returns.tolist()


def test_sac_target_update_interval_counts_gradient_steps():
    learner = hs.SAC(net_arch=(4,), learning_starts=0, batch_size=4, tau=1, target_update_interval=6)
    for step_count, is_synchronized in ((1, False), (2, True)):
        agent = run_uncompiled(
            hs.ContinuousCartPole(), learner.replace({"gradient_steps": 3}), step_count
        ).agent
        assert np.array_equal(agent.target_critic_1.values, agent.critic_1.values) == is_synchronized


@pytest.mark.parametrize(("ent_coef", "expected"), [("auto", 0.25), (0.1, 0.1)])
def test_sac_warm_start_loads_only_learned_ent_coef(ent_coef, expected):
    source_agent = build_agent(hs.SAC(net_arch=(4,), ent_coef="auto_0.25"))
    source_agent.critic_1.values[:] = 0.5
    prior = hs.Prior(SPACES.actions, parameters=source_agent.parameters())
    agent = build_agent(hs.SAC(net_arch=(4,), ent_coef=ent_coef), prior)
    assert agent.ent_coef == pytest.approx(expected)
    assert (agent.target_critic_1.values == 0.5).all()


@pytest.mark.parametrize("ent_coef", [0, -1, "auto_0", "auto_x", "automatic", "auto_inf"])
def test_sac_rejects_invalid_ent_coef(ent_coef):
    with pytest.raises(InputError, match=r"learner\.ent_coef=.*expected a positive number"):
        hs.SAC.parse({"ent_coef": ent_coef}, "learner")
