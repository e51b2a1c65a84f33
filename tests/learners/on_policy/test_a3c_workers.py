"""The worker processes of A3C, which train one network."""

import numpy as np
from job_runs import interrupt_job, run_job

import headstart as hs
from headstart.envs.tasks import Task
from headstart.execution import cache, hogwild
from headstart.execution.jobs import Job
from headstart.learners.on_policy.shared_agent import merge_parameters


def build_cartpole_job(worker_count, episode_count):
    env = hs.CartPole()
    learner = hs.A3C(workers=worker_count, scaling="none", learning_rate=0.003, n_steps=50)
    prior = hs.Prior(env.get_spaces().actions, hs.MacroSet(macros=((0, 1),)))
    return Job(Task("source", 0, {}, env), learner, prior, episode_count, (0,), keep_parameters=True)


def test_merge_parameters_sums_worker_updates():
    shared = np.zeros(2, np.float32)
    first, first_synced, second, second_synced = np.zeros((4, 2), np.float32)
    first += [1, 2]
    second += [10, 20]
    merge_parameters(first, first_synced, shared)
    merge_parameters(second, second_synced, shared)
    merge_parameters(first, first_synced, shared)
    assert first.tolist() == second.tolist() == shared.tolist() == [11, 22]


def test_single_worker_is_deterministic(tmp_path):
    job = build_cartpole_job(worker_count=1, episode_count=50)
    assert np.array_equal(run_job(job, tmp_path)["returns"], run_job(job, tmp_path)["returns"])


def test_workers_share_episodes_and_parameters_after_resuming(tmp_path, monkeypatch):
    """After resuming, the main process runs no episode, so its parameters come from the other worker."""
    job = build_cartpole_job(worker_count=2, episode_count=600)
    saved_returns = interrupt_job(job, tmp_path, monkeypatch, episode_count=11)["log"]["returns"].tolist()
    assert saved_returns
    monkeypatch.setattr(cache, "CHECKPOINT_SECONDS", 1000)
    monkeypatch.setattr(hogwild._SharedState, "claim_episode", lambda self, budget: None)
    result = run_job(job, tmp_path, "interrupted")
    assert result["returns"][: len(saved_returns)].tolist() == saved_returns
    assert np.array_equal(result["returns"], result["steps"])
    assert result["steps"].min() > 0

    trained_prior = hs.Prior(job.prior.actions, job.prior.skills, parameters=result["parameters"])
    evaluation_job = Job(job.task, job.learner, trained_prior, 10, (1,), learning=False)
    assert run_job(evaluation_job, tmp_path / "evaluation")["returns"].mean() > 50  # twice a random policy's
