"""The wrappers of `env.wrappers`, and the separation of the scored reward from the learning reward."""

import pkgutil
from collections.abc import Callable, Mapping
from typing import Any

import gymnasium
import pydantic
from gymnasium.wrappers import NormalizeReward, RecordEpisodeStatistics, TransformReward
from pydantic import Field

from headstart.base.errors import InputError
from headstart.base.settings import Settings, suggest_name
from headstart.envs.gymnasium.adapter import RewardAccumulator, get_layers
from headstart.envs.gymnasium.arguments import Arguments, decode_arguments, decode_value
from headstart.envs.gymnasium.error_context import wrap_errors


class WrapperConfig(Settings):
    """One entry of `env.wrappers`: a Gymnasium wrapper and its arguments."""

    name: str
    """The name of a class in gymnasium.wrappers, or module:Class for any other wrapper."""
    kwargs: Arguments = Field(default_factory=dict)
    """The keyword arguments of the wrapper's constructor."""
    scored: bool | None = None
    """Whether reported returns include the wrapper's changes to the reward.

    Null means false for Gymnasium's reward wrappers and for custom wrappers outside
    RecordEpisodeStatistics, and true otherwise.
    """

    @pydantic.model_validator(mode="before")
    @classmethod
    def _expand_name(cls, values: Any) -> Any:
        return {"name": values} if isinstance(values, str) else values

    @property
    def is_built_in(self) -> bool:
        """Whether `name` refers to gymnasium.wrappers."""
        return self.name.isidentifier()

    def load_factory(self) -> Callable[..., gymnasium.Env]:
        """Import and return the class or function that `name` refers to."""
        if self.is_built_in and not hasattr(gymnasium.wrappers, self.name):
            hint = suggest_name(self.name, gymnasium.wrappers.__all__)
            raise InputError(f"Gymnasium has no wrapper {self.name}; name your own as module:Class. {hint}")
        with wrap_errors(f"Importing the wrapper {self.name}", "Name it as module:Class."):
            return pkgutil.resolve_name(f"gymnasium.wrappers:{self.name}" if self.is_built_in else self.name)

    def wrap_env(self, env: gymnasium.Env) -> gymnasium.Env:
        """Return `env` inside a new instance of the wrapper."""
        with wrap_errors(f"The wrapper {self.name}", "Check its kwargs, and the order of env.wrappers."):
            factory = self.load_factory()
            return factory(env, **decode_arguments(self.kwargs, factory))


class ResetOptions(gymnasium.Wrapper):
    """Passes a new copy of `env.reset_options` to every reset. The caller's own options take precedence."""

    def __init__(self, env: gymnasium.Env, options: Mapping[str, Any]) -> None:
        super().__init__(env)
        self._options = options

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        return self.env.reset(seed=seed, options=decode_value(self._options) | (options or {}))


def insert_reward_accumulator(env: gymnasium.Env, configs_by_layer_id: Mapping[int, WrapperConfig]) -> None:
    """Insert a `RewardAccumulator` inside the innermost unscored wrapper of `env`, if there is one.

    `configs_by_layer_id` maps the `id` of each layer that `env.wrappers` added to its entry there.
    """
    unscored_layer: gymnasium.Wrapper | None = None
    has_statistics_wrapper = False
    for layer in get_layers(env)[1:]:
        config = configs_by_layer_id.get(id(layer))
        is_scored = config.scored if config else None
        if config and is_scored and (unscored_layer or isinstance(layer, NormalizeReward)):
            raise InputError(
                f"The wrapper {config.name} has scored=true, but returns cannot include the changes of "
                f"{type(unscored_layer or layer).__name__}. List scored wrappers first in env.wrappers, and "
                "do not score NormalizeReward, whose scale differs in each lifetime."
            )
        if is_scored is None:
            is_custom = not type(layer).__module__.startswith("gymnasium.")
            is_reward_wrapper = isinstance(layer, NormalizeReward | TransformReward)
            is_scored = not (is_reward_wrapper or (has_statistics_wrapper and is_custom))
        if not is_scored and unscored_layer is None:
            unscored_layer = layer
        has_statistics_wrapper |= isinstance(layer, RecordEpisodeStatistics)
    if unscored_layer is not None:
        unscored_layer.env = RewardAccumulator(unscored_layer.env, type(unscored_layer).__name__)
