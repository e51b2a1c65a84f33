"""Explorers that follow their own epsilon schedule, and choose uniformly or by an advisor's policy."""

from typing import Annotated, Any, ClassVar, Self

import numpy as np
import pydantic
from pydantic import Field

from headstart.base.errors import InputError
from headstart.base.seeding import make_rng
from headstart.base.settings import NonNegativeInt, PositiveInt, Probability, Settings
from headstart.buffers.transitions import DecisionAccumulator, TransitionBuffer
from headstart.networks.config import InferenceConfig, NetworkConfig, Width
from headstart.priors.base import Explorer, Repertoire
from headstart.priors.exploration.samplers import (
    AdvisorObservationBuilder,
    EpsilonDecayPolicy,
    PolicySampler,
    Sampler,
    UniformSampler,
)
from headstart.spaces import Spaces
from headstart.step import Step


class EpsilonSchedule(Settings):
    """The probability that the explorer chooses, which decays geometrically over episodes."""

    initial_epsilon: Probability = 0.8
    """The probability that the explorer chooses in the first episode. It replaces the learner's epsilon."""
    decay: Probability = 0.995
    """The factor that multiplies the explorer's epsilon after each episode, or 1/500 of a step budget."""
    min_epsilon: Probability = 0.1
    """The lower bound of the explorer's epsilon."""
    weighted: bool = False
    """Whether a policy-gradient learner weights each action by pi / (epsilon mu + (1 - epsilon) pi).

    Here pi is the learner's policy and mu is the explorer's.
    """

    def get_schedule_settings(self) -> dict[str, Any]:
        """Return the values of the fields of `EpsilonSchedule`, by name."""
        return self.model_dump(include=set(EpsilonSchedule.model_fields))


class ScheduledExplorer(EpsilonSchedule, Explorer):
    """Uniform exploration over the primitive actions, on an epsilon schedule."""

    kind: ClassVar[str] = "scheduled"

    def build_sampler(self, spaces: Spaces) -> Sampler:
        """Return the sampler that makes the explorer's choices on a task with `spaces`."""
        action_bias, action_scale = spaces.actions.bias_and_scale
        return UniformSampler(
            spaces.actions.primitive_count, action_bias, action_scale, spaces.has_action_mask
        )

    def build(self, spaces: Spaces, repertoire: Repertoire) -> EpsilonDecayPolicy:
        """Return the policy that applies the schedule to the sampler."""
        return EpsilonDecayPolicy(self.build_sampler(spaces), **self.get_schedule_settings())


class PolicyNetworkConfig(InferenceConfig):
    """The network of a stored policy, which is smaller than a learner's by default."""

    net_arch: tuple[Width, ...] = (32, 32)
    """The width of each hidden layer of the policy network."""
    coupling: PositiveInt = 1
    """With approximator=linear: the maximum number of features in one Fourier term."""


def get_network_settings(settings: Settings) -> dict[str, Any]:
    """Return the values that `settings` has for the fields of `PolicyNetworkConfig`, by name."""
    return settings.model_dump(include=set(PolicyNetworkConfig.model_fields))


class AdvisorObservationConfig(Settings):
    """The inputs of an advisor's policy."""

    observe_state: bool = True
    """Whether the advisor observes the state's features."""
    state_delta_window: Annotated[int, Field(ge=0, le=10**6)] = 0
    """The window, in decisions, of the features' mean change, which the advisor observes. 0 disables it."""
    observe_episode_index: bool = False
    """Whether the advisor observes the index of the episode within the agent's lifetime."""

    def get_observation_settings(self) -> dict[str, Any]:
        """Return the values of the fields of `AdvisorObservationConfig`, by name."""
        return self.model_dump(include=set(AdvisorObservationConfig.model_fields))

    def get_observed_spaces(self, spaces: Spaces) -> Spaces:
        """Return the spaces of the advisor's policy on a task with `spaces`."""
        settings = self.get_observation_settings()
        if spaces.frame_count and settings == AdvisorObservationConfig().get_observation_settings():
            return spaces
        if spaces.frame_count or not any(settings.values()):
            raise InputError(
                "An advisor needs at least one input, and on images it can observe only the state. "
                "Remove method.observe_state, method.state_delta_window and method.observe_episode_index."
            )
        state_size = spaces.low.size * self.observe_state
        delta_bounds = np.full(spaces.low.size * (self.state_delta_window > 0), np.inf)
        low = np.r_[spaces.low.ravel()[:state_size], -delta_bounds, [0] * self.observe_episode_index]
        high = np.r_[spaces.high.ravel()[:state_size], delta_bounds, [1] * self.observe_episode_index]
        return Spaces(
            spaces.actions,
            low.astype(np.float32),
            high.astype(np.float32),
            has_action_mask=spaces.has_action_mask,
        )

    def create_observation_builder(self, spaces: Spaces) -> AdvisorObservationBuilder:
        """Return the object that computes the advisor's observations on a task with `spaces`."""
        return AdvisorObservationBuilder(
            features=Step.create_empty(self.get_observed_spaces(spaces)).features,
            state_feature_count=spaces.low.size * self.observe_state,
            previous_state=np.zeros(spaces.low.size * (self.state_delta_window > 0)),
            smoothing_factor=1 / max(self.state_delta_window, 1),
            has_episode_index=self.observe_episode_index,
        )


