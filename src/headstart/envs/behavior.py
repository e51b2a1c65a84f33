"""Identifying a task by its behavior, since different parameters can give the same task.

A seeded probe alone would miss a difference that it never reaches, such as a hidden goal. So two tasks are
the same if a short probe gives the same trajectory and `step` starts from the same attributes, or if a long
probe that exhausts a small task gives the same trajectory.
"""

import hashlib
import inspect
from collections.abc import Callable, Iterator, Mapping
from functools import cache, cached_property
from types import CodeType
from typing import Any, NamedTuple, cast

import numpy as np

from headstart.base.global_generators import preserve_global_generators
from headstart.base.hashing import hash_tree
from headstart.base.seeding import make_rng
from headstart.envs.action_masks import replace_illegal_action
from headstart.envs.base import Env
from headstart.jit import can_compile
from headstart.step import Dynamics, Step

_SHORT_PROBE_EPISODES = 3
_SHORT_PROBE_STEPS = 12  # in each episode
_LONG_PROBE_STEPS = 4000
_ACTION_REPEAT_PROBABILITY = 0.5
_MAX_ATTRIBUTE_DEPTH = 6
_STEP_METHODS = ("step", "action", "observation", "reward", "observe", "action_masks")
_IGNORED_ATTRIBUTES = (
    "_np_random",
    "env",
    "spec",
    "_cached_spec",
    "level",
    "max_steps",
    "_max_episode_steps",
)


class _ShortProbe(NamedTuple):
    trajectory_digest: str | None
    """None for compiled dynamics, whose fields describe them completely."""
    attribute_digest: str
    """The digest of the attributes after each reset."""


