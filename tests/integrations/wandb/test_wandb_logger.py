"""Logins, failures and run identity. No test contacts a server: an online `wandb.init` runs offline."""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
import textwrap
import threading
from pathlib import Path

import pytest
import wandb
from wandb.sdk.lib import wbauth
from wandb_logs import read_offline_logs

import headstart as hs
from headstart.base.serialization import write_json
from headstart.config.experiment import WandbConfig
from headstart.integrations.wandb import logger
from headstart.integrations.wandb.dashboard import build_workspace
from headstart.integrations.wandb.results import SERIES_KEY, build_run_config
from headstart.results.run_directory import RunDirectory

API_KEY = "a" * 40
SELF_HOSTED_URL = "https://wandb.example.invalid"
SDK_CALLS = [(wandb, "init"), (wandb.Run, "log"), (wandb.Run, "log_artifact"), (wandb.Run, "finish")]


@pytest.fixture(autouse=True)
def init_ids(tmp_path, monkeypatch):
    """Isolate the SDK in an empty home directory, force it offline, and list the ids passed to `init`."""
    home = tmp_path / "home"
    home.mkdir()
    monkeypatch.setenv("NETRC", str(home / ".netrc"))
    monkeypatch.setenv("WANDB_CONFIG_DIR", str(home))
    for name in ("WANDB_API_KEY", "WANDB_IDENTITY_TOKEN_FILE", "WANDB_BASE_URL"):
        monkeypatch.delenv(name, raising=False)
    run_ids = []
    init = wandb.init

    def init_offline(**options):
        run_ids.append(options["id"])
        return init(**options | {"mode": "offline", "resume": None})

    monkeypatch.setattr(wandb, "init", init_offline)
    wandb.teardown()
    yield run_ids
    wandb.teardown()


def run_comparison(directory, mode="offline", **overrides):
    settings = {"env": "chain", "method": "none", "budget": "smoke", "jobs": 1, "report": {"figures": False}}
    return hs.compare(**settings | overrides, wandb={"mode": mode}, out=directory)


def interrupt_session(directory, key):
    """Leave the state of a job that was stopped in its first stage."""
    run_directory = RunDirectory(directory)
    wandb_logger = logger.WandbLogger(WandbConfig(mode="offline"), run_directory)
    with pytest.raises(KeyboardInterrupt), wandb_logger.open_session(run_directory.read_config(), key):
        wandb_logger.on_stage_start("source", None)
        raise KeyboardInterrupt


@pytest.mark.parametrize("source", ["wandb login", "environment variable"])
@pytest.mark.parametrize("base_url", [None, SELF_HOSTED_URL])
def test_validate_settings_accepts_sdk_credentials(source, base_url, monkeypatch):
    if base_url:
        monkeypatch.setenv("WANDB_BASE_URL", base_url)
    if source == "wandb login":
        wbauth.write_netrc_auth(host=base_url or wandb.Settings().base_url, api_key=API_KEY)
    else:
        monkeypatch.setenv("WANDB_API_KEY", API_KEY)
    logger.validate_settings(WandbConfig(mode="online"))


def test_validate_settings_reads_host_from_settings_file(tmp_path):
    wbauth.write_netrc_auth(host=wandb.Settings().base_url, api_key=API_KEY)
    (tmp_path / "home" / "settings").write_text(f"[default]\nbase_url = {SELF_HOSTED_URL}\n")
    with pytest.raises(hs.InputError, match=f"login for {SELF_HOSTED_URL}"):
        logger.validate_settings(WandbConfig(mode="online"))
    wbauth.write_netrc_auth(host=SELF_HOSTED_URL, api_key=API_KEY)
    logger.validate_settings(WandbConfig(mode="online"))


def test_missing_login_is_rejected_before_running(tmp_path, init_ids):
    with pytest.raises(hs.InputError, match="wandb login"):
        run_comparison(tmp_path / "run", "online")
    assert not (tmp_path / "run").exists()
    assert not init_ids


@pytest.mark.parametrize(("target", "name"), SDK_CALLS)
def test_sdk_error_keeps_results_and_retry_uses_new_id(target, name, tmp_path, monkeypatch, caplog, init_ids):
    original = getattr(target, name)

    def raise_after_call(*args, **options):
        original(*args, **options)
        raise wandb.errors.CommError("service unavailable")

    with monkeypatch.context() as patch:
        patch.setattr(target, name, raise_after_call)
        run = run_comparison(tmp_path / "run")
    assert run.curves.equals(run_comparison(tmp_path / "expected", "disabled").curves)
    assert RunDirectory(run.path).get_status() == "finished"
    run_comparison(run.path)
    run_comparison(run.path)  # which has nothing to send
    assert caplog.text.count("W&B logging failed") == 1
    assert len(set(init_ids)) == len(init_ids) == 2


@pytest.mark.parametrize(("target", "name"), SDK_CALLS)
def test_sdk_hang_times_out_without_holding_lock(target, name, tmp_path, monkeypatch, caplog):
    release = threading.Event()
    statuses = []
    close = logger.WandbWorker.close

    def record_status_and_close(worker, timeout_seconds):
        statuses.append(RunDirectory(tmp_path / "run").get_status())
        close(worker, timeout_seconds)

    monkeypatch.setenv("WANDB_FINISH_TIMEOUT", "2")
    monkeypatch.setattr(logger.WandbWorker, "close", record_status_and_close)
    monkeypatch.setattr(target, name, lambda *_, **__: release.wait() and sys.exit())
    try:
        run = run_comparison(tmp_path / "run")
    finally:
        release.set()
        for thread in threading.enumerate():
            if thread.name == "headstart-wandb":
                thread.join()
    assert (run.path / "report" / "table.csv").exists()
    assert statuses == ["finished"]
    assert "no response in 2 s" in caplog.text


