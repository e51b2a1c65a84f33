"""Conversion of Python callers' arguments to the data that a YAML file can contain."""

import os
from collections.abc import Mapping
from typing import Any

import gymnasium
import numpy as np

from headstart.base.errors import InputError
from headstart.base.nested_dict import Tree, merge, unflatten
from headstart.base.settings import Settings
from headstart.config.groups import GROUPS
from headstart.envs.gymnasium.env import Gymnasium
from headstart.envs.gymnasium.factories import replace_factory

_OBJECT_KEYS = ("prior", "demos")  # their values may be a Prior and a list of episodes


def normalize_config(config: Mapping[str, Any]) -> Tree:
    """Return `config` as a tree without dotted keys or top-level nulls, with each group as a mapping."""
    if callable(factory := config.get("env.id")):
        config = {key: value for key, value in config.items() if key != "env.id"}
        config["env"] = normalize_section("env", config.get("env") or {}) | {"id": factory}
    sections = {
        key: normalize_section(key, value)
        for key, value in config.items()
        if "." not in key and value is not None
    }
    dotted_settings = {key: _convert_value(key, value) for key, value in config.items() if "." in key}
    return merge(sections, unflatten(dotted_settings))


def normalize_section(key: str, value: Any) -> Any:
    """Convert a top-level value. A group may be a name, a mapping, a settings object or its class."""
    if isinstance(value, Settings):
        target = {"_target_": type(value)} if key in GROUPS else {}
        return _convert_value(key, value.model_dump(exclude_unset=True) | target)
    if key == "env":
        value = _convert_factory(value)
    if key in GROUPS and isinstance(value, type):
        return {"_target_": value}
    if key in _OBJECT_KEYS and not isinstance(value, os.PathLike):
        return value
    value = _convert_value(key, value)
    return {"name": str(value)} if key in GROUPS and not isinstance(value, Mapping) else value


def _convert_factory(env: Any) -> Any:
    """Return the section of a Gymnasium environment if `env` is a factory or has one as its `id`."""
    if isinstance(env, gymnasium.Env):
        raise InputError(
            f"env={env!s:.80} is one instance, and each lifetime needs its own. Pass a function that "
            "returns a new one, as in env=lambda: gymnasium.make(...)."
        )
    if callable(env) and not (isinstance(env, type) and issubclass(env, Settings)):
        env = {"id": env}
    if isinstance(env, Mapping) and callable(env.get("id")):
        return {"_target_": Gymnasium, **replace_factory(env)}
    return env


def _convert_value(key: str, value: Any) -> Any:
    """Replace NumPy values, ranges and paths by built-in types. `key` is for the error message."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {name: _convert_value(f"{key}.{name}", item) for name, item in value.items()}
    if isinstance(value, list | tuple | range):
        items = [_convert_value(key, item) for item in value]
        return tuple(items) if isinstance(value, tuple) else items
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, str | int | float | Settings | None) or key.endswith("._target_"):
        return value
    raise InputError(
        f"{key}={value!r:.80} cannot be written in a config, which contains only numbers, strings, lists "
        "and mappings. Name code as module:Name, or register an environment with its objects and give its id."
    )
