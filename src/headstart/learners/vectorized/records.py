"""The host's part of rollouts and replay buffers: a record for each decision, without its observations."""

from typing import Any

import numpy as np

from headstart.base.errors import DivergenceError
from headstart.buffers.transitions import SmdpAccumulator
from headstart.learners.vectorized.base import StepBatch
from headstart.spaces import Spaces


def build_record_dtype(spaces: Spaces, choice_count: int, **fields: Any) -> np.dtype:
    """Return the structured dtype of a decision, with the additional `fields`."""
    common_fields = {
        "choices": np.int64,
        "controls": (np.float32, (len(spaces.actions.low),)),
        "action_mask": (bool, (choice_count,)),
        "rewards": np.float32,
        "discounts": np.float32,
    }
    return np.dtype(list((common_fields | fields).items()), align=True)


def accumulate_rewards(decisions: np.ndarray, batch: StepBatch, gamma: float) -> np.ndarray:
    """Add the step to the record of each copy's decision. Return whether each is complete.

    A skill that the time limit cuts short is never complete.
    """
    rewards = np.where(batch.is_active, batch.reward, 0.0)
    if not np.isfinite(rewards).all():
        raise DivergenceError(
            "The environment gave a reward that is not finite. Check the task's parameters."
        )
    is_first_step = batch.elapsed == 1
    accumulator = SmdpAccumulator(gamma)
    accumulator.reward = np.where(is_first_step, 0.0, decisions["rewards"])  # type: ignore[assignment]
    accumulator.discount = np.where(is_first_step, 1.0, decisions["discounts"])  # type: ignore[assignment]
    accumulator.add_reward(rewards)  # type: ignore[arg-type]
    decisions["rewards"] = accumulator.reward
    decisions["discounts"] = accumulator.discount * ~batch.terminated
    return batch.is_active & (batch.completed | batch.terminated)
