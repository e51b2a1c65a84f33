"""A small, compiled multilayer perceptron.

The flat parameters are those of `nn.Sequential(Linear, activation, ..., Linear)`, in the order and the
layout of `parameters_to_vector`, so a torch module can share their memory: see `to_torch_module`.
`sizes` contains the number of inputs, the width of each hidden layer and the number of outputs.
"""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, Self

import numpy as np

from headstart.base.errors import DivergenceError
from headstart.jit import inline_kernel, inline_method, kernel, part
from headstart.jit.arrays import view_matrix
from headstart.networks.activations import ADD_BIAS, IDENTITY, RELU, RELU_GRADIENT, TANH, TANH_GRADIENT
from headstart.networks.adam import AdamConfig, AdamParameters
from headstart.networks.base import DIVERGENCE_MESSAGE, Activations, ParameterShapes
from headstart.networks.matmul import (
    allocate_aligned,
    allocate_matrix,
    multiply_by_transposed,
    multiply_matrices,
    multiply_row_by_transposed,
    multiply_transposed,
    sum_rows,
)


@inline_kernel
def _select_epilogue(layer: int, sizes: np.ndarray, is_tanh: bool) -> int:
    return ADD_BIAS if layer == len(sizes) - 1 else TANH if is_tanh else RELU


@inline_kernel
def forward_mlp_single(
    parameters: np.ndarray, sizes: np.ndarray, is_tanh: bool, inputs: np.ndarray, activations: np.ndarray
) -> None:
    """Write each layer's outputs into `activations`, whose length is sum(sizes), from the index sizes[0].

    Raises `DivergenceError` if an output is not finite.
    """
    x = view_matrix(inputs, 0, 1, len(inputs))
    parameter_offset = 0
    unit_offset = 0
    for layer in range(1, len(sizes)):
        fan_out = sizes[layer]
        fan_in = sizes[layer - 1]
        unit_offset += fan_in
        weight = view_matrix(parameters, parameter_offset, fan_out, fan_in)
        bias = view_matrix(parameters, parameter_offset + fan_out * fan_in, 1, fan_out)
        y = view_matrix(activations, unit_offset, 1, fan_out)
        multiply_row_by_transposed(x, weight, y, _select_epilogue(layer, sizes, is_tanh), bias)
        x = y
        parameter_offset += fan_out * (fan_in + 1)
    for i in range(x.shape[1]):
        if not math.isfinite(x[0, i]):
            raise DivergenceError(DIVERGENCE_MESSAGE)


