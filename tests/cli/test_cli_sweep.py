"""Sweeps under the basic and joblib launchers."""

import csv
import multiprocessing
import os
import signal
import sys
import textwrap
from types import SimpleNamespace
from unittest import mock

import pytest
from conftest import CHECKOUT, wait_until

import headstart as hs
from headstart.cli import job_process
from headstart.cli.job import JobRunner
from headstart.config.resolve import resolve_config
from headstart.results.run_directory import RunDirectory

SMOKE_ARGUMENTS = ("-m", "env=chain", "budget=smoke")
GRID_ARGUMENTS = (*SMOKE_ARGUMENTS, "method=macros,macros_lzw,ez_greedy", "seed=range(5)")


def read_report_rows(sweep_directory):
    with (sweep_directory / "report" / "table.csv").open(newline="", encoding="utf-8") as file:
        return {row["arm"]: row for row in csv.DictReader(file)}


def read_curve_files(sweep_directory):
    return {path.parent.name: path.read_bytes() for path in sweep_directory.glob("*/curves.parquet")}


def test_resumed_sweep_equals_uninterrupted_sweep_under_other_launcher(command):
    reference_directory = command.cwd / "reference"
    killed_directory = command.cwd / "killed"
    command(*GRID_ARGUMENTS, "hydra/launcher=joblib", "out=reference")
    process = command.start_process(*GRID_ARGUMENTS, "out=killed", start_new_session=True)
    wait_until(lambda: len(list(killed_directory.glob("*/summary.json"))) >= 6)
    os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    assert "waiting" in command("--list", "out=killed").stdout

    command("killed", tool="headstart-report")
    assert int(read_report_rows(killed_directory)["ez_greedy"]["unfinished"]) == 5
    command(*GRID_ARGUMENTS, "out=killed")
    assert len(read_curve_files(reference_directory)) == 15
    assert read_curve_files(killed_directory) == read_curve_files(reference_directory)
    assert read_report_rows(killed_directory) == read_report_rows(reference_directory)
    seed_counts = {arm: row["seeds"] for arm, row in read_report_rows(reference_directory).items()}
    assert seed_counts == dict.fromkeys(("none", "macros", "macros_lzw", "ez_greedy"), "5")

    # In any order of the jobs, each seed's source tasks and baseline are computed once.
    summaries = [hs.open_run(path.parent).summary for path in reference_directory.glob("*/summary.json")]
    for stage in ("source", "evaluate none"):
        costs = [summary["stages"][stage] for summary in summaries if stage in summary["stages"]]
        assert sum(cost["lifetimes"] - cost["reused"] for cost in costs) == 5 * 2


def test_sweep_lists_and_extends_without_rerunning_jobs(command):
    initial_arguments = (*SMOKE_ARGUMENTS, "method=none,macros", "method.delta=1,2", "out=sweep")
    assert "3 waiting" in command(*initial_arguments, "--list").stdout
    assert not list(command.cwd.iterdir())
    command(*initial_arguments)
    modification_times = {path: path.stat().st_mtime_ns for path in command.cwd.glob("sweep/*/summary.json")}

    extended_arguments = (*SMOKE_ARGUMENTS, "method=macros", "seed=0,1", "out=sweep")
    assert "3 finished, 1 waiting" in command(*extended_arguments, "--list").stdout
    assert "2 jobs" in command(*extended_arguments).stderr
    assert all(path.stat().st_mtime_ns == mtime for path, mtime in modification_times.items())
    seed_counts = {arm: row["seeds"] for arm, row in read_report_rows(command.cwd / "sweep").items()}
    assert seed_counts == {"none": "2", "macros delta=1": "1", "macros": "2"}
    assert "Add -m" in command.expect_error("env=chain", "out=sweep")


