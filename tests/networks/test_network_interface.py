"""Each implementation of `Network`, against torch autograd."""

import math

import numpy as np
import pytest
import torch
from random_networks import build_random_network, sample_normal

from headstart.base.errors import DivergenceError
from headstart.networks.base import polyak_update, unflatten_parameters
from headstart.networks.fourier import build_frequency_table

SETTINGS_BY_KIND = {
    "tanh": {"net_arch": (17, 8)},
    "relu": {"net_arch": (16, 5, 9), "activation_fn": "relu"},
    "no hidden layer": {"net_arch": ()},
    "fourier": {"approximator": "linear", "scaling": "bounds"},
    "torch": {"approximator": "torch", "net_arch": (17, 8)},
}


def compute_reference_outputs(network, settings, flat_parameters, x):
    """Return the outputs of an independent torch implementation of `network`."""
    if settings.get("approximator") == "linear":
        x = torch.cos(math.pi * (x.clamp(-1, 1) + 1) / 2 @ torch.tensor(build_frequency_table(3, 3, 2)))
    activation_fn = getattr(torch, settings.get("activation_fn", "tanh"))
    arrays = list(unflatten_parameters(network, flat_parameters).values())
    *hidden_layers, (output_weight, output_bias) = zip(arrays[::2], arrays[1::2], strict=True)
    for weight, bias in hidden_layers:
        x = activation_fn(x @ weight.T + bias)
    return x @ output_weight.T + output_bias


@pytest.mark.parametrize("row_count", [1, 33])
@pytest.mark.parametrize("kind", SETTINGS_BY_KIND)
def test_outputs_and_gradients_match_autograd(kind, row_count):
    network = build_random_network(**SETTINGS_BY_KIND[kind])
    inputs = 0.7 * sample_normal(1, row_count, 3)
    output_gradient = sample_normal(2, row_count, 2)
    flat_parameters = torch.tensor(network.get_flat_parameters(), requires_grad=True)
    x = torch.tensor(inputs, requires_grad=True)
    y = compute_reference_outputs(network, SETTINGS_BY_KIND[kind], flat_parameters, x)
    y.backward(torch.tensor(output_gradient))

    outputs, activations = network.forward(inputs)
    assert outputs == pytest.approx(y.detach().numpy(), abs=1e-4)
    assert network.forward_single(inputs[-1]) == pytest.approx(outputs[-1], abs=1e-5)
    input_gradient = network.compute_input_gradient(activations, output_gradient)
    assert input_gradient == pytest.approx(x.grad.numpy(), abs=2e-4)
    for _ in range(2):  # gradients are overwritten, not accumulated
        network.backward(network.forward(inputs)[1], output_gradient)
    gradient = (network.adam_parameters if kind == "torch" else network).gradient
    assert gradient == pytest.approx(flat_parameters.grad.numpy(), abs=2e-4)


@pytest.mark.parametrize("kind", ["tanh", "torch"])
def test_polyak_update_interpolates_parameters(kind):
    target = build_random_network(0, **SETTINGS_BY_KIND[kind])
    online = build_random_network(1, **SETTINGS_BY_KIND[kind])
    expected = 0.75 * target.get_flat_parameters() + 0.25 * online.get_flat_parameters()
    polyak_update(target, online, 0.25)
    assert target.get_flat_parameters() == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("kind", SETTINGS_BY_KIND)
def test_nonfinite_values_raise_before_parameters_change(kind):
    network = build_random_network(**SETTINGS_BY_KIND[kind])
    initial_parameters = network.get_flat_parameters().copy()
    with pytest.raises(DivergenceError):
        network.forward_single(np.float32([0, np.nan, 0]))
    network.backward(network.forward(sample_normal(1, 1, 3))[1], np.float32([[np.inf, 0]]))
    with pytest.raises(DivergenceError, match=r"learner\.learning_rate"):
        network.apply_gradients()
    assert np.array_equal(network.get_flat_parameters(), initial_parameters)
