"""Tasks that a Gymnasium environment simulates. The lifetime loop runs uncompiled on them."""

import contextlib
import dataclasses
import functools
import random
import weakref
from abc import abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple, NoReturn, override

import gymnasium
import numpy as np
from gymnasium.wrappers import TransformAction, TransformObservation, TransformReward

from headstart.base.errors import HeadstartError, InputError
from headstart.base.global_generators import preserve_global_generators, seed_global_generators
from headstart.base.hashing import hash_tree
from headstart.base.seeding import make_rng
from headstart.envs.action_masks import ActionMaskReader, replace_illegal_action
from headstart.envs.base import Env, Params
from headstart.envs.gymnasium.error_context import is_raised_by_library, wrap_errors
from headstart.envs.gymnasium.info_metrics import InfoRecorder
from headstart.envs.gymnasium.randomness import AttributeGenerators, RandomnessUsage, replace_numpy_entropy
from headstart.envs.gymnasium.spaces import translate_actions, translate_observations
from headstart.envs.gymnasium.validation import (
    MAX_FLOAT32,
    InvalidValueError,
    build_validator,
    format_value,
    validate_reward,
)
from headstart.envs.minigrid_view import cache_minigrid_views
from headstart.spaces import Spaces
from headstart.step import Step

MAX_UNLIMITED_EPISODE_STEPS = 10**6
_TRIAL_STEPS = 10
# Environments and wrappers from these packages draw only from the generator that `reset` seeds.
_SELF_SEEDING_PACKAGES = ("gymnasium.", "ale_py.", "minigrid.", "headstart.")
_CALLBACK_WRAPPERS = (TransformAction, TransformObservation, TransformReward)
_API_HINT = (
    "Check its settings, that reset(seed=) returns (observation, info), and that step returns "
    "(observation, reward, terminated, truncated, info)."
)
_CACHE_CLEAR_FUNCTIONS: list[Callable[[], None]] = []


class RewardAccumulator(gymnasium.Wrapper):
    """Sums the scored rewards inside the wrappers that change them for training."""

    def __init__(self, env: gymnasium.Env, outer_wrapper_name: str) -> None:
        super().__init__(env)
        self.outer_wrapper_name = outer_wrapper_name
        self.reward_sum = 0.0
        self._hint = f" If {outer_wrapper_name} defines the reward, give it scored: true in env.wrappers."

    def step(self, action: Any) -> Any:
        observation, reward, *remainder = self.env.step(action)
        self.reward_sum += _read_reward(self.env, reward, self._hint)
        return observation, reward, *remainder


