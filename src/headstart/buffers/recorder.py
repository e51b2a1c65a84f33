"""Recordings of a lifetime's primitive steps, for demonstrations and models."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any, Self

import numpy as np

from headstart.base.frame_store import create_frame_table, write_frames
from headstart.buffers.info_columns import InfoColumns, concatenate_columns, to_single_row
from headstart.buffers.transitions import TransitionBuffer
from headstart.jit import part
from headstart.spaces import Spaces
from headstart.step import Step, copy_into

# The columns of `TrajectoryRecorder.scalars`, in order.
_SCALAR_DTYPES: dict[str, type] = {
    "state": int,
    "action": int,
    "next_state": int,
    "probability": float,
    "explored": bool,
    "terminated": bool,
    "truncated": bool,
    "completed": bool,
}


@dataclass(frozen=True, eq=False)
class Transitions:
    """Arrays with one row per primitive step, in time order. Each column is a field of `Step`.

    `len` gives the number of rows, and a slice, a mask or an index array selects rows.
    """

    state: np.ndarray
    """The index of the state before the step, or 0 if the state space is not discrete."""
    features: np.ndarray
    """The features before the step, of shape [row, feature]. Images are `bytes` of shape [row, frame]."""
    choice: np.ndarray
    """The index of the primitive or the skill that was being executed."""
    explored: np.ndarray
    """Whether the exploration policy, and not the agent, made the choice."""
    probability: np.ndarray
    """The probability of the choice under the policy that made it, or 1 if that policy reported none."""
    action: np.ndarray
    """The index of the discrete primitive action."""
    control: np.ndarray
    """The continuous action, of shape [row, action_dim]. It has no columns if actions are discrete."""
    reward: np.ndarray
    """The scored reward."""
    next_state: np.ndarray
    """The index of the state after the step, or 0 if the state space is not discrete."""
    next_features: np.ndarray
    """The features after the step, in the same format as `features`."""
    terminated: np.ndarray
    """Whether the next state is terminal."""
    truncated: np.ndarray
    """Whether a time limit ended the episode."""
    completed: np.ndarray
    """Whether the choice reached its own termination condition in this step."""
    action_mask: np.ndarray = None  # type: ignore[assignment]
    """Whether each action was legal before the step, of shape [row, action]. No columns without a mask."""
    info: InfoColumns = field(default_factory=dict)
    """The numeric values in a Gymnasium environment's `info` after the step, by key. NaN where missing."""

    def __post_init__(self) -> None:
        if self.action_mask is None:
            object.__setattr__(self, "action_mask", np.ones((len(self), 0), bool))

    def _get_arrays(self) -> dict[str, Any]:
        return {name: column for name, column in vars(self).items() if name != "info"}

    def __len__(self) -> int:
        return len(self.state)

    def __getitem__(self, rows: slice | np.ndarray) -> Transitions:
        arrays = {name: column[rows] for name, column in self._get_arrays().items()}
        return Transitions(**arrays, info={key: column[rows] for key, column in self.info.items()})

    @classmethod
    def concatenate(cls, chunks: Sequence[Transitions]) -> Transitions:
        """Return the rows of all `chunks`, in order. There must be at least one chunk."""
        action_count = max(chunk.action_mask.shape[1] for chunk in chunks)
        tables = [
            chunk._get_arrays() | {"action_mask": chunk.get_legal_actions(action_count)} for chunk in chunks
        ]
        arrays: dict[str, Any] = {
            name: np.concatenate([table[name] for table in tables]) for name in tables[0]
        }
        info = concatenate_columns([chunk.info for chunk in chunks], list(map(len, chunks)))
        return cls(**arrays, info=info)

    def get_legal_actions(self, action_count: int) -> np.ndarray:
        """Return `action_mask` or, if it has no columns, true values of shape [row, `action_count`]."""
        return self.action_mask if self.action_mask.shape[1] else np.ones((len(self), action_count), bool)

    def split_episodes(self) -> list[Transitions]:
        """Return the rows of each complete episode. Rows after the end of the last one are dropped."""
        episode_ends = np.flatnonzero(self.terminated | self.truncated) + 1
        return [self[start:stop] for start, stop in pairwise([0, *episode_ends])]


