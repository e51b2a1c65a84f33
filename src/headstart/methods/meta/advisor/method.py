"""The `advisor` method, and its control: uniform exploration on the same epsilon schedule."""

from dataclasses import replace
from typing import ClassVar

import numpy as np

from headstart.base.errors import InputError
from headstart.methods.base import Method
from headstart.methods.meta.advisor.config import AdvisorConfig
from headstart.methods.meta.advisor.sequence import AdvisorUpdater
from headstart.methods.meta.advisor.trainer import AdvisorTrainer
from headstart.methods.meta.advisor.training import train_advisor
from headstart.methods.source import Source
from headstart.priors.exploration.advice import EpsilonSchedule, ScheduledExplorer
from headstart.priors.prior import Prior


class ScheduledMethod(EpsilonSchedule, Method):
    """A method whose explorer acts on an epsilon schedule of its own."""

    provides: ClassVar = (ScheduledExplorer,)

    def check(self, source: Source) -> None:
        if self.weighted and not source.learner.supports_importance_weights:
            raise InputError("method.weighted=true is for learner=reinforce or ppo. Remove the setting.")


class Uniform(ScheduledMethod):
    """Uniformly random exploration on the advisor's epsilon schedule: the control for the advisor."""

    name: str = "uniform"

    uses_source: ClassVar[bool] = False

    def extract(self, source: Source, rng: np.random.Generator) -> Prior:
        return Prior(source.actions, explorer=ScheduledExplorer(**self.get_schedule_settings()))


class Advisor(AdvisorConfig, ScheduledMethod):
    """An exploration policy that is meta-trained on lifetimes of the run's learner (Garcia, 2020)."""

    name: str = "advisor"

    budget_section: ClassVar[str] = "source"
    uses_features: ClassVar[bool] = True
    updates_prior: ClassVar[bool] = True
    source_free_variant: ClassVar[str] = "uniform"

    def check(self, source: Source) -> None:
        super().check(source)
        spaces = source.tasks[0].env.get_spaces()
        self.build_policy_learner().check(self.get_observed_spaces(spaces))
        if source.learner.is_recurrent:
            raise InputError(
                "method=advisor cannot train with a recurrent learner. Remove learner.recurrent."
            )
        if spaces.frame_count and self.algorithm == "ppo":
            raise InputError("The advisor's critic cannot read images. Use method.algorithm=reinforce.")

    def extract(self, source: Source, rng: np.random.Generator) -> Prior:
        prior, details = train_advisor(self, source, rng)
        horizon = self.describe_horizon()
        _report_horizon(source, horizon)
        return replace(prior, details=details | {"horizon": horizon})

    def start_updates(self, source: Source, rng: np.random.Generator) -> AdvisorUpdater:
        _report_horizon(source, f"the rest of the episode, discounted by {self.gamma:g} a step")
        return AdvisorUpdater(AdvisorTrainer.from_config(self, source, rng), rng)


def _report_horizon(source: Source, horizon: str) -> None:
    source.remarks.append(f"Credit horizon: an advisor's action was credited with {horizon}.")
