"""The compiled gradients of the on-policy learners, against torch autograd on each loss."""

import numpy as np
import pytest
import torch
from neural_lifetimes import FROZEN_NETWORK, get_torch_gradient, run_uncompiled
from tabular_lifetimes import create_lifetime
from torch.distributions import Categorical, Normal
from torch.nn import functional

import headstart as hs
from headstart.execution.lifetime import run_loop
from headstart.learners.on_policy.advantages import (
    compute_gae,
    compute_value_gradient,
    find_bootstrap_indices,
)
from headstart.networks.policy import (
    compute_log_likelihoods,
    compute_policy_gradient,
    compute_surrogate_weights,
    sample_action,
)
from headstart.networks.torch_module import to_torch_module

ROLLOUT_LENGTH = 60
ROWS = np.arange(3, ROLLOUT_LENGTH, 2)


def compute_five_step_returns(bootstrap_value):
    """Return the discounted returns of five rewards of 1 with gamma = 0.9."""
    return torch.tensor(
        [sum(0.9**k for k in range(5 - t)) + 0.9 ** (5 - t) * bootstrap_value for t in range(5)]
    )


@pytest.mark.parametrize(
    ("action_dim", "primitive_count", "skill_count"), [(0, 3, 0), (0, 2, 3), (2, 1, 0), (2, 1, 2)]
)
@pytest.mark.parametrize("ent_coef", [0.0, 0.3])
def test_clipped_objective_gradient_matches_autograd(action_dim, primitive_count, skill_count, ent_coef):
    rng = np.random.default_rng(0)
    outputs = rng.standard_normal((len(ROWS), action_dim + primitive_count + skill_count), np.float32)
    log_std = rng.standard_normal(action_dim, np.float32)
    controls = rng.standard_normal((ROLLOUT_LENGTH, action_dim), np.float32)
    skill_masks = rng.random((ROLLOUT_LENGTH, skill_count)) < 0.5
    choice_masks = np.hstack([np.ones((ROLLOUT_LENGTH, primitive_count), bool), skill_masks])
    choices = np.array([rng.choice(np.flatnonzero(mask)) for mask in choice_masks])
    advantages = rng.normal(1, 2, ROLLOUT_LENGTH)

    torch_outputs = torch.tensor(outputs, requires_grad=True)
    torch_log_std = torch.tensor(log_std, requires_grad=True)
    logits = torch_outputs[:, action_dim:].masked_fill(~torch.tensor(choice_masks[ROWS]), -1e9)
    categorical = Categorical(logits=logits)
    gaussian = Normal(torch_outputs[:, :action_dim], torch_log_std.exp())
    batch_choices = torch.tensor(choices[ROWS])
    control_log_pi = gaussian.log_prob(torch.tensor(controls[ROWS])).sum(1)
    log_pi = categorical.log_prob(batch_choices) + (batch_choices == 0) * control_log_pi
    old_log_pi = np.zeros(ROLLOUT_LENGTH)
    old_log_pi[ROWS] = log_pi.detach().numpy() + rng.normal(0, 0.3, len(ROWS))
    ratio = (log_pi - torch.tensor(old_log_pi[ROWS])).exp()
    batch_advantages = torch.tensor(advantages[ROWS])
    batch_advantages = (batch_advantages - batch_advantages.mean()) / batch_advantages.std()
    surrogate = torch.min(ratio * batch_advantages, ratio.clamp(0.8, 1.2) * batch_advantages)
    entropy = categorical.entropy() + gaussian.entropy().sum(1)
    (-surrogate - ent_coef * entropy).mean().backward()

    log_likelihoods, probabilities = compute_log_likelihoods(
        outputs, log_std, choices, controls, skill_masks, ROWS
    )
    weights = compute_surrogate_weights(log_likelihoods, old_log_pi, advantages, ROWS, 0.2, True)
    log_std_gradient = log_std.copy()
    gradient = compute_policy_gradient(
        outputs,
        probabilities,
        log_std,
        choices,
        controls,
        ROWS,
        weights,
        ent_coef,
        1 / len(ROWS),
        log_std_gradient,
    )
    assert 0 < np.count_nonzero(weights) < len(ROWS)  # the batch has clipped and unclipped rows
    assert log_likelihoods == pytest.approx(log_pi.detach().numpy(), abs=1e-4)
    assert gradient == pytest.approx(torch_outputs.grad.numpy(), abs=1e-5)
    assert log_std_gradient == pytest.approx(torch_log_std.grad.numpy(), abs=1e-4)


