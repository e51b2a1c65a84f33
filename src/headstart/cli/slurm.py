"""Monitoring of a sweep's jobs in Slurm's queue, and resubmission according to their final states.

A process cannot tell `scancel` from pre-emption: both send SIGTERM. Only the controller records which it was.
"""

import contextlib
import logging
import os
import re
import secrets
import subprocess
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import override

from submitit.core.utils import JobPaths
from submitit.slurm.slurm import SlurmInfoWatcher, SlurmJob

from headstart.base.errors import HeadstartError
from headstart.cli.job import is_pending, mark_failed
from headstart.results.run_directory import RunDirectory

_MAX_POLL_INTERVAL_SECONDS = 30
_MAX_NODE_FAILURES = 3
_LOG_TAIL_LINE_COUNT = 40
# submitit and Slurm expand % in a path, a backslash disables Slurm's expansion, and #SBATCH lines
# have their own quoting. No escape passes through all three.
_SAFE_PATH = re.compile(r"[\w ./+@-]*")
_UNLISTED = "UNLISTED"  # Slurm keeps no record of an array task that was cancelled before it started
_CANCELLED_STATES = ("CANCELLED", _UNLISTED)
_FAILED_STATES = ("FAILED", "OUT_OF_MEMORY", "TIMEOUT", "NODE_FAIL", "BOOT_FAIL", "DEADLINE")
_FINAL_STATES = ("COMPLETED", "PREEMPTED", *_CANCELLED_STATES, *_FAILED_STATES)


@contextlib.contextmanager
def create_safe_alias(directory: Path) -> Iterator[Path]:
    """Yield a path to `directory` without special characters: itself, or a symbolic link.

    The link is in the nearest safe parent, which the nodes can reach too, or else in the home directory.
    It stays if the block raises, since submitted jobs may still need it.
    """
    directory.mkdir(parents=True, exist_ok=True)
    if _SAFE_PATH.fullmatch(directory.as_posix()):
        yield directory
        return
    parent = next(parent for parent in directory.parents if _SAFE_PATH.fullmatch(parent.as_posix()))
    link = (parent if os.access(parent, os.W_OK) else Path.home()) / f".headstart-{secrets.token_hex(4)}"
    link.symlink_to(directory)
    yield link
    link.unlink()


class QueueWatcher(SlurmInfoWatcher):
    """Reads job states from `squeue`, and from `sacct` only when that fails.

    submitit's own watcher needs accounting, polls as rarely as every 10 minutes, and takes a suspended
    or configuring job for a finished one.
    """

    def __init__(self) -> None:
        super().__init__(delay_s=_MAX_POLL_INTERVAL_SECONDS)

    def get_job_ids(self) -> list[str]:
        """Return the submitted jobs' ids, in the order of submission."""
        task_ids = [job_id for job_id in self._registered if "_" in job_id]
        return sorted(task_ids, key=lambda job_id: int(job_id.partition("_")[2])) or list(self._registered)

    @override
    def get_state(self, job_id: str, mode: str = "standard") -> str:
        return super().get_state(job_id, mode).split()[0]  # sacct prints "CANCELLED by 1000"

    @override
    def is_done(self, job_id: str, mode: str = "standard") -> bool:
        return self.get_state(job_id, mode) in _FINAL_STATES

    @override
    def update(self) -> None:
        command = ["squeue", "--me", "--all", "--array", "--states=all", "--noheader", "--format=%i|%T|%N"]
        try:
            output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        except OSError, subprocess.CalledProcessError:
            super().update()
            return
        queue_entries = self.read_info(f"JobID|State|NodeList\n{output}")
        for job_id in self._registered:
            if job_id in queue_entries:
                self._info_dict[job_id] = queue_entries[job_id]
            elif not self.is_done(job_id, mode="cache"):
                self._info_dict[job_id] = {"State": _UNLISTED}
        self._last_status_check = time.time()


def run_jobs(
    directories: list[RunDirectory],
    submit_jobs: Callable[[Sequence[int]], None],
    log_directory: Path,
    max_timeout_count: int,
) -> dict[RunDirectory, str]:
    """Submit the jobs by index, and wait until they have left the queue. Describe those that were stopped.

    Slurm and submitit normally requeue a job under the same id. One that ends as pre-empted, timed out
    or on a failed node instead is submitted again. A cancelled job never is.
    """
    max_retry_counts = {
        "PREEMPTED": float("inf"),
        "TIMEOUT": max_timeout_count,
        "NODE_FAIL": _MAX_NODE_FAILURES,
    }
    state_counts = Counter[tuple[int, str]]()
    stop_reasons = {}
    indices = list(range(len(directories)))
    while indices:
        retry_indices = []
        final_states = _submit_and_wait(submit_jobs, indices, log_directory)
        for index, (job_id, state) in zip(indices, final_states, strict=True):
            directory = directories[index]
            if not is_pending(directory):
                continue
            state_counts[index, state] += 1
            if state_counts[index, state] <= max_retry_counts.get(state, 0):
                logging.getLogger("headstart").info("Slurm job %s ended as %s: resubmitting.", job_id, state)
                retry_indices.append(index)
            elif state in _FAILED_STATES:
                log_tail = _read_log_tail(_get_paths(log_directory, job_id))
                last_line = f" Its last output: {log_tail[-1]}" if log_tail else ""
                mark_failed(
                    directory, "\n".join([*log_tail, f"Slurm job {job_id} ended as {state}.{last_line}"])
                )
            else:
                cause = "cancelled" if state in _CANCELLED_STATES else "cancelled by a signal"
                stop_reasons[directory] = f"{cause} (Slurm job {job_id}), and not resubmitted"
        indices = retry_indices
    return stop_reasons


def _submit_and_wait(
    submit_jobs: Callable[[Sequence[int]], None], indices: Sequence[int], log_directory: Path
) -> list[tuple[str, str]]:
    """Submit the jobs at `indices`, and return the Slurm id and the final state of each."""
    watcher = QueueWatcher()
    SlurmJob.watcher = watcher
    try:
        submit_jobs(indices)
    except RuntimeError as error:  # the base class of the errors of submitit
        # submitit also raises at the first job without a result, while the others are still queued.
        if not watcher.get_job_ids():
            raise HeadstartError(f"The jobs could not be submitted to Slurm: {error}") from None

    def has_ended(job_id: str) -> bool:
        # A pre-empted job writes a result too, so that counts only if Slurm does not answer.
        if watcher.get_state(job_id) == "UNKNOWN":
            return _get_paths(log_directory, job_id).result_pickle.exists()
        return watcher.is_done(job_id)

    job_ids = watcher.get_job_ids()
    watcher.update()
    while not all(map(has_ended, job_ids)):
        time.sleep(1)
    return [(job_id, watcher.get_state(job_id, mode="cache")) for job_id in job_ids]


def _get_paths(log_directory: Path, job_id: str) -> JobPaths:
    return JobPaths(log_directory / "%j", job_id)


def _read_log_tail(paths: JobPaths) -> list[str]:
    log_file = paths.stderr if paths.stderr.exists() else paths.stdout
    lines = log_file.read_text(errors="replace").strip().splitlines() if log_file.exists() else []
    return lines[-_LOG_TAIL_LINE_COUNT:]