class AdvisorExplorer(PolicyNetworkConfig, AdvisorObservationConfig, ScheduledExplorer):
    """Exploration by a frozen policy network, on an epsilon schedule."""

    kind: ClassVar[str] = "advice"
    uses_features: ClassVar[bool] = True
    skill_count: NonNegativeInt = 0
    """The number of the prior's skills that the policy chooses among, after the primitive actions."""
    can_defer: bool = False
    """Whether the network has a final output that defers the choice to the agent."""
    weights: np.ndarray
    """The network's parameters, as a flat vector."""
    log_std: np.ndarray
    """The log standard deviation of each dimension of a continuous action."""
    moments: np.ndarray
    """The statistics of the observation normalizer, as in `RunningNormalizer.moments`."""

    @pydantic.model_validator(mode="after")
    def _validate_arrays(self) -> Self:
        arrays = (self.weights, self.log_std, self.moments)
        dimensions = [array.ndim for array in arrays]
        if dimensions != [1, 1, 2] or not all(np.isfinite(array).all() for array in arrays):
            raise ValueError("weights, log_std and moments must be finite, with 1, 1 and 2 dimensions")
        return self

    def build(self, spaces: Spaces, repertoire: Repertoire) -> EpsilonDecayPolicy:
        """Return the policy, or raise `InputError` if `repertoire` has fewer than `skill_count` skills."""
        if self.skill_count > repertoire.choices - repertoire.primitive_count:
            raise InputError(
                f"The explorer chooses among {self.skill_count} skills. Use it with those skills."
            )
        return super().build(spaces, repertoire)

    def build_sampler(self, spaces: Spaces, log_capacity: int = 1) -> PolicySampler:
        """Return a sampler that runs the network, and logs its latest `log_capacity` decisions."""
        observed_spaces = self.get_observed_spaces(spaces)
        action_dim = len(spaces.actions.low)
        choice_count = spaces.actions.primitive_count + self.skill_count
        output_count = action_dim + choice_count + self.can_defer
        network_config = NetworkConfig.from_config(self)
        network = network_config.build_network(observed_spaces, output_count, make_rng("unused"))
        normalizer = network_config.build_normalizer(observed_spaces)
        decision = DecisionAccumulator.from_spaces(observed_spaces, self.skill_count + self.can_defer, 1.0)
        expected_shapes = (network.get_flat_parameters().shape, (action_dim,), normalizer.moments.shape)
        if (self.weights.shape, self.log_std.shape, self.moments.shape) != expected_shapes:
            raise InputError(
                f"The explorer's policy does not fit this task's {spaces.low.size} features and "
                f"{spaces.actions}. Use it on tasks whose features mean the same."
            )
        network.set_flat_parameters(self.weights.astype(np.float32))
        normalizer.moments[:] = self.moments
        return PolicySampler(
            observation_builder=self.create_observation_builder(spaces),
            network=network,
            log_std=self.log_std.astype(np.float32),
            normalizer=normalizer,
            decision=decision,
            choice_count=choice_count,
            skill_count=self.skill_count,
            outputs=np.zeros(output_count, np.float32),
            unnormalized_probabilities=np.zeros(choice_count + self.can_defer, np.float32),
            decision_log=TransitionBuffer.from_decision(decision, log_capacity, "log"),
            decision_times=np.zeros((log_capacity, 2), np.int64),
        )
