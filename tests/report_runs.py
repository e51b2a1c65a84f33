"""Run directories for the tests of reports: real smoke runs, and synthetic ones with chosen returns."""

import csv
import json
import shutil

import numpy as np
import yaml
from conftest import CHECKOUT

from headstart.api import execute_plan
from headstart.cli.report import print_report
from headstart.config.experiment import ReportConfig
from headstart.config.resolve import resolve_config
from headstart.protocols.plan import Plan
from headstart.report import layouts, tables
from headstart.report.load_runs import load_report_data
from headstart.reproduction.report import write_report
from headstart.results.curves import Curves, write_curves
from headstart.results.run_directory import RunDirectory, find_runs

SMOKE_CONFIG = {"env": {"name": "four_rooms", "size": 11}, "budget": "smoke", "tasks": {"n_heldout": 4}}
TEMPLATE_RUN = CHECKOUT / "tests" / "fixtures" / "format_1" / "run"
DEFAULT_TASK_FIELDS = {"set": "", "best_return": 0, "threshold": None, "equals_source": False}
CURVE_SHAPE = (4, 1, 20)  # [task, repeat, episode]
RISING_RETURNS = np.broadcast_to(np.linspace(-100, -10, 20), CURVE_SHAPE)


def create_smoke_run(path, **overrides):
    return execute_plan(Plan(resolve_config(SMOKE_CONFIG | overrides)), RunDirectory(path), with_report=False)


def create_seed_runs(directory, seed_count=3):
    """Run two methods with each seed, in subdirectories such as ez_greedy0."""
    for seed in range(seed_count):
        for method in ("macros_lzw", "ez_greedy"):
            create_smoke_run(directory / f"{method}{seed}", method=method, seed=seed)
    return directory


def write_synthetic_run(
    directory,
    seed,
    returns=RISING_RETURNS,
    baseline_returns=RISING_RETURNS,
    steps=10,
    preset=None,
    arm_name="method",
    arm_fields=None,
    task_fields=({},) * 4,
    config_fields=None,
    evaluations=None,
    **summary_fields,
):
    """Write a run with the arms `none` and `arm_name`. The `fields` arguments override stored values."""
    path = shutil.copytree(TEMPLATE_RUN, directory / f"run{len(list(directory.iterdir()))}")
    config = RunDirectory(path).read_config()
    summary = RunDirectory(path).read_summary()
    arms = {"none": summary["arms"]["none"], arm_name: summary["arms"][config["arm"]] | (arm_fields or {})}
    tasks = [
        DEFAULT_TASK_FIELDS | {"content": f"{seed}-{index}"} | overrides
        for index, overrides in enumerate(task_fields)
    ]
    blocks = []
    for name, arm_returns, arm_steps in (("none", baseline_returns, 10), (arm_name, returns, steps)):
        episode_returns = arm_returns + np.zeros(CURVE_SHAPE)
        episode_steps = np.broadcast_to(arm_steps, CURVE_SHAPE)
        blocks.append(
            Curves(
                arms[name]["method"],
                name,
                "heldout",
                episode_returns,
                episode_steps,
                episode_steps,
                evaluations=(evaluations or {}).get(name),
            )
        )
    write_curves(path / "curves.parquet", "four_rooms", seed, blocks)
    summary |= {"seed": seed, "arms": arms, "tasks": tasks, "notes": [], "remarks": [], **summary_fields}
    summary["checksums"] = RunDirectory(path).compute_checksums()
    config |= {"seed": seed, "arm": arm_name, "preset": preset, "budget": "small"} | (config_fields or {})
    (path / "summary.json").write_text(json.dumps(summary))
    (path / "config.yaml").write_text(yaml.safe_dump(config))
    return path


def write_arm_runs(directory, arm_name, gains, env_id="Acrobot-v1", baseline_returns=RISING_RETURNS):
    """Write a run for each of `gains`, in which the arm earns that much more than `none` in every episode."""
    for seed, gain in enumerate(gains):
        write_synthetic_run(
            directory,
            seed,
            baseline_returns + gain,
            baseline_returns,
            arm_name=arm_name,
            arm_fields={"method": arm_name.split()[0], "settings": {"method": {"name": arm_name}}},
            config_fields={"env": {"name": "gymnasium", "id": env_id}},
        )


def sample_noise(seed):
    return np.random.default_rng(seed).normal(size=CURVE_SHAPE)


def load_directory(directory, **overrides):
    """Return the report data of the runs under `directory`. Figures are off by default."""
    config = ReportConfig(**{"figures": False, "pdf": False} | overrides)
    return load_report_data(find_runs([directory]), config)


def write_directory_report(directory, **overrides):
    """Write the report of the runs under `directory`, with figures, and return its directory."""
    write_report(load_directory(directory, figures=True, **overrides), directory / "report")
    return directory / "report"


def compute_csv_rows(directory, **overrides):
    """Return the rows of table.csv, by (environment, arm)."""
    text = layouts.to_csv(load_directory(directory, **overrides))
    return {(row["env"], row["arm"]): row for row in csv.DictReader(text.splitlines())}


def compute_method_row(directory, metric="mean_return"):
    """Return the row of the arm `method` of synthetic runs that form one group."""
    (group,) = load_directory(directory).groups
    return tables.compute_row(group, group.find_arm("method"), metric)


def render_outputs(directory, capsys):
    """Return the report as text, by file name, and as the terminal shows it."""
    report_data = load_directory(directory)
    write_report(report_data, directory / "report")
    print_report(report_data, directory / "report")
    names = ("index.html", "table.md", "table.tex", "table.csv")
    outputs = {name: (directory / "report" / name).read_text() for name in names}
    return outputs | {"terminal": " ".join(capsys.readouterr().out.split())}
