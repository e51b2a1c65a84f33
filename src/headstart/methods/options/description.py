"""The joint description length of demonstrations and options, in nats, and its minimization.

    L = - log Pr(actions | states) + KL(weights || their prior)

The filter computes Pr. Its policy over options is independent of the state, because a new learner does not
know which option suits which state. So each decision costs the negative log-probability of its choice, and
each step inside an option that of its action and of continuing. Each weight is a Gaussian, encoded by a
bits-back code (Hinton and van Camp 1993) against a prior whose variance is fitted for each layer. A weight
that the data do not constrain costs nothing.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch

from headstart.base.errors import DivergenceError
from headstart.methods.options.filter import run_filter
from headstart.methods.options.objective import DemonstrationBatch, build_filter_inputs, decode_option
from headstart.networks.threads import limit_torch_threads

_INITIAL_STD = 0.05
_SAMPLE_COUNT = 16  # of the weights, to estimate a description length
_PRUNING_SAMPLE_COUNT = 2  # of the weights, to select the option to remove


@dataclass
class VariationalOptions:
    """A factorized Gaussian posterior over the weights of option networks, and a policy over the options."""

    layer_sizes: Sequence[int]
    means: torch.Tensor  # [option, weight], in the layout of `Mlp`
    log_std: torch.Tensor  # [option, weight]
    policy_outputs: torch.Tensor  # of the policy over options, which is the same in every state

    @classmethod
    def from_weights(
        cls, layer_sizes: Sequence[int], weights: np.ndarray, primitive_output_count: int
    ) -> VariationalOptions:
        """Return a posterior with the means `weights` [option, weight], and a uniform policy."""
        means = torch.tensor(weights)
        log_std = torch.full_like(means, math.log(_INITIAL_STD))
        return cls(layer_sizes, means, log_std, torch.zeros(primitive_output_count + len(weights)))

    def remove_option(self, option: int) -> VariationalOptions:
        """Return a copy without the option at the index `option`."""
        option_mask = torch.arange(len(self.means)) != option
        primitive_mask = torch.ones(len(self.policy_outputs) - len(option_mask), dtype=torch.bool)
        return VariationalOptions(
            self.layer_sizes,
            self.means[option_mask].detach(),
            self.log_std[option_mask].detach(),
            self.policy_outputs[torch.cat([primitive_mask, option_mask])].detach(),
        )

    def split_layers(self, weights: torch.Tensor) -> list[torch.Tensor]:
        """Return each layer's flat weight matrix and then its biases, each with shape [option, parameter]."""
        sizes = [size for fan_in, width in pairwise(self.layer_sizes) for size in (width * fan_in, width)]
        return list(weights.split(sizes, dim=1))

    def compute_model_length(self) -> torch.Tensor:
        """Return the KL divergence at each prior's optimal variance, plus log(n) / 2 to encode each one."""
        second_moments = self.split_layers(self.means**2 + (2 * self.log_std).exp())
        variance_terms = sum(
            (layer.shape[1] * layer.mean(dim=1).log() + math.log(layer.shape[1])).sum()
            for layer in second_moments
        )
        return variance_terms / 2 - self.log_std.sum()

    def compute_data_length(self, batch: DemonstrationBatch, noise: np.ndarray) -> torch.Tensor:
        """Return the negative log-likelihood of `batch` under the weights `means + std * noise`."""
        layers = self.split_layers(self.means + self.log_std.exp() * torch.from_numpy(noise))
        x = batch.inputs.expand(len(self.means), -1, -1)
        for depth, (weights, biases) in enumerate(zip(layers[::2], layers[1::2], strict=True)):
            matrices = weights.view(len(weights), biases.shape[1], -1).mT
            x = torch.baddbmm(biases[:, None], x.tanh() if depth else x, matrices)
        options = [decode_option(outputs, batch) for outputs in x]
        policy_outputs = self.policy_outputs.expand(len(batch.inputs), -1)
        log_z, _ = run_filter(*build_filter_inputs(policy_outputs, options, batch), batch.episode_starts)
        return -log_z.sum()

    def sample_noise(self, rng: np.random.Generator) -> np.ndarray:
        """Return standard normal noise with the shape of `means`."""
        return rng.standard_normal(tuple(self.means.shape), np.float32)

    def estimate_length(self, batch: DemonstrationBatch, sample_count: int = _SAMPLE_COUNT) -> float:
        """Return the description length in nats, averaged over `sample_count` fixed samples of the noise."""
        rng = np.random.default_rng(0)
        with torch.no_grad():
            data_lengths = [
                float(self.compute_data_length(batch, self.sample_noise(rng))) for _ in range(sample_count)
            ]
            return float(np.mean(data_lengths) + float(self.compute_model_length()))

    def minimize_length(
        self, batch: DemonstrationBatch, epoch_count: int, learning_rate: float, rng: np.random.Generator
    ) -> None:
        """Minimize the description length by Adam.

        The weight of the model length increases linearly to 1 over the first half of the epochs. Otherwise
        the posterior would collapse to the prior before the options fit any data.
        """
        parameters = [tensor.requires_grad_() for tensor in (self.means, self.log_std, self.policy_outputs)]
        optimizer = torch.optim.Adam(parameters, learning_rate, fused=True)
        for epoch in range(epoch_count):
            optimizer.zero_grad()
            kl_weight = min(2 * (epoch + 1) / epoch_count, 1)
            data_length = self.compute_data_length(batch, self.sample_noise(rng))
            loss = data_length + kl_weight * self.compute_model_length()
            if not loss.isfinite():
                raise DivergenceError(
                    f"The description length is no longer finite. Lower method.learning_rate={learning_rate}."
                )
            loss.backward()
            optimizer.step()


class PruningResult(NamedTuple):
    """The trained options for one number of options."""

    description_length: float  # in nats
    weights: np.ndarray  # [option, weight]


def prune_options(
    options: VariationalOptions,
    batch: DemonstrationBatch,
    epoch_count: int,
    learning_rate: float,
    rng: np.random.Generator,
) -> list[PruningResult]:
    """Return the result for 1 option, 2 options and so on, by greedy backward elimination and retraining."""
    limit_torch_threads()
    results: list[PruningResult] = []
    while True:
        options.minimize_length(batch, epoch_count // 4 + 1 if results else epoch_count, learning_rate, rng)
        results.append(PruningResult(options.estimate_length(batch), options.means.detach().numpy().copy()))
        if len(options.means) == 1:
            return results[::-1]
        candidates = map(options.remove_option, range(len(options.means)))
        options = min(
            candidates, key=lambda candidate: candidate.estimate_length(batch, _PRUNING_SAMPLE_COUNT)
        )
