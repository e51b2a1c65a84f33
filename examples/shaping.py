"""Your own kind of prior: potential-based shaping (Ng et al. 1999) from the source tasks' values."""

from typing import ClassVar

import numpy as np

from headstart import InputError, Method, Prior, RewardTransform, Source
from headstart.jit import part
from headstart.spaces import Spaces
from headstart.step import Step


@part  # so that the loop stays compiled
class ShapedReward:
    potentials: np.ndarray
    gamma: float

    def transform_reward(self, step: Step) -> float:
        next_potential = 0.0 if step.terminated else self.potentials[step.next_state]
        return step.reward + self.gamma * next_potential - self.potentials[step.state]


class Potentials(RewardTransform):
    """The component that the prior stores. Defining a `kind` registers it."""

    kind: ClassVar[str] = "potentials"
    values: np.ndarray
    """The potential of each state."""

    def check(self, spaces: Spaces) -> None:
        if self.values.shape != (spaces.states,):
            raise InputError(f"The potentials are for {len(self.values)} states, not {spaces.states}.")

    def build(self, spaces: Spaces, gamma: float) -> ShapedReward:
        return ShapedReward(self.values, gamma)


class Shaping(Method):
    """A state's potential is its mean value over the source tasks."""

    name: str = "shaping"

    provides: ClassVar = (Potentials,)

    def check(self, source: Source) -> None:
        if source.context.states_differ or not source.tasks[0].env.get_spaces().states:
            raise InputError("method=shaping needs the same discrete states in every task.")
        if not source.solver.has_action_values:
            raise InputError("method=shaping needs action values. Use source.solver=exact, or learner=dqn.")

    def extract(self, source: Source, rng: np.random.Generator) -> Prior:
        spaces = source.tasks[0].env.get_spaces()
        action_values = [
            source.solver.compute_action_values(spaces, parameters, spaces.state_features)
            for parameters in source.solutions
        ]
        potentials = Potentials(values=np.max(action_values, axis=2).mean(axis=0))
        return Prior(source.actions, components=[potentials])
