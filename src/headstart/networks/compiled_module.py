"""The compiled MLP as one node of torch's autograd graph.

For a small network on a CPU, torch spends more time on dispatching operations than on arithmetic.
"""

import copy
from collections.abc import Sequence
from typing import Any

import torch

from headstart.networks.adam import AdamConfig, apply_adam_update
from headstart.networks.base import ParameterShapes
from headstart.networks.flat_module import FlatAdam, FlatModule, ParameterVector, to_array
from headstart.networks.mlp import Mlp


class _MlpFunction(torch.autograd.Function):
    """The outputs of `mlp`, differentiable with respect to its `parameters` but not to `inputs`."""

    @staticmethod
    def forward(context: Any, parameters: torch.Tensor, inputs: torch.Tensor, mlp: Mlp) -> torch.Tensor:
        context.mlp = mlp
        outputs, context.activations = mlp.forward(to_array(inputs))
        return torch.from_numpy(outputs)

    @staticmethod
    def backward(context: Any, output_gradient: torch.Tensor) -> tuple[torch.Tensor, None, None]:
        context.mlp.backward(context.activations, to_array(output_gradient))
        return torch.from_numpy(context.mlp.gradient.copy()), None, None


class CompiledAdam(FlatAdam):
    """A `FlatAdam` that runs the compiled backend's kernel, for a network with one parameter tensor."""

    def apply_gradients(self, gradients: Sequence[torch.Tensor]) -> None:
        (gradient,) = gradients
        self.update_count += 1
        apply_adam_update(
            to_array(self.network.values),
            to_array(gradient),
            to_array(self.first_moment),
            to_array(self.second_moment),
            int(self.update_count),
            self.learning_rate.item(),
            self.config.epsilon,
            self.config.max_grad_norm,
        )


class CompiledMlpModule(FlatModule):
    """A `FlatModule` on the CPU that runs the kernels of `mlp`, and shares its parameters."""

    def __init__(self, mlp: Mlp) -> None:
        super().__init__(ParameterVector(len(mlp.values), 0.0), "cpu")
        self.mlp = mlp
        self.bind_values(torch.from_numpy(mlp.values))

    def __call__(self, inputs: torch.Tensor, *arguments: Any) -> torch.Tensor:
        if torch.is_grad_enabled():
            return _MlpFunction.apply(self.tensors["values"], inputs, self.mlp)
        return torch.from_numpy(self.mlp.forward(to_array(inputs))[0])

    def get_parameter_shapes(self) -> ParameterShapes:
        return self.mlp.get_parameter_shapes()

    def build_optimizer(self, config: AdamConfig) -> FlatAdam:
        return CompiledAdam(self, config)

    def copy(self) -> FlatModule:
        return CompiledMlpModule(copy.deepcopy(self.mlp))
