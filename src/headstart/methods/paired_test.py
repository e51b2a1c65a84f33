"""Paired trials of priors on source tasks, and a sign test of the difference in return."""

from dataclasses import dataclass

import numpy as np

from headstart.envs.tasks import Task
from headstart.execution.jobs import Job
from headstart.methods.source import Source
from headstart.priors.prior import Prior

_MIN_TASK_COUNT = 3  # for a standard error over tasks


def create_trial_job(
    source: Source, prior: Prior, task: Task, episode_count: int | None, *stream_labels: int | str
) -> Job:
    """Return a job that trains the run's learner with `prior`, for `episode_count` or the evaluation budget.

    Jobs with equal `task` and `stream_labels` use common random numbers.
    """
    stream = (source.seed, "trial", task.index, *stream_labels)
    budget = episode_count or source.eval_budget
    return Job(task, source.learner, source.base_prior.merge_with(prior), budget, stream)


def _compute_standard_error(rows: np.ndarray) -> float:
    """Return the standard error of the mean of the row means."""
    return float(rows.mean(axis=1).std(ddof=1) / np.sqrt(len(rows)))


@dataclass(frozen=True)
class PairedDifference:
    """The difference in mean return between two priors, with its standard error over tasks."""

    mean: float
    standard_error: float
    sign_z_score: float
    """The number of standard errors by which the tasks' mean win rate exceeds 0.5.

    The test uses signs because differences scale with a task's difficulty: their variance would mask an
    improvement that every task has.
    """

    @classmethod
    def from_differences(cls, differences: np.ndarray) -> PairedDifference:
        """Summarize `differences` [task, repeat]. With fewer than 3 tasks, each repeat is one sample."""
        rows = differences if len(differences) >= _MIN_TASK_COUNT else differences.reshape(-1, 1)
        signs = np.sign(rows[rows.any(axis=1)])  # a task with only ties carries no information
        sign_z_score = 0.0
        if len(signs) > 1:
            # The error under the null hypothesis is a lower bound, since a few tasks can agree by chance.
            null_error = 1 / np.sqrt(signs.size)
            sign_z_score = signs.mean() / max(_compute_standard_error(signs), null_error)
        return cls(float(rows.mean()), _compute_standard_error(rows), sign_z_score)

    def is_significant(self, z_threshold: float) -> bool:
        """Return whether the mean is positive and `sign_z_score` exceeds `z_threshold`."""
        return self.mean > 0 and self.sign_z_score > z_threshold

    def __str__(self) -> str:
        return f"{self.mean:+,.1f} ± {self.standard_error:,.1f}"
