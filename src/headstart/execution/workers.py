"""Worker pools: threads for compiled lifetimes, and processes for lifetimes that hold the GIL.

The result of a submitted job is its tree, and the input files that a worker process has read. Workers put
`ProgressReport`s on the pool's `progress_queue`. After `close`, a job raises at its next report.
"""

import queue
import threading
from collections.abc import Callable, Iterable, Mapping
from concurrent import futures
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from dataclasses import dataclass
from multiprocessing.connection import Connection
from multiprocessing.queues import SimpleQueue
from typing import Any

import numpy as np

from headstart.execution import backends
from headstart.execution.cache import Checkpoint, ResultCache
from headstart.execution.callbacks import ProgressReport
from headstart.execution.jobs import Job
from headstart.execution.processes import CANCEL_TIMEOUT_SECONDS, start_processes, stop_processes

type JobOutput = tuple[dict[str, Any] | None, dict[str, str]]


@dataclass(frozen=True)
class _Worker:
    """Runs jobs in a pool's thread or process."""

    progress_queue: queue.SimpleQueue | SimpleQueue
    is_cancelled: Callable[[], bool]

    def run_job(self, job: Job, cache: ResultCache, wait: bool) -> dict[str, Any] | None:
        self._raise_if_cancelled()
        return cache.get_or_compute(job.key, lambda checkpoint: self._compute_tree(job, checkpoint), wait)

    def _compute_tree(self, job: Job, checkpoint: Checkpoint) -> dict[str, Any]:
        reported_step_count = 0
        is_reused = checkpoint.exists  # the first report then has the restored episodes

        def report_progress(
            returns: np.ndarray,
            steps: np.ndarray,
            global_step: int | None = None,
            diagnostics: Mapping[str, float] | None = None,
        ) -> None:
            nonlocal reported_step_count, is_reused
            self._raise_if_cancelled()
            step_count = int(steps.sum()) if global_step is None else global_step - reported_step_count
            reported_step_count += step_count
            self.progress_queue.put(
                ProgressReport(
                    returns, steps, step_count, is_reused, job.key, reported_step_count, diagnostics or {}
                )
            )
            is_reused = False

        return backends.run_job(job, checkpoint, report_progress)

    def _raise_if_cancelled(self) -> None:
        if self.is_cancelled():
            raise CancelledError


class _PendingFutures(set[Future[JobOutput]]):
    """The futures that have not finished. Copy it before iterating, since other threads remove from it."""

    def track_future(self, future: Future[JobOutput]) -> Future[JobOutput]:
        self.add(future)
        future.add_done_callback(self.discard)
        return future


class ThreadPool:
    """Runs jobs on `worker_count` threads of this process."""

    def __init__(self, worker_count: int) -> None:
        self.progress_queue: queue.SimpleQueue = queue.SimpleQueue()
        self._cancel_event = threading.Event()
        self._worker = _Worker(self.progress_queue, self._cancel_event.is_set)
        self._executor = ThreadPoolExecutor(worker_count)
        self._pending_futures = _PendingFutures()

    def submit_job(self, job: Job, cache: ResultCache, wait: bool) -> Future[JobOutput]:
        def run_job() -> JobOutput:
            return self._worker.run_job(job, cache, wait), {}

        return self._pending_futures.track_future(self._executor.submit(run_job))

    def map_items[T, R](self, function: Callable[[T], R], items: Iterable[T]) -> Iterable[R]:
        return self._executor.map(function, items)

    def close(self) -> None:
        self._cancel_event.set()
        self._executor.shutdown(wait=False, cancel_futures=True)
        futures.wait(self._pending_futures.copy(), CANCEL_TIMEOUT_SECONDS)


class ProcessPool:
    """Runs jobs in `worker_count` child processes."""

    def __init__(self, worker_count: int) -> None:
        from joblib.externals import loky

        context = loky.backend.get_context()
        self.progress_queue: SimpleQueue = context.SimpleQueue()
        # A pipe instead of an Event, whose lock a killed worker could leave acquired.
        self._cancel_reader, self._cancel_writer = context.Pipe(duplex=False)
        self._executor = start_processes(
            worker_count, _create_process_worker, self.progress_queue, self._cancel_reader
        )
        self._pending_futures = _PendingFutures()

    def submit_job(self, job: Job, cache: ResultCache, wait: bool) -> Future[JobOutput]:
        return self._pending_futures.track_future(
            self._executor.submit(_run_job_in_process, job, cache, wait)
        )

    def close(self) -> None:
        self._cancel_writer.send(None)
        stop_processes(self._executor, self._pending_futures.copy())


_process_worker: _Worker  # set only in a worker process


def _create_process_worker(progress_queue: SimpleQueue, cancel_reader: Connection) -> None:
    global _process_worker
    _process_worker = _Worker(progress_queue, cancel_reader.poll)


def _run_job_in_process(job: Job, cache: ResultCache, wait: bool) -> JobOutput:
    cache.dependencies.check_sources()
    tree = _process_worker.run_job(job, cache, wait)
    return tree, cache.dependencies.collect_inputs()
