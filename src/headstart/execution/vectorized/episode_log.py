"""The log and the recorded transitions of a lifetime whose episodes overlap in time.

Episodes are listed in the order in which they start. The order in which they end would put short ones first.
"""

from types import SimpleNamespace
from typing import Any

import numpy as np

from headstart.buffers.recorder import Transitions, create_recorder
from headstart.envs.gymnasium.info_metrics import build_info_columns, list_recorded_keys
from headstart.execution.jobs import Job
from headstart.learners.vectorized.base import StepBatch
from headstart.spaces import Spaces

_INITIAL_CAPACITY = 1024  # episodes, under a step budget
_RECORDER_CAPACITY = 64  # steps of each copy


class OverlappingEpisodeLog:
    """A row for each episode that has started."""

    def __init__(self, job: Job) -> None:
        self._job = job
        info_shape = (len(list_recorded_keys(job.info_keys or ())),)
        columns = [("returns", float), ("steps", int), ("decisions", int), ("complete", bool)]
        dtype = np.dtype([*columns, ("env_index", int), ("info", float, info_shape)])
        self.rows = np.zeros(job.budget.episodes or _INITIAL_CAPACITY, dtype)
        self.started_count = 0
        self.ended_count = 0
        self.solving_return: float | None = None
        """The return of the episode that met the job's criterion for stopping early, if one has."""

    def start_episode(self) -> int:
        """Add a row, and return its index."""
        if self.started_count == len(self.rows):
            self.rows = np.concatenate([self.rows, np.zeros_like(self.rows)])
        self.started_count += 1
        return self.started_count - 1

    def end_episode(self, episode: int) -> None:
        """Count `episode`, whose row is written, and test whether it solves the task."""
        self.ended_count += 1
        window = self._job.solved_episode_count
        if not window or self.solving_return is not None:
            return
        neighbors = self.rows[max(episode - window + 1, 0) : episode + window]
        is_success = neighbors["complete"] & (neighbors["returns"] >= self._job.solved_threshold)
        if np.convolve(is_success, np.ones(window)).max() == window:
            self.solving_return = float(self.rows["returns"][episode])

    def get_columns(self) -> dict[str, Any]:
        """Return the log's entries of a `LifetimeResult`, padded as by `Job.get_episode_log`."""
        rows = self.rows[: self._job.budget.episodes or self.started_count]
        columns: dict[str, Any] = {name: rows[name].copy() for name in rows.dtype.names or ()}
        info = build_info_columns(self._job.info_keys or (), columns.pop("info"), rows["complete"])
        if self.solving_return is not None:
            columns["returns"][self.started_count :] = self.solving_return
            columns["complete"][self.started_count :] = True
        return columns | {"info": info} if info else columns

    def state_dict(self) -> dict[str, Any]:
        return {
            "rows": self.rows.view(np.uint8),
            "counts": [self.started_count, self.ended_count],
            "solving_return": self.solving_return,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.rows = state["rows"].copy().view(self.rows.dtype)
        self.started_count, self.ended_count = state["counts"]
        self.solving_return = state["solving_return"]


class EpisodeRecorder:
    """Records the first `max_row_count` steps of the episodes, each of which has consecutive rows."""

    def __init__(self, batch: StepBatch, spaces: Spaces, max_row_count: int) -> None:
        self._batch = batch
        self._max_row_count = max_row_count
        action_masks = batch.action_mask[:, : spaces.actions.primitive_count * spaces.has_action_mask]
        self._recorders = [
            create_recorder(
                batch.get_step(0), _RECORDER_CAPACITY, spaces, SimpleNamespace(previous_action_mask=mask)
            )
            for mask in action_masks
        ]
        self._chunks: list[list[Transitions]] = []  # [episode][chunk]
        self._complete_row_count = 0  # in the episodes that have ended

    def record_steps(self, scored_rewards: np.ndarray) -> None:
        """Record the step of each active copy. Episodes that start once enough have ended are skipped."""
        for index in self._batch.is_active.nonzero()[0].tolist():
            step = self._batch.get_step(index)
            step.reward = scored_rewards.item(index)
            if step.time == 1 and self._complete_row_count < self._max_row_count:
                self._chunks.append([])
            if step.episode >= len(self._chunks) or step.time > self._max_row_count:
                continue
            self._recorders[index].record_step(step)
            if step.ends_episode or step.time == self._max_row_count:
                self._complete_row_count += step.time
                self._flush_recorder(index)
            elif self._recorders[index].is_full:
                self._flush_recorder(index)

    def _flush_recorder(self, index: int) -> None:
        if self._recorders[index].buffer.added_count:
            self._chunks[self._batch.episode[index]].append(self._recorders[index].flush_transitions())

    def _flush_recorders(self) -> None:
        for index in range(len(self._recorders)):
            self._flush_recorder(index)

    def get_transitions(self, complete: np.ndarray) -> Transitions:
        """Return the rows, with those of the episodes that are not `complete` last."""
        self._flush_recorders()
        order = np.argsort(~complete[: len(self._chunks)], kind="stable")
        chunks = [chunk for episode in order for chunk in self._chunks[episode]]
        return Transitions.concatenate(chunks or [self._recorders[0].flush_transitions()])[
            : self._max_row_count
        ]

    def state_dict(self) -> dict[str, Any]:
        self._flush_recorders()
        chunks = [chunk for episode_chunks in self._chunks for chunk in episode_chunks]
        return {
            "rows": vars(Transitions.concatenate(chunks)) if chunks else None,
            "lengths": np.array([sum(map(len, episode_chunks)) for episode_chunks in self._chunks], int),
            "complete_row_count": self._complete_row_count,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        ends = state["lengths"].cumsum()
        slices = map(slice, ends - state["lengths"], ends, strict=True)
        self._chunks = [[Transitions(**state["rows"])[rows]] for rows in slices]
        self._complete_row_count = state["complete_row_count"]
