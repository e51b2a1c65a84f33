"""Capturing and restoring the state of a tree of parts.

Dataclasses, tuples, arrays, generators and scalars are supported directly. Any other object must define
`state_dict` and `load_state_dict`. A dataclass field with the metadata `transient` is skipped.
"""

import dataclasses
from typing import Any

import numpy as np

from headstart.base.global_generators import get_global_states, set_global_states
from headstart.jit.generators import get_compiled_generator_states, set_compiled_generator_states
from headstart.step import Step


class NotSerializableError(Exception):
    """An object's state cannot be captured. The argument is the name of its class."""


def capture_state(value: Any) -> Any:
    """Return the state of `value` as nested dictionaries, lists, scalars and arrays, which are not copied."""
    if hasattr(value, "state_dict"):
        return value.state_dict()
    if dataclasses.is_dataclass(value):
        transient = {field.name for field in dataclasses.fields(value) if field.metadata.get("transient")}
        transient |= {"info"} if isinstance(value, Step) else set()  # the next reset replaces it
        return {name: capture_state(member) for name, member in vars(value).items() if name not in transient}
    if isinstance(value, tuple):
        return [capture_state(member) for member in value]
    if isinstance(value, np.random.Generator):
        return value.bit_generator.state
    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, np.ndarray | int | float | str):
        return value
    raise NotSerializableError(type(value).__name__)


def restore_state(value: Any, state: Any) -> Any:
    """Return `value` with the `state` from `capture_state`. A mutable `value` is modified in place."""
    if hasattr(value, "state_dict"):
        value.load_state_dict(state)
    elif dataclasses.is_dataclass(value):
        members = {name: restore_state(getattr(value, name, None), state[name]) for name in state}
        vars(value).update(members)
    elif isinstance(value, tuple):
        return tuple(map(restore_state, value, state, strict=True))
    elif isinstance(value, np.random.Generator):
        value.bit_generator.state = state
    elif isinstance(value, np.ndarray) and value.shape == state.shape:
        if value.flags.writeable:
            value[...] = state
    else:
        return type(value)(state) if isinstance(value, np.generic) else state
    return value


class GlobalGenerators:
    """Exposes the global generators to `capture_state` and `restore_state`.

    A compiled lifetime can draw only from Numba's generators, which are thread-local. With
    `compiled_only`, the others are skipped, since another thread may be using them.
    """

    def __init__(self, compiled_only: bool = False) -> None:
        self.compiled_only = compiled_only

    def state_dict(self) -> dict[str, Any]:
        states = {} if self.compiled_only else get_global_states()
        return {"compiled": get_compiled_generator_states(), **states}

    def load_state_dict(self, states: dict[str, Any]) -> None:
        set_compiled_generator_states(states["compiled"])
        if not self.compiled_only:
            set_global_states(states)
