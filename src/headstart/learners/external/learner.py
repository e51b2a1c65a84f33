"""The base class of learners that own their training loop."""

from abc import abstractmethod
from typing import ClassVar

import numpy as np

from headstart.base.global_generators import preserve_global_generators
from headstart.base.seeding import make_rng
from headstart.base.settings import Probability
from headstart.learners.base import Learner
from headstart.learners.external.agent import ExternalAgent, ExternalModel
from headstart.learners.external.env import LifetimeEnv
from headstart.priors.base import Repertoire
from headstart.priors.prior import Parameters, Prior
from headstart.spaces import Spaces


class ExternalLearner(Learner):
    """A learner whose own loop steps a Gymnasium environment, which applies the prior and the budget."""

    epsilon: Probability = 0.1
    """The probability that the prior's explorer replaces an action. Without an explorer, none is replaced."""

    prior_settings: ClassVar = ("epsilon",)

    @abstractmethod
    def create_model(self, env: LifetimeEnv, parameters: Parameters, seed: int) -> ExternalModel:
        """Return a model that will train on `env`, initialized from `parameters` unless that is empty.

        `seed` is below 2**31, and must be the model's only source of randomness besides the global
        generators of Python, NumPy and torch. Only the thread of the model's `learn` may reset or step `env`.
        """

    def check(self, spaces: Spaces) -> None:
        """Create a model, so that settings that it rejects are an error before any training."""
        prior = Prior(spaces.actions)
        with preserve_global_generators():
            self.build(spaces, prior.skills.build(spaces), prior, make_rng("check"))

    def build(
        self, spaces: Spaces, repertoire: Repertoire, prior: Prior, rng: np.random.Generator
    ) -> ExternalAgent:
        seed = int(rng.integers(2**31))
        return ExternalAgent(
            lambda env: self.create_model(env, prior.parameters, seed),
            spaces,
            repertoire,
            self.gamma,
            0.0 if prior.explorer is None else self.epsilon,
        )
