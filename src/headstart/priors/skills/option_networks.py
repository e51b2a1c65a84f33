"""Options as tanh networks of a state's features, run by compiled code.

A network computes one or more options. Each has a *head* of outputs, the last of which sets its termination:

- softmax: a logit for each action, and the logit of beta;
- greedy: a value for each action, and the value of terminating;
- gaussian: the means and then the standard deviations, before they are squashed, and the logit of beta.
"""

import math
from itertools import pairwise
from typing import ClassVar, Literal, Self

import numpy as np
import pydantic

from headstart.base.errors import InputError
from headstart.base.settings import PositiveInt, Probability
from headstart.jit import inline_kernel, jitable, kernel, part
from headstart.networks.mlp import forward_mlp_batch, forward_mlp_single
from headstart.networks.normalization import RunningNormalizer
from headstart.priors.skills.options import Options, TabularOptionActionSet, list_option_names
from headstart.spaces import Actions, Spaces
from headstart.step import Step, are_equal, copy_into

HEAD_TYPES = ("softmax", "greedy", "gaussian")
SOFTMAX, GREEDY, GAUSSIAN = range(3)
MIN_STD = 0.1  # for controls from -1 to 1. Without a lower bound, a repeated control has infinite density.
_CACHE_ROW_COUNT = 2


@jitable
def sigmoid(logit: float) -> float:
    """Return the logistic function of `logit`, in a form that cannot overflow."""
    return 0.5 + 0.5 * math.tanh(0.5 * logit)


@kernel
def softmax(logits: np.ndarray, probabilities: np.ndarray) -> None:
    """Write the softmax of the first `len(probabilities)` entries of `logits` to `probabilities`."""
    max_logit = -math.inf
    total = 0.0
    for action in range(len(probabilities)):
        max_logit = max(max_logit, logits[action])
    for action in range(len(probabilities)):
        probabilities[action] = math.exp(logits[action] - max_logit)
        total += probabilities[action]
    for action in range(len(probabilities)):
        probabilities[action] /= total


@kernel
def decode_heads(
    heads: np.ndarray,
    head_type: int,
    min_termination_probability: float,
    policies: np.ndarray,
    termination_probabilities: np.ndarray,
    initiation_mask: np.ndarray,
) -> None:
    """Convert each row of `heads` [row, policy_size + 1], and write it to the last three arguments."""
    policy_size = policies.shape[1]
    for i in range(len(heads)):
        beta = sigmoid(heads[i, policy_size])
        if head_type == SOFTMAX:
            softmax(heads[i], policies[i])
        elif head_type == GAUSSIAN:
            action_dim = policy_size // 2
            for axis in range(action_dim):
                policies[i, axis] = math.tanh(heads[i, axis])
                policies[i, action_dim + axis] = MIN_STD + sigmoid(heads[i, action_dim + axis])
        else:
            best_action = 0
            for action in range(policy_size):
                policies[i, action] = 0
                best_action = action if heads[i, action] > heads[i, best_action] else best_action
            policies[i, best_action] = 1
            beta = 0.0 if heads[i, best_action] > heads[i, policy_size] else 1.0
        termination_probabilities[i] = max(beta, min_termination_probability)
        initiation_mask[i] = head_type != GREEDY or beta < 1


@inline_kernel
def _find_cached_row(cached_features: np.ndarray, features: np.ndarray) -> int:
    for row in range(len(cached_features)):
        if are_equal(cached_features[row], features):
            return row
    return -1


