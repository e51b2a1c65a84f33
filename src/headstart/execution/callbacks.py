"""Hooks that report the progress of a run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from headstart.base.budget import Budget
from headstart.execution.jobs import LifetimeResult
from headstart.jit.events import consume_compilation_flag

EXTRACTION_STAGE = "extract"


@dataclass(frozen=True, eq=False)
class ProgressReport:
    """The work that one lifetime has done since its previous report."""

    returns: np.ndarray
    """The returns of the episodes that have ended."""
    steps: np.ndarray
    """The lengths of those episodes."""
    step_count: int
    """The number of new steps, including those of unfinished episodes."""
    is_reused: bool = False
    """Whether the work was read from the cache or a checkpoint."""
    job_key: str = ""
    global_step: int = 0
    """The lifetime's steps so far, if it is a job's."""
    diagnostics: Mapping[str, float] = field(default_factory=dict)
    """The agent's latest training statistics."""
    includes_compilation: bool = field(default_factory=consume_compilation_flag)
    """Whether the reporting process has compiled code since its previous report."""

    @classmethod
    def from_episodes(cls, returns: np.ndarray, steps: np.ndarray, is_reused: bool = False) -> ProgressReport:
        """Return the report of whole episodes."""
        return cls(returns, steps, int(steps.sum()), is_reused)


class Callback:
    """The base class of progress bars and loggers. Its hooks run on the main thread, and do nothing."""

    def on_run_start(self, planned_budgets: Mapping[str, Budget]) -> None:
        """Handle the total budget of each stage, in order. That of `EXTRACTION_STAGE` is an estimate."""

    def on_stage_start(self, stage: str, budget: Budget | None) -> None:
        """Handle the start of `stage`. `budget` is the total of its lifetimes, or None if that is unknown."""

    def on_progress(self, stage: str, report: ProgressReport) -> None:
        """Handle the `report` of one lifetime of `stage`."""

    def on_stage_end(self, stage: str, results: Sequence[LifetimeResult]) -> None:
        """Handle the end of `stage`, whose lifetimes produced `results`."""
