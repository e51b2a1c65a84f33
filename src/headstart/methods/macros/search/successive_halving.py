"""Successive halving with common random numbers, under a total budget of steps."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from headstart.methods.paired_test import PairedDifference, create_trial_job
from headstart.methods.source import Source
from headstart.priors.prior import Prior

_INITIAL_TRIAL_COUNT = 3  # for each candidate; it doubles in each round
_REDUCTION_FACTOR = 3  # of the number of candidates in each round
_MIN_CONFIRMATION_TRIALS = 12


class StepBudgetExceededError(Exception):
    """The remaining steps are insufficient to finish the requested lifetimes."""


@dataclass
class SuccessiveHalving:
    """Compares priors by trials: lifetimes of the run's learner, whose indices cycle through the tasks."""

    source: Source
    episode_count: int | None
    remaining_steps: int

    def evaluate_priors(
        self, priors: Sequence[Prior], trial_indices: Sequence[int], *stream_labels: int | str
    ) -> np.ndarray:
        """Return the mean returns [prior, trial].

        The remaining steps are divided equally among the lifetimes. Those that reach their limit are rerun
        with a higher one, and `StepBudgetExceededError` is raised if no higher limit is possible.
        """
        tasks = self.source.tasks
        jobs = [
            create_trial_job(
                self.source, prior, tasks[index % len(tasks)], self.episode_count, *stream_labels, index
            )
            for prior in priors
            for index in trial_indices
        ]
        mean_returns = np.zeros(len(jobs))
        pending = np.arange(len(jobs))
        step_limit = 0
        while len(pending):
            if self.remaining_steps // len(pending) <= step_limit:
                raise StepBudgetExceededError
            step_limit = self.remaining_steps // len(pending)
            limited_jobs = [replace(jobs[index], max_steps=step_limit) for index in pending.tolist()]
            results = self.source.run("search", limited_jobs)
            step_counts = np.array([result.steps.sum() for result in results])
            self.remaining_steps -= int(step_counts.sum())
            mean_returns[pending] = [jobs[0].compute_mean_return(result) for result in results]
            pending = pending[(step_counts == step_limit) & (step_limit < jobs[0].budget.step_limit)]
        return mean_returns.reshape(len(priors), len(trial_indices))

    def select_best(self, priors: Sequence[Prior], first_trial: int, *stream_labels: int | str) -> int:
        """Return the index of the last remaining prior, using trial indices from `first_trial` on."""
        candidates = np.arange(len(priors))
        total_returns = np.zeros(len(priors))
        trial_count = _INITIAL_TRIAL_COUNT
        while len(candidates) > 1:
            trial_indices = range(first_trial, first_trial + trial_count)
            candidate_priors = [priors[index] for index in candidates.tolist()]
            returns = self.evaluate_priors(candidate_priors, trial_indices, *stream_labels)
            total_returns[candidates] += returns.sum(axis=1)
            ranking = np.argsort(-total_returns[candidates], kind="stable")
            candidates = candidates[ranking[: math.ceil(len(candidates) / _REDUCTION_FACTOR)]]
            first_trial += trial_count
            trial_count *= 2
        return int(candidates[0])

    def compare_priors(
        self, candidate: Prior, incumbent: Prior, *stream_labels: int | str
    ) -> PairedDifference:
        """Return the gain of `candidate` on all tasks, with random streams that `select_best` did not use."""
        task_count = len(self.source.tasks)
        trial_indices = range(task_count * math.ceil(_MIN_CONFIRMATION_TRIALS / task_count))
        returns = self.evaluate_priors([candidate, incumbent], trial_indices, "confirm", *stream_labels)
        return PairedDifference.from_differences((returns[0] - returns[1]).reshape(-1, task_count).T)
