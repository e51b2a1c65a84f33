"""Finished runs and sweeps, and reports over them, as the Python interface returns them."""

import json
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from headstart.base.errors import InputError
from headstart.base.nested_dict import Tree
from headstart.base.serialization import expand_path
from headstart.config.experiment import ReportConfig
from headstart.config.resolve import restore_config, restore_group
from headstart.demonstrations import minari_files
from headstart.envs.task_env import TaskEnv
from headstart.execution.cache import ResultCache
from headstart.execution.runner import Runner
from headstart.methods.source import Source
from headstart.priors.loading import load
from headstart.priors.prior import Prior
from headstart.protocols.plan import Plan
from headstart.protocols.transfer import describe_training
from headstart.report.load_runs import load_report_data
from headstart.report.names import get_env_name
from headstart.report.selection import ReportSelection
from headstart.reproduction.report import Report
from headstart.results.curves import read_table
from headstart.results.evaluations import EVALUATIONS_FILE
from headstart.results.run_directory import RunDirectory, find_runs, is_sweep

if TYPE_CHECKING:
    import pyarrow

_MAX_LISTED_NAME_COUNT = 4


@dataclass(eq=False, repr=False)
class Run:
    """A finished run, as `compare` and `open_run` return it."""

    path: Path
    """The run directory."""
    config: Tree
    """The resolved config."""
    summary: Tree
    """The content of summary.json."""
    _temporary_directory: tempfile.TemporaryDirectory | None = None

    @classmethod
    def from_directory(cls, path: str | Path) -> Run:
        directory = RunDirectory(expand_path(path))
        config = directory.read_config()
        summary = directory.read_summary()
        if config is None or summary is None:
            raise InputError(f"{path} contains no finished run. Give a run's directory, or finish the run.")
        return cls(directory.path, config, summary)

    def __repr__(self) -> str:
        arm_names = _format_names(self.summary["arms"])
        env_name = get_env_name(self.config)
        return f"<Run on {env_name}: {arm_names}; seed {self.config['seed']}; in {self.path}>"

    def _repr_html_(self) -> str:
        return self.build_report()._repr_html_()

    def build_report(self, **options: Any) -> Report:
        """Return `headstart.build_report` of this run."""
        return build_report(self, **options)

    @property
    def metrics(self) -> dict[str, Tree]:
        """The mean of each metric over the evaluated tasks, by arm."""
        return {name: arm["metrics"] for name, arm in self.summary["arms"].items()}

    @cached_property
    def curves(self) -> pyarrow.Table:
        """The content of curves.parquet, with a row for each episode."""
        return read_table(self.path / "curves.parquet")

    @cached_property
    def evaluations(self) -> pyarrow.Table:
        """The content of evaluations.parquet, with a row for each greedy test episode."""
        import pyarrow.parquet

        if not (self.path / EVALUATIONS_FILE).exists():
            raise InputError("The run has no greedy evaluations. Set eval.test_episodes to record them.")
        return pyarrow.parquet.read_table(self.path / EVALUATIONS_FILE)

    @cached_property
    def prior(self) -> Prior:
        """The prior of the run's own arm."""
        return load(self.path)

    @cached_property
    def tasks(self) -> list[Tree]:
        """The split, the index and the parameters of each task."""
        return list(json.loads((self.path / "tasks.json").read_bytes()))

    def make_env(self, split: str = "heldout", task: int = 0, **options: Any) -> TaskEnv:
        """Return a task as a Gymnasium environment. This imports the class that the config names."""
        for record in self.tasks:
            if (record["split"], record["task"]) == (split, task):
                env = restore_group("env", self.config["env"])
                return TaskEnv(env.with_params(record["params"]), **options)
        raise InputError(f"The run has no {split} task {task}. Its `tasks` lists those that it has.")

    def export_demos(self, directory: str | Path) -> None:
        """Write the source tasks' demonstrations as a Minari dataset, solving those tasks if necessary."""
        if demos := self.config.get("demos"):
            raise InputError(f"The run has no demonstrations of its own, since it was given demos={demos}.")
        run_directory = RunDirectory(self.path)
        config = restore_config(
            self.config
            | {"prior": None, "method": {"name": "none"}, "tune": False, "control": None, "controls": None}
        )
        plan = Plan.from_run(config, run_directory)
        with tempfile.TemporaryDirectory(prefix="headstart-") as temporary_path:
            # A run of an earlier format has nothing to reuse, and is only read.
            is_reusable = not run_directory.has_earlier_format
            cache_directory = run_directory.cache_directory if is_reusable else Path(temporary_path)
            with Runner(ResultCache(cache_directory, plan.dependencies), config.jobs) as runner:
                source = Source(plan.protocol.create_context(plan.arms[-1]), runner)
                episodes = source.episodes()
        description = f"Final policies on {config.env.name} source tasks, from Headstart, seed {config.seed}."
        minari_files.write_dataset(
            episodes,
            [task.env.get_spaces() for task in source.tasks],
            expand_path(directory),
            " ".join([description, *source.notes]),
            describe_training(plan.tasks["source"], source),
        )


