"""Submission of a sweep's jobs to one of Hydra's launchers."""

import logging
import os
import re
import sys
import traceback
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hydra.core.utils import JobStatus
from omegaconf import read_write

from headstart.base.errors import InputError
from headstart.base.nested_dict import format_override
from headstart.cli.job import JobRunner, is_pending, mark_failed
from headstart.execution.processes import count_available_cores
from headstart.results.run_directory import WORK, RunDirectory

# A launcher drops its pending jobs when one of its own workers dies, so they are launched again.
_MAX_LAUNCHES_WITHOUT_PROGRESS = 3


def launch_jobs(
    sweeper: Any, directories: list[RunDirectory], output_directory: Path, worker_count: int | None
) -> dict[RunDirectory, str]:
    """Run the jobs in `directories`, and return the reason for each one that the scheduler cancelled.

    `worker_count` is the number of workers in each job. None divides the cores among the parallel jobs.
    """
    launcher = sweeper.launcher
    launcher_name = type(launcher).__name__
    with read_write(sweeper.config.hydra):
        sweeper.config.hydra.sweep.dir = re.sub(r"(\\*)\$\{", r"\1\1\\${", str(output_directory / WORK))
    if launcher_name == "JoblibLauncher":
        parallel_job_count = _configure_joblib(launcher.joblib, len(directories))
        worker_count = worker_count or max(1, count_available_cores() // parallel_job_count)
    elif launcher_name == "LocalLauncher":  # submitit's, which starts every job at once
        worker_count = worker_count or max(1, count_available_cores() // max(len(directories), 1))
    paths = [directory.path for directory in directories]
    runner = JobRunner(paths, sys.path, worker_count, os.getpid(), launcher_name == "BasicLauncher")
    launcher.setup(hydra_context=sweeper.hydra_context, task_function=runner, config=sweeper.config)

    for directory in directories:
        directory.mark_pending()
    if launcher_name not in ("SlurmLauncher", "LocalLauncher"):
        _launch_with_retries(launcher, directories)
        return {}

    from headstart.cli import slurm

    with slurm.create_safe_alias(output_directory / WORK / "submitit") as log_directory:
        launcher.params["submitit_folder"] = str(log_directory / "%j")
        if launcher_name == "SlurmLauncher":
            return slurm.run_jobs(
                directories,
                lambda indices: _launch_once(launcher, directories, indices),
                log_directory,
                launcher.params["max_num_timeout"],
            )
        _launch_with_retries(launcher, directories)
        return {}


def _configure_joblib(settings: dict[str, Any], job_count: int) -> int:
    """Resolve `n_jobs` against the available cores and `job_count`, and return it."""
    if settings.get("backend") not in (None, "loky"):
        raise InputError(
            f"hydra.launcher.backend={settings['backend']} is not supported: each job starts processes "
            "of its own. Use hydra.launcher.backend=loky."
        )
    requested_count = settings["n_jobs"]
    if requested_count <= 0:  # as in joblib, -1 means all cores
        requested_count += count_available_cores() + 1
    parallel_job_count: int = max(1, min(requested_count, job_count))
    settings["n_jobs"] = parallel_job_count
    return parallel_job_count


def _launch_once(launcher: Any, directories: list[RunDirectory], indices: Sequence[int]) -> None:
    """Launch the jobs at `indices`, and record any exception that Hydra caught outside a job's process."""
    is_sequential = launcher.task_function.is_sequential  # then short jobs can share a process
    batches = [list(indices)] if is_sequential else [[index] for index in indices]
    overrides = [[f"+{format_override('job_indices', batch)}"] for batch in batches]
    for batch, result in zip(batches, launcher.launch(overrides, initial_job_idx=0), strict=True):
        if result.status is JobStatus.FAILED:
            try:
                _ = result.return_value  # raises the job's exception
            except Exception:
                for index in batch:
                    mark_failed(directories[index], traceback.format_exc())


def _launch_with_retries(launcher: Any, directories: list[RunDirectory]) -> None:
    """Launch the pending jobs until none is left, or too many launches have made no progress."""
    remaining_launch_count = _MAX_LAUNCHES_WITHOUT_PROGRESS
    indices = list(range(len(directories)))
    while indices and remaining_launch_count:
        try:
            _launch_once(launcher, directories, indices)
        except Exception as error:
            summary = str(error).strip().partition("\n")[0]
            logging.getLogger("headstart").warning(
                "The launcher stopped with %s: %s", type(error).__name__, summary
            )
        pending_indices = [index for index in indices if is_pending(directories[index])]
        remaining_launch_count -= pending_indices == indices
        indices = pending_indices
