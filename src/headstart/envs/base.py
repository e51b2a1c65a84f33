"""The base class of all task families."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import Field

from headstart.base.settings import Settings
from headstart.envs.tabular.model import TabularModel
from headstart.spaces import Spaces
from headstart.step import Dynamics

Params = dict[str, Any]
"""The settings that distinguish one task of a family, by key."""
TaskRecord = dict[str, Any]
"""A task's entry in the provenance of a prior or a dataset."""
StepLimit = Annotated[int, Field(ge=1, le=10**7)]


class Env(Settings):
    """A family of tasks. A task is an instance in which every varying setting has a value."""

    name: str
    """The name of the environment in configs, results and reports."""
    max_steps: StepLimit = 5000
    """The number of primitive steps after which an episode is truncated."""

    spaces_need_params: ClassVar[bool] = True
    """Whether `assign_params` and `sample_params` must complete the settings before `get_spaces` works."""

    @abstractmethod
    def get_spaces(self) -> Spaces:
        """Return the task's observation space and action space."""

    @abstractmethod
    def create_dynamics(self) -> Dynamics:
        """Return a new simulation of the task, which must be reset before its first step."""

    @abstractmethod
    def render(self, dynamics: Any) -> np.ndarray:
        """Return the state of `dynamics` as a uint8 RGB image of shape (height, width, 3).

        `dynamics` is a result of this task's `create_dynamics`.
        """

    def assign_params(
        self, task_counts: Mapping[str, int], rng: np.random.Generator, trained_on: Sequence[TaskRecord]
    ) -> dict[str, list[Params]]:
        """Return the parameters that are chosen for all splits together, such as disjoint maps.

        `task_counts` maps each split to its number of tasks, and the result has that many entries for it.
        `trained_on` lists the source tasks of a loaded prior or dataset, which must not be held out.
        """
        return {split: [{}] * task_count for split, task_count in task_counts.items()}

    def with_params(self, params: Params) -> Self:
        """Return a validated copy in which `params` replace the settings with the same keys."""
        return self.replace(params, "env")

    def sample_params(self, rng: np.random.Generator) -> Params | None:
        """Sample the settings that have no value yet, such as a start and a goal.

        Return None if the resulting task is not solvable.
        """
        return {}

    def describe_inputs(self) -> Any:
        """Return hashable data for what the task depends on besides its settings, such as a map file."""
        return None

    def describe_layout(self) -> TaskRecord:
        """Return the JSON data by which `assign_params` recognizes this task's layout in `trained_on`."""
        return {}

    def list_notes(self) -> list[str]:
        """Return the report's warnings about these settings."""
        return []

    def list_budget_notes(self, mean_step_count: float) -> list[str]:
        """Return the report's warnings about lifetimes of `mean_step_count` primitive steps on average."""
        return []

    def to_demonstration_env(self) -> Self:
        """Return the variant of the task on which demonstrations of a trained policy are recorded."""
        return self

    def get_default_learner(self) -> str:
        """Return the name of a learner that supports the task's spaces."""
        spaces = self.get_spaces()
        if (
            not spaces.actions.discrete
            or spaces.frame_count
            or (spaces.image and spaces.image.has_pixel_values)
        ):
            return "ppo"
        return "q_learning" if spaces.states else "dqn"

    @property
    def deterministic(self) -> bool:
        """Whether a state and an action are known to determine the next state."""
        return False

    def get_model(self) -> TabularModel | None:
        """Return the exact transition model, or None if it is unknown."""
        return None

    def compute_best_return(self) -> float | None:
        """Return the optimal expected return of an episode or an upper bound on it, or None if unknown."""
        model = self.get_model()
        return None if model is None else model.compute_best_return(self.max_steps)

    def get_threshold(self) -> float | None:
        """Return the episodic return at which the task counts as solved, or None if there is none."""
        return None
