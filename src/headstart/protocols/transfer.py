"""The transfer protocol: extract a prior on source tasks, then evaluate it on each held-out task."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from headstart.base.hashing import hash_tree
from headstart.base.nested_dict import Tree
from headstart.base.provenance import merge_provenance
from headstart.config.experiment import ExperimentConfig
from headstart.envs.tasks import SPLITS, Task
from headstart.execution.cache import ResultCache
from headstart.execution.callbacks import EXTRACTION_STAGE
from headstart.execution.jobs import CURVE_COLUMNS, Job, LifetimeResult
from headstart.execution.runner import Runner
from headstart.learners.base import Learner
from headstart.methods.base import Method
from headstart.methods.context import SourceContext
from headstart.methods.extraction import extract
from headstart.methods.source import Source
from headstart.priors.prior import Prior
from headstart.results.curves import Curves
from headstart.results.evaluations import Evaluations


@dataclass(frozen=True)
class ArmConfig:
    """One condition of a comparison: a method and the learner that uses its prior."""

    name: str
    method: Method
    learner: Learner

    @property
    def is_baseline(self) -> bool:
        return self.method.is_baseline


@dataclass(frozen=True)
class Extraction:
    """The result of running a method on the source tasks."""

    prior: Prior
    """The prior. Its provenance counts every step that it cost, also those of cached lifetimes."""
    notes: list[str]
    """The method's warnings for the report."""
    remarks: list[str]
    """The method's informational messages for the report."""
    curves: Curves | None
    """The learning curves on the source tasks, if the method trained on them."""


@dataclass(frozen=True)
class TransferProtocol:
    """Evaluates a fixed prior in independent lifetimes.

    A protocol owns the tasks. A method receives a `Source`, which has no access to held-out tasks.
    """

    experiment: ExperimentConfig
    tasks: dict[str, list[Task]]

    @property
    def all_tasks(self) -> list[Task]:
        return [task for split in SPLITS for task in self.tasks[split]]

    def check_settings(self) -> None:
        """Raise `InputError` if the protocol cannot run with these settings."""

    def list_notes(self) -> list[str]:
        """Return the report's warnings about this protocol."""
        return []

    def uses_source(self, arm: ArmConfig) -> bool:
        """Return whether `arm` trains on the run's source tasks."""
        return arm.method.uses_source

    def get_baseline_prior(self, prior: Prior) -> Prior:
        """Return the prior that the baseline had in the run that made `prior`."""
        return Prior(prior.actions)

    def get_threshold(self, task: Task) -> float | None:
        """Return `eval.threshold` or, if it is null, the return at which `task` counts as solved."""
        threshold = self.experiment.eval.threshold
        return task.env.get_threshold() if threshold is None else threshold

    def create_context(self, arm: ArmConfig) -> SourceContext:
        """Return the source tasks and the settings that the method of `arm` may use."""
        config = self.experiment
        return SourceContext(
            tasks=self.tasks["source"],
            learner=arm.learner,
            untuned_learner=config.learner,
            training=config.source,
            seed=config.seed,
            eval_budget=config.eval.budget,
            base_prior=Prior(self.tasks["source"][0].env.get_spaces().actions),
            states_differ=self.states_differ,
            shape_mismatch=self._shape_mismatch,
            dataset=config.dataset,
        )

    def extract_prior(self, arm: ArmConfig, runner: Runner, cache: ResultCache) -> Extraction:
        """Run the method of `arm`, with its results in `cache`. Source training uses the runner's cache."""
        if not (self.experiment.tuning.refit or arm.is_baseline):
            arm = dataclasses.replace(arm, learner=self.experiment.learner)
        source = Source(self.create_context(arm), runner, cache)
        prior = dataclasses.replace(self._run_method(arm, source), method=arm.method.name)
        if arm.method.has_known_origin or self.uses_source(arm):
            provenance = merge_provenance(prior.provenance, self._describe_origin(arm, source))
            prior = dataclasses.replace(prior, provenance=provenance)
        return Extraction(prior, source.notes, source.remarks, _stack_source_outcomes(arm, source))

    def create_jobs(self, arm: ArmConfig, prior: Prior, split: str) -> list[Job]:
        """Return one job for each task and repeat. Their seeds are the same in every arm."""
        config = self.experiment
        learner = arm.method.get_learner(arm.learner)
        return [
            Job(
                task,
                learner,
                prior,
                config.eval.budget,
                (config.seed, split, task.index, repeat),
                solved_episode_count=config.eval.stop_after,
                solved_threshold=self.get_threshold(task) if config.eval.stop_after else None,
                info_keys=config.eval.info_metrics or (),
                evaluation_schedule=config.eval.evaluation_schedule if split == config.eval.split else None,
            )
            for task in self.tasks[split]
            for repeat in range(config.eval.repeats)
        ]

    def evaluate_arm(
        self, arm: ArmConfig, split: str, stage: str, runner: Runner, cache: ResultCache
    ) -> tuple[Curves, Extraction]:
        """Extract the prior of `arm`, evaluate it on `split`, and return the curves and the final prior."""
        extraction = self.extract_prior(arm, runner, cache)
        results = runner.run_jobs(stage, self.create_jobs(arm, extraction.prior, split), cache)
        return self.build_curves(arm, split, results), extraction

    def build_curves(self, arm: ArmConfig, split: str, results: Sequence[LifetimeResult]) -> Curves:
        """Return the curves and the greedy evaluations in the `results` of `create_jobs`."""
        config = self.experiment.eval
        task_count = len(self.tasks[split])
        curves = stack_outcomes(arm, split, results, task_count, config.steps)
        if not (config.evaluation_schedule and results[0].evaluations):
            return curves
        positions = config.evaluation_schedule.list_positions(config.budget)
        evaluations = Evaluations.from_logs([result.evaluations for result in results], positions, task_count)
        return dataclasses.replace(curves, evaluations=evaluations)

    def _run_method(self, arm: ArmConfig, source: Source) -> Prior:
        if arm.is_baseline:
            return source.base_prior
        with source.runner.track_stage(EXTRACTION_STAGE):
            return extract(arm.method, source)

    def _describe_origin(self, arm: ArmConfig, source: Source) -> Tree:
        """Return the provenance of what `source` was used for. Tuning trains on validation tasks too."""
        if not self.uses_source(arm):
            return {"tasks": [], "costs": {}}
        tasks = self.tasks["source"] + (self.tasks["validation"] if self.experiment.tune else [])
        provenance = describe_training(tasks, source)
        return merge_provenance(provenance, dict(source.dataset.provenance) if source.dataset else {})

    @cached_property
    def _shape_mismatch(self) -> str:
        """An observation shape that differs from source task 0's, with its task, or "" if none does."""
        expected_shape = self.tasks["source"][0].env.get_spaces().low.shape
        shapes = ((task, task.env.get_spaces().low.shape) for task in self.all_tasks)
        return next((f"{shape} in the {task}" for task, shape in shapes if shape != expected_shape), "")

    @cached_property
    def states_differ(self) -> bool:
        """Whether tasks have discrete state spaces, and not all the same one."""
        first_table, *other_tables = (task.env.get_spaces().state_features for task in self.all_tasks)
        return first_table is not None and not all(
            table is not None and np.array_equal(first_table, table) for table in other_tables
        )


