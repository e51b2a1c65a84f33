"""Running a comparison or a sweep from Python."""

import itertools
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, overload

from headstart.base.serialization import expand_path
from headstart.config.experiment import MAX_JOBS_WITH_FIGURES, ExperimentConfig, ReportConfig
from headstart.config.python_sweeps import expand_lists, has_lists
from headstart.config.resolve import resolve_config
from headstart.envs.gymnasium.adapter import clear_task_caches
from headstart.execution.callbacks import Callback
from headstart.integrations.wandb.logger import WandbLogger
from headstart.protocols.plan import Plan
from headstart.protocols.run import run_plan
from headstart.report.build import remove_report
from headstart.report.load_runs import load_report_data
from headstart.reproduction.report import write_report
from headstart.results.run_directory import (
    CONFIG,
    RunDirectory,
    find_runs,
    is_sweep,
    locate_jobs,
    register_sweep,
)
from headstart.runs import Run, Sweep


def is_complete(plan: Plan, directory: RunDirectory) -> bool:
    """Return whether `execute_plan` has nothing left to do."""
    is_logged = WandbLogger(plan.experiment.wandb, directory).is_up_to_date(plan.key)
    return plan.is_done(directory) and directory.get_status() == "finished" and is_logged


def execute_plan(
    plan: Plan,
    directory: RunDirectory,
    callbacks: Sequence[Callback] = (),
    worker_count: int | None = None,
    with_report: bool = True,
) -> Run:
    """Compute what `directory` does not have yet, write its report, and log it to W&B if configured."""
    config = plan.experiment
    record = config.to_record()
    wandb_logger = WandbLogger(config.wandb, directory)
    with wandb_logger.open_session(record, None if config.redo else plan.key), directory.acquire_lock(record):
        if not plan.is_done(directory):
            if not plan.is_current(directory):
                remove_report(directory.path / "report")
            run_plan(plan, directory, [*callbacks, wandb_logger], worker_count)
        if with_report:
            settings = config.report
            if is_sweep(directory.path.parent):  # then the arm to compare with is in another job
                has_figures = settings.figures and _draws_job_figures(settings, directory.path.parent)
                settings = settings.replace({"baseline": None, "figures": has_figures})
            write_report(load_report_data([directory], settings, trusted=True), directory.path / "report")
    return Run.from_directory(directory.path)


def _draws_job_figures(settings: ReportConfig, sweep_directory: Path) -> bool:
    if settings.job_figures is not None:
        return settings.job_figures
    config_paths = itertools.islice(sweep_directory.glob(f"*/{CONFIG}"), MAX_JOBS_WITH_FIGURES + 1)
    return len(list(config_paths)) <= MAX_JOBS_WITH_FIGURES


def _execute_sweep(configs: list[ExperimentConfig], output_directory: Path, with_report: bool) -> None:
    """Run the jobs of `configs` in sequence, in the directories that the command would give them."""
    directories = locate_jobs(output_directory, [config.to_record() for config in configs])
    task_cache: dict[str, Any] = {}
    pending_configs = {
        directory: config.model_copy(update={"out": str(directory.path)})
        for directory, config in zip(directories, configs, strict=True)
        if not is_complete(Plan(config, task_cache), directory)  # which rejects invalid input before any job
    }
    register_sweep(output_directory)
    for directory, config in pending_configs.items():
        directory.register_config(config.to_record())
    for directory, config in pending_configs.items():
        clear_task_caches()  # so that each plan records the files that its tasks read
        execute_plan(Plan(config), directory, with_report=with_report)
    if with_report:
        report_data = load_report_data(find_runs([output_directory]), configs[0].report, trusted=True)
        write_report(report_data, output_directory / "report")


@overload
def compare(*, seed: Sequence[int], **config: Any) -> Sweep: ...
@overload
def compare(*, method: list[Any], **config: Any) -> Sweep: ...
@overload
def compare(**config: Any) -> Run: ...
def compare(**config: Any) -> Run | Sweep:
    """Run what the `headstart` command would, given the same keys.

    A group is a name, a dictionary or a settings object: `env="chain"`, `eval={"episodes": 50}`,
    `method=Macros(delta=1)`. A list for `seed`, `method`, `learner`, `env` or `tasks` runs every
    combination, and returns a `Sweep`. Without `out`, the directory is temporary and gets no report.
    """
    clear_task_caches()  # a file that an environment reads may have changed since the last call
    configs = expand_lists(config) if has_lists(config) else [resolve_config(config)]
    output_path = configs[0].out
    temporary_directory = None
    if output_path is None:
        temporary_directory = tempfile.TemporaryDirectory(prefix="headstart-")
        output_path = temporary_directory.name
    output_directory = expand_path(output_path)
    with_report = temporary_directory is None
    if has_lists(config):
        _execute_sweep(configs, output_directory.resolve(), with_report)
        return Sweep.from_directory(output_directory, temporary_directory)
    run = execute_plan(Plan(configs[0]), RunDirectory(output_directory), with_report=with_report)
    run._temporary_directory = temporary_directory  # which is deleted with `run`
    return run
