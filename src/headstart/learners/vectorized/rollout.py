"""The rollout of an on-policy agent in several copies of a task, whose decisions end at different steps."""

from typing import Any

import numpy as np
import torch

from headstart.learners.vectorized.base import StepBatch
from headstart.learners.vectorized.device import upload_arrays
from headstart.learners.vectorized.records import accumulate_rewards, build_record_dtype
from headstart.learners.vectorized.storage import ObservationStore
from headstart.spaces import Spaces

_NO_ROW = -1


class Rollout:
    """The completed decisions in the order of their completion, and the current decision of each copy.

    The records are on the host. Each observation is in `store` once, with the recurrent state before it.
    """

    def __init__(
        self, size: int, spaces: Spaces, choice_count: int, env_count: int, state_size: int, device: str
    ) -> None:
        dtype = build_record_dtype(
            spaces,
            choice_count,
            slot=np.int64,
            next_slot=np.int64,  # equal to `slot` after termination, and until the next observation is stored
            copy=np.int64,
            index=np.int64,  # among the decisions of the copy
            starts_episode=bool,
            explorer_rate=np.float32,
            explorer_density=np.float32,
        )
        self.store = ObservationStore(
            size + 3 * env_count, spaces, 1, state_size, device, self._list_used_slots, "n_steps"
        )
        self.size = size
        self.records = np.zeros(size + env_count, dtype)
        self.record_count = 0
        self.decisions = np.zeros(env_count, dtype)
        self.decisions["copy"] = np.arange(env_count)
        self.open_rows = np.full(env_count, _NO_ROW)  # each copy's record that lacks its next observation

    def _list_used_slots(self) -> list[np.ndarray]:
        records = self.records[: self.record_count]
        return [records["slot"], records["next_slot"], self.decisions["slot"][self.decisions["index"] > 0]]

    def start_decisions(self, batch: StepBatch, copies: np.ndarray, rows: list[torch.Tensor]) -> None:
        """Store the observations and the recurrent states, `rows`, in which `copies` start a decision."""
        slots = self.store.add_rows(*rows)
        self._close_records(copies, slots)
        self.decisions["slot"][copies] = slots
        self.decisions["next_slot"][copies] = slots
        self.decisions["index"][copies] += 1
        self.decisions["starts_episode"][copies] = batch.time[copies] == 0
        self.decisions["action_mask"][copies] = batch.action_mask[copies]

    def add_step(self, batch: StepBatch, gamma: float, recurrent_states: torch.Tensor) -> None:
        """Accumulate a primitive step, and append the decisions that it completes."""
        copies = accumulate_rewards(self.decisions, batch, gamma).nonzero()[0]
        self.decisions["choices"] = batch.choice
        self.decisions["explorer_rate"] = batch.explorer_rate
        self.decisions["explorer_density"] = batch.explorer_density
        rows = np.arange(self.record_count, self.record_count + len(copies))
        self.decisions.take(copies, out=self.records[self.record_count :][: len(copies)], mode="clip")
        self.record_count += len(copies)
        self.open_rows[copies] = np.where(batch.terminated[copies], _NO_ROW, rows)
        # Otherwise the next observation is stored when the copy starts its next decision.
        needs_observation = (self.open_rows != _NO_ROW) & (batch.truncated | self.is_full)
        if needs_observation.any():
            self._store_next_observations(batch, needs_observation.nonzero()[0], recurrent_states)

    def _store_next_observations(self, batch: StepBatch, copies: np.ndarray, states: torch.Tensor) -> None:
        tensors = upload_arrays(
            {"features": batch.next_features[copies], "copies": copies}, self.store.device
        )
        state_rows = [states[tensors["copies"]]] if states.numel() else []
        self._close_records(copies, self.store.add_rows(tensors["features"], *state_rows))

    def _close_records(self, copies: np.ndarray, next_slots: np.ndarray) -> None:
        rows = self.open_rows[copies]
        is_open = rows != _NO_ROW
        self.records["next_slot"][rows[is_open]] = next_slots[is_open]
        self.open_rows[copies] = _NO_ROW

    @property
    def is_full(self) -> bool:
        return self.record_count >= self.size

    def pop_records(self) -> np.ndarray:
        """Remove the first `size` records, and return them by copy and then by time.

        Their observations stay in `store` until more are added. Any later records begin the next rollout.
        """
        records = self.records[: self.size]
        records = records[records["copy"].argsort(kind="stable")]
        self.record_count -= self.size
        self.records[: self.record_count] = self.records[self.size : self.size + self.record_count]
        return records

    def state_dict(self) -> dict[str, Any]:
        return {
            "records": np.frombuffer(self.records[: self.record_count].tobytes(), np.uint8),
            "decisions": np.frombuffer(self.decisions.tobytes(), np.uint8),
            "open_rows": self.open_rows.copy(),
            "store": self.store.state_dict(),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        records = np.frombuffer(state["records"], self.records.dtype)
        self.record_count = len(records)
        self.records[: len(records)] = records
        self.decisions[:] = np.frombuffer(state["decisions"], self.decisions.dtype)
        self.open_rows[:] = state["open_rows"]
        self.store.load_state_dict(state["store"])
