"""`eval.steps` and `source.steps`: the config, the episode log, the metrics and the report."""

import csv
import re

import numpy as np
import pytest
from conftest import CHECKOUT

import headstart as hs
from headstart.api import execute_plan
from headstart.base.budget import Budget
from headstart.config.experiment import ReportConfig
from headstart.config.resolve import resolve_config, restore_config
from headstart.execution.callbacks import Callback
from headstart.execution.jobs import LifetimeResult
from headstart.integrations.wandb.results import _compute_curve_columns
from headstart.protocols.plan import Plan
from headstart.protocols.transfer import ArmConfig, stack_outcomes
from headstart.report import figures, tables
from headstart.report.load_runs import load_report_data
from headstart.reproduction.paper_figures import FIGURES
from headstart.reproduction.quantities import QUANTITIES
from headstart.results import metrics
from headstart.results.binning import bin_curves
from headstart.results.curves import read_curves, read_table, write_curves
from headstart.results.run_directory import RunDirectory, find_runs

SMALL_RUN = {
    "env": {"name": "four_rooms", "size": 9, "max_steps": 40},
    "method": "ez_greedy",
    "budget": "smoke",
    "jobs": 1,
    "report": {"figures": False},
}


def build_curves(step_budget, *lifetimes):
    """Return the curves of `lifetimes`, each one task's list of (return, steps, complete)."""
    results = []
    for episodes in lifetimes:
        returns, steps, complete = map(np.array, zip(*episodes, strict=True))
        results.append(LifetimeResult(returns.astype(float), steps, steps, {}, None, complete.astype(bool)))
    arm = ArmConfig("arm", resolve_config({"method": "none"}).method, hs.QLearning())
    return stack_outcomes(arm, "heldout", results, len(results), step_budget)


def compute_metrics(step_budget, episodes, threshold=np.nan, window=None, streak=None):
    curves = build_curves(step_budget, episodes)
    return metrics.compute_task_metrics(curves, np.array([-5.0]), np.array([threshold]), window, streak)


def test_metrics_match_known_values():
    arm = compute_metrics(100, [(-50, 50, 1), (-30, 30, 1), (-15, 15, 1), (-5, 5, 0)], -30, 25, streak=2)
    baseline = compute_metrics(100, [(-60, 60, 1), (-40, 40, 1)], -30, 25, streak=2)
    assert metrics.aggregate_metrics(metrics.add_baseline_metrics(arm, baseline)) == pytest.approx(
        {
            "mean_return": -37,  # (50 * -50 + 30 * -30 + 20 * -15) / 100
            "initial_return": -50,
            "jumpstart": 10,
            "final_return": -18,  # (5 * -30 + 20 * -15) / 25
            "total_reward": -3700,
            "transfer_ratio": 1 + 1500 / 5200,
            "regret": 32,
            "regret_share": 32 / 47,
            "steps_to_threshold": 95,
            "never_reached": 0,
        }
    )
    assert (baseline["steps_to_threshold"], baseline["never_reached"]) == (100, 1)


def test_metrics_of_return_ignore_the_number_of_episodes():
    long_episodes = compute_metrics(100, [(1, 50, 1), (3, 50, 1)])
    short_episodes = compute_metrics(100, [(1, 50, 1), *[(3, 1, 1)] * 50])
    assert metrics.aggregate_metrics(long_episodes) == metrics.aggregate_metrics(short_episodes)


@pytest.mark.parametrize("partial_return", [-1000, 0, 1000])
def test_metrics_ignore_the_return_of_an_incomplete_episode(partial_return):
    values = compute_metrics(100, [(2, 70, 1), (partial_return, 30, 0)], threshold=5, streak=1)
    assert (values["mean_return"], values["final_return"], values["never_reached"]) == (2, 2, 1)


def test_metrics_skip_incomplete_episodes_of_parallel_workers():
    values = compute_metrics(100, [(99, 10, 0), (1, 30, 1), (99, 10, 0), (3, 50, 1)])
    assert values["mean_return"] == 2


def test_metrics_of_return_are_unknown_without_a_complete_episode():
    values = metrics.aggregate_metrics(compute_metrics(100, [(7, 100, 0)], threshold=5, streak=1))
    assert {name: value for name, value in values.items() if value is not None} == {
        "steps_to_threshold": 100,
        "never_reached": 1,
    }


def test_threshold_needs_ten_complete_episodes():
    assert compute_metrics(90, [(0.1, 10, 1)] * 9, threshold=0.1)["never_reached"] == 1
    assert compute_metrics(200, [(0.1, 10, 1)] * 20, threshold=0.1)["steps_to_threshold"] == 100


