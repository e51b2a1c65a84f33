"""The result of every method: a mapping from role to component."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from types import EllipsisType
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from headstart.base.errors import InputError
from headstart.base.hashing import hash_tree
from headstart.base.provenance import merge_provenance
from headstart.base.serialization import expand_path
from headstart.priors import formats
from headstart.priors.base import Component, Explorer, InitialParameters, RewardTransform, Skills
from headstart.priors.exploration.explorers import Weighted
from headstart.priors.skills.macros import MacroSet
from headstart.priors.validation import check_built_class
from headstart.spaces import Actions, Spaces

if TYPE_CHECKING:
    import gymnasium

Parameters = dict[str, np.ndarray]
_CHECK_GAMMA = 0.99  # for building a reward function that is only inspected


@dataclass(frozen=True, eq=False, init=False)
class Prior:
    """The knowledge that a method extracted from source tasks. With no components, it is the baseline."""

    actions: Actions
    """The action space that the prior was made for."""
    components: dict[str, Component]
    """The components, by role: `skills`, `explorer`, `parameters`, `reward_transform` or a custom role."""
    method: str
    """The name of the method that made the prior."""
    details: dict[str, Any]
    """Diagnostics of the extraction, such as training curves, for reports. Agents never read them."""
    provenance: dict[str, Any]
    """The source tasks that the prior was trained on and their cost, as JSON data. The protocol sets it."""

    def __init__(
        self,
        actions: Actions,
        skills: Skills | EllipsisType | None = ...,
        explorer: Explorer | EllipsisType | None = ...,
        parameters: Mapping[str, Any] | EllipsisType = ...,
        method: str = "none",
        details: dict[str, Any] | None = None,
        provenance: dict[str, Any] | None = None,
        *,
        components: Iterable[Component] | Mapping[str, Component] = (),
    ) -> None:
        """Create a prior. `skills`, `explorer` and `parameters` replace the `components` in their roles."""
        components_by_role = _index_by_role(components)
        initial_parameters = parameters if parameters is ... else InitialParameters(arrays=dict(parameters))
        overrides = ((Skills, skills), (Explorer, explorer), (InitialParameters, initial_parameters))
        for base_class, component in overrides:
            if component is None or (isinstance(component, InitialParameters) and component.is_empty):
                components_by_role.pop(base_class.role, None)
            elif isinstance(component, base_class):
                components_by_role[base_class.role] = component
            elif component is not ...:
                raise InputError(
                    f"Prior's argument {base_class.role} got a {type(component).__name__}, which is not "
                    f"{base_class.__name__}. Pass a component of another role as components=[...]."
                )
        vars(self).update(
            actions=actions,
            components=dict(sorted(components_by_role.items())),
            method=method,
            details=details or {},
            provenance=provenance or {},
        )

    @property
    def skills(self) -> Skills:
        """The skills component, or an empty `MacroSet` if there is none."""
        return cast(Skills, self.components.get(Skills.role) or MacroSet())

    @property
    def explorer(self) -> Explorer | None:
        """The explorer component, or `None` if the learner's default exploration applies."""
        return cast(Explorer | None, self.components.get(Explorer.role))

    @property
    def parameters(self) -> Parameters:
        """The arrays with which the learner is initialized, or an empty dictionary."""
        component = self.components.get(InitialParameters.role)
        return component.arrays if isinstance(component, InitialParameters) else {}

    @property
    def reward_transform(self) -> RewardTransform | None:
        """The reward transform component, or `None` if the agent learns from the environment's reward."""
        return cast(RewardTransform | None, self.components.get(RewardTransform.role))

    @property
    def skill_names(self) -> list[str]:
        """A short name for each skill, in the order of their choice indices."""
        return self.skills.get_names(self.actions)

    @property
    def probabilities(self) -> dict[str, float]:
        """The exploration probability of each action and skill by name, if the explorer fixes them."""
        if not isinstance(self.explorer, Weighted) or self.explorer.probabilities is None:
            return {}
        names = [*(self.actions.names or ["primitive"]), *self.skill_names]
        return dict(zip(names, self.explorer.probabilities, strict=True))

    @property
    def uses_features(self) -> bool:
        """Whether any component reads the features of states."""
        return any(component.uses_features for component in self.components.values())

    def check(self, spaces: Spaces) -> None:
        """Raise `InputError` if the prior cannot be used on a task with `spaces`."""
        if not self.actions.matches(spaces.actions):
            raise InputError(
                f"The prior was made for {self.actions}, but the environment has {spaces.actions}. "
                "Use a prior that was made for the same actions."
            )
        repertoire = self.skills.build(spaces)
        for component in self.components.values():
            component.check(spaces)
        explorer = self.explorer or Weighted()
        check_built_class(type(explorer), type(explorer.build(spaces, repertoire)))
        if transform := self.reward_transform:
            check_built_class(type(transform), type(transform.build(spaces, _CHECK_GAMMA)))

    def with_component(self, component: Component) -> Prior:
        """Return a copy with `component` in its role."""
        return replace(self, components=self.components | {component.role: component})

    def merge_with(self, other: Prior) -> Prior:
        """Return a copy with the components of `other`. Replacing the skills also removes their explorer."""
        added = {role: component for role, component in other.components.items() if not component.is_empty}
        retained = dict(self.components)
        if Skills.role in added and not self.skills.is_empty:
            retained.pop(Explorer.role, None)
        return Prior(
            self.actions,
            components=retained | added,
            method=other.method,
            details=self.details | other.details,
            provenance=merge_provenance(self.provenance, other.provenance),
        )

    def to_tree(self) -> dict[str, Any]:
        """Return the prior as plain data and arrays, in the current storage format."""
        components = {role: component.to_tree() for role, component in self.components.items()}
        return {
            "format": formats.FORMAT,
            "method": self.method,
            "actions": self.actions.model_dump(),
            "checksum": hash_tree(components),
            "components": components,
            "details": self.details,
            "provenance": self.provenance,
        }

    @cached_property
    def content_hash(self) -> str:
        """A hash of the components, which are all that affects an agent.

        Stored configs identify a `prior=` by it, so it equals the checksum of format 1 for the same content.
        """
        trees = {
            role: formats.to_format_1_fields(component.to_tree())
            for role, component in self.components.items()
        }
        defaults = {Skills.role: MacroSet().to_tree(), Explorer.role: None}
        return hash_tree(defaults | trees | {InitialParameters.role: self.parameters})

    def save(self, path: str | Path) -> None:
        """Write the prior to the directory `path`, from which `headstart.load` and `prior=` read it."""
        formats.write_prior_tree(self.to_tree(), expand_path(path))

    def wrap(self, env: gymnasium.Env, gamma: float = 1.0) -> gymnasium.Env:
        """Return `env` with the skills added to its actions. `gamma` discounts the rewards within a skill."""
        from headstart.priors.wrapper import SkillWrapper  # deferred, since it imports the environments

        return SkillWrapper(env, self, gamma)


def _index_by_role(components: Iterable[Component] | Mapping[str, Component]) -> dict[str, Component]:
    components_by_role: dict[str, Component] = {}
    for component in components.values() if isinstance(components, Mapping) else components:
        if not (isinstance(component, Component) and hasattr(component, "role")):
            raise InputError(f"{type(component).__name__} is not a headstart.Component with a `role`.")
        if components_by_role.setdefault(component.role, component) is not component:
            raise InputError(f"A prior has one component in each role, but got two for {component.role!r}.")
    roles = list(components_by_role)
    if isinstance(components, Mapping) and list(components) != roles:
        raise InputError(f"The components have the roles {roles}, but the keys {list(components)}.")
    return components_by_role
