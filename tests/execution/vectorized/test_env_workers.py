import dataclasses

import numpy as np
import pytest
from job_runs import interrupt_job, run_job
from vector_agents import Countdown, create_job

import headstart as hs
from headstart.base.budget import Budget
from headstart.envs.vector import CopyConfig, EnvGroup
from headstart.execution.vectorized import backend
from headstart.execution.vectorized.env_workers import count_env_workers


def use_two_workers(monkeypatch):
    monkeypatch.setattr(backend, "count_env_workers", lambda *_: 2)


def test_workers_give_the_same_result_and_resume(tmp_path, monkeypatch):
    job = create_job(Countdown(noise="global"), Budget(steps=101), keep_parameters=True)
    expected_tree = run_job(job, tmp_path)
    use_two_workers(monkeypatch)
    monkeypatch.setattr(backend, "_PROGRESS_SECONDS", 0)
    interrupt_job(job, tmp_path, monkeypatch, 8)
    global_steps = []
    tree = run_job(job, tmp_path, "interrupted", lambda *report: global_steps.append(report[2]))
    assert global_steps[0] > 4
    np.testing.assert_equal(tree, expected_tree)


def test_spare_simulators_do_not_change_episodes():
    config = CopyConfig(Countdown(), 0)
    plain, with_spares = (
        EnvGroup(config, np.zeros(3, config.build_row_dtype()), 0, flag) for flag in (False, True)
    )
    for step_index in range(100):
        for group in (plain, with_spares):
            group.rows["is_active"] = True
            group.take_step()
        if step_index % 3 == 0 and with_spares.stale_spare_indices:
            with_spares.reset_spare()
        assert plain.rows.tobytes() == with_spares.rows.tobytes()
    assert with_spares.stale_spare_indices


def test_atari_spares_and_replays_match_one_simulator():
    pytest.importorskip("ale_py")
    config = CopyConfig(hs.Breakout(max_steps=30, random_walk=5), 0)
    plain, restored = (
        EnvGroup(config, np.zeros(1, config.build_row_dtype()), 0, flag) for flag in (False, True)
    )
    for step_index in range(120):
        groups = [plain] if step_index < 45 else [plain, restored]
        if step_index == 45:
            restored.set_states(plain.get_states())
        for group in groups:
            group.rows[["is_active", "action"]] = (True, step_index % 3)
            group.take_step()
            if group.stale_spare_indices:
                group.reset_spare()
        assert np.array_equal(plain.rows["next"], groups[-1].rows["next"])
    assert np.array_equal(plain.rows["initial"], restored.rows["initial"])


def test_worker_error_reaches_the_caller(tmp_path, monkeypatch):
    use_two_workers(monkeypatch)
    with pytest.raises(hs.InputError, match="the simulator failed"):
        run_job(create_job(Countdown(failure_time=5), 20), tmp_path)


def test_count_env_workers_divides_only_long_lifetimes_of_slow_simulators():
    pytest.importorskip("ale_py")
    slow_config = CopyConfig(hs.Breakout(), 0)
    assert count_env_workers(slow_config, 64, 16, Budget(steps=10**6)) == 16
    assert count_env_workers(slow_config, 64, 16, Budget(steps=1000)) == 1
    assert count_env_workers(CopyConfig(Countdown(), 0), 4, 16, Budget(steps=10**9)) == 1


def test_job_key_ignores_core_count():
    job = create_job(Countdown(), 5)
    assert dataclasses.replace(job, core_count=8).key == job.key