def test_bins_are_steps_and_end_where_a_lifetime_stopped():
    curves = build_curves(4, [(1, 1, 1), (5, 2, 1), (9, 1, 0)], [(2, 2, 1)])
    binned = bin_curves(curves)
    assert binned.positions.tolist() == [1, 2, 3, 4]
    assert binned.returns.tolist() == [[1, 5, 5, 5], [2, 2, 2, 2]]
    assert binned.completed_bins.tolist() == [[True] * 4, [True, True, False, False]]
    columns = _compute_curve_columns(curves)
    assert columns["global_step"].tolist() == [1, 2]
    assert columns["episodic_return"].tolist() == [1.5, 3.5]


def test_ragged_curves_are_stored_without_padding(tmp_path):
    curves = build_curves(10, [(1, 4, 1), (2, 4, 1), (3, 2, 0)], [(4, 10, 1)])
    path = tmp_path / "curves.parquet"
    write_curves(path, "chain", 0, [curves])
    assert read_table(path).select(["task", "steps", "global_step", "complete"]).to_pydict() == {
        "task": [0, 0, 0, 1],
        "steps": [4, 4, 2, 10],
        "global_step": [4, 8, 10, 10],
        "complete": [True, True, False, True],
    }
    (loaded,) = read_curves(path, "heldout")
    np.testing.assert_equal(vars(loaded), vars(curves))


def test_format_1_curves_gain_the_new_columns_in_memory():
    path = CHECKOUT / "tests" / "fixtures" / "format_1" / "run"
    stored = (path / "curves.parquet").read_bytes()
    expected_step = 0
    for row in hs.open_run(path).curves.to_pylist():
        expected_step = row["steps"] + (expected_step if row["episode"] else 0)
        assert (row["global_step"], row["complete"]) == (expected_step, True)
    assert expected_step > 0
    assert (path / "curves.parquet").read_bytes() == stored


def test_explicit_steps_replace_suggested_episodes_and_are_restored():
    config = resolve_config({"env": "chain", "budget": "smoke", "eval.steps": 50_000, "source.steps": 7000})
    assert (config.eval.budget, config.source.budget) == (Budget(steps=50_000), Budget(steps=7000))
    assert (config.arm, config.baseline_arm) == ("macros_search source.steps=7000", "none")
    record = config.to_record()
    assert "episodes" not in record["eval"] | record["source"]
    assert restore_config(record).to_record() == record
    assert "steps" not in resolve_config({"env": "chain"}).to_record()["eval"]


@pytest.mark.parametrize(
    "overrides, expected_budget, expected_window",
    [
        ({}, Budget(steps=10**6), 500),
        ({"budget": "small"}, Budget(steps=100_000), 500),
        ({"budget": "smoke"}, Budget(steps=2000), 500),
        ({"budget": "smoke", "eval.episodes": 70}, Budget(episodes=70), None),
    ],
)
def test_suggested_steps_are_capped_and_yield_to_explicit_episodes(
    overrides, expected_budget, expected_window
):
    suggestions = {"eval": {"steps": 10**6, "window": 500}}  # animat suggests episode counts for each budget
    config = resolve_config({"env": "animat", "method": "none", "suggests": suggestions, **overrides})
    assert (config.eval.budget, config.eval.window) == (expected_budget, expected_window)


def test_suggested_method_episodes_and_metric_follow_explicit_steps():
    assert resolve_config({"env": "cartpole", "method": "advisor"}).method.episodes == 300
    assert (
        resolve_config({"env": "cartpole", "method": "advisor", "source.steps": 900}).method.episodes is None
    )
    tuned = resolve_config({"env": "cartpole", "method": "pooled", "source.steps": 900, "tune": True})
    assert "episodes" not in tuned.tuning.method
    assert "episodes" in resolve_config({"env": "cartpole", "method": "pooled", "tune": True}).tuning.method
    assert resolve_config({"env": "driving", "eval.steps": 900}).report.metric == "steps_to_threshold"


@pytest.mark.parametrize(
    "overrides, message",
    [
        ({"eval.steps": 9, "eval.episodes": 500}, "eval is not valid: episodes=500 and steps=9 are both set"),
        ({"source.steps": 9, "source.episodes": 3}, "source is not valid: episodes=3 and steps=9"),
        ({"eval.episodes": None}, "episodes and steps are both null"),
        ({"eval.steps": 0}, "eval.steps=0 is not valid"),
        ({"eval.steps": True}, "eval.steps=True is not valid"),
        ({"eval.steps": 10**9}, "at most 1,000,000,000 steps over all its tasks. Lower eval.steps"),
        ({"source.steps": 10**9}, "Lower source.steps"),
        ({"eval.steps": 9, "report.metric": "episodes_to_threshold"}, "Use report.metric=steps_to_threshold"),
        (
            {"method": "eigenoptions", "source.steps": 9, "method.transitions": 5},
            "method.transitions has no effect",
        ),
    ],
)
def test_invalid_step_budgets_are_rejected(overrides, message):
    with pytest.raises(hs.InputError, match=re.escape(message)):
        Plan(resolve_config({"env": "four_rooms", **overrides}))