def describe_training(tasks: Sequence[Task], source: Source) -> Tree:
    """Return the provenance of a prior or a dataset from `tasks`, at the cost in `source`'s ledger."""
    costs = {hash_tree(sorted(source.ledger.costs)): source.ledger.step_count}
    return {"tasks": [task.describe_origin() for task in tasks], "costs": costs}


def stack_outcomes(
    arm: ArmConfig,
    split: str,
    results: Sequence[LifetimeResult],
    task_count: int,
    step_budget: int | None = None,
) -> Curves:
    """Return the episode logs of `results`, which are ordered by task and then by repeat, as curves.

    The arrays have shape (task_count, repeat_count, episode_count), and are padded with zeros, or with
    NaN in the info columns.
    """
    episode_count = max(len(result.steps) for result in results)

    def stack_rows(rows: list[np.ndarray], padding_value: float = 0) -> np.ndarray:
        padded = np.full((len(rows), episode_count), padding_value, rows[0].dtype)
        for index, row in enumerate(rows):
            padded[index, : len(row)] = row
        return padded.reshape(task_count, -1, episode_count)

    arrays: dict[str, Any] = {
        name: stack_rows([getattr(result, name) for result in results])
        for name in (*CURVE_COLUMNS, "complete", "env_index")
        if getattr(results[0], name) is not None
    }
    info = {
        name: stack_rows([result.info.get(name, np.zeros(0)) for result in results], np.nan)
        for name in sorted({name for result in results for name in result.info})
    }
    return Curves(arm.method.name, arm.name, split, **arrays, step_budget=step_budget, info=info)


def _stack_source_outcomes(arm: ArmConfig, source: Source) -> Curves | None:
    if not source.curves:
        return None
    # A method with a budget of its own may have trained for more than `source.steps`.
    max_steps = max(int(result.steps.sum()) for result in source.curves)
    step_budget = source.training.steps and max(source.training.steps, max_steps)
    return stack_outcomes(arm, "source", source.curves, len(source.tasks), step_budget)
