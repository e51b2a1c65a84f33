"""Seeding the sources of random numbers that `env.reset(seed=...)` does not reach."""

import contextlib
import copy
import random
import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from headstart.base.global_generators import get_global_states, seed_global_generators, set_global_states
from headstart.base.hashing import hash_tree

type AnyGenerator = np.random.Generator | np.random.RandomState | random.Random


@dataclass
class RandomnessUsage:
    """The sources of randomness that the code inside `seed_all_sources` used."""

    requested_entropy: bool = False
    used_global_generators: bool = False

    def __bool__(self) -> bool:
        return self.requested_entropy or self.used_global_generators


@contextlib.contextmanager
def replace_numpy_entropy(draw_bits: Callable[[int], int]) -> Iterator[None]:
    """Make unseeded NumPy generators, Gymnasium's `np_random` included, take their seeds from `draw_bits`."""
    module: Any = np.random.bit_generator
    original_randbits = module.randbits
    module.randbits = draw_bits
    try:
        yield
    finally:
        module.randbits = original_randbits


@contextlib.contextmanager
def seed_all_sources(seed: int) -> Iterator[RandomnessUsage]:
    """Seed the global generators and every unseeded new one. The global states are restored on exit."""
    usage = RandomnessUsage()
    entropy = random.Random(f"entropy {seed}")
    original_seed = random.Random.seed

    def draw_bits(bit_count: int) -> int:
        usage.requested_entropy = True
        return entropy.getrandbits(bit_count)

    def seed_instance(rng: random.Random, a: Any = None, version: int = 2) -> None:
        is_tempfile = sys._getframemodulename(2) == "tempfile"  # its names must stay unique
        original_seed(rng, draw_bits(128) if a is None and not is_tempfile else a, version)

    outer_states = get_global_states()
    seed_global_generators(seed)
    initial_states = get_global_states()
    random.Random.seed = seed_instance  # type: ignore[method-assign, assignment]
    try:
        with replace_numpy_entropy(draw_bits):
            yield usage
    finally:
        random.Random.seed = original_seed  # type: ignore[method-assign]
        usage.used_global_generators = hash_tree(initial_states) != hash_tree(get_global_states())
        set_global_states(outer_states)


class AttributeGenerators:
    """The random generators among the attributes of some objects, and among those attributes' attributes."""

    def __init__(self, owners: Iterable[Any], keeps_initial_seeds: bool) -> None:
        """With `keeps_initial_seeds`, generators that the constructor seeded differently stay different."""
        values = [value for owner in owners for name, value in vars(owner).items() if name != "_np_random"]
        values += [
            nested_value
            for value in values
            if not callable(value) and not type(value).__module__.startswith(("builtins", "gymnasium."))
            for nested_value in getattr(value, "__dict__", {}).values()
        ]
        generators = {
            id(value): value
            for value in values
            if isinstance(value, np.random.Generator | np.random.RandomState) or type(value) is random.Random
        }
        self._generators: list[tuple[AnyGenerator, int]] = [
            (rng, int(copy.deepcopy(rng).random() * 2**32) if keeps_initial_seeds else 0)
            for rng in generators.values()
        ]

    def seed_generators(self, seed: int) -> None:
        """Reseed every generator in place, each with its own stream."""
        for index, (rng, salt) in enumerate(self._generators):
            entropy = [seed, index + 1, salt]
            if isinstance(rng, np.random.Generator):
                rng.bit_generator.state = type(rng.bit_generator)(entropy).state
            else:
                rng.seed(int(np.random.SeedSequence(entropy).generate_state(1)[0]))
