"""Reading a stored prior, which never runs code."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import safetensors

from headstart.base.errors import InputError
from headstart.base.serialization import expand_path
from headstart.priors.base import Component, Skills, UnregisteredComponent
from headstart.priors.formats import JSON_FILENAME, migrate_prior_tree, read_prior_tree
from headstart.priors.prior import Prior
from headstart.spaces import Actions


class UnregisteredSkillsError(InputError):
    """The class of a stored prior's skills is not imported, so even their number is unknown."""


def register_built_in_kinds() -> None:
    """Import the components that most runs do not need, which registers their kinds."""
    import headstart.priors.exploration.advice
    import headstart.priors.model
    import headstart.priors.reward_transforms
    import headstart.priors.skills.control_macros
    import headstart.priors.skills.image_options
    import headstart.priors.skills.option_networks  # noqa: F401


def from_tree(tree: Mapping[str, Any]) -> Prior:
    """Return the prior that `tree` describes, in any storage format."""
    tree = migrate_prior_tree(tree)
    components = {
        role: _parse_component(role, component_tree) for role, component_tree in tree["components"].items()
    }
    return Prior(
        actions=Actions.parse(tree["actions"], "actions"),
        components=components,
        method=str(tree["method"]),
        details=dict(tree["details"]),
        provenance=dict(tree.get("provenance", {})),
    )


def _parse_component(role: str, component_tree: Mapping[str, Any]) -> Component:
    fields = dict(component_tree)
    kind = fields.pop("kind")
    if kind not in Component.kinds:
        register_built_in_kinds()
    component_class = Component.kinds.get(kind)
    if component_class is None and role == Skills.role:
        raise UnregisteredSkillsError(
            f"The prior's skills have the unknown kind {kind!r}. To import its class, add method=NAME, "
            "the method that made the prior; from Python, import its module first."
        )
    if component_class is None:
        return UnregisteredComponent(stored_role=role, tree=dict(component_tree))
    if component_class.role != role:
        raise InputError(f"its {role} has the kind {kind!r}, whose role is {component_class.role}")
    return component_class.parse(fields, role)


def read_prior(path: str | Path) -> Prior:
    """Return the prior at `path`: a prior's directory, its `prior.json`, or a run directory."""
    path = expand_path(path)
    candidates = [path, path / "prior"]
    if path.name == JSON_FILENAME:
        candidates.append(path.parent)
    directory = next((candidate for candidate in candidates if (candidate / JSON_FILENAME).is_file()), None)
    if directory is None:
        raise InputError(
            f"There is no prior in {path}. Give a run directory, or the prior/ directory inside one."
        )
    try:
        return from_tree(read_prior_tree(directory))
    except UnregisteredSkillsError:
        raise
    except KeyError as error:
        reason = f"{error} is missing"
    except json.JSONDecodeError as error:
        reason = f"{JSON_FILENAME} is not JSON: {error}"
    except (
        OSError,
        ValueError,
        TypeError,
        IndexError,
        AttributeError,
        RecursionError,
        safetensors.SafetensorError,
    ) as error:
        reason = str(error).rstrip(".")
    raise InputError(
        f"The prior in {directory} is corrupt or unrecognized: {reason}. Copy it again, or regenerate it."
    )
