"""The compiled Adam, against torch's."""

import math

import pytest
import torch
from random_networks import build_random_network, sample_normal


@pytest.mark.parametrize("max_grad_norm", [None, 3.0])
def test_adam_matches_torch(max_grad_norm):
    network = build_random_network(
        net_arch=(4,), learning_rate=0.01, adam_epsilon=0.01, max_grad_norm=max_grad_norm
    )
    expected = torch.tensor(network.get_flat_parameters(), requires_grad=True)
    optimizer = torch.optim.Adam([expected], lr=0.01, eps=0.01)
    for update in range(40):
        network.gradient[:] = sample_normal(update, len(expected)) * (update % 3)  # norms below and above 3
        expected.grad = torch.tensor(network.gradient)
        torch.nn.utils.clip_grad_norm_(expected, max_grad_norm or math.inf)
        optimizer.step()
        network.apply_gradients()
    assert network.get_flat_parameters() == pytest.approx(expected.detach().numpy(), abs=1e-5)
