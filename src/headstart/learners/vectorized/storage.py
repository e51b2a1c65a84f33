"""The storage of observations on the learner's device."""

import gc
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch

from headstart.base.errors import InputError
from headstart.buffers.transitions import MAX_BYTES
from headstart.learners.vectorized.device import upload_arrays
from headstart.networks.flat_module import to_array
from headstart.spaces import Spaces

_SPARE_FRACTION = 1 / 16  # of the slots, so that searches for free ones are rare
_LARGE_BYTE_COUNT = 2**28
_RECORD_BYTE_COUNT = 64  # about the size of the host's record of a decision


class SlotStore:
    """Tensors on a device, whose rows are slots. The owner refers to stored rows by their slot indices.

    When no slot is free, those that `list_used_slots` does not return are reclaimed, and the tensors grow if
    that is not enough. So the owner must record the result of `add_rows` before it calls that again.
    """

    def __init__(
        self,
        capacity: int,
        example_rows: Sequence[np.ndarray],
        device: str,
        list_used_slots: Callable[[], list[np.ndarray]],
    ) -> None:
        capacity += int(2 * _SPARE_FRACTION * capacity)
        self.tensors = [
            torch.empty((capacity, row.size), dtype=torch.tensor(row).dtype, device=device)
            for row in example_rows
        ]
        self.device = device
        self.list_used_slots = list_used_slots
        self.free_slots = np.arange(capacity)

    def add_rows(self, *rows: torch.Tensor) -> np.ndarray:
        """Store `rows`, which has a batch for each tensor, and return their slots."""
        row_count = rows[0].shape[0]
        if row_count > len(self.free_slots):
            self._reclaim_slots(row_count)
        slots = self.free_slots[:row_count]
        self.free_slots = self.free_slots[row_count:]
        index: Any = slice(slots[0], slots[-1] + 1)
        if slots[-1] - slots[0] >= row_count:
            index = upload_arrays({"slots": slots}, self.device)["slots"]
        for tensor, batch in zip(self.tensors, rows, strict=True):
            tensor[index] = batch
        return slots

    def _reclaim_slots(self, required_count: int) -> None:
        capacity = len(self.tensors[0])
        is_free = np.ones(capacity, bool)
        for slots in self.list_used_slots():
            is_free[slots] = False
        self.free_slots = np.flatnonzero(is_free)
        if len(self.free_slots) < required_count + _SPARE_FRACTION * capacity:
            self._grow_tensors(capacity + required_count + capacity // 2)
            self.free_slots = np.append(self.free_slots, np.arange(capacity, len(self.tensors[0])))

    def _grow_tensors(self, capacity: int) -> None:
        for index, tensor in enumerate(self.tensors):
            self.tensors[index] = tensor.new_empty((capacity, tensor.shape[1]))
            self.tensors[index][: len(tensor)] = tensor

    def state_dict(self) -> dict[str, Any]:
        slots = np.unique(np.concatenate([slots.ravel() for slots in self.list_used_slots()]))
        index = torch.from_numpy(slots).to(self.device)
        return {"slots": slots, "rows": [to_array(tensor[index]) for tensor in self.tensors]}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        required_capacity = int(state["slots"].max(initial=0)) + 1
        if required_capacity > len(self.tensors[0]):
            self._grow_tensors(required_capacity)
        index = torch.tensor(state["slots"], device=self.device)
        for tensor, rows in zip(self.tensors, state["rows"], strict=True):
            tensor[index] = torch.tensor(rows, device=self.device)
        self.free_slots = np.setdiff1d(np.arange(len(self.tensors[0])), state["slots"])


class ObservationStore(SlotStore):
    """A `SlotStore` whose first rows are frames, or whole observations if `frame_count` is 1.

    A uint8 image in a Dict or a Tuple arrives as float32 with the other features, and is stored as bytes.
    """

    def __init__(
        self,
        capacity: int,
        spaces: Spaces,
        frame_count: int,
        state_size: int,
        device: str,
        list_used_slots: Callable[[], list[np.ndarray]],
        setting: str,
    ) -> None:
        """Each slot has a recurrent state unless `state_size` is 0. An error for the size names `setting`."""
        frame = spaces.low.reshape(frame_count, -1)[0]
        example_rows = [frame]
        image = spaces.image
        self.image_span = None
        if image and image.has_bytes and frame.dtype != np.uint8:
            self.image_span = slice(image.offset, image.offset + math.prod(image.shape))
            example_rows = [np.zeros(image.shape, np.uint8), np.delete(frame, self.image_span)]
        if state_size:
            example_rows.append(np.zeros(state_size, np.float32))
        byte_count = capacity * (_RECORD_BYTE_COUNT + sum(row.nbytes for row in example_rows))
        if byte_count > MAX_BYTES:
            raise InputError(
                f"learner.{setting} would make a buffer of {byte_count >> 30} GiB on this task, "
                f"over the limit of {MAX_BYTES >> 30}. Lower it."
            )
        if byte_count > _LARGE_BYTE_COUNT:
            gc.collect()  # agents have reference cycles, so an earlier lifetime's store may still exist
        super().__init__(capacity, example_rows, device, list_used_slots)

    def add_rows(self, *rows: torch.Tensor) -> np.ndarray:
        if span := self.image_span:
            features, *states = rows
            vectors = torch.hstack([features[:, : span.start], features[:, span.stop :]])
            rows = (features[:, span].byte(), vectors, *states)
        return super().add_rows(*rows)

    def get_rows(self, slots: torch.Tensor) -> list[torch.Tensor]:
        """Return what `add_rows` stored in `slots`."""
        rows = [tensor.index_select(0, slots) for tensor in self.tensors]
        if span := self.image_span:
            pixels, vectors, *states = rows
            parts = [vectors[:, : span.start], pixels.to(vectors.dtype), vectors[:, span.start :]]
            rows = [torch.hstack(parts), *states]
        return rows