FAULTY_METHOD_SOURCE = textwrap.dedent("""
    import os, signal
    from pathlib import Path
    import headstart

    class FaultyMethod(headstart.Method):
        name: str = "faulty"
        fault: str = "none"

        def extract(self, source, rng):
            if not Path("faults_disabled").exists():
                if self.fault == "exception":
                    raise RuntimeError("first line\\nsecond line")
                if self.fault == "sigkill":
                    os.kill(os.getpid(), signal.SIGKILL)
                if self.fault == "preemption":  # which also terminates the server that forked this job
                    Path("faults_disabled").touch()
                    os.kill(os.getppid(), signal.SIGTERM)
                    os.kill(os.getpid(), signal.SIGTERM)
            return headstart.Prior(source.actions, headstart.MacroSet(macros=[(0,) * LENGTH]))

    LENGTH = 2
""")


@pytest.fixture
def faulty_arguments(command):
    """Write a user's method that fails on demand, and return the arguments that select it."""
    (command.cwd / "user" / "method").mkdir(parents=True)
    (command.cwd / "user" / "method" / "faulty.yaml").write_text("_target_: faulty.FaultyMethod")
    (command.cwd / "user" / "faulty.py").write_text(FAULTY_METHOD_SOURCE)
    return ("--config-dir", "user", "method=faulty")


@pytest.mark.parametrize("launcher", ["basic", "joblib"])
def test_sweep_continues_after_job_exception_or_crash(launcher, command, faulty_arguments):
    arguments = (*SMOKE_ARGUMENTS, *faulty_arguments, "method.fault=sigkill,exception,none")
    arguments += (f"hydra/launcher={launcher}", "out=sweep")
    output = command(*arguments, status=1, env={"PYTHONWARNINGS": "default"}).stderr
    assert "2 of 3 jobs did not finish" in output
    assert "failed: RuntimeError: first line second line See" in output
    assert "failed: The job died with exit status -9 (SIGKILL" in output
    assert "deprecat" not in output.lower()
    crash_error, exception_error = sorted(path.read_text() for path in command.cwd.glob("sweep/*/error.txt"))
    assert "exit status -9" in crash_error
    assert "Traceback" in exception_error
    assert "first line" in exception_error
    rows = read_report_rows(command.cwd / "sweep")
    arms = ("faulty", "faulty fault=sigkill", "faulty fault=exception")
    assert [rows[arm]["unfinished"] for arm in arms] == ["0", "1", "1"]

    (command.cwd / "faults_disabled").touch()
    assert "of which 1 are finished" in command(*arguments).stderr
    assert not list(command.cwd.glob("sweep/*/error.txt"))


def test_sweep_relaunches_preempted_job(command, faulty_arguments):
    output = command(*SMOKE_ARGUMENTS, *faulty_arguments, "method.fault=preemption", "out=sweep").stderr
    assert output.count(": started") == 2
    assert "failed" not in output
    assert read_report_rows(command.cwd / "sweep")["faulty fault=preemption"]["unfinished"] == "0"


def test_run_is_recomputed_after_user_code_changes(command, faulty_arguments):
    arguments = ("env=chain", "budget=smoke", *faulty_arguments, "out=run")
    command(*arguments)
    (command.cwd / "user" / "faulty.py").write_text(
        FAULTY_METHOD_SOURCE.replace("LENGTH = 2", "LENGTH = 1 + 2")
    )
    assert "have changed" in command(*arguments).stderr
    assert hs.load(command.cwd / "run").skill_names == ["rrr"]


