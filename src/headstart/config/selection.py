"""Selection of a group's class, and of the suggestions that it inherits through its class hierarchy."""

import contextlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from headstart.base.errors import InputError
from headstart.base.nested_dict import Tree, format_override, merge, subtract_tree
from headstart.base.settings import Settings
from headstart.config.groups import (
    GROUPS,
    config_directories,
    import_class,
    list_built_in_files,
    read_group_file,
)
from headstart.config.yaml_files import read_yaml
from headstart.envs.base import Env
from headstart.envs.tasks import Tasks
from headstart.learners.base import Learner
from headstart.methods.base import Method

BASE_CLASSES: dict[str, type[Settings]] = {"env": Env, "tasks": Tasks, "learner": Learner, "method": Method}


@dataclass(frozen=True)
class GroupSelection:
    """The class that a config selects in one group, with its explicit values and its suggestions."""

    cls: type[Settings]
    values: Tree
    """The explicit values, including the name."""
    names: tuple[str, ...]
    """The selected name, then those of the base classes up to the nearest built-in one."""
    built_in_suggestions: Tree
    """What the built-in file of that nearest class sets and suggests."""
    user_suggestions: Tree
    """What the user's `suggests:` adds to `built_in_suggestions`."""
    is_built_in: bool
    """Whether `cls` is a built-in class itself, not a subclass of one."""
    redefined_keys: frozenset[str]
    """The fields to which a subclass with its own name gives another default."""


def select_group(group: str, config: Mapping[str, Any], default_name: str | None) -> GroupSelection:
    """Return what `config`, the section of `group`, selects by `_target_`, `name` or else `default_name`."""
    base_class = BASE_CLASSES[group]
    values = dict(config)
    cls = import_class(values.pop("_target_"), base_class, group) if "_target_" in values else None
    if cls and "name" not in values and cls.model_fields["name"].is_required():
        raise InputError(f"{group} needs a name. Give its class `name: str = ...`, or set {group}.name.")
    base_names = []
    if cls and group != "tasks":  # a tasks file is data, so its class does not name it
        default_name = get_default_name(cls)
        base_names = _list_base_names(group, cls)
    name = str(values.get("name") or default_name)
    is_custom = name not in list_built_in_files(group) and (cls or (group == "tasks" and len(values) > 1))

    file_content: Tree = {}
    if not is_custom:
        file_content = dict(read_group_file(group, name))
    elif cls and base_names and _get_built_in_class(group, base_names[-1]) in cls.__mro__:
        file_content = dict(read_group_file(group, base_names[-1]))
    built_in_target = file_content.pop("_target_", None)
    built_in_class = import_class(built_in_target, base_class, group) if built_in_target else None
    if cls and built_in_class and not issubclass(cls, built_in_class):
        raise InputError(f"{name} is the name of another {group}. Use {group}={name}, or another name.")
    cls = cls or built_in_class or base_class

    file_suggestions = file_content.pop("suggests", {})
    user_suggestions = _extract_user_suggestions(group, values.pop("suggests", None), file_suggestions)
    inherited_fields = built_in_class.model_fields if built_in_class and is_custom else {}
    return GroupSelection(
        cls=cls,
        values=values | {"name": name},
        names=tuple(dict.fromkeys([name, *base_names] if is_custom else [name])),
        built_in_suggestions=merge({group: file_content | {"name": name}}, file_suggestions),
        user_suggestions=user_suggestions,
        is_built_in=cls is built_in_class,
        redefined_keys=frozenset(
            key for key, field in inherited_fields.items() if cls.model_fields[key].default != field.default
        ),
    )


def _extract_user_suggestions(group: str, suggestions: object, file_suggestions: Tree) -> Tree:
    """Return the part of `suggestions` that Hydra did not copy from the built-in `file_suggestions`."""
    user_suggestions = subtract_tree(
        normalize_suggestions(suggestions, f"{group}.suggests"), file_suggestions
    )
    for section in user_suggestions.keys() & file_suggestions.keys() & BASE_CLASSES.keys():
        if user_suggestions[section] and "name" in file_suggestions[section]:
            # The settings apply only to the choice that the file names.
            user_suggestions[section] = {
                "name": file_suggestions[section]["name"],
                **user_suggestions[section],
            }
    return user_suggestions


def get_default_name(cls: type) -> str | None:
    """Return the default of the `name` field of `cls`, if it has one."""
    field = getattr(cls, "model_fields", {}).get("name")
    return None if field is None or field.is_required() else field.default


def _get_built_in_class(group: str, name: str) -> type | None:
    if name not in list_built_in_files(group):
        return None
    return import_class(read_group_file(group, name)["_target_"], BASE_CLASSES[group], group)


def _list_base_names(group: str, cls: type) -> list[str]:
    """Return the default names of `cls` and its bases, up to the first built-in class.

    A built-in class that extends another has its own tuned settings, and inherits none.
    """
    names = []
    for base in cls.__mro__:
        if name := get_default_name(base):
            names.append(name)
            if _get_built_in_class(group, name) is base:
                break
    return names


def _iterate_subclasses(cls: type[Settings]) -> Iterator[type[Settings]]:
    for subclass in cls.__subclasses__():
        yield subclass
        yield from _iterate_subclasses(subclass)


def list_known_names(group: str) -> set[str]:
    """Return the names of the built-in files, the user's files and the imported classes of `group`."""
    names: set[object] = set(list_built_in_files(group))
    for path in (path for directory in config_directories for path in directory.glob(f"{group}/*.yaml")):
        names.add(path.stem)
        with contextlib.suppress(InputError):  # an invalid file is reported when it is selected
            content = read_yaml(path)
            names.add(content.get("name"))
            if "_target_" in content and group in BASE_CLASSES:
                import_class(content["_target_"], BASE_CLASSES[group], group)
    if group in BASE_CLASSES:
        names.update(map(get_default_name, _iterate_subclasses(BASE_CLASSES[group])))
    return {str(name) for name in names if name}


def normalize_suggestions(suggestions: object, key: str) -> Tree:
    """Return a user's `suggests:` at the dotted `key`, with each group as a mapping instead of a name.

    The values are validated only if they apply to a run.
    """
    normalized = dict(_validate_mapping(suggestions, key))
    for name, value in normalized.items():
        if name == "when":
            normalized[name] = {
                str(condition): normalize_suggestions(block, f"{key}.when.{condition}")
                for condition, block in _validate_mapping(value, f"{key}.when").items()
            }
        elif name in GROUPS:
            is_name = isinstance(value, str)
            normalized[name] = {"name": value} if is_name else _validate_mapping(value, f"{key}.{name}")
    return normalized


def _validate_mapping(value: object, key: str) -> Mapping[str, Any]:
    if not isinstance(value, Mapping | None):
        raise InputError(f"{format_override(key, value)} is not valid: it should contain keys and values.")
    return value or {}
