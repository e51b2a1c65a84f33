"""The compiled gradients of DQN and DPG, against torch autograd on each loss."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from neural_lifetimes import FROZEN_NETWORK, get_torch_gradient, run_uncompiled
from torch.nn import functional

import headstart as hs
from headstart.networks.torch_module import to_torch_module

STEP_COUNT = 60
ROWS = np.arange(3, STEP_COUNT, 2)


def read_batch(replay_buffer):
    """Return the columns of the transitions in `ROWS`, as tensors."""
    columns = ("features", "choices", "controls", "rewards", "discounts", "next_features", "action_masks")
    return SimpleNamespace(**{name: torch.tensor(getattr(replay_buffer, name)[ROWS]) for name in columns})


def randomize_networks(*networks):
    """Set standard normal parameters in each network, and return the equivalent torch modules."""
    rng = np.random.default_rng(1)
    for network in networks:
        network.set_flat_parameters(rng.standard_normal(len(network.get_flat_parameters()), np.float32))
    return [to_torch_module(network) for network in networks]


@pytest.mark.parametrize("huber_delta", [None, 1.0])
def test_dqn_gradient_matches_autograd_with_action_mask(huber_delta):
    learner = hs.DQN(**FROZEN_NETWORK, huber_delta=huber_delta)
    skills = hs.MacroSet(macros=((0, 0), (1, 0, 1)))
    agent = run_uncompiled(hs.CartPole(), learner, STEP_COUNT, skills=skills).agent
    agent.replay_buffer.action_masks[::3] = False
    q_network, target_network = randomize_networks(agent.q_network, agent.target_network)
    batch = read_batch(agent.replay_buffer)

    next_q_values = target_network(batch.next_features).detach()
    next_q_values[:, 2:][~batch.action_masks] = -torch.inf
    targets = batch.rewards + batch.discounts * next_q_values.amax(1)
    q_values = q_network(batch.features)[range(len(ROWS)), batch.choices]
    functional.huber_loss(q_values, targets, delta=huber_delta or 1e9).backward()

    agent.train_on_batch(ROWS)
    assert agent.q_network.gradient == pytest.approx(get_torch_gradient(q_network), abs=1e-4)


def test_dpg_actor_and_critic_gradients_match_autograd():
    learner = hs.DPG(**FROZEN_NETWORK, preactivation_l2_coef=0.1, initial_epsilon=1)
    skills = hs.ControlMacroSet(macros=(((1,), (-1,)), ((0.5,),)))
    agent = run_uncompiled(hs.ContinuousCartPole(), learner, STEP_COUNT, skills=skills).agent
    actor, critic, target_actor, target_critic = randomize_networks(
        agent.actor, agent.critic, agent.target_actor, agent.target_critic
    )
    batch = read_batch(agent.replay_buffer)
    assert set(batch.choices.tolist()) == {0, 1, 2}
    assert not batch.controls[batch.choices > 0].any()

    next_controls = target_actor(batch.next_features).tanh()
    next_primitive_values = target_critic(torch.hstack([batch.next_features, next_controls]))[:, :1]
    next_skill_values = target_critic(torch.hstack([batch.next_features, 0 * next_controls]))[:, 1:]
    next_q_values = torch.hstack([next_primitive_values, next_skill_values]).detach()
    targets = batch.rewards + batch.discounts * next_q_values.amax(1)
    q_values = critic(torch.hstack([batch.features, batch.controls]))[range(len(ROWS)), batch.choices]
    (functional.mse_loss(q_values, targets) / 2).backward()
    expected_critic_gradient = get_torch_gradient(critic)

    preactivations = actor(batch.features)
    primitive_values = critic(torch.hstack([batch.features, preactivations.tanh()]))[:, :1]
    (0.1 * preactivations**2 - primitive_values).mean().backward()

    agent.train_on_batch(ROWS)
    assert agent.critic.gradient == pytest.approx(expected_critic_gradient, abs=1e-4)
    assert agent.actor.gradient == pytest.approx(get_torch_gradient(actor), abs=1e-4)
