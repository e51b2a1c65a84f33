"""The runner's choice between threads and worker processes."""

from unittest import mock

import pytest

import headstart as hs
from headstart.envs.tasks import Task
from headstart.execution import runner
from headstart.execution.cache import ResultCache


@pytest.mark.parametrize(
    ("worker_count", "step_count", "starts_processes"),
    [(None, 2500, False), (None, 2501, True), (2, 10, True)],
)
def test_short_uncompiled_stage_starts_no_process(
    worker_count, step_count, starts_processes, tmp_path, monkeypatch
):
    process_pool = mock.Mock(side_effect=runner.ThreadPool)
    monkeypatch.setattr(runner, "ProcessPool", process_pool)
    monkeypatch.setattr(runner, "count_available_cores", lambda: 2)
    task = Task("source", 0, {}, hs.Gymnasium(id="FrozenLake-v1"))
    prior = hs.Prior(task.env.get_spaces().actions)
    jobs = [hs.Job(task, hs.QLearning(), prior, hs.Budget(steps=step_count), (seed,)) for seed in range(2)]
    with runner.Runner(ResultCache(tmp_path), worker_count) as job_runner:
        results = job_runner.run_jobs("test", jobs)
    assert [result.steps.sum() for result in results] == [step_count] * 2
    assert process_pool.called == starts_processes