@part
class MlpOptionActionSet(TabularOptionActionSet):
    """Options that run their networks on demand. The tables cache the two most recently queried states."""

    weights: np.ndarray  # [network, weight]
    layer_sizes: np.ndarray
    normalizer: RunningNormalizer
    head_type: int
    min_termination_probability: float
    activations: np.ndarray  # the workspace of one network
    outputs: np.ndarray  # [network, output]
    heads: np.ndarray  # a view of `outputs` as [option, output]
    cached_features: np.ndarray  # [row, feature]
    latest_row: int

    def invalidate_cache(self) -> None:
        """Discard the cached rows. Call it after changing `weights`."""
        self.cached_features.fill(np.nan)

    def get_row(self, state: int, features: np.ndarray) -> int:
        """Return the row for `features`. On a cache miss, overwrite the least recently used row."""
        row = _find_cached_row(self.cached_features, features)
        if row < 0:
            row = 1 - self.latest_row
            inputs = self.normalizer.normalize_observation(features)
            output_offset = len(self.activations) - self.layer_sizes[-1]
            for network in range(len(self.weights)):
                forward_mlp_single(self.weights[network], self.layer_sizes, True, inputs, self.activations)
                copy_into(self.outputs[network], self.activations[output_offset:])
            decode_heads(
                self.heads,
                self.head_type,
                self.min_termination_probability,
                self.policies[row],
                self.termination_probabilities[row],
                self.initiation_mask[row],
            )
            copy_into(self.cached_features[row], features)
        self.latest_row = row
        return row

    def to_tables(self, features: np.ndarray) -> TabularOptionActionSet:
        """Return the same options as tables, with a row for each row of `features`."""
        inputs = self.normalizer.normalize_batch(features, np.arange(len(features)))
        outputs = np.hstack(
            [forward_mlp_batch(weights, self.layer_sizes, True, inputs)[0] for weights in self.weights]
        )
        policies, beta, initiation_mask = create_empty_tables(len(features), *self.policies.shape[1:])
        decode_heads(
            outputs.reshape(beta.size, -1),
            self.head_type,
            self.min_termination_probability,
            policies.reshape(beta.size, -1),
            beta.ravel(),
            initiation_mask.ravel(),
        )
        return TabularOptionActionSet(
            policies,
            beta,
            initiation_mask,
            self.termination_increment,
            self.primitive_count,
            self.choices,
            stops_when_stuck=self.stops_when_stuck,
        )


@part
class GaussianOptionActionSet(MlpOptionActionSet):
    """Options whose policies are means and then standard deviations, over controls from -1 to 1."""

    action_bias: np.ndarray
    action_scale: np.ndarray
    unclipped_control: np.ndarray  # the latest sample

    def write_action(self, step: Step, rng: np.random.Generator) -> None:
        if step.choice > 0:
            policy = self.policies[self.get_row(step.state, step.features), step.choice - 1]
            action_dim = len(self.unclipped_control)
            for axis in range(action_dim):
                noise = policy[action_dim + axis] * rng.standard_normal()
                self.unclipped_control[axis] = policy[axis] + noise
                control = min(max(self.unclipped_control[axis], -1), 1)
                step.control[axis] = self.action_bias[axis] + self.action_scale[axis] * control

    def compute_log_density(self, policy: np.ndarray) -> float:
        """Return the log density of the latest sample under `policy`, up to a constant."""
        action_dim = len(self.unclipped_control)
        log_density = 0.0
        for axis in range(action_dim):
            std = policy[action_dim + axis]
            log_density -= 0.5 * ((self.unclipped_control[axis] - policy[axis]) / std) ** 2 + math.log(std)
        return log_density

    def compute_importance_weight(self, option: int, step: Step) -> float:
        if step.choice == 0:
            return 0.0
        policies = self.policies[self.get_row(step.state, step.features)]
        target_log_density = self.compute_log_density(policies[option])
        behavior_log_density = self.compute_log_density(policies[step.choice - 1])
        return math.exp(target_log_density - behavior_log_density)


