"""One lifetime that several processes share. Each runs the lifetime loop on its own copy of the task.

They share the agent's parameters and the budget: an idle worker claims the next episode or steps.
"""

import contextlib
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import CancelledError
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol, cast

import filelock
import numpy as np

from headstart.base.budget import Budget
from headstart.base.errors import InputError
from headstart.envs.base import Env
from headstart.envs.gymnasium.info_metrics import build_info_columns, list_recorded_keys
from headstart.execution.cache import Checkpoint
from headstart.execution.evaluation import GreedyEvaluator
from headstart.execution.jobs import (
    CURVE_COLUMNS,
    Job,
    ProgressCallback,
    get_diagnostics,
    get_info_recorder,
    load_checkpoint,
    save_checkpoint,
)
from headstart.execution.lifetime import Lifetime
from headstart.execution.processes import references_main_module, start_processes, stop_processes
from headstart.learners.base import Learner

_CHUNK_STEPS = 256
_RECORD_FIELDS = [
    ("episode", int),
    ("returns", float),
    ("steps", int),
    ("decisions", int),
    ("complete", bool),
]


class HogwildAgent(Protocol):
    """The additional methods of an agent whose learner has a `process_count` above 1."""

    def get_shared_parameters(self) -> np.ndarray:
        """Return the flat array from which the shared memory is initialized."""

    def attach_shared_parameters(self, parameters: np.ndarray, /) -> None:
        """Apply all further updates to `parameters`, which is in shared memory."""

    def sync_parameters(self) -> None:
        """Add the agent's updates to the shared parameters, and read those of the other workers."""


class _SharedState:
    """Files that all workers open: the parameters, the claimed budget, and an append-only episode log."""

    def __init__(self, directory: Path, record_dtype: np.dtype) -> None:
        self.directory = directory
        self.record_dtype = record_dtype
        self.lock = filelock.FileLock(directory / "lock")
        self.log_path = directory / "episodes"
        self.parameters = np.asarray(np.load(directory / "parameters.npy", mmap_mode="r+"))
        self.claimed_counts = np.load(directory / "claimed.npy", mmap_mode="r+")  # [episodes, steps]
        self.is_running = np.load(directory / "running.npy", mmap_mode="r+")  # [worker]; the parent is 0

    @classmethod
    def create_files(
        cls, directory: Path, parameters: np.ndarray, records: np.ndarray, worker_count: int
    ) -> _SharedState:
        np.save(directory / "parameters", parameters)
        np.save(directory / "claimed", np.array([len(records), records["steps"].sum()]))
        np.save(directory / "running", np.arange(worker_count) == 0)
        records.tofile(directory / "episodes")
        return cls(directory, records.dtype)

    def claim_episode(self, budget: Budget) -> int | None:
        """Return the index of this worker's next episode, or None once the budget is spent."""
        with self.lock:
            index = int(self.claimed_counts[0])
            if index == budget.episode_limit:
                return None
            self.claimed_counts[0] += 1
            return index

    def claim_steps(self, budget: Budget) -> int:
        """Return how many more steps this worker may take, which is 0 once the budget is spent."""
        if budget.steps is None:
            return _CHUNK_STEPS
        with self.lock:
            step_count = min(_CHUNK_STEPS, budget.steps - int(self.claimed_counts[1]))
            self.claimed_counts[1] += step_count
            return step_count

    def append_record(self, *values: object) -> None:
        with self.lock, self.log_path.open("ab") as file:
            file.write(np.array(values, self.record_dtype).tobytes())

    def read_records(self, start: int = 0) -> np.ndarray:
        dtype = self.record_dtype
        record_count = self.log_path.stat().st_size // dtype.itemsize - start
        if not record_count:
            return np.zeros(0, dtype)
        return np.fromfile(self.log_path, dtype, record_count, offset=start * dtype.itemsize)

    def read_episode_log(self) -> dict[str, np.ndarray]:
        """Return the log's columns, with the episodes in the order in which they started."""
        records = np.sort(self.read_records(), order="episode")
        return {name: records[name].copy() for name in (*CURVE_COLUMNS, "complete", "info")}

    def raise_if_cancelled(self) -> None:
        if not self.is_running[0]:
            raise CancelledError

    def run_worker(self, job: Job, lifetime: Lifetime, on_chunk: Callable[[], None]) -> None:
        """Run episodes until the budget is spent, and call `on_chunk` before each chunk of steps."""
        cast(HogwildAgent, lifetime.agent).attach_shared_parameters(self.parameters)
        budget = job.budget
        recorder = get_info_recorder(lifetime)
        step_quota = self.claim_steps(budget)
        while step_quota and (episode := self.claim_episode(budget)) is not None:
            lifetime.set_episode_index(episode)
            initial_step_count = lifetime.elapsed_step_count
            while step_quota and lifetime.step.episode == episode:
                on_chunk()
                if budget.steps is not None:  # schedules follow the steps of all workers
                    lifetime.start_episode()
                    start_step = int(self.claimed_counts[1]) - step_quota - lifetime.step.time
                    lifetime.step.episode_start_progress = start_step / budget.steps
                target_step_count = lifetime.elapsed_step_count + step_quota
                job.run_steps(lifetime, step_quota, episode + 1)
                step_quota = target_step_count - lifetime.elapsed_step_count or self.claim_steps(budget)
            self.append_record(
                episode,
                lifetime.returns[episode],
                lifetime.elapsed_step_count - initial_step_count,
                lifetime.decisions[episode],
                lifetime.step.episode > episode,
                recorder.get_episode_values() if recorder else np.nan,
            )


