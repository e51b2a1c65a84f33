"""A cheap test of whether a prior is so good that no other candidate needs to be tried."""

from dataclasses import replace

import numpy as np

from headstart.envs.tasks import Task
from headstart.execution.jobs import Job, LifetimeResult
from headstart.methods.paired_test import PairedDifference, create_trial_job
from headstart.methods.source import Source
from headstart.priors.prior import Prior

_FINAL_FRACTION = 0.1


def _compute_returns(job: Job, result: LifetimeResult) -> tuple[float, float]:
    """Return the mean and the final return. Episodes that `job.max_steps` left out count as the final."""
    returns = result.returns[result.complete & (result.steps > 0)]
    if not len(returns):
        returns = result.returns[:1]
    final_return = float(returns[-max(int(_FINAL_FRACTION * len(returns)), 1) :].mean())
    if job.budget.episodes is None:
        return job.compute_mean_return(result), final_return
    return final_return + float((returns - final_return).sum()) / job.budget.episodes, final_return


def screen_prior(
    prior: Prior, source: Source, tasks: list[Task], episode_count: int | None, max_steps: int
) -> tuple[PairedDifference, float]:
    """Compare `prior` with no prior, in one lifetime of at most `max_steps` on each of `tasks`.

    Return the gain, and its fraction of the baseline's loss: the better final return minus its mean return.
    """
    jobs = [
        create_trial_job(source, each_prior, task, episode_count, "screen")
        for each_prior in (Prior(source.actions), prior)
        for task in tasks
    ]
    if jobs[0].budget.steps is None:
        jobs = [replace(job, max_steps=max_steps) for job in jobs]
    else:
        jobs = [replace(job, length=job.budget.with_size(min(job.budget.size, max_steps))) for job in jobs]
    returns = list(map(_compute_returns, jobs, source.run("validation", jobs), strict=True))
    mean_returns, final_returns = np.reshape(returns, (2, len(tasks), 2)).transpose(2, 0, 1)  # [arm, task]
    gain = PairedDifference.from_differences((mean_returns[1] - mean_returns[0])[:, None])
    loss = float((final_returns.max(axis=0) - mean_returns[0]).mean())
    return gain, gain.mean / loss if loss > 0 else 0.0
