"""Torch modules behind the `Network` interface."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from random_networks import SPACES, build_random_network, sample_normal
from torch import nn

from headstart import PPO, InputError
from headstart.networks.config import NetworkConfig
from headstart.networks.torch_module import to_torch_module


def build_dropout_module(shape, output_count):
    return nn.Sequential(nn.ReLU(inplace=True), nn.LazyLinear(64), nn.Dropout(), nn.Linear(64, output_count))


def build_single_output_module(shape, output_count):
    return nn.Linear(shape[0], 1)


def build_frozen_module(shape, output_count):
    return nn.Linear(shape[0], output_count).requires_grad_(False)


def test_torch_module_shares_memory_with_mlp():
    mlp = build_random_network(net_arch=(8, 8))
    initial_parameters = mlp.get_flat_parameters().copy()
    inputs = sample_normal(1, 5, 3)
    module = to_torch_module(mlp)
    module(torch.tensor(inputs)).sum().backward()
    torch.optim.SGD(module.parameters(), lr=0.1).step()
    assert not np.allclose(mlp.get_flat_parameters(), initial_parameters)
    assert mlp.forward(inputs)[0] == pytest.approx(module(torch.tensor(inputs)).detach().numpy(), abs=1e-4)
    assert np.array_equal(
        mlp.get_flat_parameters(), nn.utils.parameters_to_vector(module.parameters()).detach()
    )


def test_custom_module_depends_only_on_its_seed():
    def compute_outputs(seed):
        config = NetworkConfig(approximator="torch", module=f"{__name__}:build_dropout_module")
        return config.build_network(SPACES, 2, np.random.default_rng(seed)).forward(sample_normal(0, 4, 3))[0]

    initial_rng_state = torch.get_rng_state()
    sequential_outputs = [compute_outputs(seed) for seed in range(40)]
    with ThreadPoolExecutor(8) as pool:
        assert np.array_equal(list(pool.map(compute_outputs, range(40))), sequential_outputs)
    assert not np.allclose(sequential_outputs[0], sequential_outputs[1])
    assert torch.equal(torch.get_rng_state(), initial_rng_state)


@pytest.mark.parametrize(
    ("module", "expected_message"),
    [
        ("no_such_module:make", "cannot be imported"),
        ("math:sqrt", r"\(shape, outputs\)"),
        (f"{__name__}:build_single_output_module", r"to \(2, 1\)"),
        (f"{__name__}:build_frozen_module", "no trainable parameters"),
    ],
)
def test_check_rejects_invalid_custom_module(module, expected_message):
    with pytest.raises(InputError, match=expected_message):
        PPO.parse({"approximator": "torch", "module": module}, "learner").check(SPACES)


def test_cuda_matches_cpu_or_raises_when_unavailable():
    settings = {"approximator": "torch", "net_arch": (17, 8)}
    if not torch.cuda.is_available():
        with pytest.raises(InputError, match="device=cpu"):
            build_random_network(**settings, device="cuda")
        return
    cuda_network = build_random_network(**settings, device="cuda")
    cpu_network = build_random_network(**settings)
    inputs = sample_normal(1, 5, 3)
    for network in (cuda_network, cpu_network):
        network.backward(network.forward(inputs)[1], sample_normal(2, 5, 2))
        network.apply_gradients()
    assert cuda_network.forward_single(inputs[0]) == pytest.approx(
        cpu_network.forward_single(inputs[0]), abs=1e-3
    )