def test_parallel_jobs_use_one_thread_per_worker(command, faulty_arguments):
    probe_code = (
        "import torch, threadpoolctl; print('THREADS', torch.get_num_threads(), source.runner.worker_count, "
        "{pool['num_threads'] for pool in threadpoolctl.threadpool_info()})"
    )
    source = FAULTY_METHOD_SOURCE.replace("        if not Path", f"        {probe_code}\n        if not Path")
    (command.cwd / "user" / "faulty.py").write_text(source)
    arguments = (*SMOKE_ARGUMENTS, *faulty_arguments, "seed=0,1", "hydra/launcher=joblib", "out=sweep")
    output = command(*arguments, env={"OMP_NUM_THREADS": "8", "PYTHONUNBUFFERED": "1"}).stdout
    probe_rows = [line.split() for line in output.splitlines() if line.startswith("THREADS")]
    assert len(probe_rows) == 2
    core_count = len(os.sched_getaffinity(0))
    for _, torch_thread_count, worker_count, pool_thread_counts in probe_rows:
        assert (torch_thread_count, pool_thread_counts) == ("1", "{1}")
        assert int(worker_count) <= max(1, core_count // 2)


def count_job_processes(sweep_directory, monkeypatch, *configs):
    """Run `configs` as the jobs of one sequential launch, and return the number of child processes."""
    paths = [sweep_directory / f"job{index}" for index in range(len(configs))]
    for path, config in zip(paths, configs, strict=True):
        record = resolve_config({"budget": "smoke", "report": {"figures": False}, **config}).to_record()
        RunDirectory(path).register_config(record)
    get_context = mock.Mock(side_effect=job_process.get_process_context)
    monkeypatch.setattr(job_process, "get_process_context", get_context)
    JobRunner(paths, sys.path, 1, os.getpid(), False)(SimpleNamespace(job_indices=range(len(paths))))
    assert {RunDirectory(path).get_status() for path in paths} == {"finished"}
    return get_context.call_count


def test_job_runner_shares_process_within_environment(tmp_path, monkeypatch):
    monkeypatch.setattr(job_process, "_MAX_SHORT_JOB_SECONDS", 600)  # a first job may have to compile
    configs = [
        {"env": {"name": "chain", "max_steps": max_steps}, "method": "none", "seed": seed}
        for max_steps in (50, 60)
        for seed in (0, 1)
    ]
    assert count_job_processes(tmp_path, monkeypatch, *configs) == 2


def test_job_runner_isolates_jobs_with_user_code(tmp_path, monkeypatch):
    monkeypatch.setattr(job_process, "_MAX_SHORT_JOB_SECONDS", 600)
    monkeypatch.syspath_prepend(CHECKOUT / "examples")
    configs = [{"env": "chain", "method": {"_target_": "streaks.Streaks"}, "seed": seed} for seed in (0, 1)]
    assert count_job_processes(tmp_path, monkeypatch, *configs) == 2


def test_large_sweep_draws_job_figures_only_on_request(command):
    arguments = (*SMOKE_ARGUMENTS, "method=none", "out=sweep")
    command(*arguments, "seed=range(21)")
    assert list(command.cwd.glob("sweep/report/*.png"))
    assert len(list(command.cwd.glob("sweep/*/report/table.csv"))) == 21
    assert not list(command.cwd.glob("sweep/*/report/*.png"))
    command(*arguments, "seed=21", "report.job_figures=true")
    assert list(command.cwd.glob("sweep/*seed21*/report/*.png"))


def test_job_runner_uses_spawn_without_forkserver(tmp_path, monkeypatch):
    start_methods = []
    get_context = multiprocessing.get_context
    monkeypatch.setattr(multiprocessing, "get_all_start_methods", lambda: ["spawn"])
    monkeypatch.setattr(
        multiprocessing, "get_context", lambda method: start_methods.append(method) or get_context(method)
    )
    directory = RunDirectory(tmp_path)
    config = resolve_config({"env": "chain", "budget": "smoke", "report": {"figures": False}})
    directory.register_config(config.to_record())
    JobRunner([tmp_path], sys.path, 1, os.getpid(), is_sequential=False)(SimpleNamespace(job_indices=[0]))
    assert start_methods == ["spawn"]
    assert directory.get_status() == "finished"


def test_sweep_rejects_joblib_multiprocessing_backend(command):
    overrides = ("hydra/launcher=joblib", "hydra.launcher.backend=multiprocessing", "out=sweep")
    assert "hydra.launcher.backend=loky" in command(*SMOKE_ARGUMENTS, *overrides, status=2).stderr
