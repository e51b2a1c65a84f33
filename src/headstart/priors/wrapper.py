"""A Gymnasium wrapper that adds a prior's skills to the action space of any environment."""

from typing import Any, Protocol, cast

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Discrete

from headstart.base.budget import UNLIMITED
from headstart.base.errors import InputError
from headstart.buffers.transitions import SmdpAccumulator
from headstart.envs.action_masks import ActionMaskReader
from headstart.envs.gymnasium import toy_text
from headstart.envs.gymnasium.spaces import ObservationEncoding, translate_observations
from headstart.envs.task_env import TaskEnv
from headstart.priors.base import Skills, bind_action_mask
from headstart.priors.choice_codec import ChoiceCodec, compute_choice_mask
from headstart.priors.skills.execution import execute_step
from headstart.spaces import Actions, Spaces
from headstart.step import Dynamics, Step


class _SkillPrior(Protocol):
    """The members of `Prior` that the wrapper uses."""

    @property
    def skills(self) -> Skills: ...

    def check(self, spaces: Spaces) -> None: ...


class _WrappedDynamics:
    """An adapter from the wrapped environment to `Dynamics`. It stores the last observation and `info`."""

    def __init__(self, env: gymnasium.Env, uses_states: bool) -> None:
        self.env = env
        self.task_env = env.unwrapped if isinstance(env.unwrapped, TaskEnv) else None
        self.encoding = _build_encoding(env) if uses_states and not self.task_env else None
        self.spaces = self.task_env.spaces if self.task_env else _build_spaces(env, self.encoding)
        self.observation: Any = None
        self.info: dict[str, Any] = {}
        self.action_mask = np.ones(0, bool)
        self._mask_reader: ActionMaskReader | None = None

    def start_episode(self, observation: Any, info: dict[str, Any]) -> None:
        """Store the result of a reset. The first one determines whether there is an action mask."""
        self.observation = observation
        if not self.spaces.actions.discrete:
            return
        if self._mask_reader is None:
            name = type(self.env.unwrapped).__name__
            action_count = self.spaces.actions.primitive_count
            self._mask_reader = ActionMaskReader(self.env, name, action_count, observation, info, False)
            self.action_mask = np.ones(action_count if self._mask_reader.source else 0, bool)
        self._mask_reader.update_mask(self.action_mask, observation, info, False)

    @property
    def state(self) -> int:
        if self.task_env:
            return self.task_env.dynamics.state
        if self.encoding and self.encoding.table is not None:
            return self.encoding.encode(self.observation)
        return 0

    def step(self, step: Step, rng: np.random.Generator) -> None:
        space = self.env.action_space
        action: int | np.ndarray
        if isinstance(space, Discrete):
            action = int(space.start + step.action)
        else:
            action = step.control.reshape(space.shape or ()).astype(space.dtype)
        self.observation, reward, step.terminated, step.truncated, self.info = self.env.step(action)
        step.reward = float(reward)
        if self._mask_reader is not None:
            self._mask_reader.update_mask(self.action_mask, self.observation, self.info, step.ends_episode)

    def observe(self, features: np.ndarray) -> None:
        if self.task_env:
            self.task_env.dynamics.observe(features)
        elif self.encoding:
            table = self.encoding.table
            features[:] = self.encoding.encode(self.observation) if table is None else table[self.state]


class SkillWrapper(gymnasium.Wrapper, gymnasium.utils.RecordConstructorArgs):
    """An environment in which one step runs one primitive action or a whole skill.

    With discrete actions, the skills have the indices after those of the primitives. A continuous action is
    followed by a score for each skill: the available skill with the highest score runs if that is positive.
    `info` contains `steps` (primitive), `discount` (gamma^steps), `undiscounted_reward` and `action_mask`.
    """

    def __init__(self, env: gymnasium.Env, prior: _SkillPrior, gamma: float = 1.0) -> None:
        gymnasium.utils.RecordConstructorArgs.__init__(self, prior=prior, gamma=gamma)
        super().__init__(env)
        if not 0 <= gamma <= 1:
            raise InputError(f"gamma={gamma} is not a discount. Use a number from 0 to 1.")
        self.gamma = gamma
        uses_states = prior.skills.uses_features or getattr(prior.skills, "stops_when_stuck", False)
        self._dynamics = _WrappedDynamics(env, uses_states)
        spaces = self._dynamics.spaces
        prior.check(spaces)
        self._repertoire = prior.skills.build(spaces)
        self._step = Step.create_empty(spaces, uses_states)
        self._rng = np.random.default_rng()
        self._codec = ChoiceCodec(spaces.actions, self._repertoire)
        self.action_space = self._codec.action_space

    def action_masks(self) -> np.ndarray:
        """Return 1 for each primitive action and skill that can start in the current state, and else 0."""
        return compute_choice_mask(self._repertoire, self._step.next_state, self._step.next_features)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        if seed is not None:
            self._rng = np.random.default_rng([seed, 1])  # independent of the environment's stream
        self._dynamics.start_episode(observation, info)
        bind_action_mask(self._repertoire, self._dynamics.action_mask)
        self._step.read_observation(cast(Dynamics, self._dynamics))
        return observation, {**info, "action_mask": self.action_masks()}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        step = self._step
        step.choice = self._codec.decode_action(action, self.action_masks(), step, self._rng)
        step.elapsed = 0
        accumulator = SmdpAccumulator(self.gamma)
        undiscounted_reward = 0.0
        while step.elapsed == 0 or not step.ends_choice:
            step.shift_observation()
            execute_step(cast(Dynamics, self._dynamics), self._repertoire, step, UNLIMITED, self._rng)
            accumulator.add_reward(step.reward)
            undiscounted_reward += step.reward
        info = self._dynamics.info | {
            "steps": step.elapsed,
            "discount": accumulator.discount,
            "undiscounted_reward": undiscounted_reward,
            "action_mask": self.action_masks(),
        }
        observation = self._dynamics.observation
        return observation, accumulator.reward, bool(step.terminated), bool(step.truncated), info


def _build_encoding(env: gymnasium.Env) -> ObservationEncoding:
    """Return the encoding that `env=gymnasium` uses, so that skills get the features of their training."""
    is_unchanged = env.observation_space == env.unwrapped.observation_space
    coordinates = toy_text.get_state_coordinates(env.unwrapped) if is_unchanged else None
    return translate_observations(env.observation_space, coordinates)


def _build_spaces(env: gymnasium.Env, encoding: ObservationEncoding | None) -> Spaces:
    space = env.action_space
    if isinstance(space, Discrete):
        actions = Actions.from_count(int(space.n))
    elif isinstance(space, Box):
        actions = Actions(low=tuple(space.low.ravel().tolist()), high=tuple(space.high.ravel().tolist()))
    else:
        raise InputError(f"Skills cannot be added to the action space {space}. Use Discrete or Box actions.")
    if encoding is None:
        return Spaces(actions, np.zeros(0, np.float32), np.zeros(0, np.float32))
    return Spaces(actions, encoding.low, encoding.high, encoding.table)
