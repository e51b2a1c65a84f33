"""Slurm sweeps against mock commands. scripts/check_slurm.sh checks them against a real Slurm."""

import os
import shlex
import signal
from types import SimpleNamespace

import pytest
from submitit import SlurmJob
from submitit.core.job_environment import SignalHandler
from submitit.core.utils import DelayedSubmission, JobPaths

from headstart.cli import slurm
from headstart.cli.job import make_requeue_handler_run_once
from headstart.cli.sweep import describe_status
from headstart.results.run_directory import SUMMARY, RunDirectory

SWEEP_ARGUMENTS = (
    "-m",
    "env=chain",
    "method=none",
    "budget=smoke",
    "report.figures=false",
    "hydra/launcher=slurm",
)


@pytest.fixture
def install_command(tmp_path, monkeypatch):
    """Return a function that puts a shell script on PATH. Every Slurm command starts as one that fails."""
    directory = tmp_path / "bin"
    directory.mkdir()
    monkeypatch.setenv("PATH", f"{directory}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setattr(SlurmJob, "watcher", SlurmJob.watcher)

    def install_script(name, script):
        (directory / name).write_text(f"#!/bin/bash\n{script}\n")
        (directory / name).chmod(0o755)

    for name in ("sbatch", "srun", "squeue", "sacct", "scontrol"):
        install_script(name, "exit 1")
    return install_script


@pytest.fixture
def run_mock_jobs(tmp_path, install_command):
    """Return a function that runs jobs, each with a list of its submissions' final states."""

    def run_jobs(*states_by_job, max_timeout_count=1000):
        directories = [RunDirectory(tmp_path / f"job{index}") for index in range(len(states_by_job))]
        submissions = []

        def submit_jobs(indices):
            submissions.append(list(indices))
            rows = []
            for task_index, index in enumerate(indices):
                job = SlurmJob(tmp_path / "%j", f"{len(submissions)}_{task_index}")
                job.paths.folder.mkdir()
                job.paths.stderr.write_text("python: command not found\n")
                state = states_by_job[index].pop(0)
                rows += [f"{job.job_id}|{state}|node"] if state else []
                directories[index].path.mkdir(exist_ok=True)
                if state == "COMPLETED":
                    (directories[index].path / SUMMARY).write_text("{}")
            install_command("squeue", f"echo {shlex.quote('\n'.join(rows))}")

        stop_reasons = slurm.run_jobs(directories, submit_jobs, tmp_path, max_timeout_count)
        return submissions, [
            stop_reasons.get(directory) or describe_status(directory) for directory in directories
        ]

    return run_jobs


def test_cancelled_job_is_not_resubmitted_with_preempted_one(run_mock_jobs):
    submissions, statuses = run_mock_jobs(["CANCELLED"], ["PREEMPTED", "COMPLETED"], [None])
    assert submissions == [[0, 1, 2], [1]]
    assert statuses == [
        "cancelled (Slurm job 1_0), and not resubmitted",
        "finished",
        "cancelled (Slurm job 1_2), and not resubmitted",
    ]


def test_preemptions_and_timeouts_use_no_launches(run_mock_jobs):
    submissions, statuses = run_mock_jobs(["PREEMPTED", "TIMEOUT"] * 5 + ["COMPLETED"])
    assert len(submissions) == 11
    assert statuses == ["finished"]


def test_timeouts_stop_at_max_num_timeout(run_mock_jobs):
    submissions, (status,) = run_mock_jobs(["TIMEOUT"] * 3, max_timeout_count=1)
    assert len(submissions) == 2
    assert status.startswith("failed: Slurm job 2_0 ended as TIMEOUT.")


def test_failed_job_reports_state_and_last_output(run_mock_jobs):
    submissions, statuses = run_mock_jobs(*[["COMPLETED"] for _ in range(10)], ["FAILED"])
    assert len(submissions) == 1
    assert statuses[:10] == ["finished"] * 10
    assert "job 1_10 ended as FAILED. Its last output: python: command not found" in statuses[10]


@pytest.mark.parametrize("state", ["PENDING", "REQUEUED", "SUSPENDED", "CONFIGURING", "COMPLETING"])
def test_queue_watcher_waits_for_active_job(state, install_command):
    install_command("squeue", f"echo '5_0|{state}|'")
    assert not slurm.QueueWatcher().is_done("5_0")


@pytest.mark.parametrize("name", ["100%", "%j_%a", "back\\slash", "it's", 'a "b" #c', "two\nlines"])
def test_safe_alias_hides_special_characters(name, tmp_path):
    directory = tmp_path / name / "logs"
    with slurm.create_safe_alias(directory) as alias:
        assert name not in str(alias)
        assert JobPaths(alias / "%j", "7").folder.resolve() == directory / "7"
    assert list(tmp_path.iterdir()) == [tmp_path / name]


def test_rejected_submission_shows_sbatch_error(install_command, command):
    install_command("sbatch", "echo attempt >> attempts; echo 'invalid partition specified' >&2; exit 1")
    assert "invalid partition specified" in command(*SWEEP_ARGUMENTS, "out=sweep", status=2).stderr
    assert (command.cwd / "attempts").read_text() == "attempt\n"


def test_terminated_job_stays_cancelled(install_command, command):
    (command.cwd / "user" / "method").mkdir(parents=True)
    (command.cwd / "user" / "method" / "terminated.yaml").write_text("_target_: terminated.Terminated")
    (command.cwd / "user" / "terminated.py").write_text(
        "import os, signal, headstart\n"
        "class Terminated(headstart.Method):\n"
        "    name: str = 'terminated'\n"
        "    def extract(self, source, rng):\n"
        "        os.killpg(0, signal.SIGTERM)\n"
        "        return source.base_prior\n"
    )
    install_command("srun", 'while [[ $1 != *python* ]]; do shift; done; exec setsid --wait "$@"')
    install_command(
        "sbatch",
        'cat "$1" >> submitted; (SLURM_JOB_ID=7 bash "$1"; touch ended) &> job.log &\n'
        "echo Submitted batch job 7",
    )
    install_command(
        "sacct", "echo 'JobID|State|NodeList'; [ -e ended ] && echo '7|CANCELLED by 0|' || echo '7|RUNNING|'"
    )
    arguments = [argument for argument in SWEEP_ARGUMENTS if argument != "method=none"]
    arguments += ["--config-dir", "user", "method=terminated", "out=50%j"]
    output = command(*arguments, status=1, env={"PYTHONWARNINGS": "default"}).stderr
    job_log = (command.cwd / "job.log").read_text()
    submitted = (command.cwd / "submitted").read_text()
    assert "cancelled (Slurm job 7), and not resubmitted" in output
    assert "Bypassing signal SIGTERM" in job_log
    assert submitted.count("#!/bin/bash") == 1
    assert "50%" not in submitted
    assert "deprecat" not in (output + job_log).lower()


def test_repeated_time_limit_signal_requeues_once(tmp_path):
    checkpoint_calls = []
    requeue_calls = []

    def create_checkpoint():
        checkpoint_calls.append(None)
        if len(checkpoint_calls) == 1:
            signal.raise_signal(signal.SIGUSR2)
        return DelayedSubmission(print)

    submission = DelayedSubmission(SimpleNamespace(checkpoint=create_checkpoint))
    submission.set_timeout(60, 3)
    environment = SimpleNamespace(global_rank=0, _requeue=requeue_calls.append)
    handler = SignalHandler(environment, JobPaths(tmp_path, "1"), submission)
    previous_handler = signal.signal(signal.SIGUSR2, handler.checkpoint_and_try_requeue)
    try:
        make_requeue_handler_run_once()
        with pytest.raises(SystemExit):
            signal.raise_signal(signal.SIGUSR2)
    finally:
        signal.signal(signal.SIGUSR2, previous_handler)
    assert len(checkpoint_calls) == 1
    assert requeue_calls == [3]
