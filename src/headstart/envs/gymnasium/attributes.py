"""Setting an environment's attributes so that the values derived from them are updated too."""

import contextlib
import inspect
from collections.abc import Callable, Mapping
from typing import Any

import gymnasium
import numpy as np

from headstart.base.errors import InputError
from headstart.base.settings import suggest_name
from headstart.envs.gymnasium.arguments import decode_arguments, decode_value, is_mapping


def create_with_attributes(
    creator: Callable[..., gymnasium.Env], kwargs: Mapping[str, Any], attributes: Mapping[str, Any]
) -> gymnasium.Env:
    """Return `creator(**kwargs)`, with `attributes` set on the unwrapped environment.

    Setting CartPole's `masscart` after construction would leave its `total_mass` unchanged. So a class is
    constructed a second time, and the new values replace the defaults as its constructor assigns them.
    """
    env = creator(**kwargs)
    if not isinstance(env, gymnasium.Env):
        raise TypeError(f"it returned {env!r:.80}, which is not a gymnasium.Env")
    if not attributes:
        return env
    with contextlib.ExitStack() as cleanup:
        cleanup.callback(env.close)
        default_env = env.unwrapped
        values = {name: _convert_attribute(default_env, name, value) for name, value in attributes.items()}
        if type(default_env) is creator:
            cleanup.close()
            argument_names = values.keys() & inspect.signature(creator).parameters.keys()
            examples = {name: getattr(default_env, name) for name in argument_names}
            arguments = decode_arguments(
                {name: attributes[name] for name in argument_names}, creator, examples
            )
            attributes = {name: attributes[name] for name in attributes.keys() - argument_names}
            overrides = {
                name: values[name] for name in attributes if values[name] is not getattr(default_env, name)
            }
            env = _create_with_overrides(type(default_env), {**kwargs, **arguments}, overrides)
            cleanup.callback(env.close)
        for name, value in attributes.items():
            setattr(env.unwrapped, name, _convert_attribute(env.unwrapped, name, value))
        cleanup.pop_all()
    return env


def reject_overwritten_attributes(
    env: gymnasium.Env, attributes: Mapping[str, Any], reset_arguments: Mapping[str, Any]
) -> None:
    """Raise `InputError` if `env.reset` changes one of `attributes`, which would then have no effect."""
    initial_values = {name: repr(getattr(env.unwrapped, name)) for name in attributes}
    env.reset(seed=0, **reset_arguments)
    for name in attributes:
        if repr(getattr(env.unwrapped, name)) != initial_values[name]:
            raise InputError(
                f"env.attributes.{name} would have no effect, because reset overwrites it. Set what it "
                "is computed from instead."
            )


def _create_with_overrides(cls: type, kwargs: Mapping[str, Any], overrides: Mapping[str, Any]) -> Any:
    """Return `cls(**kwargs)`, whose constructor reads and assigns `overrides` instead of its own values."""

    def set_attribute(env: Any, name: str, value: Any) -> None:
        cls.__setattr__(env, name, overrides.get(name, value))  # type: ignore[call-arg]

    class_attributes = {
        name: value
        for name, value in overrides.items()
        if not inspect.isdatadescriptor(getattr(cls, name, 0))
    }
    env = type(cls.__name__, (cls,), {**class_attributes, "__setattr__": set_attribute})(**kwargs)
    env.__class__ = cls
    return env


def _convert_attribute(owner: object, name: str, value: Any, prefix: str = "env.attributes.") -> Any:
    """Return `value` in the type of the attribute `name` of `owner`.

    A mapping for an attribute that is not one modifies that object's attributes in place. `prefix` is the
    config key of `owner`, for error messages.
    """
    key = prefix + name
    if not hasattr(owner, name):
        known_names = [
            member for member in dir(owner) if member[0] != "_" and not callable(getattr(owner, member, None))
        ]
        hint = suggest_name(name, known_names, prefix)
        raise InputError(f"{key} is not an attribute of {type(owner).__name__}. {hint}")
    current = getattr(owner, name)
    if is_mapping(value) and current is not None and not isinstance(current, Mapping):
        for nested_name, nested_value in value.items():
            setattr(current, nested_name, _convert_attribute(current, nested_name, nested_value, f"{key}."))
        return current
    if isinstance(current, int | float | np.number) and not isinstance(value, int | float):
        raise InputError(f"{key}={value!r} is not valid: it should be a number, like {current}.")
    if isinstance(current, np.ndarray):
        return np.array(decode_value(value), current.dtype if current.dtype.kind == "f" else None)
    return decode_value(value, current)
