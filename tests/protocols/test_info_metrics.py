"""Metrics from `info`: from the environment's steps to the curves, the summary and the report."""

import csv
import dataclasses

import numpy as np
import pytest
from gymnasium_tasks import SMOKE_SETTINGS
from info_envs import ScriptedInfoEnv
from job_runs import interrupt_job, run_job
from report_runs import compute_csv_rows, load_directory, render_outputs, write_report

import headstart as hs
from headstart.base.budget import Budget
from headstart.envs.gymnasium.info_metrics import InfoRecorder, build_info_columns
from headstart.envs.tasks import Task
from headstart.execution import cache
from headstart.execution.jobs import Job
from headstart.integrations.wandb.results import _compute_curve_columns
from headstart.report import figures
from headstart.results import metrics
from headstart.results.curves import Curves, read_curves, write_curves
from headstart.results.info_metrics import fill_missing_successes

NAN = np.nan
ENV_ID = "info_envs:ScriptedInfoEnv-v0"


def record_episodes(listed_keys, *episodes):
    """Return the info columns of complete `episodes`, each a list of its steps' infos."""
    recorder = InfoRecorder(listed_keys)
    for infos in episodes:
        recorder.start_episode()
        for info in infos:
            recorder.record_step(info)
    return build_info_columns(listed_keys, recorder.get_values(), np.ones(len(episodes), bool))


def build_curves(steps, info, complete=None, step_budget=None):
    """Return the curves of one lifetime."""
    steps = np.array([[steps]])
    info = {name: np.array([[values]], float) for name, values in info.items()}
    complete = None if complete is None else np.array([[complete]], bool)
    return Curves("method", "arm", "heldout", -1.0 * steps, steps, steps, complete, step_budget, info)


def compute_metrics(curves):
    return metrics.aggregate_metrics(metrics.compute_task_metrics(curves, np.zeros(1), np.zeros(1), None))


def run_comparison(evaluation, env_kwargs=None, **settings):
    env = {"name": "gymnasium", "id": ENV_ID, "kwargs": env_kwargs or {}}
    defaults = {"method": "ez_greedy", "learner": "q_learning"}
    return hs.compare(**SMOKE_SETTINGS | defaults | settings, env=env, eval=evaluation)


def create_job(learner, budget):
    env = hs.Gymnasium(id=ENV_ID)
    prior = hs.Prior(env.get_spaces().actions)
    return Job(Task("heldout", 0, {}, env), learner, prior, budget, ("test",), info_keys=("score",))


def test_recorder_takes_any_success_and_last_value_of_other_keys():
    columns = record_episodes(
        ["distance"],
        [{"success": 0.0, "distance": 3}, {"success": 1.0}, {"success": 0.0, "distance": np.array([2.5])}],
        [{"is_success": True, "distance": 1}, {"is_success": np.False_, "distance": None}],
        [{"is_success": False}, {"is_success": True}],
        [{"success": "yes", "other": 1}],
    )
    np.testing.assert_equal(columns, {"success": [1, 0, 1, NAN], "info/distance": [2.5, 1, NAN, NAN]})
    assert record_episodes([], [{"other": 1}]) == {}


@pytest.mark.parametrize("value", ["3", [1, 2], {"r": 1}, float("inf"), NAN])
def test_recorder_rejects_listed_value_that_is_not_a_number(value):
    with pytest.raises(hs.InputError, match=r"lists distance, .* not one finite number"):
        record_episodes(["distance"], [{"distance": value}])


def test_metrics_count_episode_without_value_at_previous_value():
    curves = build_curves([5, 5, 5, 0], {"success": [0, 0, 1, NAN], "info/x": [NAN, 2, NAN, NAN]})
    values = compute_metrics(curves)
    assert (values["success_rate"], values["info/x"]) == (0.5, 2)


def test_metrics_weight_episodes_by_steps_under_step_budget():
    curves = build_curves([50, 30, 15, 5], {"success": [0, 1, 1, NAN]}, [1, 1, 1, 0], step_budget=100)
    assert compute_metrics(curves)["success_rate"] == 0.5
    assert "success_rate" not in compute_metrics(build_curves([5], {}))


def test_missing_success_is_failure_in_every_arm():
    arms = [build_curves([5, 5, 2], info, [1, 1, 0], 12) for info in ({}, {"success": [NAN, 1, NAN]})]
    baseline, arm = fill_missing_successes(arms)
    np.testing.assert_equal(baseline.info["success"][0, 0], [0, 0, NAN])
    np.testing.assert_equal(arm.info["success"][0, 0], [0, 1, NAN])
    assert fill_missing_successes(arms[:1])[0].info == {}


@pytest.mark.parametrize("step_budget", [None, 12])
def test_curves_file_round_trips_info_columns(step_budget, tmp_path):
    curves = build_curves([5, 7, 0], {"success": [0, 1, NAN], "info/a.b": [NAN, 2, NAN]}, None, step_budget)
    source_curves = dataclasses.replace(curves, split="source", info={})
    write_curves(tmp_path / "curves.parquet", "env", 0, [source_curves, curves])
    (stored_curves,) = read_curves(tmp_path / "curves.parquet", "heldout")
    episode_count = 2 if step_budget else 3
    expected = {name: values[..., :episode_count] for name, values in curves.info.items()}
    np.testing.assert_equal(stored_curves.info, expected)
    assert read_curves(tmp_path / "curves.parquet", "source")[0].info == {}


