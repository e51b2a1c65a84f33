"""The compiled matrix products, against NumPy's in float64, at sizes on both sides of every threshold."""

import numpy as np
import pytest

from headstart.jit import kernel
from headstart.networks import activations, matmul

SIZES = [1, 2, 3, 4, 5, 9, 16, 17, 32, 33, 64, 65, 130]
GUARD_SIZE = 70  # the number of NaNs on each side of an array, which must not be overwritten
FORWARD_EPILOGUES = {
    activations.IDENTITY: lambda product, bias: product,
    activations.ADD_BIAS: lambda product, bias: product + bias,
    activations.RELU: lambda product, bias: np.maximum(product + bias, 0),
    activations.TANH: lambda product, bias: np.tanh(product + bias),
}
BACKWARD_EPILOGUES = {
    activations.IDENTITY: lambda product, outputs: product,
    activations.RELU_GRADIENT: lambda product, outputs: product * (outputs > 0),
    activations.TANH_GRADIENT: lambda product, outputs: product * (1 - outputs**2),
}


@kernel
def run_forward_kernels(a, weight, result, first_row, epilogue, bias):
    matmul.multiply_by_transposed(a, weight, result, epilogue, bias)
    matmul.multiply_row_by_transposed(a[:1], weight, first_row, epilogue, bias)


@kernel
def run_backward_kernels(gradient, weight, inputs, epilogue, input_gradient, weight_gradient, bias_gradient):
    matmul.multiply_matrices(gradient, weight, input_gradient, epilogue, inputs)
    matmul.multiply_transposed(gradient, inputs, weight_gradient)
    matmul.sum_rows(gradient, bias_gradient)


def assert_close(actual, expected):
    assert np.abs(actual - expected).max() < 1e-4


@pytest.mark.parametrize("is_compiled", [True, False])
@pytest.mark.parametrize("row_count", SIZES)
def test_products_match_numpy_and_stay_in_bounds(row_count, is_compiled):
    rng = np.random.default_rng(row_count)
    run_forward, run_backward = (
        function if is_compiled else getattr(function, "py_func", function)
        for function in (run_forward_kernels, run_backward_kernels)
    )
    buffers = []

    def allocate_guarded(*shape):
        buffer = np.full(np.prod(shape) + 2 * GUARD_SIZE, np.nan, np.float32)
        buffer[GUARD_SIZE:-GUARD_SIZE] = rng.uniform(-1, 1, np.prod(shape))
        buffers.append(buffer)
        return buffer[GUARD_SIZE:-GUARD_SIZE].reshape(shape)

    for fan_in in SIZES:
        for fan_out in SIZES:
            inputs, input_gradient = (allocate_guarded(row_count, fan_in) for _ in range(2))
            outputs, gradient = (allocate_guarded(row_count, fan_out) for _ in range(2))
            weight, weight_gradient = (allocate_guarded(fan_out, fan_in) for _ in range(2))
            bias, bias_gradient, first_row = (allocate_guarded(1, fan_out) for _ in range(3))
            for epilogue, apply_epilogue in FORWARD_EPILOGUES.items():
                run_forward(inputs, weight, outputs, first_row, epilogue, bias)
                expected = apply_epilogue(inputs.astype(float) @ weight.T, bias)
                assert_close(outputs, expected)
                assert_close(first_row, expected[:1])
            for epilogue, apply_epilogue in BACKWARD_EPILOGUES.items():
                run_backward(
                    gradient, weight, inputs, epilogue, input_gradient, weight_gradient, bias_gradient
                )
                assert_close(input_gradient, apply_epilogue(gradient.astype(float) @ weight, inputs))
                assert_close(weight_gradient, gradient.T.astype(float) @ inputs)
                assert_close(bias_gradient, gradient.astype(float).sum(axis=0))
    for buffer in buffers:
        assert np.isnan(buffer[:GUARD_SIZE]).all()
        assert np.isnan(buffer[-GUARD_SIZE:]).all()


@pytest.mark.parametrize("epilogue", [activations.RELU, activations.TANH])
def test_activation_preserves_nan(epilogue):
    inputs = np.full((5, 3), np.nan, np.float32)
    outputs = np.zeros((5, 20), np.float32)
    bias, first_row = np.zeros((2, 1, 20), np.float32)
    run_forward_kernels(inputs, np.ones((20, 3), np.float32), outputs, first_row, epilogue, bias)
    assert np.isnan(outputs).all()
    assert np.isnan(first_row).all()
