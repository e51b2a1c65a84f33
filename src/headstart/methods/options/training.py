"""Algorithm 3 of Garcia (2020): add one option at a time, while each improves the objective enough."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import cast

import numpy as np
import torch

from headstart.base.errors import DivergenceError
from headstart.methods.options.config import (
    OptionTrainingConfig,
    count_option_outputs,
    count_primitive_outputs,
)
from headstart.methods.options.objective import (
    DemonstrationBatch,
    ObjectiveTerms,
    OptionOutputs,
    decode_option,
)
from headstart.networks.base import Network
from headstart.networks.mlp import Mlp
from headstart.networks.threads import limit_torch_threads
from headstart.networks.torch_module import TorchNetwork, to_torch_module
from headstart.spaces import Spaces

METRIC_NAMES = ("objective", "probability", "log_likelihood", "decisions", "terminations")
_IMAGE_CHUNK_SIZE = 128


@dataclass
class OptionTrainingState:
    """The progress of `add_options`, as plain data from which it can resume."""

    weights: list[np.ndarray] = field(default_factory=list)  # of each retained option
    objectives: list[float] = field(default_factory=list)  # after each retained option
    curves: list[np.ndarray] = field(default_factory=list)  # [epoch, metric] of each trained option


class _PixelInputModule(torch.nn.Module):
    """A convolutional network on any device, with uint8 inputs and float outputs on the CPU."""

    def __init__(self, network: TorchNetwork) -> None:
        super().__init__()
        self.module = network.module
        self.device = network.device

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        chunks = pixels.split(_IMAGE_CHUNK_SIZE)
        return torch.vstack([self.module(chunk.to(self.device) / 255) for chunk in chunks]).cpu()


def _to_module(network: Network) -> torch.nn.Module:
    """Return a torch module that shares its parameters with `network`."""
    if isinstance(network, Mlp):
        return to_torch_module(network)
    return _PixelInputModule(cast(TorchNetwork, network))


def add_options(
    config: OptionTrainingConfig,
    batch: DemonstrationBatch,
    spaces: Spaces,
    state: OptionTrainingState,
    rngs: list[np.random.Generator],
    on_option_added: Callable[[], None] = lambda: None,
) -> None:
    """Train options and append them to `state`, up to a total of `len(rngs)`, with one generator each."""
    limit_torch_threads()
    option_output_count = count_option_outputs(spaces.actions)
    primitive_output_count = count_primitive_outputs(spaces.actions)

    def evaluate_frozen_option(weights: np.ndarray) -> OptionOutputs:
        network = config.build_network(spaces, option_output_count, rngs[0].spawn(1)[0])
        network.set_flat_parameters(weights)
        with torch.no_grad():
            return decode_option(_to_module(network)(batch.inputs), batch)

    frozen_options = [evaluate_frozen_option(weights) for weights in state.weights]
    for rng in rngs[len(frozen_options) :]:
        option = config.build_network(spaces, option_output_count, rng)
        policy = config.build_network(spaces, primitive_output_count + len(frozen_options) + 1, rng)
        curve = _train_option(config, batch, frozen_options, _to_module(option), _to_module(policy))
        state.curves.append(curve)
        objective = float(curve[-1, 0])
        if state.objectives:
            previous_objective = state.objectives[-1]
            if objective - previous_objective < config.threshold * abs(previous_objective):
                return
        weights = option.get_flat_parameters().copy()
        frozen_options.append(evaluate_frozen_option(weights))
        state.weights.append(weights)
        state.objectives.append(objective)
        on_option_added()


def _train_option(
    config: OptionTrainingConfig,
    batch: DemonstrationBatch,
    frozen_options: list[OptionOutputs],
    option: torch.nn.Module,
    policy: torch.nn.Module,
) -> np.ndarray:
    """Train the new `option` and the `policy` over options, and return the metrics [epochs + 1, metric]."""
    parameters = [*option.parameters(), *policy.parameters()]
    optimizer = torch.optim.Adam(parameters, config.learning_rate, fused=True)
    curve = np.empty((config.epochs + 1, len(METRIC_NAMES)))
    for epoch in range(config.epochs + 1):
        policy_outputs = policy(batch.inputs)
        options = [*frozen_options, decode_option(option(batch.inputs), batch)]
        terms = ObjectiveTerms.from_outputs(policy_outputs, options, batch)
        objective = terms.compute_objective(config.objective, batch, config.kl_weight, config.lambda_2)
        with torch.no_grad():
            metrics = (
                objective,
                terms.compute_probability(batch).mean(),
                terms.log_likelihood.sum() / batch.step_count,
                terms.terminations.sum() / batch.step_count,
                terms.terminations.mean(),
            )
            curve[epoch] = [float(metric) for metric in metrics]
        if not np.isfinite(curve[epoch]).all():
            raise DivergenceError(
                "The options' objective is no longer finite. "
                f"Lower method.learning_rate={config.learning_rate}."
            )
        if epoch < config.epochs:
            optimizer.zero_grad()
            (-objective).backward()
            optimizer.step()
    return curve
