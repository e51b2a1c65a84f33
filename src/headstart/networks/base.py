"""The interface of every network. Inputs, outputs and gradients are contiguous float32 arrays."""

import math
from itertools import pairwise
from typing import Any, Protocol

import numpy as np

from headstart.base.errors import InputError
from headstart.jit import fast_kernel, jitable

ParameterShapes = dict[str, tuple[int, ...]]
Activations = tuple[Any, ...]  # what a forward pass saves for the backward pass; specific to the network

MAX_WEIGHT_COUNT = 2**25
DIVERGENCE_MESSAGE = (
    "The learner diverged: its outputs or gradients are no longer finite. Lower learner.learning_rate; if "
    "that does not help, lower learner.reward_scale and check that the observations are finite."
)


class Parameterized(Protocol):
    """An object whose parameters can be read and written as one flat vector."""

    def get_parameter_shapes(self) -> ParameterShapes:
        """Return the name and shape of each array in the flat parameter vector, in order."""

    def get_flat_parameters(self) -> np.ndarray:
        """Return the flat parameter vector. It may share memory with the object."""

    def set_flat_parameters(self, flat_parameters: np.ndarray) -> None:
        """Overwrite the parameters with a copy of `flat_parameters`."""


class Network(Parameterized, Protocol):
    """A differentiable function with its own optimizer.

    `output_gradient` is the derivative of the loss with respect to the outputs, of shape [row, output].
    """

    def forward_single(self, inputs: np.ndarray) -> np.ndarray:
        """Return the outputs for one input vector. The array is valid until the next call.

        Raises `DivergenceError` if an output is not finite.
        """

    def forward(self, inputs: np.ndarray) -> tuple[np.ndarray, Activations]:
        """Return the outputs for `inputs` of shape [row, input], and activations for one backward pass."""

    def backward(self, activations: Activations, output_gradient: np.ndarray) -> None:
        """Compute the gradient with respect to the parameters, and store it for `apply_gradients`."""

    def compute_input_gradient(self, activations: Activations, output_gradient: np.ndarray) -> np.ndarray:
        """Return the gradient with respect to the inputs, of shape [row, input]."""

    def scale_learning_rate(self, factor: float) -> None:
        """Set the optimizer's learning rate to `factor` times its initial value."""

    def apply_gradients(self) -> None:
        """Apply one optimizer update. Raises `DivergenceError` if the gradient is not finite."""


def check_weight_count(layer_sizes: list[int], hint: str) -> None:
    """Raise `InputError`, with `hint`, if fully connected layers of these sizes exceed `MAX_WEIGHT_COUNT`."""
    if sum(fan_in * fan_out for fan_in, fan_out in pairwise(layer_sizes)) > MAX_WEIGHT_COUNT:
        raise InputError(
            f"With {layer_sizes[0]:,} input features, the network is over the limit of {MAX_WEIGHT_COUNT:,} "
            f"weights. {hint}, or set learner.module to a custom network."
        )


def unflatten_parameters(module: Parameterized, flat_parameters: np.ndarray) -> dict[str, np.ndarray]:
    """Return named views into `flat_parameters`, which has the layout of the parameters of `module`."""
    arrays = {}
    offset = 0
    for name, shape in module.get_parameter_shapes().items():
        size = math.prod(shape)
        arrays[name] = flat_parameters[offset : offset + size].reshape(shape)
        offset += size
    return arrays


@fast_kernel
def _interpolate_parameters(target: np.ndarray, source: np.ndarray, tau: float) -> None:
    source_weight = np.float32(tau)
    target_weight = np.float32(1 - tau)
    for i in range(len(target)):
        target[i] = target_weight * target[i] + source_weight * source[i]


@jitable
def polyak_update(target: Network, online: Network, tau: float) -> None:
    """Set the parameters of `target` to (1 - tau) * target + tau * online."""
    flat_parameters = target.get_flat_parameters()
    _interpolate_parameters(flat_parameters, online.get_flat_parameters(), tau)
    target.set_flat_parameters(flat_parameters)
