"""The method that pools transition and reward statistics over the source tasks."""

import functools
from typing import ClassVar

import numpy as np

from headstart.base.settings import EpisodeCount, PositiveFloat
from headstart.execution.jobs import Job
from headstart.learners.tabular.rmax.learner import RMax
from headstart.methods.base import Method
from headstart.methods.source import Source
from headstart.methods.value_transfer.action_values import build_value_prior, check_value_transfer
from headstart.priors.model import PooledModel
from headstart.priors.prior import Prior

_MAX_GAMMA = 0.9999


class ModelTransfer(Method):
    """Transition and reward statistics, pooled over a planner's experience on the source tasks."""

    name: str = "model"
    episodes: EpisodeCount | None = None
    """The number of episodes on each source task. Null means source.episodes or source.steps."""
    optimism: PositiveFloat = 1.5
    """The planner's optimism on source tasks. Above 1, it keeps looking for other goals after the first."""

    budget_section: ClassVar[str] = "source"

    def check(self, source: Source) -> None:
        spaces = source.tasks[0].env.get_spaces()
        PooledModel().check(spaces)
        if not source.learner.can_consume(PooledModel, spaces):
            check_value_transfer(self, source, "Use learner=rmax.")

    def extract(self, source: Source, rng: np.random.Generator) -> Prior:
        empty_prior = Prior(source.actions, components=[PooledModel()])
        planner = RMax(optimism=self.optimism)
        budget = self.episodes or source.training.budget
        jobs = [
            Job(task, planner, empty_prior, budget, (source.seed, "model", task.index), keep_parameters=True)
            for task in source.tasks
        ]
        source.curves = source.run("model", jobs)
        statistics = (result.parameters for result in source.curves)
        model = functools.reduce(PooledModel.add_task, statistics, PooledModel())
        source.remarks.append(_describe_model(model))
        prior = empty_prior.with_component(model)
        spaces = source.tasks[0].env.get_spaces()
        if source.learner.can_consume(PooledModel, spaces):
            return prior
        if not model.shares_rewards:
            source.notes.append(
                "The source tasks do not have their goals in the same states, so the model implies no values "
                f"for learner={source.learner.name}, and the prior is empty. Use learner=rmax."
            )
            return Prior(source.actions)
        solver = RMax(gamma=float(np.clip(source.learner.gamma, 1 - _MAX_GAMMA, _MAX_GAMMA)))
        agent = solver.build(spaces, solver.build_repertoire(spaces, prior, rng), prior, rng)
        return build_value_prior(source, agent.parameters()["values"])


def _describe_model(model: PooledModel) -> str:
    is_shared = {
        "each action's displacements": not model.is_plain and model.regularity >= 0,
        "their states": model.shares_presence,
        "the other transitions": model.shares_outcomes and len(model.get_pseudo_counts(1).rows) > 0,
        "their goals": model.shares_rewards,
    }
    shared = " and ".join(label for label, value in is_shared.items() if value) or "no transitions"
    return f"The source tasks share {shared}. The largest number of goals in one was {model.max_goal_count}."
