"""The Gymnasium environment that an external training loop steps."""

import threading
from typing import Any, NamedTuple

import gymnasium
import numpy as np

from headstart.base.errors import InputError
from headstart.learners.external.coroutine import Channel
from headstart.priors.choice_codec import ChoiceCodec
from headstart.spaces import Spaces


class EnvRequest(NamedTuple):
    """A call of `LifetimeEnv.reset`, or of `LifetimeEnv.step` with `action`."""

    method_name: str
    action: Any = None


class LifetimeEnv(gymnasium.Env):
    """One lifetime as a Gymnasium environment. A step runs one primitive action or a whole skill.

    An observation is the task's features. The reward is the learning reward, discounted within a skill.
    `info` contains `action_mask` and, after a step, `steps` (primitive) and `discount` (gamma^steps). If the
    prior's explorer replaced the action, `info["explorer_action"]` is the one that ran.
    """

    def __init__(self, spaces: Spaces, codec: ChoiceCodec, channel: Channel) -> None:
        self.observation_space = gymnasium.spaces.Box(spaces.low, spaces.high, dtype=spaces.low.dtype.type)
        self.action_space = codec.action_space
        self.skill_count = codec.skill_count
        """The number of skills in the action space."""
        self.progress = 0.0
        """The fraction of the lifetime's budget that is spent, from 0 to 1, for schedules."""
        self._channel = channel
        self._action_mask = np.ones(spaces.actions.primitive_count + codec.skill_count, np.int8)

    def action_masks(self) -> np.ndarray:
        """Return 1 for each primitive action and skill that can start in the current state, and else 0."""
        return self._action_mask.copy()

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Start the next episode. The lifetime seeds the task, so `seed` and `options` have no effect."""
        return self._send_request(EnvRequest("reset"))

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """Run the primitive or the skill that `action` selects. Past the budget, this does not return."""
        return self._send_request(EnvRequest("step", action))

    def _send_request(self, request: EnvRequest) -> Any:
        if self._channel.thread is not threading.current_thread():  # the request would never be answered
            raise InputError(f"env.{request.method_name} was called outside the model's learn method.")
        result = self._channel.send_request(request)
        self._action_mask = result[-1]["action_mask"].copy()
        return result
