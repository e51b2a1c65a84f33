"""Execution of one run from the command line, alone or as a job of a sweep."""

import contextlib
import functools
import os
import signal
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from types import FrameType

from omegaconf import DictConfig

from headstart.api import execute_plan
from headstart.base.serialization import write_atomically
from headstart.cli import console
from headstart.cli.job_process import CRASH_FILE, JobProcess
from headstart.cli.progress import ProgressDisplay
from headstart.cli.report import print_prior, print_report
from headstart.config.experiment import ExperimentConfig
from headstart.execution.processes import exit_with_parent
from headstart.protocols.plan import Plan
from headstart.report.load_runs import load_report_data
from headstart.report.names import get_env_name
from headstart.results.run_directory import ERROR, WORK, RunDirectory

# The exit codes of a job that a user or a scheduler stopped, and that can be resumed. A scheduler signals
# the fork server too, and if that exits first, multiprocessing reports 255.
_STOP_EXIT_CODES = (130, -signal.SIGTERM, 255)


def run_experiment(config: ExperimentConfig, directory: RunDirectory) -> None:
    """Run `config` in `directory` with a progress display, and print its prior and its report."""
    directory.check_config(config.to_record())
    with directory.record_failure() if directory.read_summary() else contextlib.nullcontext():
        plan = Plan(config)
    env_name = get_env_name(config.to_record())
    console.stderr.print(f"{env_name}, {config.arm}, seed {config.seed}: in {directory.path}")
    with ProgressDisplay() as progress:
        run = execute_plan(plan, directory, [progress])

    print_prior(run.prior)
    print_report(load_report_data([directory], config.report, trusted=True), directory.path / "report")


def is_pending(directory: RunDirectory) -> bool:
    """Return whether the job in `directory` has neither finished nor failed."""
    return directory.get_status() not in ("finished", "failed")


def mark_failed(directory: RunDirectory, message: str) -> None:
    """Mark a job as failed, unless it has finished, has its own error, or runs in another process."""
    if directory.get_status() in ("waiting", "interrupted"):
        with contextlib.suppress(OSError):
            write_atomically(directory.path / ERROR, f"{message}\n")


def _describe_exit(exit_code: int) -> str:
    message = f"The job died with exit status {exit_code}"
    if exit_code == -9:
        return f"{message} (SIGKILL, which usually means that it ran out of memory)."
    return f"{message} ({signal.strsignal(-exit_code)})." if exit_code < 0 else f"{message}."


@dataclass(frozen=True)
class JobRunner:
    """The task function of a launcher. Jobs run in child processes, so a crash affects no other job."""

    job_paths: list[Path]
    """The directory of each job. The launcher passes a config whose `job_indices` index this list."""
    import_path: list[str]
    """The `sys.path` of the sweep's process."""
    worker_count: int | None
    sweep_pid: int
    is_sequential: bool
    """Whether jobs run one at a time, and so may draw progress bars."""

    def __call__(self, config: DictConfig) -> None:
        if os.getppid() == self.sweep_pid:
            exit_with_parent(self.sweep_pid)
        make_requeue_handler_run_once()
        with JobProcess(self.import_path, self.worker_count, self.is_sequential) as process:
            for index in config.job_indices:
                self._run_job(index, process)

    def _run_job(self, index: int, process: JobProcess) -> None:
        start_time = time.monotonic()
        directory = RunDirectory(self.job_paths[index])
        label = f"[{index + 1}/{len(self.job_paths)}] {directory.path.name}"
        console.stderr.print(f"{label}: started")
        exit_code = process.run_job(directory)
        if exit_code not in _STOP_EXIT_CODES:
            crash_file = directory.path / WORK / CRASH_FILE
            stack_trace = crash_file.read_text(errors="replace") if crash_file.exists() else ""
            mark_failed(directory, stack_trace + _describe_exit(exit_code))
        console.stderr.print(f"{label}: {directory.get_status()} after {time.monotonic() - start_time:.1f} s")


def make_requeue_handler_run_once() -> None:
    """Guard submitit's time-limit handler, if it is installed, against a repeated signal.

    A second signal would interrupt the handler while it writes its checkpoint, and fail the job.
    """
    for number in signal.valid_signals():
        handler = signal.getsignal(number)
        if callable(handler) and getattr(handler, "__name__", "") == "checkpoint_and_try_requeue":
            signal.signal(number, functools.partial(_handle_signal_once, handler))


def _handle_signal_once(handler: Callable[..., object], number: int, frame: FrameType | None) -> None:
    signal.signal(number, signal.SIG_IGN)
    handler(number, frame)
