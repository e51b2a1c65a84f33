"""The agent that connects an external training loop to the lifetime loop.

Both loops want to call the other, so the external one runs as a coroutine. Between the agent's methods it is
suspended in a call of `LifetimeEnv.reset` or `LifetimeEnv.step`.
"""

from collections.abc import Callable
from typing import Any, Protocol, Self

import numpy as np
from gymnasium.spaces import Box

from headstart.base.errors import DivergenceError, InputError
from headstart.buffers.transitions import SmdpAccumulator
from headstart.learners.external.coroutine import Channel, Coroutine
from headstart.learners.external.env import EnvRequest, LifetimeEnv
from headstart.priors.base import Repertoire
from headstart.priors.choice_codec import ChoiceCodec, compute_choice_mask
from headstart.priors.prior import Parameters
from headstart.spaces import Spaces
from headstart.step import Step


class ExternalModel(Protocol):
    """The state of an external learner on one task.

    It may also define `get_diagnostics()`, which returns its latest training statistics by name, and
    `reset_policy_state()`, which is called before the first `predict` of each episode.
    """

    def learn(self) -> None:
        """Train on the model's environment without end. An exception unwinds it after the lifetime."""

    def predict(self, observation: np.ndarray, action_mask: np.ndarray) -> Any:
        """Return the greedy action. It is also called while `learn` is suspended, and must not affect it."""

    def parameters(self) -> Parameters:
        """Return copies of the learned arrays by name, in the format of a prior's initial parameters."""


class ExternalAgent:
    """An `Agent` that forwards the actions of an `ExternalModel`, and returns the transitions to it."""

    def __init__(
        self,
        create_model: Callable[[LifetimeEnv], ExternalModel],
        spaces: Spaces,
        repertoire: Repertoire,
        gamma: float,
        epsilon: float,
    ) -> None:
        self.epsilon = epsilon
        self._repertoire = repertoire
        self._observation_shape = spaces.low.shape
        self._accumulator = SmdpAccumulator(gamma)
        self._codec = ChoiceCodec(spaces.actions, repertoire)
        channel = Channel()
        self._env = LifetimeEnv(spaces, self._codec, channel)
        self.model = create_model(self._env)
        self._coroutine = Coroutine(self.model.learn, channel)
        self._request: EnvRequest | None = None  # the call in which `model.learn` is suspended

    def copy_for_evaluation(self) -> Self:
        """Return this agent. Its thread cannot be copied, and `predict` does not affect training."""
        return self

    def on_episode_start(self, step: Step) -> None:
        if not step.learning:
            if reset_policy_state := getattr(self.model, "reset_policy_state", None):
                reset_policy_state()
            return
        if self._request is None:
            self._store_request(self._coroutine.start(), "reset")
        while self._request and self._request.method_name == "reset":  # repeated resets give the same state
            self._store_request(self._coroutine.resume(self._observe_next_state(step)), "reset", "step")

    def choose(self, step: Step, repertoire: Repertoire, rng: np.random.Generator) -> int:
        if step.learning and self._request:
            action_mask = self._env.action_masks()
            action = self._request.action
        else:
            action_mask = compute_choice_mask(repertoire, step.state, step.features)
            action = self.model.predict(step.features.reshape(self._observation_shape).copy(), action_mask)
        if not np.isfinite(action).all():
            raise DivergenceError("Its action is not finite. Lower its learning rate.")
        action_space = self._codec.action_space
        if isinstance(action_space, Box):
            if np.shape(action) != action_space.shape:
                raise InputError(f"{action!r} is not an action of {action_space}.")
            action = np.clip(action, action_space.low, action_space.high)
        return self._codec.decode_action(action, action_mask, step, rng)

    def learn(self, step: Step, repertoire: Repertoire, rng: np.random.Generator) -> None:
        accumulator = self._accumulator
        if step.elapsed == 1:
            accumulator.reset()
        accumulator.add_reward(step.reward)
        if not step.ends_choice:
            return
        observation, info = self._observe_next_state(step)
        info |= {"steps": step.elapsed, "discount": accumulator.discount}
        if step.explored:
            info["explorer_action"] = self._codec.encode_choice(step)
        self._env.progress = step.progress
        transition = (observation, accumulator.reward, bool(step.terminated), bool(step.truncated), info)
        self._store_request(self._coroutine.resume(transition), "reset" if step.ends_episode else "step")

    def parameters(self) -> Parameters:
        return self.model.parameters()

    def get_diagnostics(self) -> dict[str, float]:
        return self.model.get_diagnostics() if hasattr(self.model, "get_diagnostics") else {}

    def _observe_next_state(self, step: Step) -> tuple[np.ndarray, dict[str, Any]]:
        action_mask = compute_choice_mask(self._repertoire, step.next_state, step.next_features)
        return step.next_features.reshape(self._observation_shape).copy(), {"action_mask": action_mask}

    def _store_request(self, request: EnvRequest | None, *valid_method_names: str) -> None:
        """Store the model's next call, or raise `InputError` if it is not one of `valid_method_names`."""
        learn_name = f"{type(self.model).__name__}.learn"
        if request is None:
            raise InputError(f"{learn_name} returned. Make it loop without end: the budget stops it.")
        if request.method_name not in valid_method_names:
            situation = "during an episode" if request.method_name == "reset" else "between episodes"
            raise InputError(
                f"{learn_name} called env.{request.method_name} {situation}. Call reset at the start and "
                "after each step that is terminated or truncated, and step otherwise."
            )
        self._request = request
