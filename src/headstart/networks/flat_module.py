"""A torch module whose parameters are views of one flat tensor, and its Adam optimizer.

Clipping, the optimizer's step and a target network's update are then one kernel each. All state stays on the
module's device and is modified in place, so a CUDA graph can replay an update.
"""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch.optim.adam import adam

from headstart.base.errors import InputError
from headstart.networks.adam import BETA_1, BETA_2, AdamConfig
from headstart.networks.base import ParameterShapes
from headstart.networks.threads import limit_torch_threads


def check_device(device: str) -> None:
    """Raise `InputError` if torch cannot use `device`."""
    if device == "cuda" and not torch.cuda.is_available():
        raise InputError("device=cuda, but torch finds no CUDA device. Use device=cpu.")


def to_array(tensor: torch.Tensor) -> np.ndarray:
    """Return `tensor` as a contiguous array. It shares the memory of a contiguous tensor on the CPU."""
    return np.asarray(tensor.numpy(force=True), order="C")


class FlatModule:
    """A module on `device`, whose parameters and floating-point buffers are views of `values`.

    `input_shape` is the shape of one input of a user's module, or None if the module takes flat rows.
    """

    def __init__(
        self, module: torch.nn.Module, device: str, input_shape: tuple[int, ...] | None = None
    ) -> None:
        check_device(device)
        limit_torch_threads()
        self.module = module.to(device)
        self.device = device
        self.input_shape = input_shape
        named_tensors = [*module.named_parameters(), *module.named_buffers()]
        self.tensors = {name: tensor for name, tensor in named_tensors if tensor.is_floating_point()}
        self.bind_values(torch.cat([tensor.detach().reshape(-1) for tensor in self.tensors.values()]))

    def bind_values(self, values: torch.Tensor) -> None:
        """Make the module's tensors views of the flat tensor `values`."""
        self.values = values
        views = values.split([tensor.numel() for tensor in self.tensors.values()])
        for tensor, view in zip(self.tensors.values(), views, strict=True):
            tensor.data = view.view(tensor.shape)

    def __call__(self, inputs: torch.Tensor, *arguments: Any) -> Any:
        if self.input_shape is not None:  # a user's module may modify its input in place
            inputs = inputs.reshape(-1, *self.input_shape).clone()
        return self.module(inputs, *arguments)

    def get_parameter_shapes(self) -> ParameterShapes:
        return {name: tuple(tensor.shape) for name, tensor in self.tensors.items()}

    def get_flat_parameters(self) -> np.ndarray:
        return to_array(self.values)

    def set_flat_parameters(self, flat_parameters: np.ndarray) -> None:
        self.values.copy_(torch.from_numpy(flat_parameters))

    def build_optimizer(self, config: AdamConfig) -> FlatAdam:
        return FlatAdam(self, config)

    def copy(self) -> FlatModule:
        """Return a module with equal parameters of its own."""
        return FlatModule(copy.deepcopy(self.module), self.device, self.input_shape)


class ParameterVector(torch.nn.Module):
    """A trainable vector that depends on no input."""

    def __init__(self, size: int, initial_value: float) -> None:
        super().__init__()
        self.values = torch.nn.Parameter(torch.full((size,), initial_value))


class FlatAdam:
    """Fused Adam for one `FlatModule`, with gradient norm clipping.

    It calls the functional form of `torch.optim.Adam`, because the class takes a second to import.
    """

    def __init__(self, network: FlatModule, config: AdamConfig) -> None:
        self.network = network
        self.config = config
        self.parameters = [tensor for tensor in network.tensors.values() if tensor.requires_grad]
        self.gradient = torch.zeros_like(network.values)
        self.first_moment = torch.zeros_like(network.values)
        self.second_moment = torch.zeros_like(network.values)
        self.update_count = network.values.new_zeros(())
        self.learning_rate = network.values.new_full((), config.learning_rate)
        tensors = network.tensors.values()
        views = self.gradient.split([tensor.numel() for tensor in tensors])
        self.gradient_views = [
            view.view(tensor.shape)
            for view, tensor in zip(views, tensors, strict=True)
            if tensor.requires_grad
        ]

    def get_state_tensors(self) -> list[torch.Tensor]:
        """Return the tensors that a checkpoint stores."""
        return [self.first_moment, self.second_moment, self.update_count]

    def scale_learning_rate(self, factor: float) -> None:
        """Set the learning rate to `factor` times its initial value."""
        self.learning_rate.fill_(factor * self.config.learning_rate)

    @torch.no_grad()
    def apply_gradients(self, gradients: Sequence[torch.Tensor]) -> None:
        """Apply one update, given the gradient of each of `parameters`."""
        for view, gradient in zip(self.gradient_views, gradients, strict=True):
            view.copy_(gradient)
        divisor = None
        if self.config.max_grad_norm < np.inf:
            norm = torch.linalg.vector_norm(self.gradient)
            divisor = norm.add_(1e-6).div_(self.config.max_grad_norm).clamp_(min=1)
        adam(
            [self.network.values],
            [self.gradient],
            [self.first_moment],
            [self.second_moment],
            [],
            [self.update_count],
            fused=True,
            grad_scale=divisor,
            amsgrad=False,
            beta1=BETA_1,
            beta2=BETA_2,
            lr=self.learning_rate,
            weight_decay=0.0,
            eps=self.config.epsilon,
            maximize=False,
        )


def minimize_loss(loss: torch.Tensor, optimizers: Sequence[FlatAdam]) -> None:
    """Take one step of each optimizer on `loss`. Gradients are computed only for their parameters."""
    parameters = [parameter for optimizer in optimizers for parameter in optimizer.parameters]
    gradients = iter(torch.autograd.grad(loss, parameters, materialize_grads=True))
    for optimizer in optimizers:
        optimizer.apply_gradients([next(gradients) for _ in optimizer.parameters])
