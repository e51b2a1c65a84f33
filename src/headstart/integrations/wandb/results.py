"""Uploading a finished run's curves, report, scores and prior to Weights & Biases."""

import contextlib
import os
import shutil
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from headstart.base.hashing import hash_tree
from headstart.base.nested_dict import Tree, flatten
from headstart.config.experiment import ReportConfig
from headstart.report import tables
from headstart.report.load_runs import load_report_data
from headstart.results.binning import average_over_bins, bin_curves
from headstart.results.curves import Curves, read_curves
from headstart.results.evaluations import Evaluations
from headstart.results.run_directory import RunDirectory, get_result_settings

if TYPE_CHECKING:
    import wandb

SERIES_KEY = "series"
_MAX_EVALUATION_POINTS = 200
_VERSION_FIELDS = ("code", "versions", "dependencies")  # of summary.json


def build_run_config(config: Tree, summary: Tree | None) -> Tree:
    """Return the W&B config. Runs share its `series` only if they differ in nothing but the seed.

    `summary` adds the versions of the code and the input files, which are known once the run has finished.
    """
    settings = {key: value for key, value in get_result_settings(config).items() if key != "seed"}
    version = [summary.get(field) for field in _VERSION_FIELDS] if summary else None
    env_name = config["env"].get("id") or config["env"]["name"]
    series = f"{env_name}, {config['arm']} ({hash_tree([settings, version])[:8]})"
    return {key: value for key, value in config.items() if key != "preset"} | {SERIES_KEY: series}


def log_results(run: wandb.Run, directory: RunDirectory, config: Tree) -> None:
    """Log everything in the finished run `directory` to the W&B `run`."""
    summary = directory.read_summary() or {}
    run.config.update({SERIES_KEY: build_run_config(config, summary)[SERIES_KEY]}, allow_val_change=True)
    _log_curves(run, directory.path / "curves.parquet", config["arm"], summary["split"])
    _log_report(run, directory, config["report"]["metric"])
    _log_scores(run, config, summary)
    _log_prior(run, directory.path / "prior", config["method"]["name"])


def _get_key_prefix(curves: Curves, main_arm: str) -> str:
    if curves.split == "source":
        return "source"
    return "charts" if curves.arm == main_arm else "baseline"


def _log_curves(run: wandb.Run, path: Path, main_arm: str, split: str) -> None:
    rows: dict[int, Tree] = defaultdict(dict)
    for curves in (*read_curves(path, "source"), *read_curves(path, split)):
        prefix = _get_key_prefix(curves, main_arm)
        x_axis = "episode" if curves.step_budget is None else "global_step"
        sections = {prefix: _compute_curve_columns(curves)}
        if curves.evaluations:
            evaluation_prefix = "eval" if curves.arm == main_arm else "eval_baseline"
            sections[evaluation_prefix] = _compute_evaluation_columns(curves.evaluations)
        for section, columns in sections.items():
            run.define_metric(f"{section}/*", step_metric=f"{section}/{x_axis}")
            for name, values in columns.items():
                for index, value in enumerate(values.tolist()):
                    rows[index][f"{section}/{name}"] = value
    for row in rows.values():
        run.log(row)


def _log_report(run: wandb.Run, directory: RunDirectory, metric: str) -> None:
    import wandb

    groups = load_report_data([directory], ReportConfig(metric=metric)).groups
    rows = [tables.compute_row(group, arm, metric) for group in groups for arm in group.arms]
    cells = [[_replace_nan(value) for value in row.values()] for row in rows]
    media: Tree = {"report/table": wandb.Table(columns=list(rows[0]), data=cells)}
    for path in sorted(directory.path.glob("report/*.png")):
        media[f"report/{path.stem}"] = wandb.Image(str(path))
    with _set_staging_directory(Path(run.dir).absolute().parent):  # the SDK also logs a table as an artifact
        run.log(media)


def _replace_nan(value: object) -> object:
    return None if isinstance(value, float) and np.isnan(value) else value


def _log_scores(run: wandb.Run, config: Tree, summary: Tree) -> None:
    split = summary["split"]
    scores = {split: summary["arms"][config["arm"]]["metrics"]}
    if config["baseline_arm"] in summary["arms"]:
        scores[f"{split}_baseline"] = summary["arms"][config["baseline_arm"]]["metrics"]
    scores["stages"] = summary["stages"]
    run.summary.update(
        {key.replace(".", "/", 1): value for key, value in flatten(scores).items() if value is not None}
    )


def _log_prior(run: wandb.Run, prior_path: Path, method_name: str) -> None:
    import wandb

    files_directory = Path(run.dir).absolute()
    # The copy outlives a recomputed prior. As a run file, it also syncs after the directory has moved.
    prior_directory = shutil.copytree(prior_path, files_directory / "prior")
    artifact = wandb.Artifact(f"prior-{run.id}", "prior", metadata={"method": method_name})
    for file in prior_directory.iterdir():
        run.save(file, base_path=files_directory, policy="end", glob=False)
        artifact.add_file(str(file), policy="immutable", skip_cache=True)
    run.log_artifact(artifact)


@contextlib.contextmanager
def _set_staging_directory(directory: Path) -> Iterator[None]:
    """Set WANDB_DATA_DIR, the SDK's only control over staging, which defaults to the user's home."""
    previous_value = os.environ.get("WANDB_DATA_DIR")
    os.environ["WANDB_DATA_DIR"] = str(directory)
    try:
        yield
    finally:
        del os.environ["WANDB_DATA_DIR"]
        if previous_value is not None:
            os.environ["WANDB_DATA_DIR"] = previous_value


def _compute_curve_columns(curves: Curves) -> dict[str, np.ndarray]:
    """Return one seed's mean curve over tasks, with its standard error over those tasks."""
    binned = bin_curves(curves)
    returns = binned.returns
    episodes = binned.positions
    if curves.step_budget is not None:
        episodes = average_over_bins(curves, curves.complete.cumsum(axis=2)).mean(axis=0)
    mean = returns.mean(axis=0)
    columns = {
        "episode": episodes,
        "global_step": binned.steps.mean(axis=0),
        "episodic_length": average_over_bins(curves, curves.steps).mean(axis=0),
        "episodic_return": mean,
    }
    if len(returns) > 1:
        error = returns.std(axis=0, ddof=1) / np.sqrt(len(returns))
        columns |= {"episodic_return_low": mean - error, "episodic_return_high": mean + error}
    columns |= {name: means.mean(axis=0) for name, means in binned.info.items() if not np.isnan(means).any()}
    is_logged = binned.completed_bins.all(axis=0) & ~np.isnan(mean)  # `stop_after` pads the other bins
    return {name: values[is_logged] for name, values in columns.items()}


def _compute_evaluation_columns(evaluations: Evaluations) -> dict[str, np.ndarray]:
    """Return one seed's means over tasks, for evenly spaced evaluations that include the first and last."""
    point_count = len(evaluations.positions)
    indices = np.linspace(0, point_count - 1, min(point_count, _MAX_EVALUATION_POINTS)).round().astype(int)
    curves = evaluations.compute_mean_curves()
    for name in ("global_step", "episode"):
        curves[name] = getattr(evaluations, name).mean(axis=(1, 3))
    return {name: values.mean(axis=0)[indices] for name, values in curves.items()}
