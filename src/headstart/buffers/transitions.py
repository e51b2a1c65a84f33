"""Accumulation of primitive steps into SMDP transitions, and the buffer that stores those for learners.

The action masks here have one entry for each skill. If the task has an action mask, those follow one entry
for each primitive.
"""

import math
from dataclasses import field
from typing import Protocol

import numpy as np

from headstart.base.errors import DivergenceError, InputError
from headstart.base.frame_store import create_frame_table, write_frames
from headstart.jit import inline_kernel, inline_method, part
from headstart.spaces import Spaces
from headstart.step import Step, copy_into

MAX_BYTES = 2**34


class InitiationSets(Protocol):
    """The members of `Repertoire` that determine in which states each skill can start."""

    primitive_count: int

    def is_available(self, choice: int, state: int, features: np.ndarray) -> bool: ...


@part
class SmdpAccumulator:
    """The discounted reward and the discount of a choice that lasts several steps."""

    gamma: float
    reward: float = field(default=0.0, kw_only=True)
    """After k steps, r_1 + gamma r_2 + ... + gamma^(k-1) r_k."""
    discount: float = field(default=1.0, kw_only=True)
    """After k steps, gamma^k."""

    @inline_method
    def reset(self) -> None:
        self.reward = 0.0
        self.discount = 1.0

    @inline_method
    def add_reward(self, reward: float) -> None:
        self.reward += self.discount * reward
        self.discount *= self.gamma


@part
class DecisionAccumulator(SmdpAccumulator):
    """The SMDP transition of the current choice. Its `discount` is 0 if the episode has terminated."""

    action_bias: np.ndarray
    """The midpoint of the task's continuous action bounds."""
    action_scale: np.ndarray
    """The half-width of the task's continuous action bounds."""
    features: np.ndarray
    """The features at the start of a choice of several steps. Read them with `get_start_features`."""
    control: np.ndarray
    """The continuous action, normalized to [-1, 1] whatever the task's bounds."""
    action_mask: np.ndarray
    """Whether each masked choice can start, as of the last call of `update_action_mask`."""
    frame_count: int
    """The number of frames in an observation, or 0 if observations are not images."""
    masked_primitive_count: int = 0
    """The number of leading entries of `action_mask` that are for primitives: all of them, or none."""

    @classmethod
    def from_spaces(cls, spaces: Spaces, skill_count: int, gamma: float) -> DecisionAccumulator:
        action_bias, action_scale = spaces.actions.bias_and_scale
        step = Step.create_empty(spaces)
        masked_primitive_count = spaces.actions.primitive_count * spaces.has_action_mask
        return cls(
            gamma=gamma,
            action_bias=action_bias,
            action_scale=action_scale,
            features=step.features,
            control=step.control,
            action_mask=np.ones(masked_primitive_count + skill_count, bool),
            frame_count=spaces.frame_count,
            masked_primitive_count=masked_primitive_count,
        )

    @property
    def skill_count(self) -> int:
        """The number of skills that have an entry in `action_mask`."""
        return len(self.action_mask) - self.masked_primitive_count

    def update_action_mask(self, repertoire: InitiationSets, state: int, features: np.ndarray) -> np.ndarray:
        """Set `action_mask` to the choices that can start in `state`, and return it."""
        for index in range(len(self.action_mask)):
            choice = repertoire.primitive_count - self.masked_primitive_count + index
            self.action_mask[index] = repertoire.is_available(choice, state, features)
        return self.action_mask

    def write_control(self, step: Step) -> None:
        """Clip `control` to [-1, 1], scale it to the task's bounds, and write it to `step.control`."""
        for axis in range(len(self.control)):
            clipped = min(max(self.control[axis], -1), 1)
            step.control[axis] = self.action_bias[axis] + self.action_scale[axis] * clipped

    def read_control(self, step: Step) -> None:
        """Set `control` to `step.control`, normalized to [-1, 1]."""
        for axis in range(len(self.control)):
            self.control[axis] = (step.control[axis] - self.action_bias[axis]) / self.action_scale[axis]

    def add_step(self, step: Step) -> bool:
        """Accumulate `step`, and return whether the transition is complete. A truncated skill's never is."""
        if not math.isfinite(step.reward):
            raise DivergenceError(
                "The environment gave a reward that is not finite. Check the task's parameters."
            )
        if step.elapsed == 1:
            self.reset()
            if not step.completed:
                copy_into(self.features, step.features)
        self.add_reward(step.reward)
        if step.terminated:
            self.discount = 0.0
        return step.completed or step.terminated

    def get_start_features(self, step: Step) -> np.ndarray:
        """Return the features at the start of the choice. They are not copied for a one-step choice."""
        return step.features if step.elapsed == 1 else self.features


