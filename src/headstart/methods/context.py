"""The immutable inputs of a method: its source tasks, its learner and their settings."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Literal

from pydantic import Field

from headstart.base.budget import Budget
from headstart.base.budget_settings import BudgetSettings
from headstart.base.settings import PositiveInt
from headstart.demonstrations.datasets import Dataset
from headstart.envs.tasks import Task
from headstart.learners.base import Learner
from headstart.learners.tabular.q_learning import QLearning
from headstart.priors.prior import Prior


class SourceTraining(BudgetSettings):
    """The settings for solving source tasks and recording demonstrations of their final policies."""

    solver: Literal["learned", "exact"] = "learned"
    """How each source task is solved: by training the learner, or by value iteration on its known model."""
    stop_after: PositiveInt | None = None
    """Stop a task's training after this many consecutive episodes at the environment's return threshold."""
    learner: dict[str, Any] = Field(default_factory=dict)
    """Overrides of the learner's settings on source tasks, where only the final policy matters."""
    demonstrations: Annotated[int, Field(ge=1, le=10**5)] = 10
    """The number of episodes to record with each source task's final policy."""


@dataclass(frozen=True, eq=False)
class SourceContext:
    """Everything that a prior can depend on, apart from its method."""

    tasks: list[Task]
    learner: Learner
    """The learner that will use the prior."""
    untuned_learner: Learner
    """The learner before tuning, so that all the trials of an arm share one source training."""
    training: SourceTraining
    seed: int
    eval_budget: Budget
    """The learner's budget on a new task."""
    base_prior: Prior
    """The prior that the method's result is merged into. The method's trial lifetimes should use it too."""
    states_differ: bool = False
    """Whether the tasks have discrete state spaces that are not all equal."""
    shape_mismatch: str = ""
    """If a task's feature shape differs from the first task's, a description of that shape and that task."""
    dataset: Dataset | None = None
    """External demonstrations, which replace those of the final policies."""

    @cached_property
    def source_learner(self) -> Learner:
        """The learner that solves the source tasks."""
        learner = self.untuned_learner.reset_prior_settings().replace(self.training.learner, "source.learner")
        return QLearning(gamma=learner.gamma) if self.training.solver == "exact" else learner

    @property
    def identity(self) -> dict[str, Any]:
        """The context's part of a prior's cache key."""
        return {
            "tasks": [[task.index, task.identity] for task in self.tasks],
            "learners": [self.learner.get_identity(), self.source_learner.get_identity()],
            "training": self.training.get_identity(),
            "seed": self.seed,
            "eval_budget": vars(self.eval_budget),
            "base_prior": self.base_prior.content_hash,
            "spaces": [self.states_differ, self.shape_mismatch],
            "dataset": self.dataset and self.dataset.checksum,
        }
