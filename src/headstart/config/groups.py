"""The packaged YAML files of the config groups, and the classes that they name."""

import functools
import pkgutil
import re
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path

from headstart.base.errors import InputError
from headstart.base.hooks import check_subclass, is_built_in
from headstart.base.nested_dict import Tree, merge
from headstart.base.settings import Settings, suggest_name
from headstart.config.yaml_files import read_yaml

GROUPS = ("env", "tasks", "learner", "method", "budget")

_PACKAGE_DIRECTORY = Path(__file__).parents[1]
ROOT = _PACKAGE_DIRECTORY if (_PACKAGE_DIRECTORY / "conf").is_dir() else _PACKAGE_DIRECTORY.parents[1]
"""The parent of conf/ and experiments/: the package in a wheel, or the repository in a checkout."""
config_directories: list[Path] = []
"""The user's directories, from --config-dir."""


@functools.cache
def list_built_in_files(group: str) -> dict[str, Path]:
    """Return the packaged files of `group`, by name."""
    return {path.stem: path for path in sorted((ROOT / "conf" / group).glob("*.yaml"))}


def describe_unknown_choice(group: str, name: str, known_names: Iterable[str]) -> str:
    """Return the error message for a `name` that `group` does not have."""
    if group == "env" and re.search(r"-v\d+$", name):
        return f"There is no env {name!r}. For a Gymnasium id, use env=gymnasium env.id={name}"
    return f"There is no {group} {name!r}. {suggest_name(name, known_names, f'{group}=')}"


@functools.cache
def read_group_file(group: str, name: str) -> Tree:
    """Return the content of conf/GROUP/NAME.yaml, merged over its `defaults:`. Callers must not modify it."""
    paths = list_built_in_files(group)
    if name not in paths:
        raise InputError(describe_unknown_choice(group, name, paths))
    content = read_yaml(paths[name])
    parents = [read_group_file(group, parent) for parent in content.pop("defaults", [])]
    return merge(*parents, content)


def validate_user_file(path: Path, built_in_files: Mapping[str, Path]) -> None:
    """Reject a file at `path`, if there is one, that would be ignored or would shadow a built-in one."""
    if not path.exists():
        yml_path = path.with_suffix(".yml")
        if yml_path.exists():
            raise InputError(f"{yml_path} has the extension .yml. Rename it to {path.name}.")
    elif path.stem in built_in_files and not path.samefile(built_in_files[path.stem]):
        group = path.parent.name
        if group not in GROUPS:
            raise InputError(f"{path} has the name of a built-in preset. Rename it.")
        raise InputError(
            f"{path} has the name of a built-in {group}. Rename it; to extend the "
            f"built-in one, start it with 'defaults: [{path.stem}]'."
        )


def register_config_directories(*directories: Path | None) -> None:
    """Add `directories` to `config_directories`, and them and the working directory to `sys.path`."""
    config_directories.extend(filter(None, directories))
    sys.path += [str(directory.resolve()) for directory in (*directories, Path.cwd()) if directory]


def import_class[S: Settings](target: object, base: type[S], group: str) -> type[S]:
    """Return the subclass of `base` that `target`, a class or its dotted name, stands for."""
    try:
        cls = target if isinstance(target, type) else pkgutil.resolve_name(str(target))
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(
            f"{group}._target_={target} cannot be imported: {error}. "
            "Put its module in the --config-dir directory or the working directory, or install it."
        ) from None
    if not (isinstance(cls, type) and issubclass(cls, base)):
        raise InputError(f"{group}._target_={target} must be a subclass of headstart.{base.__name__}.")
    if not is_built_in(cls):
        check_subclass(cls, ["find_inactive_settings"])
    return cls
