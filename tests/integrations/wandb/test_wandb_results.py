"""Every test runs offline, and reads back the files that the real SDK wrote."""

import signal

import numpy as np
import pytest
import yaml
from conftest import CHECKOUT, LONG_RUN_ARGUMENTS, list_cache_entries, wait_until
from gymnasium_tasks import SMOKE_SETTINGS
from wandb_logs import read_offline_logs

import headstart as hs
from headstart.integrations.wandb import logger
from headstart.integrations.wandb.dashboard import build_workspace
from headstart.results.run_directory import find_runs

RUN_ARGUMENTS = ("env=chain", "method=macros", "budget=smoke", "eval.episodes=400")
OPTIONAL_SECTIONS = ("Greedy evaluation", "Success rate in training", "Losses")


def assert_log_matches_run(directory, log):
    run = hs.open_run(directory)
    rows = run.curves.to_pylist()
    for prefix, arm, split in (
        ("charts", "macros", "heldout"),
        ("baseline", "none", "heldout"),
        ("source", "macros", "source"),
    ):
        returns = [row["return"] for row in rows if (row["arm"], row["split"]) == (arm, split)]
        expected_curve = np.reshape(returns, (2, 200, -1)).mean(axis=(0, 2))
        assert log.get_series(f"{prefix}/episodic_return") == pytest.approx(expected_curve)
        assert log.step_metrics[f"{prefix}/*"] == f"{prefix}/episode"
    assert log.get_series("charts/episode")[:2] == [1.5, 3.5]
    for prefix, arm in (("heldout", "macros"), ("heldout_baseline", "none")):
        logged_metrics = {name: log.summary[f"{prefix}/{name}"] for name in run.metrics[arm]}
        assert logged_metrics == pytest.approx(run.metrics[arm])
    expected_config = {key: value for key, value in run.config.items() if key != "preset"}
    assert {key: log.config[key] for key in expected_config} == expected_config
    (prior,) = [artifact for artifact in log.records["artifact"] if artifact.type == "prior"]
    assert {entry.path for entry in prior.manifest.contents} == {"prior.json", "arrays.safetensors"}
    assert log.get_series("report/table.nrows") == [2]
    assert log.get_series("report/curves._type") == ["image-file"]
    assert log.exit_code == 0
    assert len(log.history) < 300
    assert "stats" not in log.records


def list_panel_keys(panel):
    keys = [getattr(panel, "x", None)]
    for attribute in ("y", "metrics", "media_keys"):
        keys += getattr(panel, attribute, [])
    return [getattr(key, "name", key) for key in keys if key]


def list_dashboard_keys(is_optional):
    sections = build_workspace("team", "headstart").sections
    selected_sections = [
        section for section in sections if (section.name in OPTIONAL_SECTIONS) == is_optional
    ]
    return {
        key for section in selected_sections for panel in section.panels for key in list_panel_keys(panel)
    }


def test_sweep_logs_one_run_per_job(command):
    arguments = (
        "-m",
        *RUN_ARGUMENTS,
        "seed=0,1",
        "wandb.mode=offline",
        "hydra/launcher=joblib",
        "out=my sweep",
    )
    command(*arguments)
    command(*arguments)  # which has nothing to add
    logs = {
        path.parent: read_offline_logs(path.parent) for path in command.cwd.glob("my sweep/*/summary.json")
    }
    assert len({log.run.run_id for (log,) in logs.values()}) == 2
    for directory, (log,) in logs.items():
        assert_log_matches_run(directory, log)
        assert (log.run.run_group, log.run.project) == ("my sweep", "headstart")
        step_count = hs.open_run(directory).summary["stages"]["evaluate macros"]["steps"]
        assert log.get_series("live_evaluate_arm/global_step")[-1] == step_count

    dashboard_keys = list_dashboard_keys(is_optional=False)
    logged_keys = {key.partition(".")[0] for row in (*log.history, log.summary) for key in row}
    assert dashboard_keys
    assert dashboard_keys <= logged_keys


