"""The outer loop of iterative meta-training, with progress reports, cost accounting and checkpoints."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from headstart.base.budget import Budget
from headstart.execution.callbacks import ProgressReport
from headstart.execution.checkpoint import (
    GlobalGenerators,
    NotSerializableError,
    capture_state,
    restore_state,
)
from headstart.execution.ledger import Cost
from headstart.methods.source import Source

type EpisodeLog = tuple[np.ndarray, np.ndarray]
"""The return and the step count of each episode in a lifetime."""


@dataclass
class _Counters:
    iteration_count: int = 0
    step_count: int = 0
    lifetime_count: int = 0


def run_iterations(
    source: Source,
    stage: str,
    state: object,
    run_iteration: Callable[[int], list[EpisodeLog]],
    total_budget: Budget,
    iteration_count: int | None,
) -> None:
    """Call `run_iteration` with consecutive indices, resuming from `source.checkpoint` if it has a state.

    Args:
        state: A dataclass or a tuple of everything that `run_iteration` modifies.
        run_iteration: Runs one iteration, and returns the log of each lifetime that it ran.
        total_budget: The episodes or steps of all the iterations together.
        iteration_count: The number of iterations. If it is None, the loop ends with the first iteration
            after which `total_budget`, which must then be in steps, is reached.
    """
    counters = _Counters()
    checkpointed = (counters, state, GlobalGenerators())
    if saved_state := source.checkpoint.load():
        restore_state(checkpointed, saved_state)

    def get_remaining_size() -> int:
        if iteration_count is None:
            return max(total_budget.size - counters.step_count, 0)
        return total_budget.size - total_budget.size * counters.iteration_count // iteration_count

    with source.runner.track_stage(stage, total_budget.with_size(get_remaining_size())):
        while get_remaining_size() > 0:
            for returns, steps in run_iteration(counters.iteration_count):
                counters.step_count += int(steps.sum())
                counters.lifetime_count += 1
                source.runner.report_progress(stage, ProgressReport.from_episodes(returns, steps))
            counters.iteration_count += 1
            if source.checkpoint.is_due:
                # If a user-defined agent cannot be saved, an interrupted training restarts from iteration 0.
                with contextlib.suppress(NotSerializableError):
                    source.checkpoint.save(capture_state(checkpointed))
    cost = Cost(stage, counters.step_count, counters.lifetime_count)
    source.ledger.record_cost(f"{stage}/{source.checkpoint.key}", cost)
