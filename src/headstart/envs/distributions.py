"""The distribution of one parameter over tasks."""

import math
from typing import Annotated, Any, Self

import numpy as np
import pydantic
from pydantic import Field

from headstart.base.settings import PositiveFloat, Settings
from headstart.envs.gymnasium.arguments import encode_tuples

NonEmptyList = Annotated[list[Any], Field(min_length=1)]


class Distribution(Settings):
    """The distribution of one environment setting over tasks. Exactly one of its keys is set."""

    uniform: tuple[float, float] | None = None
    """Sample a real number uniformly between these two bounds."""
    log_uniform: tuple[PositiveFloat, PositiveFloat] | None = None
    """Sample a real number between these two positive bounds, uniformly in its logarithm."""
    integers: tuple[int, int] | None = None
    """Sample an integer uniformly between these two bounds, both inclusive."""
    choice: NonEmptyList | None = None
    """Sample one of these values uniformly."""
    each: NonEmptyList | None = None
    """Assign these values to the tasks in order, and start again after the last."""
    fixed: Any = None
    """Assign this value to every task."""

    @pydantic.model_validator(mode="before")
    @classmethod
    def _validate_single_kind(cls, values: Any) -> Any:
        if not isinstance(values, cls) and not (isinstance(values, dict) and len(values) == 1):
            kinds = ", ".join(cls.model_fields)
            raise ValueError(f"give exactly one of {kinds}, as in {{uniform: [0.5, 2]}}")
        return values

    @pydantic.model_validator(mode="after")
    def _validate_bounds(self) -> Self:
        bounds = self.uniform or self.log_uniform or self.integers
        if bounds and bounds[0] > bounds[1]:
            raise ValueError("the lower bound comes first")
        if bounds and max(map(abs, bounds)) >= 2**63:
            raise ValueError("its bounds should be smaller than 2^63")
        return self

    @pydantic.model_serializer(mode="wrap")
    def _serialize_set_field(self, serialize: pydantic.SerializerFunctionWrapHandler) -> dict[str, Any]:
        return {kind: value for kind, value in serialize(self).items() if kind in self.model_fields_set}

    def sample_value(self, task_index: int, rng: np.random.Generator) -> Any:
        """Return the value for one task. Only `each` depends on `task_index`."""
        if self.uniform:
            return rng.uniform(*self.uniform)
        if self.log_uniform:
            low, high = self.log_uniform
            return math.exp(rng.uniform(math.log(low), math.log(high)))
        if self.integers:
            return int(rng.integers(*self.integers, endpoint=True))
        if self.choice:
            return self.choice[rng.integers(len(self.choice))]
        if self.each:
            return self.each[task_index % len(self.each)]
        return self.fixed


def _flatten_keys(tree: Any) -> Any:
    """Convert {kwargs: {size: ...}}, which the command line produces, to {kwargs.size: ...}."""
    if not isinstance(tree, dict):
        return tree
    flattened: dict[str, Any] = {}
    for key, value in tree.items():
        is_group = isinstance(value, dict) and value and not value.keys() & Distribution.model_fields.keys()
        if is_group and all(isinstance(item, dict | Distribution) for item in value.values()):
            flattened |= {f"{key}.{subkey}": item for subkey, item in _flatten_keys(value).items()}
        else:
            flattened[key] = value
    return flattened


def _encode_argument_tuples(variation: dict[str, Distribution]) -> dict[str, Distribution]:
    """Encode the tuples among a Gymnasium environment's arguments, so that a stored config keeps them."""
    encoded = dict(variation)
    for key, distribution in variation.items():
        if key.partition(".")[0] in ("kwargs", "attributes", "wrappers", "reset_options"):
            ((kind, value),) = distribution.model_dump().items()
            if kind in ("choice", "each", "fixed"):
                encoded[key] = Distribution.parse({kind: encode_tuples(value)})
    return encoded


Variation = Annotated[
    dict[str, Distribution],
    pydantic.BeforeValidator(_flatten_keys),
    pydantic.AfterValidator(_encode_argument_tuples),
]
"""The distribution of each varying setting, by its dotted key."""


def sample_variation(variation: Variation, task_index: int, rng: np.random.Generator) -> dict[str, Any]:
    """Return a value for each key of `variation`, for the task with `task_index`."""
    return {key: variation[key].sample_value(task_index, rng) for key in sorted(variation)}
