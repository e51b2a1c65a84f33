"""Torch modules for the compiled networks and from a user's factory, and the `Network` interface for them."""

import copy
import pkgutil
import threading
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np
import torch

from headstart.base.errors import DivergenceError, InputError
from headstart.networks.adam import AdamConfig, AdamParameters
from headstart.networks.base import DIVERGENCE_MESSAGE, Activations, unflatten_parameters
from headstart.networks.flat_module import FlatModule, to_array
from headstart.networks.fourier import FourierLinear
from headstart.networks.mlp import Mlp

_GLOBAL_RNG_LOCK = threading.Lock()  # modules sample their initial weights from torch's global generator
_FACTORY_HINT = "It must name a function (shape, outputs) -> torch.nn.Module, as in my_networks:make."


class FourierModule(torch.nn.Sequential):
    """The linear layer of a `FourierLinear`, applied to the Fourier terms of the inputs."""

    frequencies: torch.Tensor

    def __init__(self, layer: torch.nn.Module, frequencies: np.ndarray, input_limit: float) -> None:
        super().__init__(layer)
        self.input_limit = input_limit
        # Only floating-point buffers are exported as parameters.
        self.register_buffer("frequencies", torch.tensor(frequencies).int(), persistent=False)

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        angles = torch.pi * (0.5 + 0.5 * (inputs / self.input_limit).clamp(-1, 1))
        return super().forward((angles @ self.frequencies.float()).cos())


def to_torch_module(mlp: Mlp) -> torch.nn.Module:
    """Return a torch module that computes the same function as `mlp` and shares its parameter memory."""
    layers: list[torch.nn.Module] = []
    for fan_in, fan_out in pairwise(mlp.sizes.tolist()):
        layers.append(torch.nn.Linear(fan_in, fan_out, device="meta"))  # "meta" consumes no random numbers
        layers.append(torch.nn.Tanh() if mlp.is_tanh else torch.nn.ReLU())
    module = torch.nn.Sequential(*layers[:-1])
    arrays = unflatten_parameters(mlp, mlp.values)
    module.load_state_dict({name: torch.from_numpy(array) for name, array in arrays.items()}, assign=True)
    if isinstance(mlp, FourierLinear):
        return FourierModule(module[0], mlp.frequencies, mlp.input_limit)
    return module


def import_factory(factory_name: str) -> Callable[[tuple[int, ...], int], torch.nn.Module]:
    """Import and return the function that `factory_name`, the value of learner.module, refers to."""
    try:
        return pkgutil.resolve_name(factory_name)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(
            f"learner.module={factory_name} cannot be imported: {error}. "
            "Put its file in the --config-dir directory or the working directory, or install it."
        ) from None


def build_custom_module(
    factory_name: str, input_shape: tuple[int, ...], output_count: int, seed: int
) -> torch.nn.Module:
    """Return the module that the factory creates, after validating it on one batch.

    The module is in evaluation mode, so it consumes no random numbers afterward.
    """
    factory = import_factory(factory_name)
    batch_shape = (2, *input_shape)
    expected_shape = (2, output_count)
    with _GLOBAL_RNG_LOCK, torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        try:
            module = factory(input_shape, output_count).eval()
            output_shape = tuple(module(torch.zeros(batch_shape)).shape)  # also initializes lazy layers
        except Exception as error:
            raise InputError(
                f"learner.module={factory_name} failed with {error!r}. {_FACTORY_HINT}"
            ) from error
    if output_shape != expected_shape:
        raise InputError(
            f"learner.module={factory_name} maps inputs of shape {batch_shape} to {output_shape}. "
            f"Make it return one row of `outputs` values for each input: {expected_shape}."
        )
    if not any(parameter.requires_grad for parameter in module.parameters()):
        raise InputError(
            f"learner.module={factory_name} has no trainable parameters. Add a layer that has parameters."
        )
    return module


class TorchNetwork(FlatModule):
    """A `Network` that wraps a torch module, for the single-environment loop.

    The compiled Adam updates its parameters. On the CPU `values` shares memory with
    `adam_parameters.values`. On a GPU it is a copy that is refreshed after each update.
    """

    def __init__(
        self,
        module: torch.nn.Module,
        input_shape: tuple[int, ...] | None,
        adam_config: AdamConfig,
        device: str,
    ) -> None:
        super().__init__(module, device, input_shape)
        self.adam_parameters = AdamParameters.from_values(to_array(self.values), adam_config)
        self.host_values = torch.from_numpy(self.adam_parameters.values)
        self.bind_values(self.host_values.to(device))
        self.gradient_views = {
            self.tensors[name]: torch.from_numpy(array)
            for name, array in unflatten_parameters(self, self.adam_parameters.gradient).items()
            if self.tensors[name].requires_grad
        }

    def get_flat_parameters(self) -> np.ndarray:
        self.host_values.copy_(self.values)  # a no-op on the CPU
        return self.adam_parameters.values

    def set_flat_parameters(self, flat_parameters: np.ndarray) -> None:
        self.adam_parameters.values[:] = flat_parameters
        self.values.copy_(self.host_values)

    def _to_tensor(self, array: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(array).to(self.device)

    def forward_single(self, inputs: np.ndarray) -> np.ndarray:
        with torch.no_grad():
            outputs = to_array(self(self._to_tensor(inputs.reshape(1, -1))))[0]
        if not np.isfinite(outputs).all():
            raise DivergenceError(DIVERGENCE_MESSAGE)
        return outputs

    def forward(self, inputs: np.ndarray) -> tuple[np.ndarray, Activations]:
        x = self._to_tensor(inputs).requires_grad_()
        y = self(x)
        return to_array(y), (x, y)

    def backward(self, activations: Activations, output_gradient: np.ndarray) -> None:
        _, y = activations
        gradients = torch.autograd.grad(
            y, list(self.gradient_views), self._to_tensor(output_gradient), materialize_grads=True
        )
        for gradient_view, gradient in zip(self.gradient_views.values(), gradients, strict=True):
            gradient_view.copy_(gradient)

    def compute_input_gradient(self, activations: Activations, output_gradient: np.ndarray) -> np.ndarray:
        x, y = activations
        return to_array(torch.autograd.grad(y, x, self._to_tensor(output_gradient))[0])

    def scale_learning_rate(self, factor: float) -> None:
        self.adam_parameters.scale_learning_rate(factor)

    def apply_gradients(self) -> None:
        self.adam_parameters.apply_gradients()
        self.values.copy_(self.host_values)

    def state_dict(self) -> dict[str, Any]:
        return copy.deepcopy(vars(self.adam_parameters))

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.set_flat_parameters(state["values"])
        self.adam_parameters.first_moment[:] = state["first_moment"]
        self.adam_parameters.second_moment[:] = state["second_moment"]
        self.adam_parameters.update_count = state["update_count"]
