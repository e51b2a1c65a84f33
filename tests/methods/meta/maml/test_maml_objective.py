import numpy as np
import pytest
import torch

import headstart as hs
from headstart.envs.tasks import Task
from headstart.execution.lifetime import Lifetime
from headstart.learners.random_agent import RandomLearner
from headstart.methods.meta.maml.objective import (
    FunctionalPolicy,
    MamlBatch,
    adapt_parameters,
    compute_outer_surrogate,
)
from headstart.methods.meta.meta_rollout import ALWAYS_EXPLORE, AdvisedLifetime, export_explorer


def sample_batches(env, learner):
    """Return a randomly perturbed agent, its parameter vector, two of its segments, and their batches."""
    prior = hs.Prior(env.get_spaces().actions)
    agent = Lifetime.create(env, learner, prior, 1, np.random.default_rng(0)).agent
    agent.policy.values += np.random.default_rng(1).normal(0, 0.3, len(agent.policy.values))
    explorer = export_explorer(agent, learner, **ALWAYS_EXPLORE)
    task = Task("source", 0, {}, env)
    segments = [
        AdvisedLifetime.from_explorer(task, RandomLearner(), explorer, 3, (seed,)).run_until(3)
        for seed in range(2)
    ]
    theta = torch.tensor(np.r_[agent.policy.values, agent.log_std.values], requires_grad=True)
    batches = [MamlBatch.from_segment(agent, segment, 0.99, 0.9, 1000) for segment in segments]
    return agent, theta, segments, batches


@pytest.mark.parametrize("approximator", ["mlp", "linear"])
@pytest.mark.parametrize("env", [hs.CartPole(), hs.ContinuousCartPole()], ids=["discrete", "continuous"])
def test_functional_policy_matches_compiled_policy(env, approximator):
    learner = hs.PPO(net_arch=(4,), approximator=approximator, initial_std=0.5)
    agent, theta, (segment, _), (batch, _) = sample_batches(env, learner)
    rows = np.arange(len(segment.choices))
    agent.rollout.choices[rows] = segment.choices
    agent.rollout.controls[rows] = segment.controls
    outputs, _ = agent.policy.forward(agent.normalizer.normalize_batch(segment.features, rows))
    expected = agent.compute_log_likelihoods(outputs, rows)[0]
    policy = FunctionalPolicy(agent.policy.sizes.tolist(), agent.policy.is_tanh)
    assert policy.compute_log_likelihoods(theta, batch).detach().numpy() == pytest.approx(expected, abs=1e-3)


def test_outer_gradient_includes_second_order_terms():
    agent, theta, _, batches = sample_batches(hs.ContinuousCartPole(), hs.PPO(net_arch=(3,)))
    policy = FunctionalPolicy(agent.policy.sizes.tolist(), True)
    theta = theta.detach().double().requires_grad_()
    inner_batch, outer_batch = (
        MamlBatch(
            batch.inputs.double(),
            batch.choices,
            batch.controls.double(),
            batch.advantages,
            batch.action_masks,
        )
        for batch in batches
    )
    advantages = outer_batch.advantages

    def compute_outer_ratios(theta):
        return outer_batch.compute_ratios(policy, adapt_parameters(policy, theta, inner_batch, 0.5))

    def compute_clipped_objective(theta):
        ratios = compute_outer_ratios(theta)
        return torch.minimum(ratios * advantages, ratios.clamp(0.8, 1.2) * advantages).mean()

    assert torch.autograd.gradcheck(compute_clipped_objective, [theta])
    shifted_theta = theta + 0.2
    assert ((compute_outer_ratios(shifted_theta) - 1).abs() > 0.2).any()  # some ratios are clipped
    for parameters in (shifted_theta, theta):
        surrogate = compute_outer_surrogate(policy, parameters, inner_batch, outer_batch, 0.5, 0.2)
        (gradient,) = torch.autograd.grad(surrogate, parameters)
        (expected,) = torch.autograd.grad(compute_clipped_objective(parameters), parameters)
        assert torch.allclose(gradient, expected)

    adapted_theta = adapt_parameters(policy, theta, inner_batch, 0.5).detach().requires_grad_()
    first_order_objective = (outer_batch.compute_ratios(policy, adapted_theta) * advantages).mean()
    (first_order_gradient,) = torch.autograd.grad(first_order_objective, adapted_theta)
    assert (gradient - first_order_gradient).norm() > 0.05 * gradient.norm()