def test_process_exits_when_service_is_unresponsive(tmp_path):
    script = """
        import os, signal, sys, wandb
        from pathlib import Path
        import headstart

        finish = wandb.Run.finish

        def stop_service_and_finish(run, **options):
            pid = wandb.setup()._connection._proc._process.pid
            os.kill(pid, signal.SIGSTOP)
            Path("service.pid").write_text(str(pid))
            finish(run, **options)

        wandb.Run.finish = stop_service_and_finish
        headstart.compare(env="chain", method="none", budget="smoke", wandb={"mode": "offline"})
    """
    output_file = tmp_path / "output.txt"
    with output_file.open("w") as output:
        try:
            process = subprocess.run(
                [sys.executable, "-c", textwrap.dedent(script)],
                env=os.environ | {"WANDB_FINISH_TIMEOUT": "8"},
                cwd=tmp_path,
                stdout=output,
                stderr=output,
                timeout=120,
            )
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.kill(int((tmp_path / "service.pid").read_text()), signal.SIGKILL)
    assert process.returncode == 0
    assert "W&B logging failed" in output_file.read_text()
    assert "Traceback" not in output_file.read_text()


def test_rejected_id_is_replaced_in_same_attempt(tmp_path, monkeypatch, init_ids):
    run = run_comparison(tmp_path / "run", "disabled")
    interrupt_session(run.path, run.summary["key"])
    init = wandb.init
    rejected_ids = []

    def reject_deleted_run(**options):
        if options["id"] == init_ids[0]:
            rejected_ids.append(options["id"])
            raise wandb.errors.CommError("run was previously created and deleted")
        return init(**options)

    monkeypatch.setattr(wandb, "init", reject_deleted_run)
    run_comparison(run.path)
    assert rejected_ids == init_ids[:1]
    assert {log.run.run_id: log.exit_code for log in read_offline_logs(run.path)} == {
        init_ids[0]: 1,
        init_ids[1]: 0,
    }


def test_changed_code_does_not_continue_interrupted_run(tmp_path, init_ids):
    run = run_comparison(tmp_path / "run", "disabled")
    interrupt_session(run.path, "key of earlier code")
    run_comparison(run.path)
    assert len(set(init_ids)) == 2


def test_receipt_depends_on_result_checksums(tmp_path):
    run = run_comparison(tmp_path / "run")
    wandb_logger = logger.WandbLogger(WandbConfig(mode="offline"), RunDirectory(run.path))
    assert wandb_logger.is_up_to_date(run.summary["key"])
    write_json(run.path / "summary.json", run.summary | {"checksums": {"curves.parquet": "recomputed"}})
    assert not wandb_logger.is_up_to_date(run.summary["key"])


def test_logged_curve_ends_at_first_stopped_lifetime(tmp_path):
    evaluation = {"episodes": 20, "threshold": -1e9, "stop_after": 3}
    (log,) = read_offline_logs(run_comparison(tmp_path / "run", eval=evaluation).path)
    assert log.get_series("charts/episode") == [1, 2, 3]


def test_offline_run_contains_every_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_comparison(Path("run [1]"))
    shutil.rmtree(tmp_path / "run [1]" / "prior")
    (log,) = read_offline_logs(tmp_path / "run [1]")
    (sync_directory,) = (tmp_path / "run [1]").glob("wandb/offline-run-*")
    paths = [
        Path(entry.local_path) for artifact in log.records["artifact"] for entry in artifact.manifest.contents
    ]
    run_files = [file.path for record in log.records["files"] for file in record.files]
    assert len(paths) == 3
    assert {"prior/prior.json", "prior/arrays.safetensors"} <= set(run_files)
    for path in [*paths, *(sync_directory / "files" / name for name in run_files)]:
        assert path.is_absolute()
        assert path.resolve(strict=True).is_relative_to(sync_directory)


def test_series_pools_only_seeds(tmp_path):
    run = run_comparison(tmp_path / "run")

    def get_series(config_changes, summary_changes):
        return build_run_config(run.config | config_changes, run.summary | summary_changes)[SERIES_KEY]

    (log,) = read_offline_logs(run.path)
    assert log.config[SERIES_KEY] == get_series({"seed": 7, "out": "elsewhere"}, {"key": "another"})
    other_series = {
        get_series({"env": run.config["env"] | {"name": "gridworld"}}, {}),
        get_series({"eval": run.config["eval"] | {"episodes": 77}}, {}),
        get_series({"arm": "macros"}, {}),
        get_series({}, {"code": "edited"}),
        get_series({}, {"dependencies": {"file:level.txt": "edited"}}),
    }
    assert len(other_series - {log.config[SERIES_KEY]}) == 5


def test_dashboard_groups_by_series():
    panels = [panel for section in build_workspace("team", "project").sections for panel in section.panels]
    keys = [panel.groupby for panel in panels if getattr(panel, "groupby", None)]
    assert keys == [SERIES_KEY] * 12  # eight line plots and four bar plots