class GymnasiumDynamics:
    """The dynamics of a Gymnasium environment. It closes `env` once: in `close`, or when it is released."""

    def __init__(
        self,
        env: gymnasium.Env,
        coordinates: np.ndarray | None = None,
        level: int | None = None,
        randomness_usage: RandomnessUsage | None = None,
        has_step_limit: bool = True,
        has_memory: Callable[[], bool] = bool,
        action_masks: bool | None = False,
        has_action_mask: Callable[[], bool] = bool,
    ) -> None:
        """Take ownership of `env`.

        `coordinates` are the features of a `Discrete` space's states. With a `level`, every reset uses
        that seed. `randomness_usage` is that of the environment's constructor. `has_memory` returns
        whether any state survives a reset. `action_masks` is the setting of that name, and
        `has_action_mask` returns whether a reset will find a mask.
        """
        self.close = weakref.finalize(self, env.close)
        self.env = env
        self.level = level
        self.state = 0
        self.name = _get_name(env)
        self.randomness_usage = randomness_usage or RandomnessUsage()
        try:
            with wrap_errors(f"Reading the spaces of {self.name}"):
                actions, self._decode_action = translate_actions(env.action_space)
                encoding = translate_observations(env.observation_space, coordinates)
        except HeadstartError:
            self.close()
            raise
        self.spaces = Spaces(
            actions,
            encoding.low,
            encoding.high,
            encoding.table,
            image=encoding.image,
            gymnasium_spaces=(env.observation_space, env.action_space),
        )
        self._encode_observation = encoding.encode
        self._validate_observation = build_validator(env.observation_space)
        self._has_discrete_states = self.spaces.states > 0
        self._has_discrete_actions = actions.discrete
        self._observation: Any = None
        self._info: Any = {}
        self._has_memory = has_memory
        self._max_steps = None if has_step_limit else MAX_UNLIMITED_EPISODE_STEPS
        self._step_count = 0
        self.info_recorder: InfoRecorder | None = None  # an evaluation job sets it
        layers = get_layers(env)
        self.accumulator = next((layer for layer in layers if isinstance(layer, RewardAccumulator)), None)
        self.has_custom_code = any(
            cls in _CALLBACK_WRAPPERS or not cls.__module__.startswith(_SELF_SEEDING_PACKAGES)
            for cls in map(type, layers)
        )
        if not self.has_custom_code:
            cache_minigrid_views(env.unwrapped)
        self._generators = AttributeGenerators(layers, not self.randomness_usage.requested_entropy)
        spaces = [space for layer in layers for space in (layer.action_space, layer.observation_space)]
        self._seeded_spaces = list({id(space): space for space in [env.action_space, *spaces]}.values())
        self._ignores_seed = True  # until a reset replaces np_random
        self.mask_reader: ActionMaskReader | None = None  # set by the first reset, unless masks are ignored
        self._requires_mask = action_masks is True
        self._ignores_mask = action_masks is False or not actions.discrete
        self._has_action_mask = has_action_mask

    @functools.cached_property
    def action_mask(self) -> np.ndarray:
        """Whether each action is legal, or an empty array if no mask is followed. It is updated in place."""
        if self._ignores_mask:
            return np.ones(0, bool)
        has_mask = self.spaces.has_action_mask if self.mask_reader else self._has_action_mask()
        return np.ones(self.spaces.actions.primitive_count * has_mask, bool)

    @property
    def is_resumable(self) -> bool:
        """Whether a new instance can continue a lifetime from the start of an episode."""
        return not self._has_memory()

    def reset(self, rng: np.random.Generator) -> None:
        """Start an episode, with a seed from `rng`."""
        seed = int(rng.integers(2**31))
        reset_seed = seed if self.level is None else self.level
        self._step_count = 0
        if self.info_recorder is not None:
            self.info_recorder.start_episode()
        try:
            if self.has_custom_code:
                observation, info = self._reset_custom_code(reset_seed)
            else:
                observation, info = self.env.reset(seed=reset_seed)
            if self.level is not None:  # transitions stay stochastic
                self.env.unwrapped.np_random = np.random.default_rng(seed)
                if self.has_custom_code:
                    self._seed_other_generators(seed)
            self._info = info
            self._store_observation(observation)
            self._read_initial_mask(observation, info)
        except (Exception, SystemExit) as error:
            self._close_and_raise(error, f"{self.name}.reset")

    def _read_initial_mask(self, observation: Any, info: Any) -> None:
        """Read the action mask after a reset. The first one determines where the environment gives it."""
        actions = self.spaces.actions
        if self._requires_mask and not actions.discrete:
            raise InputError(f"env.action_masks=true needs discrete actions, but {self.name} has {actions}.")
        if self._ignores_mask:
            return
        if self.mask_reader is None:
            self.mask_reader = ActionMaskReader(
                self.env, self.name, actions.primitive_count, observation, info, self._requires_mask
            )
            self.spaces = dataclasses.replace(self.spaces, has_action_mask=bool(self.mask_reader.source))
        self.mask_reader.update_mask(self.action_mask, observation, info, False)

    def _reset_custom_code(self, seed: int) -> tuple[Any, Any]:
        """Reset with every known source of randomness seeded, and return the observation and `info`."""
        self._seed_other_generators(seed)
        unwrapped = self.env.unwrapped
        if self._ignores_seed:
            unwrapped.np_random = np.random.default_rng(seed)
        previous_rng = unwrapped.np_random
        get_entropy_source = functools.cache(lambda: random.Random(f"entropy {seed}"))
        with replace_numpy_entropy(lambda bit_count: get_entropy_source().getrandbits(bit_count)):
            observation, info = self.env.reset(seed=seed)
        self._ignores_seed = unwrapped.np_random is previous_rng
        return observation, info

    def _seed_other_generators(self, seed: int) -> None:
        seed_global_generators(seed)
        self._generators.seed_generators(seed)
        for index, space in enumerate(self._seeded_spaces, 1):
            space.seed(seed + index * 2**31)

    def step(self, step: Step, rng: np.random.Generator) -> None:
        """Apply the action or the control of `step`, and write the reward and the end flags to it."""
        action = self._decode_action(step.action if self._has_discrete_actions else step.control)
        accumulator = self.accumulator
        if accumulator is not None:
            accumulator.reward_sum = 0.0
        try:
            observation, reward, terminated, truncated, info = self.env.step(action)
            if type(reward) is not float or not -MAX_FLOAT32 <= reward <= MAX_FLOAT32:
                reward = _read_reward(self.env, reward)
            step.reward = reward
            step.terminated = bool(terminated)
            step.truncated = bool(truncated)
            self._info = step.info = info
            if info and self.info_recorder is not None:
                self.info_recorder.record_step(info)
            self._store_observation(observation)
            if self.mask_reader is not None and (info or self.mask_reader.source):
                self.mask_reader.update_mask(self.action_mask, observation, info, terminated or truncated)
            self._step_count += 1
            if self._step_count == self._max_steps and not step.ends_episode:
                raise InputError(
                    f"An episode of {self.name} has not ended after {self._max_steps:,} steps, and no time "
                    "limit is registered for it. Set one, as in env.max_steps=1000."
                )
        except (Exception, SystemExit) as error:
            self._close_and_raise(error, f"{self.name}.step({format_value(action)})")
        if accumulator is not None:
            step.set_learning_reward(step.reward)
            step.reward = accumulator.reward_sum

    def write_info(self, step: Step) -> None:
        """Set `step.info` to that of the latest reset or step."""
        step.info = self._info

    def observe(self, features: np.ndarray) -> None:
        """Write the current state's features to `features`."""
        table = self.spaces.state_features
        features[...] = self._encode_observation(self._observation) if table is None else table[self.state]

    def _store_observation(self, observation: Any) -> None:
        try:
            self._observation = self._validate_observation(observation)
            if self._has_discrete_states:
                self.state = self._encode_observation(self._observation)
                if self.state < 0:
                    raise InvalidValueError("is not within the bounds")
        except InvalidValueError as error:
            raise InputError(
                f"{self.name} gave the observation {format_value(observation)}, which is outside its space "
                f"{self.env.observation_space!s:.200}: it {error}. Correct the observation or the space."
            ) from None

    def _close_and_raise(self, error: BaseException, activity: str) -> NoReturn:
        with contextlib.suppress(Exception):  # `error` is the cause to report
            self.close()
        with wrap_errors(activity, _API_HINT if is_raised_by_library(error) else ""):
            raise error


