"""The settings that select a network, its input normalization and its optimizer."""

import math
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

import numpy as np
import pydantic
from pydantic import Field

from headstart.base.dependencies.code import hash_code
from headstart.base.settings import PositiveFloat, PositiveInt, Settings
from headstart.networks.adam import AdamConfig
from headstart.networks.base import Network, check_weight_count
from headstart.networks.fourier import FourierLinear, build_frequency_table, count_terms
from headstart.networks.mlp import Mlp
from headstart.networks.normalization import PixelNormalizer, RunningNormalizer, Scaling, is_bounded
from headstart.spaces import Spaces

if TYPE_CHECKING:
    import torch

Device = Literal["cpu", "cuda"]
Width = Annotated[int, Field(ge=1, le=1024)]  # the width of a layer that is stored in a prior
Channels = Annotated[tuple[Annotated[int, Field(ge=1, le=512)], ...], Field(min_length=1, max_length=3)]
_UNBOUNDED_INPUT_LIMIT = 3.0  # the Fourier basis covers [-limit, limit] if the inputs have no bounds


class MlpConfig(Settings):
    """The layers of a multilayer perceptron. Every learner, method or prior with a network extends this."""

    net_arch: tuple[Width, ...] = (64, 64)
    """The width of each hidden layer."""

    @pydantic.field_validator("net_arch", mode="before")
    @classmethod
    def _reject_scalar(cls, value: object) -> object:
        if isinstance(value, int | float | str):
            raise ValueError("expected a list of widths, as in [64,64]")
        return value


class LayerConfig(MlpConfig):
    """The layers of a network whose inputs may be images."""

    channels: Channels = (16, 32)
    """For images: the output channels of up to three convolutions, with kernel sizes 8, 4 and 3."""


class InferenceConfig(LayerConfig):
    """The settings that are needed to run stored weights. They name no module, so loading runs no code."""

    approximator: Literal["mlp", "linear", "conv"] = "mlp"
    """The type of network: mlp, linear (on Fourier features) or conv (for images)."""
    activation_fn: Literal["tanh", "relu"] = "tanh"
    """The activation function of the MLP's hidden layers: tanh or relu."""
    order: Annotated[int, Field(ge=1, le=100)] = 3
    """With approximator=linear: the highest frequency of the Fourier basis."""
    coupling: PositiveInt = 2
    """With approximator=linear: the maximum number of features in one Fourier term.

    A value equal to the number of features gives the full basis.
    """
    scaling: Scaling = "running"
    """The input normalization: none, bounds (finite bounds map to -1 and 1) or running (mean and std)."""

    def find_inactive_settings(self, spaces: Spaces) -> dict[str, str]:
        """Return the keys that have no effect on such a task, each with the condition that disables it."""
        inactive_keys = {
            "mlp": ["channels", "order", "coupling"],
            "torch": ["channels", "order", "coupling"],
            "linear": ["net_arch", "channels", "activation_fn", "weight_init"],
            "conv": ["order", "coupling", "activation_fn", "weight_init"],
        }
        return dict.fromkeys(inactive_keys[self.approximator], f"with approximator={self.approximator}")


