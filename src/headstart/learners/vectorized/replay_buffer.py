"""The replay buffer of an off-policy agent in several copies of a task."""

from typing import Any

import numpy as np

from headstart.learners.vectorized.base import StepBatch
from headstart.learners.vectorized.device import Tensors, upload_arrays
from headstart.learners.vectorized.records import build_record_dtype
from headstart.learners.vectorized.storage import ObservationStore
from headstart.spaces import Spaces

_SLOT_FIELDS = ("slots", "next_slots")


class VectorReplayBuffer:
    """A ring buffer of transitions, whose records are on the host and whose frames are on the device.

    A record has the slots of the frames of both observations. An observation that is no stack of frames
    counts as one frame. A frame is stored once for all stacks and transitions of an episode that contain it.
    """

    def __init__(self, capacity: int, spaces: Spaces, choice_count: int, env_count: int, device: str) -> None:
        self.frame_count = spaces.frame_count or 1
        dtype = build_record_dtype(
            spaces,
            choice_count,
            slots=(np.int64, (self.frame_count,)),
            next_slots=(np.int64, (self.frame_count,)),
            next_action_mask=(bool, (choice_count,)),
            loss_weights=np.float32,
            continuation_probabilities=np.float32,
        )
        slot_count = capacity + 4 * env_count * self.frame_count
        self.store = ObservationStore(
            slot_count, spaces, self.frame_count, 0, device, self._list_used_slots, "buffer_size"
        )
        self.device = device
        self.records = np.zeros(capacity, dtype)
        self.added_count = 0
        self.steps = np.zeros(env_count, dtype)  # the latest primitive transition of each copy
        self.steps["loss_weights"] = 1
        self.decisions = self.steps.copy()  # the transition of each copy's current choice

    def __len__(self) -> int:
        return min(self.added_count, len(self.records))

    def _list_used_slots(self) -> list[np.ndarray]:
        tables = (self.records[: len(self)], self.steps, self.decisions)
        return [table[name] for table in tables for name in _SLOT_FIELDS]

    def store_observations(self, batch: StepBatch) -> None:
        """Store the new frames of the active copies, and set the slots and the masks of `steps`."""
        steps = self.steps
        shape = (batch.env_count, self.frame_count, -1)
        frames = batch.features.reshape(shape)
        next_frames = batch.next_features.reshape(shape)
        starts_episode = batch.is_active & (batch.time == 1)
        is_new = np.ones((batch.env_count, self.frame_count), bool)
        if self.frame_count > 1:
            is_new[:, :-1] = (next_frames[:, :-1] != frames[:, 1:]).any(axis=2)
        is_new &= batch.is_active[:, None]
        new_frames = next_frames[is_new]
        next_frame_count = len(new_frames)
        if starts_episode.any():
            new_frames = np.vstack([new_frames, *frames[starts_episode]])
        slots = self.store.add_rows(upload_arrays({"frames": new_frames}, self.device)["frames"])
        steps["slots"] = steps["next_slots"]
        steps["slots"][starts_episode] = slots[next_frame_count:].reshape(-1, self.frame_count)
        steps["next_slots"][:, :-1] = steps["slots"][:, 1:]
        steps["next_slots"][is_new] = slots[:next_frame_count]

        choice_count = steps["action_mask"].shape[1]
        starts_choice = batch.elapsed[:, None] == 1
        steps["action_mask"] = np.where(
            starts_choice, batch.action_mask[:, :choice_count], steps["next_action_mask"]
        )
        steps["next_action_mask"] = batch.next_action_mask[:, :choice_count]

    def add_records(self, records: np.ndarray) -> None:
        """Append `records`, which overwrite the oldest ones."""
        self.records[(self.added_count + np.arange(len(records))) % len(self.records)] = records
        self.added_count += len(records)

    def load_batch(self, rows: np.ndarray, **arrays: np.ndarray) -> Tensors:
        """Return the transitions in `rows` and `arrays` on the device, with their observations."""
        records = self.records.take(rows)
        batch = upload_arrays({name: records[name] for name in records.dtype.names} | arrays, self.device)
        for slot_name, name in zip(_SLOT_FIELDS, ("features", "next_features"), strict=True):
            (frames,) = self.store.get_rows(batch.pop(slot_name).view(-1))
            batch[name] = frames.view(len(rows), -1)
        return batch

    def _get_tables(self) -> dict[str, np.ndarray]:
        return {"records": self.records[: len(self)], "steps": self.steps, "decisions": self.decisions}

    def state_dict(self) -> dict[str, Any]:
        tables = {
            name: np.frombuffer(table.tobytes(), np.uint8) for name, table in self._get_tables().items()
        }
        return tables | {"added_count": self.added_count, "store": self.store.state_dict()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.added_count = state["added_count"]
        for name, table in self._get_tables().items():
            table[:] = np.frombuffer(state[name], table.dtype)
        self.store.load_state_dict(state["store"])
