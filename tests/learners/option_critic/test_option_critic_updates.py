"""Option-critic's gradients, and its learning with tables and with networks."""

import numpy as np
import pytest
import torch
from tabular_lifetimes import create_lifetime

import headstart as hs
from headstart.execution.lifetime import run_loop
from headstart.learners.option_critic.agents import compute_rollout_gradients


def test_rollout_gradients_match_autograd():
    rng = np.random.default_rng(0)
    gamma = 0.9
    termination_regularizer = 0.1
    ent_coef = 0.05
    values = rng.normal(size=(4, 2)).astype(np.float32)
    heads = rng.normal(size=(4, 8)).astype(np.float32)
    option_action_pairs = np.array([[0, 2], [0, 1], [1, 0]])
    rewards = rng.normal(size=3)
    gradients = compute_rollout_gradients(
        values, heads, option_action_pairs, rewards, False, gamma, termination_regularizer, ent_coef
    )

    q = torch.tensor(values, requires_grad=True)
    outputs = torch.tensor(heads, requires_grad=True)
    log_mu = outputs.view(4, 2, 4)[..., :3].log_softmax(dim=2)
    beta = outputs.view(4, 2, 4)[..., 3].sigmoid()
    target = ((1 - beta[3, 1]) * q[3, 1] + beta[3, 1] * q[3].max()).detach()
    loss = 0
    for t, (option, action) in reversed(list(enumerate(option_action_pairs))):
        target = rewards[t] + gamma * target
        loss += (q[t, option] - target) ** 2 / 2
        loss -= log_mu[t, option, action] * (target - q[t, option]).detach()
        loss += ent_coef * (log_mu[t, option].exp() * log_mu[t, option]).sum()
        loss += beta[t + 1, option] * (q[t + 1, option] - q[t + 1].max() + termination_regularizer).detach()
    for gradient, expected in zip(gradients, torch.autograd.grad(loss / 3, (q, outputs)), strict=True):
        assert gradient == pytest.approx(expected.numpy(), abs=1e-5)


def test_tabular_option_critic_solves_four_rooms_with_multi_step_options():
    env = hs.FourRooms(size=13, start=(1, 11), goal=(11, 1))
    lifetime = create_lifetime(env, hs.OptionCritic(initial_value=-20, termination_regularizer=0.5), 1000)
    run_loop(lifetime, 10**8, 1000)
    assert lifetime.steps[:5].mean() > 100
    assert lifetime.steps[-100:].mean() < 30  # the shortest path has 20 steps
    assert lifetime.decisions[-100:].sum() < 0.8 * lifetime.steps[-100:].sum()


def test_neural_option_critic_solves_cartpole():
    lifetime = create_lifetime(hs.CartPole(), hs.OptionCritic(), 600)
    run_loop(lifetime, 10**8, 600)
    assert lifetime.returns[:20].mean() < 40
    assert lifetime.returns[-100:].mean() > 120
