"""Reward transforms: an episodic count bonus, and potential-based shaping."""

from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from headstart.base.errors import InputError
from headstart.base.settings import PositiveFloat
from headstart.jit import kernel, part
from headstart.priors.base import RewardTransform
from headstart.spaces import Spaces
from headstart.step import Step

BinCount = Annotated[int, Field(ge=1, le=10**6)]

_HASH_MODULUS = 2**31 - 1
_HASH_MULTIPLIER = 48_271
_HASH_TABLE_SIZE = 2**16
_MAX_BOUNDED_RANGE = 1e6
_UNBOUNDED_RANGE = 4.0


@kernel
def _hash_features(features: np.ndarray, inverse_widths: np.ndarray) -> int:
    """Return a hash of the bins that contain `features`."""
    key = 1
    for index in range(len(features)):
        bin_index = int(np.floor(features[index] * inverse_widths[index]))
        key = (key * _HASH_MULTIPLIER + bin_index) % _HASH_MODULUS
    return key * _HASH_MULTIPLIER % _HASH_MODULUS


@part
class EpisodicCounter:
    """Visit counts in a hash table, in which a new key replaces a colliding one."""

    table: np.ndarray  # [slot, 3]: the episode, the key and the count
    inverse_widths: np.ndarray  # [feature]; empty if states are counted by index
    scale: float
    exponent: float
    episode: int = 0

    def count_visit(self, step: Step) -> int:
        key = step.next_state
        if len(self.inverse_widths):
            key = _hash_features(step.next_features, self.inverse_widths)
        slot = key % len(self.table)
        if self.table[slot, 0] != self.episode or self.table[slot, 1] != key:
            self.table[slot, 0] = self.episode
            self.table[slot, 1] = key
            self.table[slot, 2] = 0
        self.table[slot, 2] += 1
        return int(self.table[slot, 2])

    def on_episode_start(self, step: Step) -> None:
        self.episode += 1
        self.count_visit(step)

    def transform_reward(self, step: Step) -> float:
        return step.reward + self.scale * self.count_visit(step) ** -self.exponent


class EpisodicBonus(RewardTransform):
    """Adds scale / n^exponent to the reward, on the nth visit to the next state in this episode."""

    kind: ClassVar[str] = "episodic_bonus"
    scale: PositiveFloat
    """The bonus for a first visit."""
    exponent: PositiveFloat
    """The rate at which the bonus falls with further visits."""
    bin_count: BinCount
    """The number of bins in the range of a real-valued feature. An unbounded range counts as 4."""

    def build(self, spaces: Spaces, gamma: float) -> EpisodicCounter:
        """Return the counter, which compares discrete states and integer features exactly."""
        if spaces.states:
            inverse_widths = np.zeros(0)
        elif np.issubdtype(spaces.low.dtype, np.integer):
            inverse_widths = np.ones(spaces.low.size)
        else:
            ranges = (spaces.high.astype(float) - spaces.low).ravel()
            is_bounded = (ranges > 0) & (ranges < _MAX_BOUNDED_RANGE)
            inverse_widths = self.bin_count / np.where(is_bounded, ranges, _UNBOUNDED_RANGE)
        table = np.zeros((spaces.states or _HASH_TABLE_SIZE, 3), np.int64)
        return EpisodicCounter(table, inverse_widths, self.scale, self.exponent)


@part
class PotentialDifference:
    """The reward function of `StatePotentials`."""

    potentials: np.ndarray
    gamma: float

    def transform_reward(self, step: Step) -> float:
        next_potential = 0.0 if step.terminated else self.potentials[step.next_state]
        return step.reward + self.gamma * next_potential - self.potentials[step.state]


class StatePotentials(RewardTransform):
    """Potential-based shaping (Ng et al., 1999), which leaves the optimal policy unchanged."""

    kind: ClassVar[str] = "state_potentials"
    potentials: np.ndarray
    """The potential of each state."""

    def check(self, spaces: Spaces) -> None:
        """Raise `InputError` unless there is one potential for each state."""
        if self.potentials.shape != (spaces.states,):
            raise InputError(
                f"The prior's potentials are for {self.potentials.size:,} states, but the task has "
                f"{spaces.states:,}. Use the environment that the prior was trained on."
            )

    def build(self, spaces: Spaces, gamma: float) -> PotentialDifference:
        """Return the reward function r + gamma potential(s') - potential(s)."""
        return PotentialDifference(np.array(self.potentials, float), gamma)
