"""The progress display of a run."""

import time
from collections.abc import Callable, Sequence
from typing import Self, override

from rich import progress

from headstart.base.budget import Budget
from headstart.cli import console
from headstart.cli.time_estimate import TimeEstimate, TimeEstimator, format_duration
from headstart.execution.callbacks import ProgressReport
from headstart.execution.jobs import LifetimeResult

_MIN_ANNOUNCED_SECONDS = 10.0  # of remaining time, for the first line
_MIN_LINE_INTERVAL_SECONDS = 10.0
_MAX_LINE_INTERVAL_SECONDS = 60.0
_LINE_INTERVAL_FRACTION = 0.05  # of the run's duration


class ProgressDisplay(TimeEstimator):
    """Shows a bar for the run and for each stage on a terminal, and prints periodic lines elsewhere.

    With a `label`, it prints only the periodic lines, after that prefix, so that jobs can share one output.
    """

    def __init__(self, label: str = "", get_time: Callable[[], float] = time.monotonic) -> None:
        super().__init__(get_time)
        self._prefix = label and f"{label}: "
        self._bars = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            progress.TimeElapsedColumn(),
            progress.TextColumn("{task.fields[suffix]}", markup=False),
            console=console.stderr,
            disable=bool(label) or not console.stderr.is_terminal,
        )
        self._run_bar_id: progress.TaskID | None = None
        self._bar_ids: dict[str, progress.TaskID] = {}  # by stage
        self._has_step_budget: dict[str, bool] = {}  # by stage
        self._line_time: float | None = None  # when the latest estimate was printed

    def __enter__(self) -> Self:
        self._bars.start()
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        if self._run_bar_id is not None and error_type is None:
            self._bars.update(self._run_bar_id, total=1, completed=1, suffix="")
        if not self._bars.disable:
            self._bars.stop()

    @override
    def on_stage_start(self, stage: str, budget: Budget | None) -> None:
        super().on_stage_start(stage, budget)
        if self._run_bar_id is None:
            self._run_bar_id = self._bars.add_task("run", total=None, suffix="")
        if stage not in self._bar_ids:
            self._bar_ids[stage] = self._bars.add_task(f"  {stage}", total=None, suffix="")
            if self._bars.disable and not self._prefix:
                console.stderr.print(stage + (f": {budget}" if budget and budget.size else ""))
        self._has_step_budget[stage] = budget is not None and budget.steps is not None
        self._bars.reset(self._bar_ids[stage], total=budget.size if budget else None)

    @override
    def on_progress(self, stage: str, report: ProgressReport) -> None:
        super().on_progress(stage, report)
        increment = report.step_count if self._has_step_budget[stage] else len(report.returns)
        self._bars.advance(self._bar_ids[stage], increment)
        if self._run_bar_id is not None and (estimate := self.estimate_time()):
            suffix = f"about {format_duration(estimate.remaining_seconds)} left"
            self._bars.update(
                self._run_bar_id, total=1, completed=min(estimate.fraction, 0.99), suffix=suffix
            )
            self._print_line_if_due(stage, estimate, suffix)

    @override
    def on_stage_end(self, stage: str, results: Sequence[LifetimeResult]) -> None:
        super().on_stage_end(stage, results)
        self._bars.update(self._bar_ids[stage], total=1, completed=1)

    def _print_line_if_due(self, stage: str, estimate: TimeEstimate, remaining_text: str) -> None:
        now = self.get_time()
        total_seconds = now - self.start_time + estimate.remaining_seconds
        interval = _LINE_INTERVAL_FRACTION * total_seconds
        interval = min(max(interval, _MIN_LINE_INTERVAL_SECONDS), _MAX_LINE_INTERVAL_SECONDS)
        caveat = ", plus any further work of the method" if estimate.is_partial else ""
        if self._line_time is None and estimate.remaining_seconds >= _MIN_ANNOUNCED_SECONDS:
            line = f"At the current rate, this run takes about {format_duration(total_seconds)}{caveat}."
        elif self._bars.disable and now - (self._line_time or self.start_time) >= interval:
            line = f"{min(estimate.fraction, 0.99):.0%}, {remaining_text}{caveat} ({stage})"
        else:
            return
        self._line_time = now
        console.stderr.print(self._prefix + line)
