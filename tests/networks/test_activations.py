"""The compiled MLP's activation function."""

import numpy as np
import pytest

from headstart.jit import kernel
from headstart.networks.activations import apply_tanh


@kernel
def apply_compiled_tanh(matrix):
    apply_tanh(matrix)


@pytest.mark.parametrize("apply_function", [apply_compiled_tanh, apply_tanh])
def test_tanh_is_accurate_and_bounded_and_preserves_nan(apply_function):
    inputs = np.append(np.linspace(-12, 12, 1_000_001, dtype=np.float32), np.float32([1e30, -np.inf, np.nan]))
    outputs = inputs.copy()
    apply_function(outputs[None])
    np.testing.assert_allclose(outputs, np.tanh(inputs), atol=2e-6, rtol=0, equal_nan=True)
    assert np.nanmax(abs(outputs)) <= 1
