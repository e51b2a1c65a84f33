"""Ids for environment factories: callables that take keyword arguments and return a Gymnasium environment.

The id of an importable factory is `module::name`. Any other factory is registered in this process, as
`__main__.DIGEST::name`, where the digest covers the values that it captures.
"""

import contextlib
import functools
import inspect
import io
import pickle
import pkgutil
import re
import uuid
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from types import CodeType, FunctionType, ModuleType
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec

from headstart.base.errors import InputError
from headstart.base.hashing import hash_bytes
from headstart.base.hooks import iterate_code
from headstart.envs.gymnasium.error_context import wrap_errors
from headstart.envs.gymnasium.randomness import seed_all_sources

SEPARATOR = "::"
_LOCAL_PREFIX = "__main__."  # so that jobs on these tasks stay in this process
_DIGEST_LENGTH = 12

type Factory = Callable[..., gymnasium.Env]


@dataclass(frozen=True)
class _LocalFactory:
    function: Factory
    modules: frozenset[str]
    """The modules that define the code that `function` references."""


_local_factories: dict[str, _LocalFactory] = {}


def replace_factory(values: Mapping[str, Any]) -> dict[str, Any]:
    """Return the settings `values` of an environment, with the factory in `id` replaced by its id."""
    factory = values["id"]
    kwargs = values.get("kwargs", {})
    if isinstance(factory, functools.partial) and not factory.args and _is_config_data(factory.keywords):
        kwargs = factory.keywords | kwargs
        factory = factory.func
    factory_id = _find_import_path(factory) or _register_factory(factory)
    return {**values, "id": factory_id} | ({"kwargs": kwargs} if kwargs else {})


def create_factory_spec(factory_id: str) -> EnvSpec:
    """Return a registration for `factory_id`, whose module must be imported unless it is local."""
    module, _, name = factory_id.partition(SEPARATOR)
    if factory_id in _local_factories:
        factory = _local_factories[factory_id].function
    elif is_local(factory_id):
        raise InputError(
            f"env.id={factory_id} is a factory that another process defined. Pass the factory itself as "
            "env, or define it at the top level of an importable module."
        )
    else:
        with wrap_errors(f"Importing env.id={factory_id}", "Name a factory as module::function."):
            factory = pkgutil.resolve_name(f"{module}:{name}")
    if not callable(factory):
        raise InputError(f"env.id={factory_id} is not callable. Name a function or a class.")
    return EnvSpec(name, factory)


def is_local(factory_id: str) -> bool:
    """Return whether `factory_id` names a factory that only the process that defined it can call."""
    return factory_id.startswith(_LOCAL_PREFIX)


def list_modules(qualified_id: str) -> frozenset[str]:
    """Return the modules that a registered id or the id of a factory names or depends on."""
    if qualified_id in _local_factories:
        return _local_factories[qualified_id].modules
    return frozenset({qualified_id.rpartition(":")[0].rstrip(":")})


def _is_config_data(value: object) -> bool:
    if type(value) is dict:
        return all(type(key) is str and _is_config_data(item) for key, item in value.items())
    if type(value) is list or type(value) is tuple:
        return all(map(_is_config_data, value))
    return type(value) in (str, int, float, bool, type(None))


def _find_import_path(factory: Factory) -> str | None:
    """Return `module::name` if that resolves to `factory`.

    A function in `__main__` has none, since the global variables that it reads may change between runs.
    """
    if not isinstance(factory, type | FunctionType):
        return None
    if factory.__module__ == "__main__" and not isinstance(factory, type):
        return None
    with contextlib.suppress(ImportError, AttributeError, ValueError):
        if pkgutil.resolve_name(f"{factory.__module__}:{factory.__qualname__}") is factory:
            return f"{factory.__module__}{SEPARATOR}{factory.__qualname__}"
    return None


def _register_factory(factory: Factory) -> str:
    stream = io.BytesIO()
    pickler = _DefinitionPickler(stream)
    try:
        pickler.dump(factory)
        digest = hash_bytes(stream.getvalue())
    except Exception:  # it captures an opaque object, such as a connection, so no result can be reused
        digest = uuid.uuid4().hex
    factory_id = f"{_LOCAL_PREFIX}{digest[:_DIGEST_LENGTH]}{SEPARATOR}{_find_display_name(factory)}"
    _local_factories[factory_id] = _LocalFactory(factory, frozenset(pickler.modules))
    return factory_id


def _find_display_name(factory: Factory) -> str:
    """Return the id or the class name of the environment or, if `factory` needs arguments, its own name."""
    function = factory.func if isinstance(factory, functools.partial) else factory
    name = getattr(function, "__name__", type(function).__name__)
    if name == "<lambda>":
        classes = [value for value in _list_captured_values(function).values() if _is_env_class(value)]
        name = classes[0].__name__ if classes else name
    with contextlib.suppress(Exception), seed_all_sources(0), contextlib.closing(factory()) as env:
        name = env.unwrapped.spec.id if env.unwrapped.spec else type(env.unwrapped).__name__
    return re.sub(r"[^\w.-]+", "_", name).strip("_")


def _is_env_class(value: object) -> bool:
    return inspect.isclass(value) and issubclass(value, gymnasium.Env)


def _list_captured_values(function: Any) -> dict[str, Any]:
    """Return the global and the nonlocal variables that `function` reads, by name."""
    names = sorted({name for code in iterate_code(function.__code__) for name in code.co_names})
    cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    global_values = {name: function.__globals__[name] for name in names if name in function.__globals__}
    return global_values | {name: cell.cell_contents for name, cell in cells}


class _DefinitionPickler(pickle.Pickler):
    """Writes bytes that identify a callable and what it captures. They are only hashed, never loaded."""

    def __init__(self, stream: io.BytesIO) -> None:
        super().__init__(stream)
        self.modules: set[str] = set()

    def persistent_id(self, value: Any) -> str | None:
        return repr(sorted(map(repr, value))) if type(value) in (set, frozenset) else None

    def reducer_override(self, value: Any) -> Any:
        """Describe a definition by its name and, unless it is importable, by its code and its variables."""
        if isinstance(value, ModuleType):
            self.modules.add(value.__name__)
            return str, (value.__name__,)
        if isinstance(value, CodeType):
            return list, (), (value.co_code, value.co_consts, value.co_names, value.co_varnames)
        if not isinstance(value, type | FunctionType) or value.__module__ == "builtins":
            return NotImplemented
        self.modules.add(value.__module__)
        name = f"{value.__module__}.{value.__qualname__}"
        if _find_import_path(value):
            return str, (name,)
        if isinstance(value, type):
            members = {key: item for key, item in vars(value).items() if key[0] != "_" or callable(item)}
            return str, (name,), (value.__bases__, members)
        code = value.__code__ if "<" in name else None  # the digest of its module covers a named function
        return str, (name,), (code, value.__defaults__, value.__kwdefaults__, _list_captured_values(value))