@inline_kernel
def _write_row_pair(
    row: int,
    first_matrix: np.ndarray,
    first_vector: np.ndarray,
    second_matrix: np.ndarray,
    second_vector: np.ndarray,
) -> None:
    """Copy each vector into `row` of its matrix. From Python, a second call would cost more than the copy."""
    for i in range(len(first_vector)):
        first_matrix[row, i] = first_vector[i]
    for i in range(len(second_vector)):
        second_matrix[row, i] = second_vector[i]


@part
class TransitionBuffer:
    """A ring buffer of transitions, in which the newest overwrites the oldest.

    An owner that needs more columns stores separate arrays, indexed by the row that `add` returns.
    """

    features: np.ndarray
    choices: np.ndarray
    controls: np.ndarray
    action_masks: np.ndarray
    """The mask of the start state for a policy, or of the next state for action values."""
    rewards: np.ndarray
    discounts: np.ndarray
    next_features: np.ndarray
    added_count: int = 0
    """The number of transitions that were added, including overwritten ones."""

    @staticmethod
    def create(
        capacity: int,
        features: np.ndarray,
        control: np.ndarray,
        mask_size: int = 0,
        frame_count: int = 0,
        reward_dtype: type = np.float32,
    ) -> TransitionBuffer:
        """Return an empty buffer for vectors with the length and the dtype of `features` and `control`.

        With a `frame_count`, features are images whose frames are stored once, and the buffer is uncompiled.
        """

        def allocate_features() -> np.ndarray:
            if frame_count:
                return create_frame_table(capacity, frame_count)
            return np.zeros((capacity, len(features)), features.dtype)

        buffer_class = FrameTransitionBuffer if frame_count else TransitionBuffer
        return buffer_class(
            features=allocate_features(),
            choices=np.zeros(capacity, np.int64),
            controls=np.zeros((capacity, len(control)), control.dtype),
            action_masks=np.zeros((capacity, mask_size), bool),
            rewards=np.zeros(capacity, reward_dtype),
            discounts=np.zeros(capacity, np.float32),
            next_features=allocate_features(),
        )

    @staticmethod
    def from_decision(decision: DecisionAccumulator, capacity: int, setting: str) -> TransitionBuffer:
        """Return an empty buffer for the shapes of `decision`. Over `MAX_BYTES`, an error names `setting`."""
        features = decision.features
        frame_count = decision.frame_count
        feature_bytes = features.nbytes // frame_count if frame_count else 2 * features.nbytes
        total_bytes = capacity * (24 + feature_bytes + decision.control.nbytes + decision.action_mask.nbytes)
        if total_bytes > MAX_BYTES:
            raise InputError(
                f"learner.{setting}={capacity} would take {total_bytes >> 30} GiB on this task, "
                f"over the limit of {MAX_BYTES >> 30}. Lower it."
            )
        mask_size = len(decision.action_mask)
        return TransitionBuffer.create(capacity, features, decision.control, mask_size, frame_count)

    @inline_method
    def store_features(self, row: int, features: np.ndarray, next_features: np.ndarray) -> None:
        _write_row_pair(row, self.features, features, self.next_features, next_features)

    @inline_method
    def add(
        self, features: np.ndarray, choice: int, reward: float, discount: float, next_features: np.ndarray
    ) -> int:
        """Store a transition without a control or an action mask, and return its row."""
        row = self.added_count % len(self.choices)
        self.choices[row] = choice
        self.rewards[row] = reward
        self.discounts[row] = discount
        self.store_features(row, features, next_features)
        self.added_count += 1
        return row

    @inline_method
    def add_decision(
        self,
        features: np.ndarray,
        choice: int,
        reward: float,
        discount: float,
        decision: DecisionAccumulator,
        next_features: np.ndarray,
    ) -> int:
        """Store a transition with the control and the action mask of `decision`, and return its row."""
        row = self.add(features, choice, reward, discount, next_features)
        if len(decision.control) or len(decision.action_mask):
            _write_row_pair(row, self.controls, decision.control, self.action_masks, decision.action_mask)
        return row


class FrameTransitionBuffer(TransitionBuffer):
    """A transition buffer that stores image features in frame tables."""

    def store_features(self, row: int, features: np.ndarray, next_features: np.ndarray) -> None:
        write_frames(self.features, row, features)
        write_frames(self.next_features, row, next_features)
