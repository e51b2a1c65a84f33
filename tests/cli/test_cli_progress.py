"""The estimate of a run's remaining time, and the lines that show it in a log."""

import numba
import numpy as np
import pytest

from headstart.api import execute_plan
from headstart.base.budget import Budget
from headstart.cli.progress import ProgressDisplay
from headstart.cli.time_estimate import TimeEstimator, format_duration
from headstart.config.resolve import resolve_config
from headstart.execution.callbacks import Callback, ProgressReport
from headstart.protocols.plan import Plan
from headstart.results.run_directory import RunDirectory


class FakeClock:
    seconds = 1000.0

    def __call__(self):
        return self.seconds


def report_episodes(callback, stage, report_count, seconds=1.0, is_reused=False):
    """Report one episode of 100 steps every `seconds`."""
    for _ in range(report_count):
        callback.get_time.seconds += seconds
        callback.on_progress(stage, ProgressReport.from_episodes(np.zeros(1), np.array([100]), is_reused))


def test_estimate_covers_all_stages_and_omits_startup():
    estimator = TimeEstimator(FakeClock())
    estimator.on_run_start({"extract": Budget(episodes=20), "evaluate": Budget(steps=5000)})
    estimator.on_stage_start("source", Budget(episodes=20))
    report_episodes(estimator, "source", 1, seconds=26)
    assert estimator.estimate_time() is None
    report_episodes(estimator, "source", 4)
    estimate = estimator.estimate_time()
    assert (estimate.remaining_seconds, estimate.is_partial) == (15 + 50, True)
    assert estimate.fraction == 30 / 95

    estimator.on_stage_end("source", [])
    estimator.on_stage_start("evaluate", Budget(steps=5000))
    report_episodes(estimator, "evaluate", 30, seconds=0, is_reused=True)
    report_episodes(estimator, "evaluate", 10, seconds=3)
    estimate = estimator.estimate_time()
    assert (estimate.remaining_seconds, estimate.is_partial) == (10 * 3, False)


@pytest.mark.skipif(numba.config.DISABLE_JIT, reason="nothing is compiled")
def test_estimate_omits_compilation_within_stage():
    estimator = TimeEstimator(FakeClock())
    estimator.on_stage_start("source", Budget(steps=1000))
    report_episodes(estimator, "source", 4)
    numba.njit(lambda: 0)()
    report_episodes(estimator, "source", 1, seconds=60)
    assert estimator.estimate_time().remaining_seconds == 5


def test_log_has_early_estimate_and_periodic_lines(capsys):
    with ProgressDisplay("job", FakeClock()) as display:
        display.on_run_start({"evaluate arm": Budget(steps=30_000), "evaluate none": Budget(steps=30_000)})
        display.on_stage_start("evaluate arm", Budget(steps=30_000))
        report_episodes(display, "evaluate arm", 70)
    assert capsys.readouterr().err.splitlines() == [
        "job: At the current rate, this run takes about 10 min.",
        "job: 6%, about 9 min left (evaluate arm)",
        "job: 10%, about 9 min left (evaluate arm)",
    ]


@pytest.mark.parametrize(("seconds", "expected"), [(42.4, "42 s"), (3590, "1 h 00 min"), (700, "12 min")])
def test_format_duration_selects_unit(seconds, expected):
    assert format_duration(seconds) == expected


class StepCounter(Callback):
    def on_run_start(self, planned_budgets):
        self.planned_step_count = sum(budget.steps for budget in planned_budgets.values())
        self.step_count = 0

    def on_progress(self, stage, report):
        self.step_count += report.step_count * (not report.is_reused)


def test_planned_steps_equal_reported_steps(tmp_path):
    settings = {"env": "four_rooms", "budget": "smoke", "eval.steps": 333, "report.figures": False}
    counter = StepCounter()
    plan = Plan(resolve_config(settings | {"method": "ez_greedy", "tune": True, "env.max_steps": 50}))
    execute_plan(plan, RunDirectory(tmp_path), [counter])
    assert counter.step_count == counter.planned_step_count == 2 * (2 * 2 + 2) * 333
