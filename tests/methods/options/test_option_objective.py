"""The objective of option learning, against finite differences and torch's distributions."""

import itertools

import numpy as np
import pytest
import torch
from torch import distributions

import headstart as hs
from headstart.demonstrations.datasets import Dataset
from headstart.methods.options.objective import (
    DemonstrationBatch,
    ObjectiveTerms,
    OptionOutputs,
    compute_mean_divergence,
    decode_option,
)


@pytest.mark.parametrize("objective", ["printed", "likelihood"])
@pytest.mark.parametrize("env", [hs.CartPole(), hs.ContinuousCartPole()], ids=["discrete", "continuous"])
def test_objective_gradient_matches_finite_differences(env, objective):
    spaces = env.get_spaces()
    rng = np.random.default_rng(0)
    is_discrete = spaces.actions.discrete
    episodes = []
    for length in (2, 3):
        actions = rng.integers(2, size=length) if is_discrete else rng.uniform(-1, 1, (length, 1))
        episodes.append((np.zeros((length + 1, 4)), actions))
    transitions = Dataset.from_episodes(episodes).to_transitions([spaces])
    batch = DemonstrationBatch.from_episodes(transitions, spaces.actions, np.array([[0] * 4, [1] * 4]))

    def compute_objective(policy_outputs, *option_outputs):
        options = [decode_option(outputs, batch) for outputs in option_outputs]
        terms = ObjectiveTerms.from_outputs(policy_outputs, options, batch)
        return terms.compute_objective(objective, batch, 0.3, 2.0)

    output_counts = (4 if is_discrete else 5, 3, 3)
    inputs = [torch.tensor(rng.normal(size=(7, count)), requires_grad=True) for count in output_counts]
    assert torch.autograd.gradcheck(compute_objective, inputs)


@pytest.mark.parametrize("is_discrete", [True, False])
def test_mean_divergence_matches_pairwise_kl(is_discrete):
    parameters = torch.from_numpy(np.random.default_rng(0).uniform(0.2, 2, (3, 5, 4)))
    policies = parameters.log_softmax(dim=2) if is_discrete else parameters
    action_distributions = [
        distributions.Categorical(logits=policy)
        if is_discrete
        else distributions.Independent(distributions.Normal(*policy.chunk(2, dim=1)), 1)
        for policy in policies
    ]
    pairs = itertools.permutations(action_distributions, 2)
    expected = sum(distributions.kl_divergence(*pair) for pair in pairs) / 6
    options = [OptionOutputs(policy, None, None) for policy in policies]
    assert torch.allclose(compute_mean_divergence(options, is_discrete), expected)
