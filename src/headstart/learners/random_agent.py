"""A learner without parameters, for methods that sample transitions from a task."""

from typing import ClassVar

import numpy as np

from headstart.jit import part
from headstart.learners.base import Learner
from headstart.priors.base import Repertoire
from headstart.priors.prior import Parameters, Prior
from headstart.spaces import Spaces
from headstart.step import Step


@part
class RandomAgent:
    """An agent that never learns. With an epsilon of 1, the explorer makes every choice during training."""

    epsilon: float = 1.0

    def choose(self, step: Step, repertoire: Repertoire, rng: np.random.Generator) -> int:
        choice = 0
        while not repertoire.is_available(choice, step.state, step.features):
            choice += 1
        return choice

    def learn(self, step: Step, repertoire: Repertoire, rng: np.random.Generator) -> None:
        pass

    def parameters(self) -> Parameters:
        return {}


class RandomLearner(Learner):
    """A learner that delegates every choice to the explorer, which is uniform unless the prior has one."""

    name: str = "random_walk"

    uses_features: ClassVar[bool] = False

    def check(self, spaces: Spaces) -> None:
        pass

    def build(
        self, spaces: Spaces, repertoire: Repertoire, prior: Prior, rng: np.random.Generator
    ) -> RandomAgent:
        return RandomAgent()
