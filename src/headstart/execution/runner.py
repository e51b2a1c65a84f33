"""The runner, which executes the jobs of each stage and records the stage's time and steps."""

import contextlib
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent import futures
from dataclasses import replace
from typing import Any, Self, cast

from headstart.base.budget import Budget
from headstart.base.errors import HeadstartError
from headstart.execution.cache import ResultCache
from headstart.execution.callbacks import Callback, ProgressReport
from headstart.execution.jobs import Job, LifetimeResult
from headstart.execution.ledger import Cost, Ledger
from headstart.execution.processes import count_available_cores, references_main_module
from headstart.execution.workers import ProcessPool, ThreadPool
from headstart.networks.threads import limit_threads

_MAX_SHORT_STAGE_STEPS = 5000  # starting worker processes would usually take longer than these steps


def sum_budgets(jobs: Sequence[Job]) -> Budget | None:
    """Return the total budget of `jobs`, or None unless they all have the same unit."""
    budgets = [job.budget for job in jobs]
    if len({budget.unit for budget in budgets}) != 1:
        return None
    return budgets[0].with_size(sum(budget.size for budget in budgets))


class Runner:
    """A context manager that owns the worker pools. `worker_count` defaults to the available cores."""

    def __init__(
        self, cache: ResultCache, worker_count: int | None = None, callbacks: Sequence[Callback] = ()
    ) -> None:
        self.cache = cache
        self.callbacks = callbacks
        self.worker_count = worker_count or count_available_cores()
        self._is_count_automatic = worker_count is None
        self.ledger = Ledger()
        self._seconds_by_stage = defaultdict[str, float](float)
        self._attributed_seconds = 0.0  # the sum of `_seconds_by_stage`
        self._pools: dict[tuple[type, int], ThreadPool | ProcessPool] = {}
        self._exit_stack = contextlib.ExitStack()

    def __enter__(self) -> Self:
        self._exit_stack.enter_context(limit_threads())
        return self

    def __exit__(self, *_: object) -> None:
        self._exit_stack.close()

    @contextlib.contextmanager
    def track_stage(self, name: str, budget: Budget | int | None = None) -> Iterator[list[LifetimeResult]]:
        """Report a stage to the callbacks, and time it, excluding nested stages.

        Add the stage's results to the yielded list, which `Callback.on_stage_end` receives.
        """
        results: list[LifetimeResult] = []
        start_time = time.perf_counter()
        initial_attributed_seconds = self._attributed_seconds
        for callback in self.callbacks:
            callback.on_stage_start(name, None if budget is None else Budget.from_value(budget))
        yield results
        total_seconds = time.perf_counter() - start_time
        nested_seconds = self._attributed_seconds - initial_attributed_seconds
        self._seconds_by_stage[name] += total_seconds - nested_seconds
        self._attributed_seconds = initial_attributed_seconds + total_seconds
        for callback in self.callbacks:
            callback.on_stage_end(name, results)

    def report_progress(self, stage: str, report: ProgressReport) -> None:
        """Pass `report` to the callbacks."""
        for callback in self.callbacks:
            callback.on_progress(stage, report)

    def summarize_stages(self) -> dict[str, dict[str, float]]:
        """Return the seconds that each stage took, and its steps and lifetimes in the ledger."""
        totals = self.ledger.summarize_stages()
        zero_totals = {"steps": 0, "lifetimes": 0, "reused": 0}
        return {
            stage: {"seconds": self._seconds_by_stage[stage], **zero_totals, **totals[stage]}
            for stage in {**self._seconds_by_stage, **totals}
        }

    def run_jobs(
        self, stage: str, jobs: Sequence[Job], cache: ResultCache | None = None, ledger: Ledger | None = None
    ) -> list[LifetimeResult]:
        """Return the results of `jobs`, in order. `ledger` must be a descendant of the runner's."""
        cache = cache or self.cache
        with self.track_stage(stage, sum_budgets(jobs)) as results:
            trees = {job.key: cache.read(job.key) for job in jobs}
            for tree in filter(None, trees.values()):
                self.report_progress(
                    stage, ProgressReport.from_episodes(tree["returns"], tree["steps"], True)
                )
            computed_keys: set[str] = set()
            # The first pass skips the jobs that another process is computing, and the second waits for them.
            for wait in (False, True):
                pending_jobs = {job.key: job for job in jobs if trees[job.key] is None}
                if pending_jobs:
                    trees |= self._compute_trees(stage, pending_jobs, cache, wait, computed_keys)
            results += [LifetimeResult.from_tree(trees[job.key]) for job in jobs]
        for job, result in zip(jobs, results, strict=True):
            cost = Cost(stage, int(result.steps.sum()), is_reused=job.key not in computed_keys)
            (ledger or self.ledger).record_cost(f"{stage}/{job.key}", cost)
        return results

    def map[T, R](self, function: Callable[[T], R], items: Sequence[T], is_compiled: bool) -> list[R]:
        """Apply `function` to `items` in this process, on several threads if it `is_compiled`."""
        if not is_compiled or self.worker_count == 1:
            return list(map(function, items))
        return list(self._get_pool(ThreadPool, self.worker_count).map_items(function, items))

    def _compute_trees(
        self, stage: str, jobs: dict[str, Job], cache: ResultCache, wait: bool, computed_keys: set[str]
    ) -> dict[str, Any]:
        """Return the trees of `jobs` by key, and add to `computed_keys` those that this runner computed."""
        pool = self._select_pool(list(jobs.values()))
        if (core_count := self.worker_count // len(jobs)) > 1:
            jobs = {key: replace(job, core_count=core_count) for key, job in jobs.items()}
        futures_by_key = {key: pool.submit_job(job, cache, wait) for key, job in jobs.items()}
        pending = set(futures_by_key.values())
        try:
            while pending:
                finished, pending = futures.wait(pending, timeout=0.1, return_when=futures.FIRST_EXCEPTION)
                for future in finished:
                    future.result()  # raises the job's exception
                while not pool.progress_queue.empty():
                    report = pool.progress_queue.get()
                    computed_keys.add(report.job_key)
                    self.report_progress(stage, report)
        except futures.BrokenExecutor as error:
            raise HeadstartError(
                f"A worker died during '{stage}', perhaps for lack of memory. Try again with jobs=1."
            ) from error
        trees = {}
        for key, future in futures_by_key.items():
            trees[key], inputs = future.result()
            cache.dependencies.add_inputs(inputs)
        return trees

    def _select_pool(self, jobs: list[Job]) -> ThreadPool | ProcessPool:
        job = jobs[0]
        worker_count = max(self.worker_count // (job.process_count * job.torch_thread_count), 1)
        is_short = (
            self._is_count_automatic and sum(job.budget.step_limit for job in jobs) <= _MAX_SHORT_STAGE_STEPS
        )
        is_sequential = worker_count == 1 or len(jobs) == 1 or is_short
        if is_sequential or references_main_module(job.task.env, job.learner) or job.is_compiled:
            return self._get_pool(ThreadPool, worker_count)
        return self._get_pool(ProcessPool, worker_count)

    def _get_pool[P: (ThreadPool, ProcessPool)](self, pool_class: type[P], worker_count: int) -> P:
        key = (pool_class, worker_count)
        if key not in self._pools:
            self._pools[key] = pool_class(worker_count)
            self._exit_stack.callback(self._pools[key].close)
        return cast(P, self._pools[key])
