"""The child process in which the jobs of a sweep run."""

import contextlib
import faulthandler
import multiprocessing
import multiprocessing.connection
import os
import sys
import threading
import time
from multiprocessing.connection import Connection
from multiprocessing.context import ForkServerContext, SpawnContext
from multiprocessing.process import BaseProcess
from typing import Self

from headstart.api import execute_plan
from headstart.base.nested_dict import Tree
from headstart.cli import console
from headstart.cli.progress import ProgressDisplay
from headstart.config.resolve import restore_config
from headstart.protocols.plan import Plan
from headstart.results.run_directory import WORK, RunDirectory

CRASH_FILE = "crash.txt"
_MAX_SHORT_JOB_SECONDS = 10.0  # after a longer job, a new process costs little and releases all memory


def get_process_context() -> ForkServerContext | SpawnContext:
    """Return a fork server with the slow imports preloaded, or `spawn` on a platform that has none."""
    if "forkserver" not in multiprocessing.get_all_start_methods():
        return multiprocessing.get_context("spawn")
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([__name__, "headstart.cli.preload"])
    return context


class JobProcess:
    """A context manager that runs jobs, one at a time, in a child process.

    A new process takes several times as long as a tiny job to load compiled code. So the next job on the same
    environment keeps the process, if the last one was short, succeeded and ran none of the user's modules,
    whose globals could otherwise carry over.
    """

    def __init__(self, import_path: list[str], worker_count: int | None, shows_progress: bool) -> None:
        self._arguments = (import_path, worker_count, shows_progress)
        self._child: tuple[BaseProcess, Connection] | None = None
        self._env_record: Tree | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, exception_type: type[BaseException] | None, *_: object) -> None:
        if exception_type and self._child:
            self._child[0].kill()
        else:
            self._join_child()

    def run_job(self, directory: RunDirectory) -> int:
        """Run the job in `directory`, and return the child's exit code, or 0 if the child is still alive."""
        env_record = (directory.read_config() or {}).get("env")
        if self._child and (env_record != self._env_record or not self._child[0].is_alive()):
            self._join_child()
        self._env_record = env_record
        process, connection = self._child or self._start_child()
        start_time = time.monotonic()
        with contextlib.suppress(EOFError, ConnectionError):
            connection.send(directory)
            if connection in multiprocessing.connection.wait([connection, process.sentinel]):
                has_user_code = connection.recv()
                if not has_user_code and time.monotonic() - start_time < _MAX_SHORT_JOB_SECONDS:
                    return 0
        return self._join_child()

    def _start_child(self) -> tuple[BaseProcess, Connection]:
        context = get_process_context()
        connection, child_connection = context.Pipe()
        process = context.Process(target=_serve_jobs, args=(child_connection, *self._arguments))
        with child_connection:
            process.start()
        self._child = (process, connection)
        return self._child

    def _join_child(self) -> int:
        if self._child is None:
            return 0
        process, connection = self._child
        connection.close()  # which ends an idle child
        process.join()
        self._child = None
        return process.exitcode or 0


def _serve_jobs(
    connection: Connection, import_path: list[str], worker_count: int | None, shows_progress: bool
) -> None:
    """Run each job that `connection` sends, and reply whether it ran the user's code. A failure exits."""
    threading.Thread(target=_exit_with_launcher, daemon=True).start()
    sys.path += [entry for entry in import_path if entry not in sys.path]
    with console.handle_errors():
        while directory := _receive_job(connection):
            connection.send(_run_job(directory, worker_count, shows_progress).dependencies.has_user_code)


def _receive_job(connection: Connection) -> RunDirectory | None:
    with contextlib.suppress(EOFError):
        return connection.recv()
    return None


def _run_job(directory: RunDirectory, worker_count: int | None, shows_progress: bool) -> Plan:
    with directory.record_failure(), contextlib.ExitStack() as stack:
        (directory.path / WORK).mkdir(exist_ok=True)
        faulthandler.enable((directory.path / WORK / CRASH_FILE).open("w"))
        plan = Plan(restore_config(directory.read_config() or {}))
        label = "" if shows_progress and console.stderr.is_terminal else directory.path.name
        progress = stack.enter_context(ProgressDisplay(label))
        execute_plan(plan, directory, [progress], worker_count=worker_count)
    return plan


def _exit_with_launcher() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