def get_layers(env: gymnasium.Env) -> list[Any]:
    """Return the unwrapped environment, followed by its wrappers from the innermost to the outermost."""
    return [*get_layers(env.env), env] if isinstance(env, gymnasium.Wrapper) else [env]


def _get_name(env: gymnasium.Env) -> str:
    spec = env.unwrapped.spec
    return spec.id if spec else type(env.unwrapped).__name__


def _read_reward(env: gymnasium.Env, reward: object, hint: str = "") -> float:
    try:
        return validate_reward(reward)
    except InvalidValueError as error:
        reward_text = str(reward) if isinstance(reward, np.generic) else format_value(reward)
        raise InputError(f"{_get_name(env)} gave the reward {reward_text}, which {error}.{hint}") from None


class GymnasiumBackedEnv(Env):
    """A task family whose tasks are Gymnasium environments."""

    spaces_need_params: ClassVar[bool] = False

    @abstractmethod
    def make(self) -> gymnasium.Env:
        """Return a new Gymnasium environment for this task. It needs no time limit."""

    def __hash__(self) -> int:
        return hash(hash_tree(self.model_dump()))

    @override
    def create_dynamics(self) -> GymnasiumDynamics:
        return GymnasiumDynamics(self.make())

    @override
    def sample_params(self, rng: np.random.Generator) -> Params | None:
        self.get_spaces()  # so that a task that cannot run is rejected before any training
        return {}

    @override
    def get_spaces(self) -> Spaces:
        return _run_trial(self)

    @override
    def render(self, dynamics: GymnasiumDynamics) -> np.ndarray:
        env = dynamics.env.unwrapped
        if "rgb_array" not in env.metadata.get("render_modes", ()):
            raise InputError(f"{env} cannot be rendered: its metadata has no render mode 'rgb_array'.")
        previous_mode = env.render_mode
        env.render_mode = "rgb_array"
        try:
            with wrap_errors(f"Rendering {env}"):
                return np.ascontiguousarray(dynamics.env.render())
        finally:
            env.render_mode = previous_mode  # some environments step more slowly while it is set


def cache_by_task[T](max_size: int) -> Callable[[Callable[..., T]], Callable[..., T]]:
    """Return an `lru_cache` decorator whose caches `clear_task_caches` empties."""

    def wrap_function(function: Callable[..., T]) -> Callable[..., T]:
        cached_function = functools.lru_cache(max_size)(function)
        _CACHE_CLEAR_FUNCTIONS.append(cached_function.cache_clear)
        return cached_function

    return wrap_function


def clear_task_caches() -> None:
    """Discard the cached spaces, probes and models of tasks, whose input files may have changed."""
    for clear_cache in _CACHE_CLEAR_FUNCTIONS:
        clear_cache()


@cache_by_task(256)
def _run_trial(task: GymnasiumBackedEnv) -> Spaces:
    """Check that the task can take a few steps, and return its spaces."""
    with preserve_global_generators(), contextlib.closing(task.create_dynamics()) as dynamics:
        rng = make_rng("trial")
        dynamics.reset(rng)
        run_random_policy(dynamics, _TRIAL_STEPS, rng)
    return dynamics.spaces


class StepSummary(NamedTuple):
    """The result of one step, for comparisons within one process."""

    observation_hash: int
    reward: float
    learning_reward: float
    ends_episode: bool


def run_random_policy(
    dynamics: GymnasiumDynamics, step_count: int, rng: np.random.Generator
) -> list[StepSummary]:
    """Take `step_count` uniformly random legal actions. `dynamics` must have been reset."""
    actions = dynamics.spaces.actions
    step = Step.create_empty(dynamics.spaces)
    summaries = []
    for _ in range(step_count):
        if step.ends_episode:
            dynamics.reset(rng)
        step.action = replace_illegal_action(int(rng.integers(actions.primitive_count)), dynamics, rng)
        step.control[:] = rng.uniform(actions.low, actions.high)
        dynamics.step(step, rng)
        step.read_observation(dynamics)
        observation_hash = hash(step.next_features.tobytes())
        summaries.append(StepSummary(observation_hash, step.reward, step.learning_reward, step.ends_episode))
    return summaries