def create_empty_tables(
    row_count: int, option_count: int, policy_size: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return zeroed policies, termination probabilities and an initiation mask."""
    shape = (row_count, option_count)
    return np.zeros((*shape, policy_size)), np.zeros(shape), np.zeros(shape, bool)


class NetworkOptions(Options):
    """Options whose policies and termination probabilities are the outputs of tanh networks."""

    kind: ClassVar[str] = "network_options"
    head: Literal["softmax", "greedy", "gaussian"]
    """The type of each option's outputs."""
    option_count: PositiveInt
    """The number of options, which are divided evenly among the networks."""
    layer_sizes: tuple[PositiveInt, ...]
    """The sizes of each network's input, hidden and output layers."""
    weights: np.ndarray
    """The parameters, with shape [network, weight], in the layout of `Mlp`."""
    scaling: np.ndarray
    """The mean and the standard deviation that standardize each feature, with shape [2, feature]."""
    min_termination_probability: Probability = 0.0
    """The lower bound of an option's termination probability."""
    stops_when_stuck: bool = False
    """Whether an option terminates as soon as one of its steps leaves the state unchanged."""

    @pydantic.model_validator(mode="after")
    def _validate_arrays(self) -> Self:
        weight_count = sum(width * (fan_in + 1) for fan_in, width in pairwise(self.layer_sizes))
        if not (
            weight_count
            and self.weights.shape[1:] == (weight_count,)
            and self.scaling.shape == (2, self.layer_sizes[0])
        ):
            raise ValueError(f"weights and scaling do not match layer_sizes={self.layer_sizes}")
        network_count = len(self.weights)
        output_count = network_count * self.layer_sizes[-1]
        if self.option_count % max(network_count, 1) or output_count % self.option_count:
            raise ValueError(f"the networks' outputs do not divide among {self.option_count} options")
        is_finite = np.isfinite(self.weights).all() and np.isfinite(self.scaling).all()
        if not (is_finite and self.scaling[1].all()):
            raise ValueError("weights and scaling must be finite, and the standard deviations nonzero")
        return self

    def get_names(self, actions: Actions) -> list[str]:
        """Return a numbered name for each option."""
        return list_option_names(self.option_count)

    def build(self, spaces: Spaces) -> TabularOptionActionSet:
        """Return the action set. With discrete states and actions, it is precomputed for every state."""
        networks = self.build_networks(spaces)
        if spaces.state_features is None or self.head == "gaussian":
            return networks
        return networks.to_tables(spaces.state_features)

    def build_networks(self, spaces: Spaces) -> MlpOptionActionSet:
        """Return an action set that runs the networks on demand, with a copy of the weights."""
        actions = spaces.actions
        outputs = np.zeros((len(self.weights), self.layer_sizes[-1]), np.float32)
        heads = outputs.reshape(self.option_count, -1)
        policy_size = heads.shape[1] - 1
        self.check_dimensions(spaces, self.layer_sizes[0], policy_size)
        if actions.discrete == (self.head == "gaussian"):
            raise InputError(f"Options with {self.head} policies cannot take {actions}. Regenerate them.")
        policies, beta, initiation_mask = create_empty_tables(
            _CACHE_ROW_COUNT, self.option_count, policy_size
        )
        networks = MlpOptionActionSet(
            policies=policies,
            termination_probabilities=beta,
            initiation_mask=initiation_mask,
            termination_increment=self.termination_increment,
            primitive_count=actions.primitive_count,
            choices=actions.primitive_count + self.option_count,
            stops_when_stuck=self.stops_when_stuck,
            weights=self.weights.astype(np.float32),
            layer_sizes=np.array(self.layer_sizes),
            normalizer=create_fixed_normalizer(self.scaling),
            head_type=HEAD_TYPES.index(self.head),
            min_termination_probability=self.min_termination_probability,
            activations=np.zeros(sum(self.layer_sizes), np.float32),
            outputs=outputs,
            heads=heads,
            cached_features=np.full((_CACHE_ROW_COUNT, self.layer_sizes[0]), np.nan, np.float32),
            latest_row=0,
        )
        if actions.discrete:
            return networks
        action_bias, action_scale = actions.bias_and_scale
        return GaussianOptionActionSet(
            **vars(networks),
            action_bias=action_bias,
            action_scale=action_scale,
            unclipped_control=np.zeros(len(actions.low)),
        )


def create_fixed_normalizer(scaling: np.ndarray) -> RunningNormalizer:
    """Return a normalizer with the fixed means and standard deviations in `scaling` [2, feature]."""
    feature_count = scaling.shape[1]
    moments = np.vstack([np.ones(feature_count), scaling]).astype(float)
    return RunningNormalizer(moments, False, math.inf, np.zeros(feature_count, np.float32))


def compute_feature_scaling(spaces: Spaces, observations: np.ndarray | None = None) -> np.ndarray:
    """Return each feature's mean and standard deviation in `observations`, with shape [2, feature].

    A feature that is constant there, or every feature if there are no observations, is scaled by its bounds.
    """
    bounds_scaling = RunningNormalizer.from_bounds(spaces.low, spaces.high, "bounds").moments[1:]
    if observations is None:
        return bounds_scaling
    std = observations.std(axis=0, dtype=float)
    return np.where(std > 1e-6, [observations.mean(axis=0, dtype=float), std], bounds_scaling)
