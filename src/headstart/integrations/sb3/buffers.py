"""Corrections to Stable-Baselines3's buffers for skills and for an explorer's actions.

Stable-Baselines3 discounts each transition by gamma (1 - done). A skill of k steps needs gamma^k, so the flag
`done` of a transition that continues is replaced by the fraction 1 - gamma^(k-1).
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium.spaces import Box
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm


def supports_skills(algorithm_class: type, kwargs: Mapping[str, Any]) -> bool:
    """Return whether the algorithm's buffer is one that this module can correct."""
    if issubclass(algorithm_class, OffPolicyAlgorithm):  # other buffers read `done` as an episode boundary
        return kwargs.get("n_steps", 1) == 1 and not kwargs.get("replay_buffer_class")
    return issubclass(algorithm_class, OnPolicyAlgorithm)


class ReplayCorrection(BaseCallback):
    """Corrects the discounts and the explorer's actions in a replay buffer, before each update."""

    model: Any

    def _on_rollout_start(self) -> None:
        self._infos_by_row: dict[int, dict[str, Any]] = {}

    def _on_step(self) -> bool:
        self._infos_by_row[self.model.replay_buffer.pos] = self.locals["infos"][0]
        return True

    def _on_rollout_end(self) -> None:
        buffer = self.model.replay_buffer
        for row, info in self._infos_by_row.items():
            is_terminal = buffer.dones[row, 0] and not buffer.timeouts[row, 0]
            if info["steps"] > 1 and not is_terminal:
                buffer.dones[row] = 1 - self.model.gamma ** (info["steps"] - 1)
                buffer.timeouts[row] = 0
            if (action := info.get("explorer_action")) is not None:
                is_scaled = isinstance(self.model.action_space, Box)
                buffer.actions[row] = self.model.policy.scale_action(action) if is_scaled else action


class RolloutCorrection(BaseCallback):
    """Makes a rollout buffer compute its returns and advantages with the discount gamma^k.

    An explorer's action is not stored: to an on-policy algorithm it is randomness of the environment.
    """

    model: Any

    def _on_training_start(self) -> None:
        buffer = self.model.rollout_buffer
        self._compute_uncorrected_returns = buffer.compute_returns_and_advantage
        buffer.compute_returns_and_advantage = self._compute_returns

    def _on_rollout_start(self) -> None:
        self._rewards: list[float] = []
        self._step_counts: list[int] = []

    def _on_step(self) -> bool:
        self._rewards.append(self.locals["rewards"][0])
        self._step_counts.append(self.locals["infos"][0]["steps"])
        return True

    def _compute_returns(self, last_values: Any, dones: np.ndarray) -> None:
        buffer = self.model.rollout_buffer
        factors = self.model.gamma ** (np.array(self._step_counts)[:, None] - 1)
        rewards = np.array(self._rewards)[:, None]
        bootstrap_terms = buffer.rewards - rewards  # gamma V(s') at a time limit, and else 0
        buffer.rewards[:] = rewards + factors * bootstrap_terms
        episode_starts = buffer.episode_starts.copy()  # a recurrent policy reads them in its update
        buffer.episode_starts[1:] = 1 - factors[:-1] * (1 - episode_starts[1:])
        self._compute_uncorrected_returns(last_values=last_values, dones=1 - factors[-1] * (1 - dones))
        buffer.episode_starts[:] = episode_starts


def build_corrections(algorithm: object, has_skills: bool) -> list[BaseCallback]:
    """Return the callbacks that `algorithm` needs."""
    if isinstance(algorithm, OffPolicyAlgorithm):
        return [ReplayCorrection()]
    return [RolloutCorrection()] if has_skills else []
