"""Comparing instances of one Gymnasium task: whether they repeat, and whether construction is random."""

import contextlib
import itertools
import random
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass

import gymnasium
import numpy as np

from headstart.base.errors import InputError
from headstart.base.global_generators import preserve_global_generators
from headstart.base.seeding import make_rng
from headstart.envs.gymnasium.adapter import GymnasiumDynamics, StepSummary, get_layers, run_random_policy

_EPISODE_SEEDS = (0, 1, 0)
_SHORT_STEP_COUNT = 10
_LONG_STEP_COUNT = 500
_CONSTRUCTION_SEED_COUNT = 12  # a constructor that chooses between two tasks is missed once in 2,048
_MAX_DEPTH = 4
_MAX_ITEM_COUNT = 20_000
_MAX_ARRAY_SIZE = 2**18
_IGNORED_TYPES = (gymnasium.Env, gymnasium.Space, random.Random, type(random))

type DynamicsFactory = Callable[[int | None], GymnasiumDynamics]
"""A function from a construction seed to a new instance of the task."""


@dataclass(frozen=True)
class Probe:
    """The behavior of one instance of a task under a random policy."""

    transitions: list[list[StepSummary]]
    """For each episode seed, the steps after the reset."""
    attributes: list[dict[str, int]]
    """For each episode seed, the hash of each attribute after the reset."""
    env_name: str
    has_random_constructor: bool
    """Whether the constructor used a source of random numbers."""
    has_custom_code: bool

    @property
    def has_memory(self) -> bool:
        """Whether earlier episodes leave state that survives a reset."""
        has_changed = any(
            self.attributes[-1].get(name) != value for name, value in self.attributes[0].items()
        )
        return self.transitions[0] != self.transitions[-1] or (self.has_custom_code and has_changed)


def run_probe(
    dynamics: GymnasiumDynamics, seeds: Sequence[int] = _EPISODE_SEEDS, step_count: int = _SHORT_STEP_COUNT
) -> Probe:
    """Reset `dynamics` and take `step_count` random steps for each of `seeds`, and then close it."""
    transitions = []
    attributes = []
    with preserve_global_generators(), contextlib.closing(dynamics):
        for seed in seeds:
            rng = make_rng("probe", seed)
            dynamics.reset(rng)
            attributes.append(_hash_attributes(dynamics.env))
            transitions.append(run_random_policy(dynamics, step_count, rng))
    has_random_constructor = bool(dynamics.randomness_usage)
    return Probe(transitions, attributes, dynamics.name, has_random_constructor, dynamics.has_custom_code)


def needs_construction_seed(create_dynamics: DynamicsFactory, probe: Probe) -> bool:
    """Return whether the constructor or the first reset samples the task.

    `probe` is that of `create_dynamics(None)`. Raise `InputError` if two instances differ although every
    known source of randomness is seeded.
    """
    if not (probe.has_custom_code or probe.has_random_constructor):
        return False
    second_probe = run_probe(create_dynamics(None))
    is_repeatable = second_probe.transitions == probe.transitions
    if is_repeatable and second_probe.attributes != probe.attributes:  # perhaps only by a timestamp
        long_probes = [run_probe(create_dynamics(None), step_count=_LONG_STEP_COUNT) for _ in range(2)]
        is_repeatable = long_probes[0].transitions == long_probes[1].transitions
    stable_names = [
        name for name, value in probe.attributes[0].items() if second_probe.attributes[0].get(name) == value
    ]
    if not is_repeatable:
        unstable_names = sorted(probe.attributes[0].keys() - stable_names)
        detail = f" These differ: {', '.join(unstable_names[:5])}." if unstable_names else ""
        raise InputError(
            f"Two instances of {probe.env_name} gave different observations or rewards for the same seeds "
            f"and actions, so arms cannot be compared on it.{detail} Draw from self.np_random, not from the "
            "clock, the operating system or a generator that step creates, and share no state between "
            "instances."
        )
    if _is_sampled_by_first_reset(create_dynamics, probe, stable_names):
        return True
    return probe.has_random_constructor and _is_sampled_by_constructor(create_dynamics, stable_names)


def _is_sampled_by_first_reset(create_dynamics: DynamicsFactory, probe: Probe, names: list[str]) -> bool:
    """Return whether an instance differs if the second episode seed of `probe` is its first."""
    other_probe = run_probe(create_dynamics(None), _EPISODE_SEEDS[1:2])
    constant_names = [name for name in names if len({hashes.get(name) for hashes in probe.attributes}) == 1]
    if any(other_probe.attributes[0].get(name) != probe.attributes[0][name] for name in constant_names):
        return True
    return not probe.has_memory and other_probe.transitions[0] != probe.transitions[1]


def _is_sampled_by_constructor(create_dynamics: DynamicsFactory, names: list[str]) -> bool:
    """Return whether the construction seed changes the transitions or the attributes `names`."""
    probes = (
        run_probe(create_dynamics(seed), _EPISODE_SEEDS[:1]) for seed in range(_CONSTRUCTION_SEED_COUNT)
    )
    results = ((probe.transitions, [probe.attributes[0].get(name) for name in names]) for probe in probes)
    return any(previous != current for previous, current in itertools.pairwise(results))


def _hash_attributes(env: gymnasium.Env) -> dict[str, int]:
    """Return a hash, valid within one process, of each attribute of `env` and of its custom wrappers."""
    return {
        f"{type(layer).__name__}.{name}": hash(_to_hashable(value, _MAX_DEPTH, itertools.count()))
        for layer in get_layers(env)
        if not type(layer).__module__.startswith(("gymnasium.wrappers.", "headstart."))
        for name, value in vars(layer).items()
        if name not in ("spec", "_cached_spec", "_np_random", "_np_random_seed")
    }


def _to_hashable(value: object, max_depth: int, item_counter: itertools.count) -> Hashable:
    """Return a summary of the data in `value`, limited in depth and in its total number of items."""
    if isinstance(value, int | float | str | bytes | np.generic):
        return repr(value)
    if isinstance(value, np.ndarray) and value.dtype != object:
        return value.flat[:: value.size // _MAX_ARRAY_SIZE + 1].tobytes()
    if max_depth == 0 or callable(value) or isinstance(value, _IGNORED_TYPES):
        return None
    items: Iterable[object]
    if isinstance(value, Mapping):
        items = itertools.chain.from_iterable(value.items())
    elif isinstance(value, Sequence | set | frozenset | np.ndarray):
        items = value.flat if isinstance(value, np.ndarray) else value
    else:
        items = getattr(value, "__dict__", {}).values()
    items = itertools.takewhile(lambda _: next(item_counter) < _MAX_ITEM_COUNT, items)
    return tuple(_to_hashable(item, max_depth - 1, item_counter) for item in items)