@pytest.mark.parametrize(
    "learner", [hs.QLearning(), hs.A3C(workers=2, net_arch=(4,))], ids=["one_process", "hogwild"]
)
def test_job_logs_info_of_each_episode_after_resuming(learner, tmp_path, monkeypatch):
    job = create_job(learner, Budget(steps=1003))
    interrupt_job(job, tmp_path, monkeypatch, episode_count=11)
    monkeypatch.setattr(cache, "CHECKPOINT_SECONDS", 1000)
    log = run_job(job, tmp_path, "interrupted")
    assert not log["complete"].all()
    scores = np.where(log["complete"], log["returns"], NAN)
    successes = np.where(log["complete"], log["returns"] >= ScriptedInfoEnv.SUCCESS_SCORE, NAN)
    np.testing.assert_equal(log["info"], {"success": successes, "info/score": scores})
    assert np.nanstd(scores) > 0


@pytest.mark.parametrize(
    "evaluation",
    [{"episodes": 12}, {"steps": 63}, {"episodes": 40, "stop_after": 1, "threshold": 3}],
    ids=["episodes", "steps", "stop_after"],
)
def test_run_metric_of_score_equals_mean_return(evaluation):
    run = run_comparison(evaluation | {"info_metrics": ["score"]})
    for values in run.metrics.values():
        assert values["info/score"] == pytest.approx(values["mean_return"])
        assert 0 < values["success_rate"] <= 1
    rows = run.curves.to_pylist()
    assert all(row["complete"] for row in rows) == (evaluation == {"episodes": 12})
    for row in rows:
        expected = (float(row["return"] >= 3), row["return"]) if row["complete"] else (None, None)
        assert (row["success"], row["info/score"]) == expected


def test_sequential_protocol_records_info():
    settings = {"protocol": "sequential", "method": "advisor", "tasks": {"n_source": 1, "n_heldout": 2}}
    run = run_comparison({"episodes": 4, "info_metrics": ["score"]}, **settings)
    for values in run.metrics.values():
        assert values["info/score"] == pytest.approx(values["mean_return"])


def test_report_compares_arms_on_success_rate(tmp_path, capsys):
    evaluation = {"episodes": 12, "info_metrics": ["score"]}
    run = run_comparison(evaluation, out=str(tmp_path), tasks={"n_heldout": 6})
    (baseline_name, baseline), (arm_name, arm) = run.metrics.items()
    rows = run.curves.to_pylist()
    assert arm["success_rate"] == pytest.approx(
        np.mean([r["return"] >= 3 for r in rows if r["arm"] == arm_name])
    )

    row = list(compute_csv_rows(tmp_path, metric="success_rate").values())[1]
    assert (row["arm"], row["baseline"]) == (arm_name, baseline_name)
    assert float(row["mean"]) == float(row["success_rate"]) == pytest.approx(arm["success_rate"])
    assert float(row["difference"]) == pytest.approx(arm["success_rate"] - baseline["success_rate"])
    assert float(row["ci_low"]) < float(row["difference"]) < float(row["ci_high"])
    assert float(row["info/score"]) == pytest.approx(arm["mean_return"])
    outputs = render_outputs(tmp_path, capsys)
    for name in outputs.keys() - {"table.csv"}:
        assert "success rate" in outputs[name] and "info/score" in outputs[name], name

    report_data = load_directory(tmp_path, figures=True, pdf=False)
    write_report(report_data, tmp_path / "report")
    assert {"success_rate", "info_score"} <= {path.stem for path in tmp_path.glob("report/*.png")}
    line = figures.plot_info_curves(report_data.groups[0], "success_rate").axes[0].lines[1]
    assert line.get_ydata().mean() == pytest.approx(arm["success_rate"])
    wandb_columns = _compute_curve_columns(read_curves(tmp_path / "curves.parquet", "heldout")[1])
    assert wandb_columns["success_rate"].mean() == pytest.approx(arm["success_rate"])
    assert wandb_columns["info/score"] == pytest.approx(wandb_columns["episodic_return"])


def test_report_omits_success_rate_without_values(tmp_path, capsys):
    run = run_comparison({"episodes": 3}, {"has_success": False}, out=str(tmp_path))
    assert "success" not in run.curves.column_names
    assert not any("success_rate" in values for values in run.metrics.values())
    outputs = render_outputs(tmp_path, capsys)
    assert [row["success_rate"] for row in csv.DictReader(outputs.pop("table.csv").splitlines())] == ["", ""]
    assert not any("success rate" in text for text in outputs.values())
    assert any("No episode has" in text for text in load_directory(tmp_path, metric="success_rate").warnings)


def test_run_rejects_listed_key_that_never_appears(caplog):
    with pytest.raises(hs.InputError, match="lists scor, but no step"):
        run_comparison({"episodes": 2, "info_metrics": ["score", "scor"]})
    assert "lists scor, which was not in the info" in caplog.text


def test_run_rejects_misspelled_key_before_training():
    with pytest.raises(hs.InputError, match=r"lists scor, which was not .* Did you mean score\?"):
        run_comparison({"episodes": 2, "info_metrics": ["scor"]})


def test_run_rejects_listed_key_that_is_not_a_number():
    with pytest.raises(hs.InputError, match=r"lists label, but info\['label'\]"):
        run_comparison({"episodes": 2, "info_metrics": ["label"]})


@pytest.mark.parametrize(
    "settings, setting_text",
    [
        ({"eval": {"info_metrics": ["distance"]}}, r"eval.info_metrics=\[distance\]"),
        ({"report": {"metric": "success_rate"}}, "report.metric=success_rate"),
    ],
)
def test_plan_rejects_info_settings_without_info(settings, setting_text):
    with pytest.raises(hs.InputError, match=f"{setting_text} needs .* env=chain has none"):
        hs.compare(env="chain", method="none", budget="smoke", **settings)
