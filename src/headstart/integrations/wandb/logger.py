"""Mirroring a run directory to Weights & Biases. The directory is authoritative, and never waits for W&B."""

import contextlib
import json
import logging
import math
import os
import secrets
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import filelock
import numpy as np

from headstart.base.budget import Budget
from headstart.base.errors import InputError
from headstart.base.hashing import hash_tree
from headstart.base.nested_dict import Tree
from headstart.base.serialization import write_json
from headstart.config.experiment import WandbConfig
from headstart.execution.callbacks import Callback, ProgressReport
from headstart.execution.jobs import LifetimeResult
from headstart.integrations.wandb.results import build_run_config, log_results
from headstart.integrations.wandb.worker import WandbWorker
from headstart.results.run_directory import WORK, RunDirectory, is_sweep

if TYPE_CHECKING:
    import wandb

# With at most 200 rows of final curves, a run stays far below W&B's limit of 1,000 calls a minute.
_LIVE_INTERVAL_SECONDS = 1.0
_DIAGNOSTICS_INTERVAL_SECONDS = 0.25
_FINISH_TIMEOUT_SECONDS = 60.0  # unless WANDB_FINISH_TIMEOUT is set
_ABORT_TIMEOUT_SECONDS = 10.0  # after an exception or Ctrl-C
# A run sends its config, curves and report, and nothing about the machine or the user's code.
_SDK_SETTINGS = {
    **dict.fromkeys(("x_disable_stats", "x_disable_meta", "x_disable_machine_info", "disable_git"), True),
    "console": "off",
    "save_code": False,
    "x_save_requirements": False,
    "silent": True,
    "finish_timeout_raises": True,
}


def _get_sdk_settings() -> wandb.Settings:
    """Return the SDK's global settings, from its settings files and environment variables."""
    os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
    from wandb.sdk import wandb_setup

    return wandb_setup.singleton().settings  # wandb.setup() would also start the service process


def validate_settings(settings: WandbConfig) -> None:
    """Reject invalid names and, in online mode, missing credentials. This uses no network."""
    if settings.mode == "disabled":
        return
    import wandb
    from wandb.sdk.lib import wbauth

    try:
        base_url = _get_sdk_settings().base_url
        wandb.Settings(project=settings.project, entity=settings.entity, run_tags=settings.tags)
        # The lookup behind wandb.login(), which itself would rewrite the user's settings file.
        is_authorized = settings.mode == "offline" or wbauth.authenticate_session(
            host=base_url, source="headstart", prompt=False, update_session=False
        )
    except (wandb.Error, ValueError) as error:
        raise InputError(f"The W&B settings are not valid: {error}") from None
    if not is_authorized:
        raise InputError(
            f"wandb.mode=online needs a login for {base_url}. "
            "Run `wandb login`, set WANDB_API_KEY, or use wandb.mode=offline."
        )


