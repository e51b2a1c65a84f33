"""The runtime objects of scheduled explorers: an epsilon schedule, and the samplers that it delegates to."""

import math
from typing import Protocol

import numpy as np

from headstart.base.budget import UNLIMITED
from headstart.buffers.transitions import DecisionAccumulator, TransitionBuffer
from headstart.jit import jitable, part
from headstart.networks.base import Network
from headstart.networks.normalization import RunningNormalizer
from headstart.networks.policy import sample_action, sum_range
from headstart.priors.base import Repertoire
from headstart.priors.exploration.explorers import sample_primitive
from headstart.step import DEFER_TO_AGENT, Step, copy_into

_STEP_BUDGET_DECAY_COUNT = 500  # as many as under the default budget of 500 episodes


@jitable
def encode_episode_index(episode: int | np.ndarray) -> float | np.ndarray:
    """Return the episode index as a feature that increases from 0 towards 1, for a lifetime of any length."""
    return episode / (episode + 200)


@part
class AdvisorObservationBuilder:
    """An advisor's observation: the state's features, their mean change and the episode index, as enabled."""

    features: np.ndarray
    state_feature_count: int  # the leading entries of `features` that copy the state
    previous_state: np.ndarray  # at the last decision; empty if the mean change is not observed
    smoothing_factor: float  # of the exponential moving average of the change
    has_episode_index: bool

    def update_observation(self, step: Step) -> None:
        """Update the moving average of the change in each feature. It is 0 at the start of an episode."""
        for i in range(len(self.previous_state)):
            mean = self.features[self.state_feature_count + i]
            mean += self.smoothing_factor * (float(step.features[i]) - self.previous_state[i] - mean)
            self.features[self.state_feature_count + i] = mean if step.time > 0 else 0
            self.previous_state[i] = step.features[i]

    def build_observation(self, step: Step) -> np.ndarray:
        """Return the observation for `step`, in an array that the next call overwrites."""
        if self.state_feature_count:
            copy_into(self.features, step.features)
        if self.has_episode_index:
            self.features[-1] = encode_episode_index(step.episode)
        return self.features


class Sampler(Protocol):
    """The source of the choices of an explorer that follows an epsilon schedule."""

    def update_observation(self, step: Step) -> None:
        """Observe the state of a decision, whether the explorer or the agent makes it."""

    def choose(self, step: Step, repertoire: Repertoire, rng: np.random.Generator) -> int:
        """Return an available choice or `DEFER_TO_AGENT`, and write `step.control` if it is continuous."""

    def compute_probabilities(self, step: Step, repertoire: Repertoire) -> tuple[float, float]:
        """Return the probability density of `step.choice`, and the probability of deferring to the agent."""


@part
class UniformSampler:
    """A uniform distribution over the legal primitive actions. Densities are over controls from -1 to 1."""

    primitive_count: int
    action_bias: np.ndarray
    action_scale: np.ndarray
    has_action_mask: bool = False

    def update_observation(self, step: Step) -> None:
        pass

    def choose(self, step: Step, repertoire: Repertoire, rng: np.random.Generator) -> int:
        for axis in range(len(self.action_bias)):
            step.control[axis] = self.action_bias[axis] + self.action_scale[axis] * (2 * rng.random() - 1)
        return sample_primitive(step, repertoire, rng)

    def compute_probabilities(self, step: Step, repertoire: Repertoire) -> tuple[float, float]:
        is_primitive = step.choice < self.primitive_count
        legal_count = self.primitive_count
        if self.has_action_mask:
            for action in range(self.primitive_count):
                legal_count -= not repertoire.is_available(action, step.state, step.features)
        return 0.5 ** len(self.action_bias) / legal_count * is_primitive, 0.0