def test_source_steps_are_logged_as_unused_with_method_episodes(caplog):
    resolve_config({"env": "four_rooms", "method": "advisor", "method.episodes": 3, "source.steps": 9})
    assert "source.steps is unused with method=advisor and method.episodes=3" in caplog.text


class BudgetRecorder(Callback):
    def __init__(self):
        self.budgets = {}

    def on_stage_start(self, stage, budget):
        self.budgets[stage] = budget


def test_run_takes_exactly_the_steps_of_each_budget(tmp_path):
    overrides = {"method": "macros_bpe", "eval.steps": 333, "eval.repeats": 2, "source.steps": 777}
    recorder = BudgetRecorder()
    run = execute_plan(Plan(resolve_config(SMALL_RUN | overrides)), RunDirectory(tmp_path), [recorder])
    lifetimes = run.curves.group_by(["split", "arm", "task", "repeat"]).aggregate([("global_step", "max")])
    totals = sorted((row["split"], row["global_step_max"]) for row in lifetimes.to_pylist())
    assert totals == [("heldout", 333)] * 8 + [("source", 777)] * 2
    assert {row["global_step"] for row in run.curves.to_pylist() if not row["complete"]} == {333, 777}
    assert recorder.budgets["evaluate none"] == Budget(steps=4 * 333)
    with (tmp_path / "report" / "table.csv").open() as file:
        for row in csv.DictReader(file):
            assert float(row["mean_return"]) == run.metrics[row["arm"]]["mean_return"]
            assert (row["budget_unit"], row["episodes_to_threshold"]) == ("steps", "")


def test_report_separates_budgets_and_plots_steps(tmp_path):
    for index, budget in enumerate([{"steps": 200}, {"steps": 400}, {"episodes": 200}]):
        hs.compare(**SMALL_RUN, eval=budget, seed=index, out=tmp_path / str(index))
    groups = load_report_data(find_runs([tmp_path]), ReportConfig()).groups
    assert {group.title: figures.plot_learning_curves(group).axes[0].get_xlabel() for group in groups} == {
        "four_rooms eval.steps=200": "primitive steps",
        "four_rooms eval.steps=400": "primitive steps",
        "four_rooms eval.episodes=200": "episode",
    }


def test_preset_figures_and_quantities_use_steps(tmp_path):
    hs.compare(**SMALL_RUN, eval={"steps": 400}, out=tmp_path)
    (group,) = load_report_data([RunDirectory(tmp_path)], ReportConfig()).groups
    assert FIGURES["single_tasks"](group).axes[2].get_xlabel() == "primitive steps"
    seed_result = group.arms[0].first_result
    expected = seed_result.metrics["steps_to_threshold"][0]
    assert FIGURES["halves"](group).axes[0].patches[0].get_height() == expected
    assert QUANTITIES["steps_in_half"](seed_result, "first") == expected
    assert np.isnan(QUANTITIES["episodes_in_half"](seed_result, "first"))


def test_sequential_protocol_takes_exactly_the_steps():
    overrides = {"method": "advisor", "tasks.n_source": 1, "source.steps": 150}
    run = hs.compare(**SMALL_RUN | overrides, protocol="sequential", eval={"steps": 130})
    lifetimes = run.curves.group_by(["split", "arm", "task"]).aggregate([("steps", "sum")])
    assert sorted(lifetimes["steps_sum"].to_pylist()) == [130] * 4 + [150]


def test_report_warns_if_no_episode_completes(tmp_path):
    run = hs.compare(**SMALL_RUN, eval={"steps": 1}, out=tmp_path)
    assert run.metrics["none"]["mean_return"] is None
    (group,) = load_report_data([RunDirectory(tmp_path)], ReportConfig()).groups
    row = tables.compute_row(group, group.find_arm("ez_greedy"), "mean_return")
    assert np.isnan([row["mean"], row["iqm"], row["difference"]]).all()
    assert "a lifetime of none completed no episode" in row["warnings"]
    with pytest.raises(hs.InputError, match=r"Raise eval\.steps"):
        hs.compare(**SMALL_RUN, eval={"steps": 1}, tune=True)


def test_stop_after_ends_a_lifetime_before_its_steps():
    run = hs.compare(**SMALL_RUN, eval={"steps": 10_000, "stop_after": 3, "threshold": -10_000})
    rows = [row for row in run.curves.to_pylist() if row["arm"] == "none"]
    assert [row["episode"] for row in rows] == [0, 1, 2] * 2
    assert run.metrics["none"]["steps_to_threshold"] == (rows[2]["global_step"] + rows[5]["global_step"]) / 2
