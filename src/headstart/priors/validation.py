"""Checks of a user's component classes, and of the objects that they build."""

import annotationlib
import inspect
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pydantic

from headstart.base.errors import InputError
from headstart.base.hashing import hash_tree
from headstart.base.hooks import check_protocol, check_subclass, is_built_in
from headstart.priors.base import Component, ExplorationPolicy, Explorer, RewardFunction, RewardTransform

_STORABLE_TYPES = (int, float, np.ndarray, np.generic, Mapping, Sequence, pydantic.BaseModel, type(None))
_PROTOCOLS: dict[type, tuple[type, tuple[str, ...]]] = {
    RewardTransform: (RewardFunction, ("transform_reward",)),
    Explorer: (ExplorationPolicy, ("should_explore", "choose", "observe_choice")),
}


def check_component_class(cls: type[Component]) -> None:
    """Raise `InputError` if instances of `cls` cannot be created, stored or built."""
    if is_built_in(cls):
        return
    check_subclass(cls, ["kind"])
    for name, is_defined in (("role", hasattr(cls, "role")), ("kind", "kind" in vars(cls))):
        if not is_defined:
            raise InputError(
                f'The component {cls.__name__} has no {name}. Add `{name}: ClassVar[str] = "..."` to it.'
            )
    for name, field in cls.model_fields.items():
        field_type = field.annotation
        is_specific_class = inspect.isclass(field_type) and field_type.__module__ not in (
            "builtins",
            "typing",
        )
        if is_specific_class and not issubclass(field_type, _STORABLE_TYPES):  # type: ignore[arg-type]
            raise _create_storage_error(cls, name)
    if build := getattr(cls, "build", None):
        result_type: Any = annotationlib.get_annotations(build, format=annotationlib.Format.FORWARDREF).get(
            "return"
        )
        is_local_class = inspect.isclass(result_type) and result_type.__module__ == cls.__module__
        if is_local_class and not result_type.__subclasses__():
            check_built_class(cls, result_type)


def check_component(component: Component) -> None:
    """Raise `InputError` if the class or a value of a user's `component` prevents storing it."""
    cls = type(component)
    check_component_class(cls)
    for name, value in () if is_built_in(cls) else component.to_tree().items():
        try:
            hash_tree(value)
        except AttributeError, TypeError:
            raise _create_storage_error(cls, name) from None


def _create_storage_error(cls: type[Component], field_name: str) -> InputError:
    return InputError(
        f"{cls.__name__}.{field_name} cannot be stored, since a component holds only numbers, strings and "
        "arrays. Annotate a torch module as headstart.StateDict, and a tensor as np.ndarray."
    )


def check_built_class(component_class: type[Component], built_class: type) -> None:
    """Raise `InputError` if `built_class` lacks the hooks of what a `component_class` must build."""
    for base, (protocol, required_names) in _PROTOCOLS.items():
        if issubclass(component_class, base) and not is_built_in(built_class):
            if built_class is type(None):
                raise InputError(
                    f"{component_class.__name__}.build returned None. Return an object with "
                    f"{', '.join(required_names)}."
                )
            check_protocol(built_class, protocol, required_names, "on_episode_start")