class NetworkConfig(InferenceConfig):
    """The settings of a trainable network and its Adam optimizer."""

    approximator: Literal["mlp", "linear", "conv", "torch"] = "mlp"  # type: ignore[assignment]
    """The type of network: mlp, linear (on Fourier features), conv (for images) or torch (any module).

    mlp and linear run compiled.
    """
    net_arch: tuple[PositiveInt, ...] = (64, 64)  # a learner's layers may be wider than a prior's
    """The width of each hidden layer."""
    weight_init: Literal["orthogonal", "uniform"] = "orthogonal"
    """The MLP's initialization: orthogonal (with biases of 0) or uniform (as in `torch.nn.Linear`)."""
    module: str | None = None
    """With approximator=torch: a function (shape, outputs) -> nn.Module, as in my_networks:make.

    If null, the module is an MLP.
    """
    device: Device = "cpu"
    """The torch device, cpu or cuda. Learners other than ppo, dqn and sac need approximator=conv or torch."""
    learning_rate: PositiveFloat = 1e-3
    """The learning rate of Adam."""
    adam_epsilon: Annotated[float, Field(ge=1e-12)] = 1e-8
    """The constant that Adam adds to the denominator of its update, for numerical stability."""
    max_grad_norm: PositiveFloat | None = None
    """The L2 norm to which each network's gradient is clipped. Null disables clipping."""

    @staticmethod
    def from_config(config: MlpConfig, **overrides: Any) -> NetworkConfig:
        """Return a `NetworkConfig` with the fields of `InferenceConfig` that `config` has."""
        return NetworkConfig(**config.model_dump(include=set(InferenceConfig.model_fields)) | overrides)

    @pydantic.model_validator(mode="after")
    def _validate_torch_settings(self) -> Self:
        if self.module and self.approximator != "torch":
            raise ValueError("module applies only with approximator=torch")
        if self.device != "cpu" and not self.supports_cuda:
            raise ValueError("device applies only with approximator=conv or torch")
        return self

    @property
    def is_compiled(self) -> bool:
        """Whether the network runs in compiled code, without torch."""
        return self.approximator in ("mlp", "linear")

    @property
    def supports_cuda(self) -> bool:
        """Whether `device` may be cuda."""
        return not self.is_compiled

    def find_inactive_settings(self, spaces: Spaces) -> dict[str, str]:
        inactive_settings = super().find_inactive_settings(spaces)
        if self.module:
            mlp_keys = ("net_arch", "activation_fn", "weight_init")
            inactive_settings |= dict.fromkeys(mlp_keys, "with a custom module")
        return inactive_settings

    def get_identity(self) -> list[Any]:
        """Return the identity with a hash of the code of `module`, so that an edit invalidates the cache."""
        if self.module is None:
            return super().get_identity()
        from headstart.networks.torch_module import import_factory

        import_factory(self.module)
        return [*super().get_identity(), hash_code(self.module.partition(":")[0])]

    def build_normalizer(self, spaces: Spaces) -> RunningNormalizer:
        """Return a new normalizer for the observations of `spaces`."""
        if spaces.frame_count:
            return PixelNormalizer(spaces.low.size if self.scaling == "running" else 0)
        return RunningNormalizer.from_bounds(spaces.low, spaces.high, self.scaling)

    def build_adam_config(self, learning_rate_scale: float = 1.0) -> AdamConfig:
        """Return Adam's hyperparameters, with `learning_rate` multiplied by `learning_rate_scale`."""
        learning_rate = learning_rate_scale * self.learning_rate
        return AdamConfig(learning_rate, self.adam_epsilon, self.max_grad_norm or math.inf)

    def build_network(
        self,
        spaces: Spaces,
        output_count: int,
        rng: np.random.Generator,
        output_gain: float = 1.0,
        learning_rate_scale: float = 1.0,
        control_count: int = 0,
    ) -> Network:
        """Return a newly initialized network.

        Its inputs are the normalized features, followed by `control_count` action values. `output_gain`
        scales the initial weights of the output layer, and `learning_rate_scale` scales the learning rate.
        """
        input_count = spaces.low.size + control_count
        adam_config = self.build_adam_config(learning_rate_scale)
        if self.approximator == "linear":
            return self._build_fourier_linear(spaces, input_count, output_count, adam_config, rng)
        if self.approximator == "mlp":
            return self._build_mlp(input_count, output_count, output_gain, adam_config, rng)
        from headstart.networks.torch_module import TorchNetwork

        module = self.build_module(spaces, output_count, rng, output_gain, control_count)
        return TorchNetwork(
            module, self.get_module_input_shape(spaces, control_count), adam_config, self.device
        )

    def build_module(
        self,
        spaces: Spaces,
        output_count: int,
        rng: np.random.Generator,
        output_gain: float = 1.0,
        control_count: int = 0,
    ) -> torch.nn.Module:
        """Return the network that `build_network` describes as a torch module, with the same weights."""
        from headstart.networks.conv import build_conv_module
        from headstart.networks.torch_module import build_custom_module, to_torch_module

        if self.approximator == "conv":
            return build_conv_module(
                spaces, self.channels, self.net_arch, output_count, output_gain, rng, control_count
            )
        if self.module and (input_shape := self.get_module_input_shape(spaces, control_count)):
            return build_custom_module(self.module, input_shape, output_count, int(rng.integers(2**63)))
        input_count = spaces.low.size + control_count
        if self.approximator == "linear":
            adam_config = self.build_adam_config()
            return to_torch_module(
                self._build_fourier_linear(spaces, input_count, output_count, adam_config, rng)
            )
        return self.build_mlp_module(input_count, output_count, output_gain, rng)

    def build_mlp_module(
        self, input_count: int, output_count: int, output_gain: float, rng: np.random.Generator
    ) -> torch.nn.Module:
        """Return a new MLP with the hidden layers `net_arch`, as a torch module."""
        from headstart.networks.torch_module import to_torch_module

        return to_torch_module(
            self._build_mlp(input_count, output_count, output_gain, self.build_adam_config(), rng)
        )

    def get_module_input_shape(self, spaces: Spaces, control_count: int = 0) -> tuple[int, ...] | None:
        """Return the shape of one input of the user's `module`, or None if there is none."""
        if self.module is None:
            return None
        return (
            spaces.low.shape if spaces.low.shape and not control_count else (spaces.low.size + control_count,)
        )

    def _build_mlp(
        self,
        input_count: int,
        output_count: int,
        output_gain: float,
        adam_config: AdamConfig,
        rng: np.random.Generator,
    ) -> Mlp:
        layer_sizes = [input_count, *self.net_arch, output_count]
        check_weight_count(layer_sizes, "Make learner.net_arch smaller")
        mlp = Mlp.create_orthogonal(layer_sizes, self.activation_fn == "tanh", output_gain, adam_config, rng)
        if self.weight_init == "uniform":
            mlp.initialize_uniform(rng)
        return mlp

    def _build_fourier_linear(
        self,
        spaces: Spaces,
        input_count: int,
        output_count: int,
        adam_config: AdamConfig,
        rng: np.random.Generator,
    ) -> FourierLinear:
        term_count = count_terms(input_count, self.order, self.coupling)
        check_weight_count([input_count, term_count, output_count], "Lower learner.coupling or learner.order")
        has_unit_bounds = self.scaling == "bounds" and is_bounded(spaces.low, spaces.high).all()
        return FourierLinear.create_orthogonal(
            [term_count, output_count],
            is_tanh=False,
            output_gain=0.0,
            adam_config=adam_config,
            rng=rng,
            frequencies=build_frequency_table(input_count, self.order, self.coupling),
            input_limit=1.0 if has_unit_bounds else _UNBOUNDED_INPUT_LIMIT,
            terms=np.zeros(term_count, np.float32),
        )
