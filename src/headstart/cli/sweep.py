"""Execution of a sweep: it launches the pending jobs, and writes one report over all jobs."""

import re
import sys
import textwrap
from collections import Counter
from typing import Any

from headstart.api import is_complete
from headstart.base.errors import HeadstartError, InputError
from headstart.base.serialization import expand_path
from headstart.cli import console
from headstart.cli.expansion import expand_sweep
from headstart.cli.launching import launch_jobs
from headstart.cli.main import CommandLine
from headstart.cli.report import write_and_print_report
from headstart.config.experiment import ExperimentConfig
from headstart.protocols.plan import Plan
from headstart.report.names import get_env_name
from headstart.results.run_directory import (
    ERROR,
    RunDirectory,
    create_output_path,
    find_runs,
    is_sweep,
    locate_jobs,
    register_sweep,
)

_MAX_CAUSE_LENGTH = 500


def run_sweep(sweeper: Any, arguments: list[str]) -> None:
    """Run or list the jobs of the overrides in `arguments`. Exit with status 1 if a job does not finish."""
    command_line: CommandLine = sweeper.launcher.task_function.__self__
    if command_line.lists_jobs and command_line.override_keys == ["out"]:
        print_jobs(find_runs([expand_path(str(sweeper.config.out))]), {})
        return
    configs = expand_sweep(sweeper, arguments, command_line)
    if len({config.out for config in configs}) > 1:
        raise InputError("A sweep has one output directory, which contains all its jobs. Give out one value.")
    output_directory = expand_path(configs[0].out or create_output_path()).resolve()
    directories = locate_jobs(output_directory, [config.to_record() for config in configs])
    jobs = dict(zip(directories, configs, strict=True))
    if command_line.lists_jobs:
        existing_directories = find_runs([output_directory]) if is_sweep(output_directory) else []
        print_jobs([*existing_directories, *jobs], jobs)
        return

    # Planning each job here also rejects its invalid input before any job starts.
    task_cache: dict[str, Any] = {}
    pending_directories = [
        directory for directory, config in jobs.items() if _needs_launch(config, directory, task_cache)
    ]
    register_sweep(output_directory)
    for directory in pending_directories:
        directory.register_config(jobs[directory].replace({"out": str(directory.path)}).to_record())
    finished_count = len(jobs) - len(pending_directories)
    console.stderr.print(f"{len(jobs)} jobs in {output_directory}, of which {finished_count} are finished.")
    stop_reasons = launch_jobs(sweeper, pending_directories, output_directory, configs[0].jobs)

    unfinished_directories = [directory for directory in jobs if directory.get_status() != "finished"]
    try:
        runs = find_runs([output_directory])
        write_and_print_report(runs, output_directory / "report", configs[0].report, is_trusted=True)
    finally:
        for directory in unfinished_directories:
            status = stop_reasons.get(directory) or describe_status(directory)
            console.stderr.print(f"{directory.path.name} {status}")
    if unfinished_directories:
        console.stderr.print(
            f"{len(unfinished_directories)} of {len(jobs)} jobs did not finish. "
            "The same command retries them."
        )
        sys.exit(1)


def _needs_launch(config: ExperimentConfig, directory: RunDirectory, task_cache: dict[str, Any]) -> bool:
    try:
        return not is_complete(Plan(config, task_cache), directory)
    except HeadstartError:
        if directory.read_summary() is None:
            raise
        return True  # the launch records the failure, so the report omits its stale results


def describe_status(directory: RunDirectory) -> str:
    """Return a job's status and, if it failed, the cause from its error file."""
    error_file = directory.path / ERROR
    if not error_file.exists():
        return directory.get_status()
    error_text = error_file.read_text(encoding="utf-8").strip()
    if error_text.startswith("Traceback"):  # the exception follows the last frame, and can have several lines
        cause = re.split(r'^  File ".*\n(?:  .*\n)*', error_text, flags=re.MULTILINE)[-1]
    else:
        cause = error_text.rpartition("\n")[2]
    return f"failed: {textwrap.shorten(cause, _MAX_CAUSE_LENGTH)} See {error_file}"


def print_jobs(
    directories: list[RunDirectory], planned_configs: dict[RunDirectory, ExperimentConfig]
) -> None:
    """Print the status of each job. `planned_configs` describes those that have no config.yaml yet."""
    rows = []
    for directory in dict.fromkeys(directories):
        record = directory.read_config() or planned_configs[directory].to_record()
        status = directory.get_status()
        rows.append([directory.path.name, get_env_name(record), record["arm"], str(record["seed"]), status])
    console.print_table(["job", "env", "arm", "seed", "status"], rows, text_column_count=5)
    status_counts = Counter(row[-1] for row in rows)
    console.stdout.print(", ".join(f"{count} {status}" for status, count in status_counts.items()))
