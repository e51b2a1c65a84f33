"""Worker processes that simulate the copies of a task, whose rows are in shared memory."""

import contextlib
import math
import multiprocessing
import pickle
import statistics
import tempfile
import time
from collections.abc import Mapping, Sequence
from concurrent import futures
from itertools import pairwise
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np

from headstart.base.budget import Budget
from headstart.base.errors import HeadstartError
from headstart.base.global_generators import preserve_global_generators
from headstart.envs.action_masks import replace_illegal_action
from headstart.envs.vector import CopyConfig, EnvCopy, EnvGroup
from headstart.execution.processes import references_main_module, start_processes, stop_processes

_STEP_MESSAGE = b""  # any other message is a pickled method name and its arguments
_IDLE_SECONDS = 0.005  # a longer wait for a request means that the agent is training
_PROBE_STEP_COUNT = 9
_ASSUMED_EPISODE_STEPS = 200
_MIN_WORKER_STEP_SECONDS = 2e-4  # the simulation in each step of a worker, which must outweigh its messages
_MIN_SIMULATION_SECONDS = 10.0  # in a lifetime, which must outweigh the start of the workers


class EnvWorkers:
    """An `EnvGroup` whose copies are divided among `worker_count` processes. Their infos stay there."""

    def __init__(self, config: CopyConfig, env_count: int, worker_count: int) -> None:
        self.next_infos: list[Mapping[str, Any]] = [{}] * env_count
        self.initial_infos = self.next_infos
        edges = np.linspace(0, env_count, worker_count + 1).astype(int).tolist()
        self._slices = [slice(start, stop) for start, stop in pairwise(edges)]
        self._workers: list[_EnvWorker] = []
        with (
            tempfile.TemporaryDirectory(prefix="headstart-", ignore_cleanup_errors=True) as directory,
            contextlib.ExitStack() as exit_stack,
        ):
            exit_stack.callback(self.close)
            path = Path(directory) / "rows"  # the mappings outlast the file
            self.rows = np.asarray(np.memmap(path, config.build_row_dtype(), "w+", shape=env_count))
            for rows_slice in self._slices:
                self._workers.append(_EnvWorker(config, path, rows_slice))
            self._receive_replies()
            exit_stack.pop_all()

    def take_step(self) -> None:
        for worker in self._workers:
            worker.send_message(_STEP_MESSAGE)
        self._receive_replies()

    def get_states(self) -> list[dict[str, Any]]:
        for worker in self._workers:
            worker.send_message(pickle.dumps(["get_states"]))
        return [state for reply in self._receive_replies() for state in pickle.loads(reply)]

    def set_states(self, states: Sequence[dict[str, Any]]) -> None:
        for worker, rows_slice in zip(self._workers, self._slices, strict=True):
            worker.send_message(pickle.dumps(["set_states", states[rows_slice]]))
        self._receive_replies()

    def _receive_replies(self) -> list[bytes]:
        return [worker.receive_reply() for worker in self._workers]

    def close(self) -> None:
        for worker in self._workers:
            worker.connection.close()
        for worker in self._workers:
            stop_processes(worker.executor, [worker.call])


class _EnvWorker:
    """The parent's handle on one process. Either side ends the exchange by closing its end of the pipe."""

    def __init__(self, config: CopyConfig, path: Path, rows_slice: slice) -> None:
        self.connection, child_connection = multiprocessing.Pipe()
        with child_connection:  # a process can inherit a pipe only when it starts
            self.executor = start_processes(1, _store_connection, child_connection)
            self.call = self.executor.submit(_serve_group, config, path, rows_slice)

    def send_message(self, message: bytes) -> None:
        with contextlib.suppress(ConnectionError):  # `receive_reply` raises the cause
            self.connection.send_bytes(message)

    def receive_reply(self) -> bytes:
        """Return the next message, or raise the exception that ended the worker."""
        with contextlib.suppress(EOFError, ConnectionError):
            return self.connection.recv_bytes()
        error = self.call.exception()
        if error is None or isinstance(error, futures.BrokenExecutor):
            raise HeadstartError(
                "A process that simulates the task died, perhaps for lack of memory. Try again with jobs=1."
            ) from error
        raise error


_parent_connection: Connection  # set only in a worker process


def _store_connection(connection: Connection) -> None:
    global _parent_connection
    _parent_connection = connection


def _serve_group(config: CopyConfig, path: Path, rows_slice: slice) -> None:
    """Simulate the copies in `rows_slice` at the parent's requests."""
    with _parent_connection as connection:
        rows = np.asarray(np.memmap(path, config.build_row_dtype(), "r+"))[rows_slice]
        with contextlib.closing(EnvGroup(config, rows, rows_slice.start, has_spares=True)) as group:
            reply = _STEP_MESSAGE
            while (message := _exchange_messages(connection, reply, group)) is not None:
                if message == _STEP_MESSAGE:
                    group.take_step()
                    reply = _STEP_MESSAGE
                else:
                    method_name, *arguments = pickle.loads(message)
                    reply = pickle.dumps(getattr(group, method_name)(*arguments))


def _exchange_messages(connection: Connection, reply: bytes, group: EnvGroup) -> bytes | None:
    """Send `reply`, and return the next request or None. While the agent trains, reset spare simulators."""
    with contextlib.suppress(EOFError, ConnectionError):
        connection.send_bytes(reply)
        timeout = _IDLE_SECONDS
        while group.stale_spare_indices and not connection.poll(timeout):
            group.reset_spare()
            timeout = 0
        return connection.recv_bytes()
    return None


def count_env_workers(config: CopyConfig, env_count: int, core_count: int, budget: Budget) -> int:
    """Return how many processes should simulate the copies, from the duration of a few steps of the task.

    1 means the calling process. The results of a lifetime do not depend on the number.
    """
    if min(core_count, env_count) == 1 or references_main_module(config.env):
        return 1
    spaces = config.env.get_spaces()
    with preserve_global_generators(), contextlib.closing(EnvCopy(config, spaces, env_count)) as copy:
        if not getattr(copy.dynamics, "is_resumable", True):  # an evaluation may need its wrappers' state
            return 1
        copy.reset(0)
        rng = np.random.default_rng(0)
        durations = []
        for _ in range(_PROBE_STEP_COUNT):
            action = replace_illegal_action(0, copy.dynamics, rng)
            control = spaces.actions.bias_and_scale[0].tolist()
            start_time = time.thread_time()
            step = copy.take_step(action if spaces.actions.discrete else control)
            durations.append(time.thread_time() - start_time)
            if step.ends_episode:
                copy.reset(0)
    step_seconds = statistics.median(durations)
    step_count = budget.steps or budget.size * min(config.env.max_steps, _ASSUMED_EPISODE_STEPS)
    if step_seconds * step_count < _MIN_SIMULATION_SECONDS:
        return 1
    max_worker_count = min(core_count, env_count, int(env_count * step_seconds / _MIN_WORKER_STEP_SECONDS))
    return math.ceil(
        env_count / math.ceil(env_count / max(max_worker_count, 1))
    )  # the fewest that are as fast
