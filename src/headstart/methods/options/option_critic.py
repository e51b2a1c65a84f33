"""Option-critic as a transfer method: it trains on each source task in turn, and then on the new task."""

from typing import ClassVar

import numpy as np

from headstart.base.settings import EpisodeCount
from headstart.execution.jobs import Job
from headstart.learners.base import Learner
from headstart.learners.option_critic.learner import OptionCritic, OptionCriticConfig
from headstart.methods.base import Method
from headstart.methods.source import Source
from headstart.priors.prior import Prior


class AdaptedOptions(OptionCriticConfig, Method):
    """Option-critic (Bacon et al. 2017). It is its own learner, and adapts its options on each new task."""

    name: str = "option_critic"
    tabular: bool | None = None
    """Whether the options and the critic are tables or networks. Null follows the run's learner."""
    episodes: EpisodeCount | None = None
    """The number of training episodes on each source task. Null means source.episodes or source.steps."""
    keep_values: bool = False
    """Whether the critic is transferred with the options, as in the paper, or reinitialized on each task."""

    budget_section: ClassVar[str] = "source"
    uses_features: ClassVar[bool] = True
    supports_images: ClassVar[bool] = False

    def get_learner(self, learner: Learner) -> OptionCritic:
        """Return the option-critic learner that replaces the run's `learner`, with the same discount."""
        settings = self.model_dump(include=set(OptionCriticConfig.model_fields))
        if self.tabular is None:
            settings["tabular"] = learner.is_tabular
        return OptionCritic(**settings, gamma=learner.gamma)

    def check(self, source: Source) -> None:
        """Raise `InputError` if option-critic cannot learn the source tasks."""
        self.get_learner(source.learner).check(source.tasks[0].env.get_spaces())

    def extract(self, source: Source, rng: np.random.Generator) -> Prior:
        """Return the options after the last source task, with the learner's settings in `details`."""
        learner = self.get_learner(source.learner)
        prior = Prior(source.actions)
        budget = self.episodes or source.training.budget
        for task in source.tasks:
            job = Job(task, learner, prior, budget, (source.seed, "source", task.index), keep_parameters=True)
            source.curves += source.run("source", [job])
            parameters = source.curves[-1].parameters
            critic_parameters = {name: array for name, array in parameters.items() if "actor" not in name}
            prior = Prior(
                source.actions,
                learner.build_adapted_options(task.env.get_spaces(), prior, parameters),
                parameters=critic_parameters if self.keep_values else {},
                details={"learner": learner.model_dump()},
            )
        return prior
