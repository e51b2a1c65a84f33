"""Explorers whose choices do not depend on the state."""

from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from headstart.base.errors import InputError
from headstart.base.settings import NonNegativeFloat, PositiveFloat
from headstart.jit import force_inline, jitable, part
from headstart.priors.base import Explorer, Repertoire
from headstart.spaces import Spaces
from headstart.step import Step, copy_into

_MAX_SAMPLING_ATTEMPTS = 1000


@jitable
def sample_index(cumulative_weights: np.ndarray, rng: np.random.Generator) -> int:
    """Return an index with probability proportional to its weight, by binary search."""
    threshold = rng.random() * cumulative_weights[-1]
    low = 0
    high = len(cumulative_weights) - 1
    while low < high:
        middle = (low + high) // 2
        if cumulative_weights[middle] > threshold:
            high = middle
        else:
            low = middle + 1
    return low


@force_inline
def sample_primitive(step: Step, repertoire: Repertoire, rng: np.random.Generator) -> int:
    """Return a uniformly random available primitive, by rejection sampling. A state has at least one."""
    while True:
        choice = int(rng.random() * repertoire.primitive_count)
        if repertoire.is_available(choice, step.state, step.features):
            return choice


@part
class CategoricalExplorationPolicy:
    """Epsilon-greedy exploration that samples an available choice from a fixed distribution."""

    cumulative_probabilities: np.ndarray  # [choice]
    low: np.ndarray  # the bounds of a continuous primitive, which is sampled uniformly
    high: np.ndarray

    def should_explore(self, step: Step, epsilon: float, rng: np.random.Generator) -> bool:
        return epsilon > 0 and rng.random() < epsilon

    def choose(self, step: Step, repertoire: Repertoire, rng: np.random.Generator) -> int:
        for axis in range(len(self.low)):
            step.control[axis] = self.low[axis] + rng.random() * (self.high[axis] - self.low[axis])
        for _ in range(_MAX_SAMPLING_ATTEMPTS):
            choice = sample_index(self.cumulative_probabilities, rng)
            if repertoire.is_available(choice, step.state, step.features):
                return choice
        return sample_primitive(step, repertoire, rng)  # no choice with positive probability is available

    def observe_choice(self, step: Step, repertoire: Repertoire) -> None:
        pass


class Weighted(Explorer):
    """Epsilon-greedy exploration with fixed probabilities over the primitive actions and the skills."""

    kind: ClassVar[str] = "weighted"
    probabilities: tuple[NonNegativeFloat, ...] | None = None
    """The probability of each primitive action, followed by that of each skill. `None` means uniform."""

    def build(self, spaces: Spaces, repertoire: Repertoire) -> CategoricalExplorationPolicy:
        """Return the policy, or raise `InputError` unless there is one probability for each choice."""
        weights = np.ones(repertoire.choices) if self.probabilities is None else np.array(self.probabilities)
        if len(weights) != repertoire.choices or not weights.any():
            raise InputError(
                f"The explorer needs {repertoire.choices} probabilities, one for each action and skill "
                f"and not all zero, but it has {len(weights)}. Regenerate the prior."
            )
        return CategoricalExplorationPolicy(
            cumulative_probabilities=np.cumsum(weights / weights.sum()),
            low=np.array(spaces.actions.low),
            high=np.array(spaces.actions.high),
        )


class PolicyBiasExplorer(Weighted):
    """A `Weighted` explorer whose probabilities also initialize the output biases of a stochastic policy."""

    kind: ClassVar[str] = "preferred"
    probabilities: tuple[PositiveFloat, ...]
    """The positive probability of each primitive action, followed by that of each skill."""


@part
class EzGreedyPolicy:
    """Epsilon-greedy exploration that repeats each random choice for a random duration."""

    base_policy: CategoricalExplorationPolicy
    cumulative_duration_weights: np.ndarray  # for the durations 1, 2, ...
    control: np.ndarray
    choice: int = 0
    remaining_count: int = 0

    def on_episode_start(self, step: Step) -> None:
        self.remaining_count = 0

    def should_explore(self, step: Step, epsilon: float, rng: np.random.Generator) -> bool:
        return self.remaining_count > 0 or self.base_policy.should_explore(step, epsilon, rng)

    def choose(self, step: Step, repertoire: Repertoire, rng: np.random.Generator) -> int:
        if self.remaining_count == 0 or not repertoire.is_available(self.choice, step.state, step.features):
            self.choice = self.base_policy.choose(step, repertoire, rng)
            self.remaining_count = 1 + sample_index(self.cumulative_duration_weights, rng)
            copy_into(self.control, step.control)
        copy_into(step.control, self.control)
        self.remaining_count -= 1
        return self.choice

    def observe_choice(self, step: Step, repertoire: Repertoire) -> None:
        pass


class EzGreedyExplorer(Explorer):
    """Ez-greedy exploration: a random choice runs n times, with probability proportional to n^-exponent."""

    kind: ClassVar[str] = "persistent"
    exponent: PositiveFloat
    """The exponent of the zeta distribution over durations."""
    max_repeat_count: Annotated[int, Field(ge=1, le=10**6)]
    """The maximum duration n, in decisions."""

    def build(self, spaces: Spaces, repertoire: Repertoire) -> EzGreedyPolicy:
        """Return the policy, which samples the repeated choice uniformly."""
        duration_weights = np.arange(1.0, self.max_repeat_count + 1) ** -self.exponent
        return EzGreedyPolicy(
            base_policy=Weighted().build(spaces, repertoire),
            cumulative_duration_weights=np.cumsum(duration_weights),
            control=np.zeros(len(spaces.actions.low), np.float32),
        )