@part
class TrajectoryRecorder:
    """A buffer of primitive steps. The loop returns when it is full. A capacity of 0 disables it."""

    buffer: TransitionBuffer
    """Stores images as pixels until `flush_transitions`, so that the loop can be compiled."""
    scalars: np.ndarray
    """The values for which `buffer` has no column, of shape [row, column of `_SCALAR_DTYPES`]."""
    frame_count: int
    """The number of frames in an observation, or 0 if observations are not images."""

    @classmethod
    def from_step(cls, step: Step, capacity: int, frame_count: int) -> Self:
        """Return an empty recorder for `capacity` steps with the array shapes of `step`."""
        buffer = TransitionBuffer.create(capacity, step.features, step.control, reward_dtype=float)
        return cls(buffer, np.empty((capacity, len(_SCALAR_DTYPES))), frame_count)

    @property
    def is_enabled(self) -> bool:
        return len(self.scalars) > 0

    @property
    def is_full(self) -> bool:
        return self.buffer.added_count == len(self.scalars)

    def record_step(self, step: Step) -> None:
        index = self.buffer.add(step.features, step.choice, step.reward, 0.0, step.next_features)
        if len(step.control):
            copy_into(self.buffer.controls[index], step.control)
        row = self.scalars[index]
        row[0] = step.state
        row[1] = step.action
        row[2] = step.next_state
        row[3] = step.probability
        row[4] = step.explored
        row[5] = step.terminated
        row[6] = step.truncated
        row[7] = step.completed

    def flush_transitions(self) -> Transitions:
        """Return the recorded steps, and empty the buffer."""
        buffer = self.buffer
        row_count = buffer.added_count
        buffer.added_count = 0
        scalar_columns: dict[str, Any] = {
            name: self.scalars[:row_count, index].astype(dtype)
            for index, (name, dtype) in enumerate(_SCALAR_DTYPES.items())
        }
        if self.frame_count:
            features = create_frame_table(row_count, self.frame_count)
            next_features = create_frame_table(row_count, self.frame_count)
            for row in range(row_count):  # in time order, so that repeated frames are shared
                write_frames(features, row, buffer.features[row])
                write_frames(next_features, row, buffer.next_features[row])
        else:
            features = buffer.features[:row_count].copy()
            next_features = buffer.next_features[:row_count].copy()
        return Transitions(
            **scalar_columns,
            features=features,
            choice=buffer.choices[:row_count].copy(),
            control=buffer.controls[:row_count].copy(),
            reward=buffer.rewards[:row_count].copy(),
            next_features=next_features,
        )


@dataclass(eq=False)
class DetailedRecorder(TrajectoryRecorder):
    """A recorder that also stores `Step.info` and action masks. It is not a part, so it runs uncompiled."""

    repertoire: Any = field(default=None, metadata={"transient": True})
    """The lifetime's repertoire, which has the action mask from before each step."""
    # Checkpoints are saved after a flush, when these are empty.
    action_masks: list[np.ndarray] = field(default_factory=list, metadata={"transient": True})
    infos: list[InfoColumns] = field(default_factory=list, metadata={"transient": True})

    def record_step(self, step: Step) -> None:
        super().record_step(step)
        self.action_masks.append(np.array(getattr(self.repertoire, "previous_action_mask", ()), bool))
        self.infos.append(to_single_row(step.info))

    def flush_transitions(self) -> Transitions:
        transitions = replace(
            super().flush_transitions(),
            action_mask=np.array(self.action_masks) if self.action_masks else None,  # type: ignore[arg-type]
            info=concatenate_columns(self.infos, [1] * len(self.infos)),
        )
        self.action_masks.clear()
        self.infos.clear()
        return transitions


def create_recorder(step: Step, capacity: int, spaces: Spaces, repertoire: object) -> TrajectoryRecorder:
    """Return a recorder for `capacity` steps, with `info` and masks if a task with `spaces` can have them."""
    if not capacity or not (spaces.gymnasium_spaces or spaces.has_action_mask):
        return TrajectoryRecorder.from_step(step, capacity, spaces.frame_count)
    recorder = DetailedRecorder.from_step(step, capacity, spaces.frame_count)
    recorder.repertoire = repertoire
    return recorder
