"""The solution of source tasks, and the recording of demonstrations with their final policies."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from headstart.base.budget import UNLIMITED, Budget
from headstart.base.errors import InputError
from headstart.buffers.recorder import Transitions
from headstart.envs.tasks import Task
from headstart.execution.hogwild import check_workers
from headstart.execution.jobs import Job, LifetimeResult
from headstart.learners.base import Learner
from headstart.methods.context import SourceContext
from headstart.priors.prior import Parameters, Prior

_MAX_SUBOPTIMALITY = 0.25  # as a fraction of the reward scale


class SourceSolver:
    """Solves the source tasks on first use, and appends a warning to `warnings` if a policy is poor."""

    def __init__(
        self,
        context: SourceContext,
        run_jobs: Callable[[str, Sequence[Job]], list[LifetimeResult]],
        warnings: list[str],
    ) -> None:
        self._context = context
        self._run_jobs = run_jobs
        self._warnings = warnings
        self.curves: list[LifetimeResult] = []
        """The result of training on each task, or an empty list before training."""

    @cached_property
    def solutions(self) -> list[Parameters]:
        """Each task's final policy, as parameters of the source learner."""
        context = self._context
        if context.training.solver == "exact":
            models = (task.env.get_model() for task in context.tasks)
            gamma = context.source_learner.gamma
            return [{"values": model.compute_optimal_q_values(gamma)} for model in models if model]
        jobs = self._create_jobs(
            "source", context.training.budget, [{}] * len(context.tasks), keep_parameters=True
        )
        if episode_count := context.training.stop_after:
            jobs = [
                replace(
                    job, solved_episode_count=episode_count, solved_threshold=job.task.env.get_threshold()
                )
                for job in jobs
            ]
        self.curves = self._run_jobs("source", jobs)
        return [result.parameters for result in self.curves]

    @cached_property
    def demonstrations(self) -> dict[int, Transitions]:
        """The final policies' episodes, by task index. Unsolved tasks are omitted, unless none is solved."""
        tasks = self._context.tasks
        budget = Budget(episodes=self._context.training.demonstrations)
        jobs = self._create_jobs(
            "demonstration", budget, self.solutions, learning=False, max_recorded_steps=UNLIMITED
        )
        jobs = [replace(job, task=replace(job.task, env=job.task.env.to_demonstration_env())) for job in jobs]
        demonstrations = {
            index: result.transitions
            for index, result in enumerate(self._run_jobs("demonstrations", jobs))
            if result.transitions is not None
        }
        gaps = {
            index: _describe_suboptimality(task, demonstrations[index]) for index, task in enumerate(tasks)
        }
        solved = {index: transitions for index, transitions in demonstrations.items() if not gaps[index]}
        if len(solved) < len(tasks):
            examples = [f"task {index} {gap}" for index, gap in gaps.items() if gap][:3]
            self._warnings.append(
                f"{len(tasks) - len(solved)} of {len(tasks)} source policies are far from optimal "
                f"({'; '.join(examples)}). Their demonstrations were "
                f"{'omitted' if solved else 'used anyway'}. {self._suggest_fix()}"
            )
        return solved or demonstrations

    def collect_experience(self, transition_count: int, learner: Learner | None) -> list[Transitions]:
        """For each task, return transitions of a new `learner`, or else of the final policy."""
        tasks = self._context.tasks
        initial_parameters: list[Parameters] = [{}] * len(tasks) if learner else self.solutions
        chunks: list[list[Transitions]] = [[] for _ in tasks]
        for attempt in itertools.count():
            indices = [
                index for index in range(len(tasks)) if sum(map(len, chunks[index])) < transition_count
            ]
            if not indices:
                break
            budget = Budget(episodes=2**attempt)
            jobs = self._create_jobs(
                f"experience {attempt}", budget, initial_parameters, max_recorded_steps=transition_count
            )
            jobs = [replace(jobs[index], learner=learner or jobs[index].learner) for index in indices]
            for index, result in zip(indices, self._run_jobs("model", jobs), strict=True):
                chunks[index] += [result.transitions] if result.transitions else []
        return [Transitions.concatenate(task_chunks)[:transition_count] for task_chunks in chunks]

    def _create_jobs(
        self, label: str, budget: Budget, initial_parameters: Sequence[Parameters], **job_options: Any
    ) -> list[Job]:
        context = self._context
        return [
            Job(
                task,
                context.source_learner,
                Prior(context.base_prior.actions, parameters=parameters),
                budget,
                (context.seed, label, task.index),
                **job_options,
            )
            for task, parameters in zip(context.tasks, initial_parameters, strict=True)
        ]

    def _suggest_fix(self) -> str:
        training = self._context.training
        if training.solver == "exact":
            return "Raise learner.gamma."
        alternative = ", or use source.solver=exact" if self._context.tasks[0].env.get_model() else ""
        return f"Raise source.{training.budget.unit}{alternative}."


def check_solver(context: SourceContext) -> None:
    """Raise `InputError` if the source tasks cannot be solved as configured."""
    env = context.tasks[0].env
    if context.training.solver == "exact" and env.get_model() is None:
        raise InputError(f"{env.name} has no known model to solve exactly. Use source.solver=learned.")
    context.source_learner.check(env.get_spaces())
    check_workers("source.learner", context.source_learner, env)
    if context.training.stop_after:
        check_early_stopping("source", env.get_threshold(), context.source_learner)


def check_early_stopping(section: str, threshold: float | None, learner: Learner) -> None:
    """Raise `InputError` if `stop_after` in `section` cannot work with `threshold` or `learner`."""
    if threshold is None:
        raise InputError(
            f"{section}.stop_after needs a return at which a task counts as learned, and the environment has "
            "no such threshold. Remove the setting."
        )
    if learner.process_count > 1:
        raise InputError(f"{section}.stop_after needs consecutive episodes. Use learner.workers=1.")


def _describe_suboptimality(task: Task, demonstration: Transitions) -> str | None:
    """Describe the gap to the optimal return if it significantly exceeds the tolerance, or return None."""
    best_return = task.env.compute_best_return()
    if best_return is None:
        return None
    returns = np.array([episode.reward.sum() for episode in demonstration.split_episodes()])
    reward_scale = max(abs(best_return), np.abs(demonstration.reward).sum() / len(returns))
    margin = 2 * returns.std() / np.sqrt(len(returns))
    if best_return - returns.mean() - margin > _MAX_SUBOPTIMALITY * reward_scale:
        return f"has a return of {returns.mean():,.0f} against an optimum of {best_return:,.0f}"
    return None
