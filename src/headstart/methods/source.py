"""A method's interface to the source tasks, their solutions and the job runner."""

import dataclasses
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from headstart.base.budget import Budget
from headstart.base.errors import InputError
from headstart.base.seeding import make_rng
from headstart.buffers.recorder import Transitions
from headstart.demonstrations.datasets import Dataset
from headstart.envs.tasks import Task
from headstart.execution.cache import Checkpoint, ResultCache
from headstart.execution.jobs import Job, LifetimeResult
from headstart.execution.ledger import Ledger
from headstart.execution.runner import Runner
from headstart.learners.base import Learner
from headstart.methods.context import SourceContext, SourceTraining
from headstart.methods.counting import StepCounter
from headstart.methods.solver import SourceSolver
from headstart.priors.prior import Parameters, Prior
from headstart.spaces import Actions


class Source:
    """A method's access to the source tasks. Every environment step taken through it is counted."""

    context: SourceContext
    """The immutable inputs, most of which are also properties of this class."""
    checkpoint: Checkpoint
    """The checkpoint in which a long extraction can save its state, to resume after an interruption."""
    ledger: Ledger
    """The costs, in steps and lifetimes, of the work that was done through this source."""
    step_counter: StepCounter
    """The counter of the steps that the method takes directly on the environments of `tasks`."""
    notes: list[str]
    """Warnings, which the report always shows."""
    remarks: list[str]
    """Informational messages, such as a search's result. A report over many runs shows only some of them."""

    def __init__(
        self,
        context: SourceContext,
        runner: Runner | None = None,
        cache: ResultCache | None = None,
        parent_ledger: Ledger | None = None,
    ) -> None:
        """Without a `runner`, the source supports only `Method.check`. `cache` stores priors, not jobs."""
        self.context = context
        self._runner = runner
        self._cache = cache
        self.ledger = Ledger(parent_ledger or (runner.ledger if runner else None))
        self.step_counter = StepCounter(make_rng(context.seed, "environments"))
        self.notes = []
        self.remarks = []
        self._solver = SourceSolver(context, self.run, self.notes)

    def create_child(self, **changes: Any) -> Source:
        """Return a source with `changes` to the context and no notes, whose costs are added to `ledger`."""
        return Source(dataclasses.replace(self.context, **changes), self._runner, self._cache, self.ledger)

    def add_records(self, notes: Sequence[str], remarks: Sequence[str], curves: list[LifetimeResult]) -> None:
        """Add a child's new `notes` and `remarks`, and its `curves` if this source has none."""
        self.notes += [note for note in notes if note not in self.notes]
        self.remarks += [remark for remark in remarks if remark not in self.remarks]
        self.curves = self.curves or curves

    @cached_property
    def tasks(self) -> list[Task]:
        """The source tasks. `task.env.make()` returns a seeded Gymnasium environment that counts steps."""
        return [self.step_counter.wrap_task(task.uncounted) for task in self.context.tasks]

    @property
    def actions(self) -> Actions:
        """The action space that all the tasks share."""
        return self.context.base_prior.actions

    @property
    def learner(self) -> Learner:
        """The learner that will use the prior."""
        return self.context.learner

    @property
    def solver(self) -> Learner:
        """The learner that solves the source tasks, and whose parameters `solutions` contains."""
        return self.context.source_learner

    @property
    def training(self) -> SourceTraining:
        """The run's `source` settings."""
        return self.context.training

    @property
    def seed(self) -> int:
        """The run's seed."""
        return self.context.seed

    @property
    def eval_budget(self) -> Budget:
        """The learner's budget on a new task, in episodes or steps."""
        return self.context.eval_budget

    @property
    def base_prior(self) -> Prior:
        """The prior that the method's result is merged into. Trial lifetimes should use it too."""
        return self.context.base_prior

    @property
    def dataset(self) -> Dataset | None:
        """The demonstrations that `demos=` provided, if any."""
        return self.context.dataset

    @property
    def shape_mismatch(self) -> str:
        """A description of a task whose feature shape differs from the first task's, or an empty string."""
        return self.context.shape_mismatch

    @property
    def runner(self) -> Runner:
        """The runner that executes jobs. It is unavailable in `Method.check`."""
        if self._runner is None:
            raise InputError("A method's `check` cannot train or run lifetimes. Do that in `extract`.")
        return self._runner

    @property
    def cache(self) -> ResultCache:
        """The cache of extracted priors."""
        return self._cache or self.runner.cache

    @property
    def curves(self) -> list[LifetimeResult]:
        """The result of source training on each task, or an empty list if there was no training."""
        return self._solver.curves

    @curves.setter
    def curves(self, results: list[LifetimeResult]) -> None:
        self._solver.curves = results

    @property
    def solutions(self) -> list[Parameters]:
        """Each task's final policy, as parameters of `solver`. The first access solves the tasks."""
        return self._solver.solutions

    @property
    def demonstrations(self) -> dict[int, Transitions]:
        """The final policies' episodes, by task index. Unsolved tasks are omitted, unless none is solved."""
        return self._solver.demonstrations

    def episodes(self) -> list[Transitions]:
        """Return the demonstrations, from `dataset` if there is one, as a list of single episodes."""
        if self.dataset:
            return self.dataset.to_transitions([task.env.get_spaces() for task in self.tasks])
        return [
            episode
            for transitions in self.demonstrations.values()
            for episode in transitions.split_episodes()
        ]

    def experience(self, count: int, learner: Learner | None = None) -> list[Transitions]:
        """For each task, return `count` transitions of a new `learner`, or else of the final policy."""
        return self._solver.collect_experience(count, learner)

    def run(self, stage: str, jobs: Sequence[Job]) -> list[LifetimeResult]:
        """Run `jobs` in parallel, record their cost under `stage`, and return their results in order."""
        return self.runner.run_jobs(stage, jobs, ledger=self.ledger)