class TaskBehavior:
    """The digests that identify one task. Each is computed on first use."""

    def __init__(self, env: Env) -> None:
        self.env = env

    @cached_property
    def settings_digest(self) -> str:
        """The digest of all settings except `max_steps`."""
        return hash_tree(self.env.model_dump(mode="json", exclude={"max_steps"}))

    @property
    def digest(self) -> str:
        """A digest that is equal for tasks with the same behavior, regardless of their parameters."""
        return hash_tree(tuple(self._short_probe))

    def is_same_task(self, other: TaskBehavior) -> bool:
        """Return whether the two tasks have the same settings or the same behavior."""
        if self.settings_digest == other.settings_digest or self._short_probe == other._short_probe:
            return True
        trajectory_digest = self._short_probe.trajectory_digest
        if trajectory_digest is None or trajectory_digest != other._short_probe.trajectory_digest:
            return False
        return self._long_probe is not None and self._long_probe == other._long_probe

    @cached_property
    @preserve_global_generators()
    def _short_probe(self) -> _ShortProbe:
        dynamics = self.env.create_dynamics()
        if can_compile(dynamics):
            return _ShortProbe(None, hash_tree([_describe_value(vars(dynamics))]))
        rng = make_rng("probe")
        trajectory: list[tuple] = []
        attributes = []
        for _ in range(_SHORT_PROBE_EPISODES):
            episode = self._run_episode(dynamics, rng, _SHORT_PROBE_STEPS)
            trajectory.append(next(episode))
            attributes.append([_describe_layer(layer) for layer in list_layers(dynamics)])
            trajectory += episode
        return _ShortProbe(hash_tree(trajectory), hash_tree(attributes))

    @cached_property
    @preserve_global_generators()
    def _long_probe(self) -> str | None:
        """The digest of a long trajectory, or None if its second half still contains new transitions."""
        if not self.env.get_spaces().states:
            return None
        dynamics = self.env.create_dynamics()
        rng = make_rng("probe")
        trajectory: list[tuple] = []
        while len(trajectory) < _LONG_PROBE_STEPS:
            step_count = min(_LONG_PROBE_STEPS - len(trajectory), self.env.max_steps)
            trajectory += self._run_episode(dynamics, rng, step_count)
        is_exhaustive = set(trajectory) == set(trajectory[: _LONG_PROBE_STEPS // 2])
        has_informative_reward = len({transition[2] for transition in trajectory if len(transition) > 1}) > 1
        return hash_tree(trajectory) if is_exhaustive and has_informative_reward else None

    def _run_episode(self, dynamics: Dynamics, rng: np.random.Generator, step_count: int) -> Iterator[tuple]:
        """Yield (observation,), and then (action, observation, reward, terminated) under random actions."""
        spaces = self.env.get_spaces()
        step = Step.create_empty(spaces)

        def hash_observation() -> str:
            step.read_observation(dynamics)
            return hashlib.sha256(step.next_features.tobytes()).hexdigest()

        dynamics.reset(rng)
        yield (hash_observation(),)
        for _ in range(step_count):
            if rng.random() > _ACTION_REPEAT_PROBABILITY:
                step.action = int(rng.integers(spaces.actions.primitive_count))
            step.action = replace_illegal_action(step.action, dynamics, rng)
            step.control[:] = rng.uniform(spaces.actions.low, spaces.actions.high)
            dynamics.step(step, rng)
            yield step.action, hash_observation(), float(step.reward), bool(step.terminated)
            if step.ends_episode:
                return


def list_layers(outermost: object) -> list[Any]:
    """Return a dynamics object or a Gymnasium wrapper, followed by everything that it wraps as `env`."""
    layers = [outermost]
    while hasattr(inner_layer := vars(layers[-1]).get("env"), "step"):
        layers.append(inner_layer)
    return layers


def _describe_layer(layer: object) -> Any:
    """Return a description of the attributes of `layer` that a step can read."""
    attributes = vars(layer)
    if "env" in attributes and type(layer).__module__.startswith("headstart."):
        return None  # the adapter, whose state follows from the environment's
    names = [name for name in _list_step_names(cast(Any, type(layer))) if not name.startswith("_np_random")]
    return _describe_value({name: attributes[name] for name in names if name in attributes})


@cache
def _list_step_names(cls: type) -> list[str]:
    """Return the names that a step can read: those in `step` and, recursively, in the functions it names."""
    names = list(_STEP_METHODS)
    namespaces: list[Mapping[str, Any]] = [vars(base) for base in cls.__mro__]
    for name in names:
        for namespace in list(namespaces):
            function = _get_function(namespace.get(name))
            if function is None or name in ("__init__", "reset"):
                continue
            referenced_names = dict.fromkeys(_list_referenced_names(function.__code__))
            names += [referenced for referenced in referenced_names if referenced not in names]
            if not any(function.__globals__ is searched for searched in namespaces):
                namespaces.append(function.__globals__)
    return sorted(set(names).difference(_IGNORED_ATTRIBUTES))


def _get_function(member: object) -> Callable[..., Any] | None:
    function = member.fget if isinstance(member, property) else member
    return inspect.unwrap(function) if inspect.isfunction(function) else None


def _list_referenced_names(code: CodeType) -> list[str]:
    names = list(code.co_names)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            names += _list_referenced_names(constant)
    return names


def _describe_value(value: object, depth: int = 0) -> Any:
    """Return `value` as JSON data and arrays. An opaque object is described by the name of its type."""
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, np.generic) or (isinstance(value, np.ndarray) and value.dtype != object):
        return np.asarray(value)
    if depth < _MAX_ATTRIBUTE_DEPTH:
        if isinstance(value, Mapping):
            return {hash_tree(_describe_value(key)): _describe_value(value[key], depth + 1) for key in value}
        if isinstance(value, set | frozenset):
            return sorted(hash_tree(_describe_value(item, depth + 1)) for item in value)
        if isinstance(value, list | tuple | np.ndarray):
            return [_describe_value(item, depth + 1) for item in value]
        if inspect.isfunction(value):
            return _describe_value([cell.cell_contents for cell in value.__closure__ or ()], depth + 1)
        if hasattr(value, "__dict__") and not (inspect.ismodule(value) or inspect.isclass(value)):
            attributes = {name: item for name, item in vars(value).items() if name not in _IGNORED_ATTRIBUTES}
            return [type(value).__name__, _describe_value(attributes, depth + 1)]
    return type(value).__name__