@part
class PolicySampler:
    """A policy network with the outputs of `networks.policy`. Deferring to the agent is an extra skill."""

    observation_builder: AdvisorObservationBuilder
    network: Network
    log_std: np.ndarray
    normalizer: RunningNormalizer
    decision: DecisionAccumulator
    choice_count: int  # excluding deferral
    skill_count: int
    outputs: np.ndarray
    unnormalized_probabilities: np.ndarray
    decision_log: TransitionBuffer  # the latest choices, with their controls before clipping
    decision_times: np.ndarray  # [row of `decision_log`, 2]: the episode index and the timestep
    is_cache_valid: bool = False  # whether `outputs` and the probabilities are for the current decision

    def update_observation(self, step: Step) -> None:
        self.observation_builder.update_observation(step)
        self.is_cache_valid = False

    def sample_choice(self, step: Step, repertoire: Repertoire, uniform_sample: float) -> tuple[int, float]:
        """Run the network, and return the choice that `uniform_sample` selects and its probability."""
        masked_count = self.decision.masked_primitive_count + self.skill_count
        for index in range(masked_count):
            choice = self.choice_count - masked_count + index
            self.decision.action_mask[index] = repertoire.is_available(choice, step.state, step.features)
        inputs = self.normalizer.normalize_observation(self.observation_builder.build_observation(step))
        copy_into(self.outputs, self.network.forward_single(inputs))
        self.is_cache_valid = True
        return sample_action(
            self.outputs, self.decision.action_mask, self.unnormalized_probabilities, uniform_sample
        )

    def choose(self, step: Step, repertoire: Repertoire, rng: np.random.Generator) -> int:
        decision = self.decision
        observation = self.observation_builder.features
        choice, step.probability = self.sample_choice(step, repertoire, rng.random())
        for axis in range(len(decision.control)):
            noise = math.exp(self.log_std[axis]) * rng.standard_normal()
            decision.control[axis] = self.outputs[axis] + noise
        decision.write_control(step)
        row = self.decision_log.add_decision(observation, choice, 0.0, 0.0, decision, observation)
        self.decision_times[row, 0] = step.episode
        self.decision_times[row, 1] = step.time
        return choice if choice < self.choice_count else DEFER_TO_AGENT

    def compute_probabilities(self, step: Step, repertoire: Repertoire) -> tuple[float, float]:
        if not self.is_cache_valid:
            self.sample_choice(step, repertoire, 0.0)
        decision = self.decision
        weights = self.unnormalized_probabilities
        total = sum_range(weights, 0, len(weights))
        density = weights[step.choice] / total if step.choice < self.choice_count else 0.0
        decision.read_control(step)
        for axis in range(len(decision.control) if step.choice == 0 else 0):
            std = math.exp(self.log_std[axis])
            z = (decision.control[axis] - self.outputs[axis]) / std
            density *= math.exp(-0.5 * z * z) / (std * math.sqrt(2 * math.pi))
        can_defer = len(weights) > self.choice_count
        return density, weights[-1] / total * can_defer


@part
class EpsilonDecayPolicy:
    """A policy that lets `sampler` choose with a probability that decays after each episode.

    Under a step budget it decays after each 1/500 of the steps, so that all arms have the same schedule.
    """

    sampler: Sampler
    initial_epsilon: float
    decay: float
    min_epsilon: float
    weighted: bool
    decay_count: int = -1
    epsilon: float = 0.0  # after `decay_count` decays

    def should_explore(self, step: Step, epsilon: float, rng: np.random.Generator) -> bool:
        self.sampler.update_observation(step)
        has_step_budget = step.progress_per_step > 1 / UNLIMITED
        decay_count = int(_STEP_BUDGET_DECAY_COUNT * step.progress) if has_step_budget else step.episode
        if decay_count != self.decay_count:
            self.decay_count = decay_count
            self.epsilon = max(self.min_epsilon, self.initial_epsilon * self.decay ** float(decay_count))
        return rng.random() < self.epsilon

    def choose(self, step: Step, repertoire: Repertoire, rng: np.random.Generator) -> int:
        return self.sampler.choose(step, repertoire, rng)

    def observe_choice(self, step: Step, repertoire: Repertoire) -> None:
        """Write the explorer's rate and density to `step`, for the learner's importance weights."""
        if self.weighted and step.learning:
            density, deferral_probability = self.sampler.compute_probabilities(step, repertoire)
            acting_probability = max(1 - deferral_probability, 1e-9)
            step.explorer_rate = self.epsilon * acting_probability
            step.explorer_density = density / acting_probability
