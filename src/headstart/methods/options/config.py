"""The settings of option networks and of their training."""

from collections.abc import Sequence
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from headstart.base.settings import NonNegativeFloat, PositiveFloat, PositiveInt, Probability
from headstart.networks.base import Network
from headstart.networks.config import Device, LayerConfig, NetworkConfig, Width
from headstart.priors.skills.image_options import ImageOptions, select_latest_frames
from headstart.priors.skills.option_networks import NetworkOptions
from headstart.priors.skills.options import OptionCount, Options, get_policy_size
from headstart.spaces import Actions, Spaces

_DEFAULT_FIT_WEIGHTS = {"printed": 100.0, "likelihood": 1.0}


def count_option_outputs(actions: Actions) -> int:
    """Return the number of outputs of one option's network: its policy and its termination logit."""
    return get_policy_size(actions) + 1


def count_primitive_outputs(actions: Actions) -> int:
    """Return the number of outputs that the policy over options has for the primitive actions.

    They are a logit for each discrete action, or the parameters of a Gaussian and one logit.
    """
    return actions.primitive_count if actions.discrete else get_policy_size(actions) + 1


class OptionNetworkConfig(LayerConfig):
    """The network of one option, and how the option terminates on new tasks."""

    net_arch: tuple[Width, ...] = (32, 32)
    """The width of each hidden layer of an option's network."""
    termination_increment: Probability = 0.05
    """The amount added to an option's termination probability for each step that it has run."""
    min_termination_probability: Probability = 0.0
    """The lower bound of an option's termination probability on new tasks. It keeps the option Markov."""
    stops_when_stuck: bool = False
    """Whether an option terminates as soon as a step leaves the state unchanged. Images do not support it."""
    frames: PositiveInt = 2
    """With image observations: the number of latest frames that an option observes."""
    device: Device = "cpu"
    """With image observations: the device on which options are trained, cpu or cuda."""

    def find_inactive_settings(self, spaces: Spaces) -> dict[str, str]:
        """Return the keys that have no effect on such a task, each with the condition that disables it."""
        if spaces.frame_count:
            return {}
        return dict.fromkeys(("frames", "channels"), "unless observations are images")

    def build_network(self, spaces: Spaces, output_count: int, rng: np.random.Generator) -> Network:
        """Return a randomly initialized network: convolutional for images, and otherwise an MLP."""
        if not spaces.frame_count:
            return NetworkConfig.from_config(self).build_network(spaces, output_count, rng)
        network_config = NetworkConfig.from_config(self, approximator="conv", device=self.device)
        return network_config.build_network(select_latest_frames(spaces, self.frames), output_count, rng)

    def sample_initial_weights(
        self, spaces: Spaces, option_count: int, rng: np.random.Generator
    ) -> list[np.ndarray]:
        """Return the flat parameters of `option_count` randomly initialized option networks."""
        output_count = count_option_outputs(spaces.actions)
        return [
            self.build_network(spaces, output_count, rng).get_flat_parameters() for _ in range(option_count)
        ]

    def get_layer_sizes(self, spaces: Spaces) -> tuple[int, ...]:
        """Return the sizes of the input, hidden and output layers of an option's MLP."""
        return (spaces.low.size, *self.net_arch, count_option_outputs(spaces.actions))

    def build_skills(self, weights: Sequence[np.ndarray], spaces: Spaces, scaling: np.ndarray) -> Options:
        """Return the component with an option for each entry of `weights`. Images ignore `scaling`."""
        if spaces.frame_count:
            return ImageOptions(
                frame_count=self.frames,
                channels=self.channels,
                net_arch=self.net_arch,
                weights=np.array(weights),
                termination_increment=self.termination_increment,
                min_termination_probability=self.min_termination_probability,
            )
        return NetworkOptions(
            head="softmax" if spaces.actions.discrete else "gaussian",
            option_count=len(weights),
            layer_sizes=self.get_layer_sizes(spaces),
            weights=np.array(weights),
            scaling=scaling,
            termination_increment=self.termination_increment,
            min_termination_probability=self.min_termination_probability,
            stops_when_stuck=self.stops_when_stuck,
        )


class OptionTrainingConfig(OptionNetworkConfig):
    """The objective and the optimizer with which options are added one at a time."""

    objective: Literal["likelihood", "printed"] = "likelihood"
    """The fit term: the demonstrations' log-likelihood per step, or their probability (`printed`).

    The latter is equation 4.2 of Garcia (2020).
    """
    fit_weight: PositiveFloat | None = None
    """The weight lambda_2 of the objective's fit term. Null means 1 for likelihood, and 100 for printed."""
    kl_weight: NonNegativeFloat = 0.001
    """The weight lambda_1 of the mean KL divergence between the options' policies."""
    threshold: NonNegativeFloat = 0.1
    """The fraction of its absolute value by which a new option must increase the objective to be retained."""
    max_options: OptionCount = 8
    """The maximum number of options."""
    epochs: Annotated[PositiveInt, Field(le=10**6)] = 150
    """The number of full-batch gradient steps for each option."""
    learning_rate: PositiveFloat = 0.01
    """The learning rate of Adam."""

    @property
    def lambda_2(self) -> float:
        """The weight of the fit term: `fit_weight`, or the default for the objective."""
        return self.fit_weight or _DEFAULT_FIT_WEIGHTS[self.objective]