@kernel
def forward_mlp_batch(
    parameters: np.ndarray, sizes: np.ndarray, is_tanh: bool, x: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the outputs for `x`, [row, input], and a flat buffer of every layer's [row, unit] outputs."""
    row_count = len(x)
    unit_count = 0
    for layer in range(1, len(sizes)):
        unit_count += sizes[layer]
    layer_outputs = allocate_aligned(row_count * unit_count)
    parameter_offset = 0
    unit_offset = 0
    for layer in range(1, len(sizes)):
        fan_out = sizes[layer]
        fan_in = sizes[layer - 1]
        weight = view_matrix(parameters, parameter_offset, fan_out, fan_in)
        bias = view_matrix(parameters, parameter_offset + fan_out * fan_in, 1, fan_out)
        y = view_matrix(layer_outputs, unit_offset, row_count, fan_out)
        multiply_by_transposed(x, weight, y, _select_epilogue(layer, sizes, is_tanh), bias)
        x = y
        parameter_offset += fan_out * (fan_in + 1)
        unit_offset += row_count * fan_out
    return x, layer_outputs


@kernel
def backpropagate_gradients(
    parameters: np.ndarray,
    sizes: np.ndarray,
    is_tanh: bool,
    inputs: np.ndarray,
    layer_outputs: np.ndarray,
    output_gradient: np.ndarray,
    parameter_gradient: np.ndarray,
) -> np.ndarray:
    """Differentiate the loss sum(output_gradient * outputs), where both have the shape [row, output].

    The gradient with respect to the parameters overwrites `parameter_gradient`. If that array is empty, the
    gradient with respect to `inputs` is returned instead. `layer_outputs` comes from `forward_mlp_batch`.
    """
    row_count = len(inputs)
    parameter_offset = len(parameters)
    unit_offset = len(layer_outputs) - output_gradient.size
    for layer in range(len(sizes) - 1, 0, -1):
        fan_out = sizes[layer]
        fan_in = sizes[layer - 1]
        parameter_offset -= fan_out * (fan_in + 1)
        unit_offset -= row_count * fan_in
        x = view_matrix(layer_outputs, unit_offset, row_count, fan_in) if layer > 1 else inputs
        if len(parameter_gradient):
            weight_gradient = view_matrix(parameter_gradient, parameter_offset, fan_out, fan_in)
            bias_gradient = view_matrix(parameter_gradient, parameter_offset + fan_out * fan_in, 1, fan_out)
            multiply_transposed(output_gradient, x, weight_gradient)
            sum_rows(output_gradient, bias_gradient)
            if layer == 1:
                break
        weight = view_matrix(parameters, parameter_offset, fan_out, fan_in)
        input_gradient = allocate_matrix(row_count, fan_in)
        epilogue = IDENTITY if layer == 1 else TANH_GRADIENT if is_tanh else RELU_GRADIENT
        multiply_matrices(output_gradient, weight, input_gradient, epilogue, x)
        output_gradient = input_gradient
    return output_gradient


def sample_orthogonal_matrix(row_count: int, column_count: int, rng: np.random.Generator) -> np.ndarray:
    """Return a uniformly random matrix with orthonormal rows or, if it has more rows, orthonormal columns."""
    q, r = np.linalg.qr(rng.standard_normal((max(row_count, column_count), min(row_count, column_count))))
    q *= np.sign(np.diag(r))
    return q if row_count > column_count else q.T


@part
class Mlp(AdamParameters):
    """A multilayer perceptron with a linear output layer. It implements `Network`."""

    sizes: np.ndarray
    is_tanh: bool  # false selects ReLU
    activations: np.ndarray  # a scratch buffer for `forward_single`
    output_offset: int  # the index of the first output in `activations`

    @classmethod
    def create_orthogonal(
        cls,
        sizes: Sequence[int],
        is_tanh: bool,
        output_gain: float,
        adam_config: AdamConfig,
        rng: np.random.Generator,
        **subclass_fields: Any,
    ) -> Self:
        """Return an MLP with orthogonal weights and zero biases. Hidden layers have a gain of sqrt(2)."""
        gains = [math.sqrt(2)] * (len(sizes) - 2) + [output_gain]
        layer_parameters = [
            np.append(gain * sample_orthogonal_matrix(fan_out, fan_in, rng), np.zeros(fan_out))
            for gain, (fan_in, fan_out) in zip(gains, pairwise(sizes), strict=True)
        ]
        activations = np.zeros(sum(sizes), np.float32)
        return cls.from_values(
            np.concatenate(layer_parameters),
            adam_config,
            sizes=np.array(sizes),
            is_tanh=is_tanh,
            activations=activations,
            output_offset=len(activations) - sizes[-1],
            **subclass_fields,
        )

    def initialize_uniform(self, rng: np.random.Generator) -> None:
        """Resample all parameters as `torch.nn.Linear` does: uniformly within 1 / sqrt(fan_in) of 0."""
        fan_ins = self.sizes[:-1].repeat(self.sizes[1:] * (self.sizes[:-1] + 1))
        self.values[:] = rng.uniform(-1, 1, len(fan_ins)) / np.sqrt(fan_ins)

    def get_parameter_shapes(self) -> ParameterShapes:
        shapes: ParameterShapes = {}
        for layer, (fan_in, fan_out) in enumerate(pairwise(self.sizes.tolist())):
            shapes[f"{2 * layer}.weight"] = (fan_out, fan_in)
            shapes[f"{2 * layer}.bias"] = (fan_out,)
        return shapes

    @inline_method
    def forward_single(self, inputs: np.ndarray) -> np.ndarray:
        forward_mlp_single(self.values, self.sizes, self.is_tanh, inputs, self.activations)
        return self.activations[self.output_offset :]

    def forward(self, inputs: np.ndarray) -> tuple[np.ndarray, Activations]:
        outputs, layer_outputs = forward_mlp_batch(self.values, self.sizes, self.is_tanh, inputs)
        return outputs, (inputs, layer_outputs)

    def backward(self, activations: Activations, output_gradient: np.ndarray) -> None:
        inputs, layer_outputs = activations[:2]
        backpropagate_gradients(
            self.values, self.sizes, self.is_tanh, inputs, layer_outputs, output_gradient, self.gradient
        )

    def compute_input_gradient(self, activations: Activations, output_gradient: np.ndarray) -> np.ndarray:
        inputs, layer_outputs = activations
        return backpropagate_gradients(
            self.values, self.sizes, self.is_tanh, inputs, layer_outputs, output_gradient, self.gradient[:0]
        )
