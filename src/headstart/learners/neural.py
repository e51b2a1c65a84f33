"""The base class of learners with function approximation, and the export and loading of their parameters."""

from collections.abc import Mapping
from typing import ClassVar, Literal

import numpy as np

from headstart.base.errors import InputError
from headstart.learners.base import Learner
from headstart.networks.base import Parameterized, unflatten_parameters
from headstart.networks.config import NetworkConfig
from headstart.priors.prior import Parameters, Prior
from headstart.spaces import Spaces

SKILL_COUNT_KEY = "skills"  # the entry of exported parameters with the number of skills that have outputs


class NeuralLearner(Learner, NetworkConfig):
    """A learner whose agent trains networks on the features of a state."""

    required_action_type: ClassVar[Literal["discrete", "continuous"] | None] = None
    """The only type of action space that the learner supports, or None if it supports both."""

    def check(self, spaces: Spaces) -> None:
        action_type = "discrete" if spaces.actions.discrete else "continuous"
        if self.required_action_type not in (None, action_type):
            raise InputError(
                f"learner={self.name} needs {self.required_action_type} actions, and this environment has "
                f"{spaces.actions}. Use learner=ppo, which supports both types."
            )
        # Building an agent validates the network and buffer sizes, and the user's torch module.
        self.check_build(spaces, Prior(spaces.actions))


def export_parameters(modules: Mapping[str, Parameterized], skill_count: int) -> Parameters:
    """Return copies of the arrays of `modules`, under names such as `policy.0.weight`."""
    parameters = {SKILL_COUNT_KEY: np.array([skill_count])}
    for module_name, module in modules.items():
        for name, array in unflatten_parameters(module, module.get_flat_parameters().copy()).items():
            parameters[f"{module_name}.{name}"] = array
    return parameters


def get_skill_count(parameters: Parameters) -> int:
    """Return the number of skills that have network outputs in exported `parameters`."""
    return int(np.sum(parameters.get(SKILL_COUNT_KEY, 0)))


def load_parameters(
    parameters: Parameters,
    modules: Mapping[str, Parameterized],
    skill_count: int,
    primitive_value_count: int = 0,
) -> None:
    """Copy exported `parameters` into `modules`. Arrays that `parameters` lacks keep their values.

    If the first `primitive_value_count` outputs are action values, the outputs of skills that were added
    after the export are initialized to their mean. Random values could exceed the trained ones and so
    change the greedy policy.
    """
    if not parameters:
        return
    arrays = export_parameters(modules, skill_count)
    added_skill_count = max(skill_count - get_skill_count(parameters), 0)
    for name in sorted(parameters.keys() - {SKILL_COUNT_KEY}):
        source = parameters[name]
        if incompatibility := _describe_incompatibility(source, arrays.get(name), added_skill_count):
            raise InputError(
                f"The prior's initial parameters do not fit: {name} {incompatibility}. "
                "Use the environment, the learner and the network sizes that the prior was trained with."
            )
        destination = arrays[name]
        destination.flat[: source.size] = source.ravel()
        if primitive_value_count and source.shape != destination.shape:
            destination[-added_skill_count:] = source[:primitive_value_count].mean(axis=0)
    for module_name, module in modules.items():
        module_arrays = [arrays[f"{module_name}.{name}"].ravel() for name in module.get_parameter_shapes()]
        module.set_flat_parameters(np.concatenate(module_arrays))


def _describe_incompatibility(
    source: np.ndarray, destination: np.ndarray | None, added_row_count: int
) -> str | None:
    """Return why `source` cannot be copied into `destination`, which may have `added_row_count` more rows."""
    if destination is None:
        return "is not a parameter of this learner"
    valid_shapes = [source.shape]
    if source.ndim > 0:
        valid_shapes.append((len(source) + added_row_count, *source.shape[1:]))
    if destination.shape not in valid_shapes:
        return f"has the shape {source.shape}, not {destination.shape}"
    return None if np.isfinite(source).all() else "is not finite"