def test_run_logs_losses_evaluations_and_success_rate(tmp_path, monkeypatch):
    monkeypatch.setattr(logger, "_DIAGNOSTICS_INTERVAL_SECONDS", 0)
    logged_keys = set()
    for learner in ({"name": "ppo", "n_steps": 32}, {"name": "dqn", "learning_starts": 20}):
        run = hs.compare(
            **SMOKE_SETTINGS | {"method": "ez_greedy", "learner": learner | {"net_arch": [4]}},
            env={"name": "gymnasium", "id": "info_envs:ScriptedInfoEnv-v0"},
            eval={"steps": 300, "test_interval": 100, "test_episodes": 1},
            wandb={"mode": "offline"},
            out=tmp_path / learner["name"],
        )
        (log,) = read_offline_logs(tmp_path / learner["name"])
        logged_keys |= {key for row in log.history for key in row}
        assert log.get_series("eval/global_step") == [0, 100, 200, 300]
        expected_return = run.metrics[run.config["baseline_arm"]]["greedy_final_return"]
        assert log.get_series("eval_baseline/greedy_return")[-1] == expected_return
        loss_steps = log.get_series("losses_evaluate_arm/global_step")
        assert loss_steps == sorted({*loss_steps, 100, 200, 300})  # of one lifetime
        for prefix in ("eval", "losses_evaluate_arm"):
            assert log.step_metrics[f"{prefix}/*"] == f"{prefix}/global_step"
    assert list_dashboard_keys(is_optional=True) <= logged_keys


def test_logging_is_off_by_default_and_upload_sends_once(command):
    command(*RUN_ARGUMENTS, "out=run")
    assert not list(command.cwd.rglob("wandb*"))
    assert "sent" in command("upload", "run", "--mode", "offline", tool="headstart-wandb").stdout
    assert "already there" in command("upload", "run", "--mode", "offline", tool="headstart-wandb").stdout
    (log,) = read_offline_logs(command.cwd / "run")
    assert_log_matches_run(command.cwd / "run", log)


def test_interrupted_job_exits_with_error_and_resumes_same_run(command):
    arguments = (*LONG_RUN_ARGUMENTS, "wandb.mode=offline", "out=run")
    process = command.start_process(*arguments)
    wait_until(lambda: len(list_cache_entries(command.cwd / "run")) > 12)
    process.send_signal(signal.SIGINT)
    process.wait()
    command(*arguments)
    interrupted, resumed = read_offline_logs(command.cwd / "run")
    assert interrupted.run.run_id == resumed.run.run_id
    assert (interrupted.exit_code, resumed.exit_code) == (1, 0)


def test_example_sweep_optimizes_logged_validation_score(command):
    sweep = yaml.safe_load((CHECKOUT / "examples" / "wandb_sweep.yaml").read_text())
    overrides = [
        f"{key}={options.get('min') or options['values'][0]}" for key, options in sweep["parameters"].items()
    ]
    program, *fixed_arguments, placeholder = sweep["command"]
    assert (program, placeholder) == ("headstart", "${args_no_hyphens}")
    offline_arguments = [argument.replace("online", "offline") for argument in fixed_arguments]
    command(*offline_arguments, *overrides, "budget=smoke", "out=run")
    (log,) = read_offline_logs(command.cwd / "run")
    (metrics,) = hs.open_run(command.cwd / "run").metrics.values()
    assert sweep["metric"] == {"name": "validation/mean_return", "goal": "maximize"}
    assert log.summary["validation/mean_return"] == metrics["mean_return"]


def test_find_runs_ignores_wandb_copy_of_config(tmp_path):
    run = hs.compare(env="chain", method="none", budget="smoke", out=tmp_path, report={"figures": False})
    files_directory = tmp_path / "wandb" / "run-1" / "files"  # as an online run leaves it
    files_directory.mkdir(parents=True)
    wandb_config = {key: {"value": value} for key, value in run.config.items()}
    (files_directory / "config.yaml").write_text(yaml.safe_dump(wandb_config))
    assert [directory.path for directory in find_runs([tmp_path])] == [tmp_path]


@pytest.mark.parametrize(
    ("overrides", "message"),
    [({"tags": [""]}, "wandb.tags.0='' is not valid"), ({"project": "a/b"}, "'a/b'")],
)
def test_invalid_wandb_names_are_rejected(overrides, message):
    with pytest.raises(hs.InputError, match=message):
        hs.compare(env="chain", method="none", budget="smoke", wandb={"mode": "offline", **overrides})


def test_step_budget_curves_are_logged_against_global_step(tmp_path):
    config = {
        "env": "chain",
        "method": "macros_bpe",
        "budget": "smoke",
        "eval.steps": 600,
        "source.steps": 400,
    }
    run = hs.compare(**config, jobs=1, report={"figures": False}, wandb={"mode": "offline"}, out=tmp_path)
    (log,) = read_offline_logs(tmp_path)
    for prefix in ("charts", "baseline", "source"):
        assert log.step_metrics[f"{prefix}/*"] == f"{prefix}/global_step"
    assert log.get_series("charts/global_step") == list(range(2, 600, 3))
    expected = run.metrics[run.config["arm"]]["mean_return"]
    assert np.mean(log.get_series("charts/episodic_return")) == pytest.approx(expected)
