"""Multi-task pretraining of one agent on all the source tasks, and fine-tuning from its parameters."""

import math
from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from headstart.base.budget import Budget
from headstart.base.errors import InputError
from headstart.base.settings import EpisodeCount, PositiveFloat
from headstart.envs.mixture import TaskMixture
from headstart.envs.tasks import Task
from headstart.execution.hogwild import check_workers
from headstart.execution.jobs import Job
from headstart.execution.lifetime import Lifetime
from headstart.learners.base import Learner
from headstart.methods.base import Method
from headstart.methods.iterations import EpisodeLog, run_iterations
from headstart.methods.source import Source
from headstart.priors.base import InitialParameters
from headstart.priors.prior import Prior

_MAX_STEP_ROUNDS = 100  # a step budget is divided into this many rounds, each equal for all tasks


class Pretraining(Method):
    """The base class of methods that train one agent on all the source tasks."""

    episodes: EpisodeCount | None = None
    """The number of episodes for each source task. Null means source.episodes or source.steps."""
    learning_rate_scale: PositiveFloat = 1.0
    """The learning rate of pretraining, as a multiple of the learner's learning_rate or step_size."""
    learner: dict[str, Any] = Field(default_factory=dict)
    """Overrides of the learner's settings during pretraining."""

    budget_section: ClassVar[str] = "source"
    uses_features: ClassVar[bool] = True

    def select_base_learner(self, source: Source) -> Learner:
        """Return the learner to which `learning_rate_scale` and `learner` apply."""
        return source.learner.reset_prior_settings()

    def build_pretraining_learner(self, source: Source) -> Learner:
        """Return the learner that trains on the source tasks."""
        learner = self.select_base_learner(source)
        return learner.replace(self._scale_learning_rate(learner) | self.learner, "method.learner")

    def _scale_learning_rate(self, learner: Learner) -> dict[str, Any]:
        """Return the override of the settings of `learner` that applies `learning_rate_scale`."""
        if self.learning_rate_scale == 1:
            return {}
        for key in ("learning_rate", "step_size"):
            if key in type(learner).model_fields:
                return {key: self.learning_rate_scale * getattr(learner, key)}
        raise InputError(
            f"method.learning_rate_scale={self.learning_rate_scale:g} has nothing to scale, since "
            f"learner={learner.name} has no learning_rate or step_size. Use method.learner instead."
        )

    def check(self, source: Source) -> None:
        super().check(source)
        learner = self.build_pretraining_learner(source)
        learner.check(source.tasks[0].env.get_spaces())
        check_workers("method.learner", learner, source.context.tasks[0].uncounted.env)

    def pretrain_parameters(self, source: Source) -> Prior:
        """Return a prior with the parameters of an agent that trained on all the source tasks."""
        job = self._create_job(source, source.tasks[0])
        if job.is_compiled:  # the loop would not be compiled on a `TaskMixture`
            lifetime = self.train_round_robin(source)
            parameters = lifetime.agent.parameters()
            returns = lifetime.get_episode_log()["returns"]
        else:
            mixture = TaskMixture.from_envs([task.uncounted.env for task in source.tasks])
            (result,) = source.run(self.name, [self._create_job(source, Task("source", 0, {}, mixture))])
            parameters = result.parameters
            returns = result.returns[result.complete] if result.complete.any() else result.returns
        return Prior(source.actions, parameters=parameters, details=summarize_returns(returns, source))

    def _get_task_budget(self, source: Source) -> Budget:
        return Budget.from_value(self.episodes or source.training.budget)

    def _create_job(self, source: Source, task: Task) -> Job:
        """Return a job on `task` with the budget of all the source tasks together."""
        budget = self._get_task_budget(source)
        return Job(
            task,
            self.build_pretraining_learner(source),
            Prior(source.actions),
            budget.with_size(budget.size * len(source.tasks)),
            (source.seed, "pooled"),
            keep_parameters=True,
        )

    def train_round_robin(self, source: Source) -> Lifetime:
        """Return a finished lifetime that ran an episode on each source task in turn."""
        budget = self._get_task_budget(source)
        jobs = [self._create_job(source, task) for task in source.tasks]
        jobs[0].seed_global_generators()
        dynamics = [job.task.env.create_dynamics() for job in jobs]
        lifetime = jobs[0].create_lifetime()
        task_progress = np.zeros(len(jobs), np.int64)  # in the budget's unit
        round_count = budget.episodes or min(budget.size, _MAX_STEP_ROUNDS)

        def run_episode(index: int) -> None:
            # An episode that would exceed the task's steps is truncated, so the learner bootstraps there.
            max_steps = min(jobs[index].task.env.max_steps, budget.step_limit - int(task_progress[index]))
            episode = lifetime.step.episode
            lifetime.switch_task(dynamics[index], max_steps)
            jobs[index].run_steps(lifetime, max_steps, episode + 1)
            task_progress[index] += 1 if budget.steps is None else lifetime.steps[episode]

        def run_round(round_index: int) -> list[EpisodeLog]:
            first_episode = lifetime.step.episode
            target = budget.size * (round_index + 1) // round_count
            while pending := np.flatnonzero(task_progress < target).tolist():
                for index in pending:
                    run_episode(index)
            episodes = slice(first_episode, lifetime.step.episode)
            return [(lifetime.returns[episodes], lifetime.steps[episodes])]

        run_iterations(source, self.name, (lifetime, task_progress), run_round, jobs[0].budget, round_count)
        return lifetime


def summarize_returns(returns: np.ndarray, source: Source) -> dict[str, float]:
    """Return a prior's details: the mean of the last tenth of `returns`, rounded up to whole rounds."""
    task_count = len(source.tasks)
    final_count = task_count * math.ceil(len(returns) / task_count / 10)
    return {"final_return": float(returns[-final_count:].mean())}


class FineTune(Pretraining):
    """Multi-task pretraining on the source tasks, whose final parameters initialize the learner."""

    name: str = "fine_tune"

    provides: ClassVar = (InitialParameters,)

    @property
    def initializes_learner(self) -> bool:
        return True

    def extract(self, source: Source, rng: np.random.Generator) -> Prior:
        return self.pretrain_parameters(source)