class WandbLogger(Callback):
    """One W&B run for one set of results. Only a job that was interrupted continues an earlier run.

    `.work/wandb.json` holds `sent`, the receipt of the last complete upload, and `resumable`: the id, the
    key and the live step counts of a run that has received neither results nor an error.
    """

    def __init__(self, settings: WandbConfig, directory: RunDirectory) -> None:
        validate_settings(settings)
        self._settings = settings
        self._directory = directory
        self._state_path = directory.path / WORK / "wandb.json"
        self._destination = [settings.mode, settings.entity, settings.project]
        self._config: Tree = {}
        self._key: str | None = None
        self._worker: WandbWorker | None = None
        self._totals: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(3))  # episodes, return, steps
        self._last_log_time = time.monotonic()
        self._followed_job_keys: dict[str, str] = {}  # by stage, the lifetime whose diagnostics are logged
        self._last_diagnostics_time = -math.inf
        # Keeps two processes from uploading the same results. It is not the run directory's lock.
        self._upload_lock = filelock.FileLock(directory.path / WORK / "wandb.lock", thread_local=False)
        self._run: wandb.Run | None = None
        self._step_counts: dict[str, int] = {}
        self._receipt: list[str | None] | None = None

    def is_up_to_date(self, key: str | None) -> bool:
        """Return whether W&B has the directory's current results, and `key` is their key."""
        if self._settings.mode == "disabled":
            return True
        receipt = self._build_receipt()
        # A receipt of format 1 may lack the last field.
        return (
            key is not None
            and key == receipt[0]
            and self._read_state().get("sent") in (receipt, receipt[:-1])
        )

    @contextlib.contextmanager
    def open_session(self, config: Tree, key: str | None) -> Iterator[None]:
        """Log live during the block, and the directory's results after it. `key` identifies the work.

        Enter this before acquiring the directory's lock, so that the upload does not hold it.
        """
        self._config = config
        self._key = key
        try:
            yield
        except BaseException:
            self._close_worker(_ABORT_TIMEOUT_SECONDS)
            raise
        if self._worker or not self.is_up_to_date((self._directory.read_summary() or {}).get("key")):
            self._ensure_worker().submit(self._log_results)
            self._close_worker(self._get_finish_timeout())

    def on_stage_start(self, stage: str, budget: Budget | None) -> None:
        if self._settings.mode != "disabled":
            self._ensure_worker()

    def on_progress(self, stage: str, report: ProgressReport) -> None:
        if self._worker and not report.is_reused:
            self._totals[stage] += (len(report.returns), report.returns.sum(), report.steps.sum())
            if time.monotonic() - self._last_log_time >= _LIVE_INTERVAL_SECONDS:
                self._submit_live_point(stage)
            if report.diagnostics:
                self._submit_diagnostics(stage, report)

    def on_stage_end(self, stage: str, results: Sequence[LifetimeResult]) -> None:
        if self._worker and not stage.startswith("tune "):  # a tuning stage ends once per trial
            self._submit_live_point(stage)

    def _get_finish_timeout(self) -> float:
        return _get_sdk_settings().finish_timeout or _FINISH_TIMEOUT_SECONDS

    def _build_receipt(self) -> list[str | None]:
        """Identify the results and their destination. The key alone does not cover input files."""
        summary = self._directory.read_summary() or {}
        return [summary.get("key"), *self._destination, hash_tree(summary.get("checksums"))]

    def _read_state(self) -> Tree:
        with contextlib.suppress(OSError, ValueError, TypeError):
            return dict(json.loads(self._state_path.read_bytes()))
        return {}

    def _update_state(self, **changes: object) -> None:
        write_json(self._state_path, self._read_state() | changes)

    def _ensure_worker(self) -> WandbWorker:
        if self._worker is None:
            self._worker = WandbWorker(finalize=self._finish_run)
            self._worker.submit(self._start_run)
        return self._worker

    def _submit_live_point(self, stage: str) -> None:
        """Log the means over the episodes that have ended since the stage's last point."""
        episode_count, total_return, step_count = self._totals.pop(stage, (0, 0, 0))
        if not episode_count:
            return
        elapsed_seconds = max(time.monotonic() - self._last_log_time, 1e-6)
        self._last_log_time = time.monotonic()
        values = {
            "episodic_return": total_return / episode_count,
            "episodic_length": step_count / episode_count,
            "SPS": step_count / elapsed_seconds,
        }
        prefix = f"live_{self._format_stage(stage)}"
        self._ensure_worker().submit(lambda: self._log_live(prefix, int(step_count), values))

    def _submit_diagnostics(self, stage: str, report: ProgressReport) -> None:
        """Log the diagnostics of the stage's first lifetime, against that lifetime's own steps."""
        if self._followed_job_keys.setdefault(stage, report.job_key) != report.job_key:
            return
        if time.monotonic() - self._last_diagnostics_time >= _DIAGNOSTICS_INTERVAL_SECONDS:
            self._last_diagnostics_time = time.monotonic()
            prefix = f"losses_{self._format_stage(stage)}"
            row = {**report.diagnostics, "global_step": report.global_step}
            self._ensure_worker().submit(lambda: self._log_row(prefix, row))

    def _format_stage(self, stage: str) -> str:
        """Return the part of a key that names `stage`, which is the same for every method."""
        stage_kind, _, arm_name = stage.partition(" ")
        suffixes = {self._config["baseline_arm"]: "_baseline", self._config["arm"]: "_arm"}
        return stage_kind + suffixes.get(arm_name, "")

    def _close_worker(self, timeout_seconds: float) -> None:
        if self._worker is None:
            return
        self._worker.close(timeout_seconds)
        if error := self._worker.error:
            logging.getLogger("headstart").warning(
                "W&B logging failed (%s: %s). The run directory is unaffected, and "
                "`headstart-wandb upload` or the same command sends its results.",
                type(error).__name__,
                error,
            )
            with contextlib.suppress(OSError):
                self._update_state(resumable=None)
            self._upload_lock.release(force=True)  # the worker may never return

    # The methods below run on the worker's thread.

    def _start_run(self) -> None:
        was_up_to_date = self.is_up_to_date(self._key)
        self._upload_lock.acquire()
        if not was_up_to_date and self.is_up_to_date(self._key):  # another process has just sent them
            return
        resumable_run = self._read_state().get("resumable") or {}
        self._update_state(resumable=None)  # an id is reused only after W&B has accepted it
        if self._key and resumable_run.get("work") == [self._key, *self._destination]:
            with contextlib.suppress(Exception):  # W&B rejects the id of a run that was deleted
                self._run = self._init_run(resumable_run["id"])
                self._step_counts = resumable_run["step_counts"]
        if self._run is None:
            self._run = self._init_run(secrets.token_hex(8))
        self._save_resumable_run(self._run)

    def _init_run(self, run_id: str) -> wandb.Run:
        import wandb

        settings = self._settings
        config = self._config
        path = self._directory.path.resolve()
        sweep_or_run_path = path.parent if is_sweep(path.parent) else path
        return wandb.init(
            mode=settings.mode,
            entity=settings.entity,
            project=settings.project,
            group=settings.group or config["experiments"] or sweep_or_run_path.name,
            job_type=config["method"]["name"],
            name=f"{config['env']['name']} {config['arm']} seed {config['seed']}",
            tags=settings.tags,
            id=run_id,  # under a W&B sweep agent, the SDK uses the agent's id instead
            resume="allow" if settings.mode == "online" else None,
            reinit="create_new",
            dir=path,
            config=build_run_config(config, summary=None),
            settings=wandb.Settings(**_SDK_SETTINGS, finish_timeout=self._get_finish_timeout()),
        )

    def _save_resumable_run(self, run: wandb.Run) -> None:
        work = [self._key, *self._destination]
        self._update_state(resumable={"id": str(run.id), "work": work, "step_counts": self._step_counts})

    def _log_live(self, prefix: str, step_count: int, values: Tree) -> None:
        if self._run is None:
            return
        self._step_counts[prefix] = self._step_counts.get(prefix, 0) + step_count
        self._log_row(prefix, values | {"global_step": self._step_counts[prefix]})
        self._save_resumable_run(self._run)

    def _log_row(self, prefix: str, row: Tree) -> None:
        if self._run is not None:
            self._run.define_metric(f"{prefix}/*", step_metric=f"{prefix}/global_step")
            self._run.log({f"{prefix}/{name}": value for name, value in row.items()})

    def _log_results(self) -> None:
        if self._run is None:
            return
        self._update_state(resumable=None)  # no later attempt may append to these curves
        self._receipt = self._build_receipt()
        log_results(self._run, self._directory, self._config)

    def _finish_run(self) -> None:
        is_complete = self._receipt is not None and self._ensure_worker().error is None
        try:
            if self._run is not None:
                self._run.finish(exit_code=0 if is_complete else 1)
            if is_complete:
                self._update_state(sent=self._receipt)
        finally:
            self._upload_lock.release(force=True)