class _ChildWorkers:
    """The workers other than the parent process."""

    def __init__(self, job: Job, shared: _SharedState, resumed_step_count: int) -> None:
        self._shared = shared
        self._executor = start_processes(job.process_count - 1)
        self._futures = {}
        for index in range(1, job.process_count):
            child_job = replace(job, stream=(*job.stream, "worker", index, resumed_step_count))
            self._futures[index] = self._executor.submit(_run_child, child_job, shared.directory, index)

    def raise_if_failed(self) -> None:
        for future in self._futures.values():
            if future.done():
                future.result()

    def close(self) -> None:
        """Cancel the workers. One that is still starting has no environment to close, and is not awaited."""
        self._shared.is_running[0] = False
        started_calls = [future for index, future in self._futures.items() if self._shared.is_running[index]]
        stop_processes(self._executor, started_calls)


def _run_child(job: Job, directory: Path, worker_index: int) -> None:
    shared = _SharedState(directory, _build_record_dtype(job))
    shared.is_running[worker_index] = True
    shared.raise_if_cancelled()
    with job.open_lifetime() as lifetime:
        shared.run_worker(job, lifetime, shared.raise_if_cancelled)


def _build_record_dtype(job: Job) -> np.dtype:
    key_count = len(list_recorded_keys(job.info_keys or ()))
    return np.dtype([*_RECORD_FIELDS, ("info", float, (key_count,))])


def _build_records(job: Job, log: dict[str, np.ndarray]) -> np.ndarray:
    records = np.zeros(len(log["steps"]), _build_record_dtype(job))
    records["episode"] = np.arange(len(records))
    for name, column in log.items():
        records[name] = column
    return records


def check_workers(key: str, learner: Learner, env: Env) -> None:
    """Raise `InputError` if the workers of `learner`, the config section `key`, cannot import the code."""
    if learner.process_count > 1 and references_main_module(env, learner):
        raise InputError(
            f"{learner.name}'s workers cannot import code that is defined in __main__. "
            f"Move it into a module, or use {key}.workers=1."
        )


def run_job(job: Job, checkpoint: Checkpoint, on_progress: ProgressCallback) -> dict[str, Any]:
    """Run `job` with `job.process_count` workers. Under a step budget, each may truncate one episode."""
    with contextlib.ExitStack() as stack:
        lifetime = stack.enter_context(job.open_lifetime())
        agent = cast(HogwildAgent, lifetime.agent)
        saved_tree = load_checkpoint(lifetime, checkpoint)
        resumed_records = _build_records(job, saved_tree["log"] if saved_tree else lifetime.get_episode_log())
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="headstart-")))
        shared = _SharedState.create_files(
            directory, agent.get_shared_parameters(), resumed_records, job.process_count
        )
        evaluator = GreedyEvaluator(job)
        if saved_tree:
            evaluator.load_state_dict(saved_tree["evaluations"])
        evaluator.evaluate_lifetime(lifetime, int(resumed_records["steps"].sum()), len(resumed_records))
        children = _ChildWorkers(job, shared, int(resumed_records["steps"].sum()))
        stack.callback(children.close)
        logged_counts = Counter[str]()

        def poll_workers() -> None:
            children.raise_if_failed()
            records = shared.read_records(logged_counts["episodes"])
            logged_counts.update(episodes=len(records), steps=int(records["steps"].sum()))
            records = records[records["complete"]]
            # Under a step budget, workers claim steps up to one chunk before they take them.
            global_step = max(logged_counts["steps"], int(shared.claimed_counts[1]))
            on_progress(records["returns"], records["steps"], global_step, get_diagnostics(lifetime.agent))
            if logged_counts[job.budget.unit] < job.budget.size and global_step < job.budget.step_limit:
                evaluator.evaluate_lifetime(lifetime, global_step, logged_counts["episodes"])
            if checkpoint.is_due and lifetime.step.time == 0:
                save_checkpoint(
                    lifetime, checkpoint, log=shared.read_episode_log(), evaluations=evaluator.state_dict()
                )

        shared.run_worker(job, lifetime, poll_workers)
        while logged_counts[job.budget.unit] < job.budget.size:
            time.sleep(0.01)
            poll_workers()
        agent.sync_parameters()
        evaluator.evaluate_lifetime(lifetime, logged_counts["steps"], logged_counts["episodes"])
        parameters = lifetime.agent.parameters() if job.keep_parameters else {}
        log = shared.read_episode_log()
        info = build_info_columns(job.info_keys or (), log.pop("info"), log["complete"])
        extras = ({"info": info} if info else {}) | evaluator.get_log()
        return {**log, **extras, "parameters": parameters, "transitions": None}
