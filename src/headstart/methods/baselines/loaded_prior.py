"""The method that returns a stored prior."""

from typing import Any

import numpy as np
import pydantic
from pydantic import Field

from headstart.base.nested_dict import flatten
from headstart.base.provenance import Provenance
from headstart.learners.base import Learner
from headstart.methods.baselines.source_free import SourceFreeMethod
from headstart.methods.source import Source
from headstart.priors.prior import Prior


class LoadedPriorMethod(SourceFreeMethod):
    """The run's method when `prior=` provides the prior. It has the name of the method that extracted it."""

    checksum: str
    """The prior's content hash, which identifies it in cache keys."""
    prior: pydantic.InstanceOf[Prior] = Field(exclude=True)
    """The prior to evaluate."""

    @property
    def uses_features(self) -> bool:  # type: ignore[override]
        return self.prior.uses_features

    @property
    def provenance(self) -> Provenance:
        return self.prior.provenance

    @property
    def has_known_origin(self) -> bool:
        return bool(self.provenance)

    def get_identity(self) -> list[Any]:
        return [*super().get_identity(), self.provenance]

    @property
    def _provides_learner(self) -> bool:
        """Whether the prior is option-critic's, which continues to adapt with the learner that trained it."""
        return flatten(self.prior.details).get("learner.name") == "option_critic"

    @property
    def initializes_learner(self) -> bool:
        return bool(self.prior.parameters) and not self._provides_learner

    def get_learner(self, learner: Learner) -> Learner:
        if not self._provides_learner or learner.learns_skills:
            return learner
        from headstart.learners.option_critic.learner import OptionCritic  # which is slow to import

        return OptionCritic.parse(self.prior.details["learner"], "prior")

    def check(self, source: Source) -> None:
        super().check(source)
        spaces = source.tasks[0].env.get_spaces()
        learner = self.get_learner(source.learner)
        learner.check_prior(self.prior, spaces)
        learner.check_build(spaces, self.prior)

    def extract(self, source: Source, rng: np.random.Generator) -> Prior:
        return self.prior
