"""Estimating the completed fraction of a run and its remaining time. No result depends on either."""

import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import override

from headstart.base.budget import Budget
from headstart.execution.callbacks import EXTRACTION_STAGE, Callback, ProgressReport
from headstart.execution.jobs import LifetimeResult

_MIN_MEASURED_SECONDS = 2.0  # before a rate is used


@dataclass
class _Totals:
    """The work of one stage, or of all of them."""

    episode_count: int = 0
    episode_step_count: int = 0  # in those episodes
    timed_step_count: int = 0
    seconds: float = 0.0  # that the timed steps took


@dataclass(frozen=True)
class TimeEstimate:
    fraction: float
    """The fraction of the run's time that has passed."""
    remaining_seconds: float
    is_partial: bool
    """Whether the method may do work beyond its source budget, which the estimate cannot include."""


class TimeEstimator(Callback):
    """Divides the remaining steps of all stages by the measured steps per second.

    Episodes count at their mean length so far. Compilation is not timed, nor is a stage's first report,
    which includes the start of workers.
    """

    def __init__(self, get_time: Callable[[], float] = time.monotonic) -> None:
        self.get_time = get_time
        self.start_time = get_time()
        self._report_time = self.start_time
        self._planned_budgets: dict[str, Budget] = {}  # of the work that has not started
        self._running_budgets: dict[str, Budget] = {}  # of the rest of each running stage
        self._stage_totals = defaultdict[str, _Totals](_Totals)
        self._run_totals = _Totals()
        self._computing_stages: set[str] = set()  # those that have reported new work

    @override
    def on_run_start(self, planned_budgets: Mapping[str, Budget]) -> None:
        self._planned_budgets = dict(planned_budgets)

    @override
    def on_stage_start(self, stage: str, budget: Budget | None) -> None:
        self._report_time = self.get_time()
        if budget is None:
            return
        self._running_budgets[stage] = budget
        planned_stage = stage if stage in self._planned_budgets else EXTRACTION_STAGE
        if planned_budget := self._planned_budgets.get(planned_stage):
            stages = list(self._planned_budgets)
            for earlier_stage in stages[: stages.index(planned_stage)]:
                del self._planned_budgets[earlier_stage]
            size = planned_budget.size - budget.size if planned_budget.unit == budget.unit else 0
            self._planned_budgets[planned_stage] = planned_budget.with_size(max(size, 0))

    @override
    def on_progress(self, stage: str, report: ProgressReport) -> None:
        if budget := self._running_budgets.get(stage):
            increment = len(report.returns) if budget.steps is None else report.step_count
            self._running_budgets[stage] = budget.with_size(max(budget.size - increment, 0))
        seconds = self.get_time() - self._report_time
        self._report_time += seconds
        is_timed = stage in self._computing_stages and not (report.is_reused or report.includes_compilation)
        if not report.is_reused:
            self._computing_stages.add(stage)
        for totals in (self._stage_totals[stage], self._run_totals):
            totals.episode_count += len(report.steps)
            totals.episode_step_count += int(report.steps.sum())
            if is_timed:
                totals.timed_step_count += report.step_count
                totals.seconds += seconds

    @override
    def on_stage_end(self, stage: str, results: Sequence[LifetimeResult]) -> None:
        self._running_budgets.pop(stage, None)

    def estimate_time(self) -> TimeEstimate | None:
        """Return the estimate, or None until a rate and any episode length that it needs are known."""
        remaining_seconds = 0.0
        for stage, budget in (*self._running_budgets.items(), *self._planned_budgets.items()):
            candidates = (self._stage_totals[stage], self._run_totals)
            timed = next((each for each in candidates if each.seconds >= _MIN_MEASURED_SECONDS), None)
            counted = next((each for each in candidates if each.episode_count), None)
            if not (timed and timed.timed_step_count) or (budget.steps is None and not counted):
                return None
            step_count: float = budget.size
            if budget.steps is None and counted:
                step_count *= counted.episode_step_count / counted.episode_count
            remaining_seconds += step_count * timed.seconds / timed.timed_step_count
        elapsed_seconds = self.get_time() - self.start_time
        fraction = elapsed_seconds / (elapsed_seconds + remaining_seconds or 1)
        return TimeEstimate(fraction, remaining_seconds, EXTRACTION_STAGE in self._planned_budgets)


def format_duration(seconds: float) -> str:
    """Return `seconds` in a unit that suits it, such as `40 s`, `12 min` or `3 h 05 min`."""
    if seconds < 100:
        return f"{seconds:.0f} s"
    hours, minutes = divmod(round(seconds / 60), 60)
    return f"{hours} h {minutes:02} min" if hours else f"{minutes} min"