def test_sample_action_follows_masked_softmax():
    outputs = np.float32([9, *np.log([1, 3, 1e30, 4])])  # a Gaussian mean, followed by four logits
    samples = [
        sample_action(outputs, np.array([False, True]), np.zeros(4, np.float32), uniform_sample)
        for uniform_sample in np.arange(0.5, 800) / 800
    ]
    assert np.bincount([choice for choice, _ in samples]).tolist() == [100, 300, 0, 400]
    assert dict(samples) == pytest.approx({0: 1 / 8, 1: 3 / 8, 3: 4 / 8})


@pytest.mark.parametrize("gae_lambda", [0.0, 0.7, 1.0])
def test_gae_sums_discounted_td_errors_within_episode(gae_lambda):
    rewards = np.float32([1, 2, 3, 4, 5, 6])
    values = np.float32([[3], [1], [4], [1], [5], [9]])
    discounts = np.float32([0.9, 0.9**3, 0.9, 0.9**2, 0, 0.9])  # truncated at t = 2, terminated at t = 4
    bootstrap_indices = find_bootstrap_indices(np.array([True, False, False, True, False, True]))
    bootstrap_values = np.float32([[7], [8], [2]])
    td_errors = 0.5 * rewards + discounts * [1, 4, 7, 5, 8, 2] - values[:, 0]
    expected = [
        sum(td_errors[k] * np.prod(gae_lambda * discounts[t:k]) for k in range(t, last_index + 1))
        for t, last_index in enumerate([2, 2, 2, 4, 4, 5])
    ]
    advantages = compute_gae(rewards, discounts, values, bootstrap_indices, bootstrap_values, 0.5, gae_lambda)
    assert advantages == pytest.approx(expected, abs=1e-5)


def test_value_gradient_matches_autograd():
    old_values = np.float32([[3], [1], [4], [1], [5], [9]])
    advantages = np.array([0.5, -1.5, 2.0, 0.0, 1.25, -3.0])
    rows = np.array([4, 1])
    values = torch.tensor([[0.5], [2.0]], requires_grad=True)
    returns = torch.tensor(old_values[rows, 0] + advantages[rows]).float()
    (functional.mse_loss(values[:, 0], returns) / 2).backward()
    gradient = compute_value_gradient(values.detach().numpy(), old_values, advantages, rows, 1 / len(rows))
    assert gradient == pytest.approx(values.grad.numpy(), abs=1e-5)


def test_reinforce_gradient_matches_autograd():
    learner = hs.Reinforce(**FROZEN_NETWORK, reward_scale=1, n_steps=5)
    agent = run_uncompiled(hs.CartPole(max_steps=5), learner, 5).agent
    policy = to_torch_module(agent.policy)
    value = to_torch_module(agent.value)
    observations = torch.tensor(agent.rollout.features)
    returns = compute_five_step_returns(value(torch.tensor(agent.rollout.next_features[4])).item())
    log_pi = Categorical(logits=policy(observations)).log_prob(torch.tensor(agent.rollout.choices))
    advantages = returns - value(observations)[:, 0]
    (-advantages.detach() * log_pi + advantages**2 / 2).mean().backward()
    assert agent.policy.gradient == pytest.approx(get_torch_gradient(policy), abs=1e-5)
    assert agent.value.gradient == pytest.approx(get_torch_gradient(value), abs=1e-4)


@pytest.mark.parametrize(("settings", "vf_coef"), [({}, 0.25), ({"vf_coef": 2}, 2)])
def test_a3c_gradient_matches_autograd(settings, vf_coef):
    lifetime = create_lifetime(
        hs.CartPole(), hs.A3C(**FROZEN_NETWORK, **settings, reward_scale=1, n_steps=5), 9
    )
    agent = lifetime.agent
    agent.policy.values += np.random.default_rng(1).normal(0, 0.3, len(agent.policy.values))
    run_loop.__wrapped__(lifetime, 5, 9)
    network = to_torch_module(agent.policy)
    outputs = network(torch.tensor(agent.rollout.features))
    returns = compute_five_step_returns(network(torch.tensor(agent.rollout.next_features[4]))[0].item())
    advantages = returns - outputs[:, 0]
    pi = Categorical(logits=outputs[:, 1:])
    log_pi = pi.log_prob(torch.tensor(agent.rollout.choices))
    (-advantages.detach() * log_pi - 0.01 * pi.entropy() + vf_coef * advantages**2).mean().backward()
    assert agent.policy.gradient == pytest.approx(get_torch_gradient(network), abs=1e-4)