@dataclass(eq=False, repr=False)
class Sweep:
    """The runs of a sweep, as `compare` and `open_run` return them."""

    path: Path
    """The sweep's directory."""
    runs: list[Run]
    """Its finished runs, by environment, arm and seed."""
    unfinished_paths: list[Path]
    """The directories of its other jobs."""
    _temporary_directory: tempfile.TemporaryDirectory | None = None

    @classmethod
    def from_directory(
        cls, path: str | Path, temporary_directory: tempfile.TemporaryDirectory | None = None
    ) -> Sweep:
        runs = []
        unfinished_paths = []
        for directory in find_runs([expand_path(path)]):
            if directory.get_status() == "finished" and directory.read_summary():
                runs.append(Run.from_directory(directory.path))
                runs[-1]._temporary_directory = temporary_directory  # a run may outlive its sweep
            else:
                unfinished_paths.append(directory.path)
        runs.sort(key=lambda run: (get_env_name(run.config), run.config["arm"], run.config["seed"]))
        return cls(expand_path(path), runs, unfinished_paths, temporary_directory)

    def __repr__(self) -> str:
        env_names = _format_names(get_env_name(run.config) for run in self.runs)
        arm_names = _format_names(name for run in self.runs for name in run.summary["arms"])
        seed_count = len({run.config["seed"] for run in self.runs})
        parts = (
            [f"{len(self.runs)} runs on {env_names}: {arm_names}", f"{seed_count} seeds"] if self.runs else []
        )
        parts += [f"{len(self.unfinished_paths)} unfinished"] if self.unfinished_paths else []
        return f"<Sweep of {'; '.join(parts)}; in {self.path}>"

    def _repr_html_(self) -> str:
        return self.build_report()._repr_html_()

    def build_report(self, **options: Any) -> Report:
        """Return `headstart.build_report` of this sweep."""
        return build_report(self, **options)


def _format_names(names: Iterable[str]) -> str:
    unique_names = list(dict.fromkeys(names))
    omitted_count = len(unique_names) - _MAX_LISTED_NAME_COUNT
    suffix = f" and {omitted_count} more" if omitted_count > 0 else ""
    return ", ".join(unique_names[:_MAX_LISTED_NAME_COUNT]) + suffix


def open_run(path: str | Path) -> Run | Sweep:
    """Return the finished run, or the sweep, in the directory `path`."""
    return Sweep.from_directory(path) if is_sweep(expand_path(path)) else Run.from_directory(path)


def build_report(
    *results: Run | Sweep | str | Path,
    metric: str | None = None,
    baseline: str | None = None,
    arms: Sequence[str] | None = None,
    rename: Mapping[str, str] | None = None,
    reference_scores: Mapping[str, tuple[float, float]] | None = None,
    trust: bool = False,
) -> Report:
    """Return one report over runs, sweeps and directories, with the options of `headstart-report`.

    `metric` and `baseline` default to the runs' `report.metric` and `report.baseline`, if those agree.
    """
    if not results:
        raise InputError("build_report needs at least one run, sweep or directory.")
    paths = [result.path if isinstance(result, Run | Sweep) else expand_path(result) for result in results]
    directories = find_runs(paths)
    settings = {"metric": metric, "baseline": baseline}
    stored_settings = [(directory.read_config() or {}).get("report") or {} for directory in directories]
    is_single_job = len(directories) == 1 and is_sweep(directories[0].path.parent)
    for key in ["metric"] if is_single_job else settings:  # a job's baseline may be in another job
        stored_values = {stored.get(key) for stored in stored_settings}
        if settings[key] is None and len(stored_values) == 1:
            settings[key] = stored_values.pop()
    config = ReportConfig.parse({key: value for key, value in settings.items() if value is not None})
    selection = ReportSelection.parse(
        {"arms": arms, "rename": rename or {}, "reference_scores": reference_scores or {}}
    )
    return Report(load_report_data(directories, config, trust, selection), results)
