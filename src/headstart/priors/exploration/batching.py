"""An exploration policy for each copy of a task, with an advisor's network evaluated for all at once."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from headstart.networks.base import Network
from headstart.priors.base import Explorer, Repertoire
from headstart.priors.exploration.samplers import PolicySampler
from headstart.spaces import Spaces
from headstart.step import Step


@dataclass
class _PrecomputedNetwork:
    """Replaces a sampler's network, and returns the outputs that the batch computed for its copy."""

    outputs: np.ndarray

    def forward_single(self, inputs: np.ndarray) -> np.ndarray:
        return self.outputs


class ExplorationBatch:
    """The exploration policies of the copies whose steps are `steps`."""

    def __init__(
        self, explorer: Explorer, spaces: Spaces, repertoires: Sequence[Repertoire], steps: Sequence[Step]
    ) -> None:
        self.policies: list[Any] = []
        self._steps = steps
        self._advisor_network: Network | None = None
        for repertoire in repertoires:
            self.policies.append(explorer.build(spaces, repertoire))
            sampler = getattr(self.policies[-1], "sampler", None)
            if type(sampler) is PolicySampler:
                self._advisor_network = sampler.network
                sampler.network = cast(Network, _PrecomputedNetwork(sampler.outputs.copy()))

    def prepare_choices(self, deciding_indices: list[int], exploring_indices: list[int]) -> None:
        """Run an advisor's network for the copies that explore. Importance weights need it for all."""
        if self._advisor_network is None:
            return
        indices = deciding_indices if self.policies[0].weighted else exploring_indices
        if not indices:
            return
        samplers = [self.policies[index].sampler for index in indices]
        observations = [
            sampler.observation_builder.build_observation(self._steps[index])
            for sampler, index in zip(samplers, indices, strict=True)
        ]
        inputs = samplers[0].normalizer.normalize_batch(np.array(observations), np.arange(len(indices)))
        for sampler, outputs in zip(samplers, self._advisor_network.forward(inputs)[0], strict=True):
            sampler.network.outputs[:] = outputs
