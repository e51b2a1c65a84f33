"""Validation of command-line overrides, and their translation to Hydra's grammar."""

import itertools
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import OverrideParseException

from headstart.base.errors import InputError
from headstart.base.nested_dict import Tree, flatten, merge
from headstart.config.groups import GROUPS, list_built_in_files, read_group_file, validate_user_file
from headstart.config.yaml_files import read_yaml

# Their values are strings even if they look like a number, a list or a function call.
_STRING_KEYS = ("out", "arm", "prior", "demos", "env.maps", "report.baseline", "wandb.group", "wandb.project")


def get_override_key(override: str) -> str:
    """Return the key of a KEY=VALUE override, without Hydra's `+` or `~` prefix."""
    return override.partition("=")[0].lstrip("+~")


def get_override_value(override: str) -> str:
    """Return the unparsed value of a KEY=VALUE override."""
    return override.partition("=")[2]


def rewrite_override(override: str, is_sweep: bool) -> str:
    """Return `override` in Hydra's grammar, with strings quoted.

    Any key may be set without `+`, since the settings classes reject unknown keys.
    """
    key = get_override_key(override)
    value = get_override_value(override)
    if override.startswith("~") or re.match(r"hydra[./]", key):
        return override
    if "=" not in override or not re.fullmatch(r"[\w.-]+", key, re.ASCII):
        raise InputError(f"Cannot read {override!r}. Write settings as KEY=VALUE, such as seed=1.")
    if key in GROUPS:
        return f"{key}={value}"
    is_null_or_quoted = value == "null" or value.startswith(("'", '"'))
    if not is_null_or_quoted and (key in _STRING_KEYS or not _can_parse(f"key={value}")):
        if value.startswith(("[", "{")) and key not in _STRING_KEYS:
            raise InputError(
                f"Cannot read the value of {override}. Close its brackets, and quote the strings in it."
            )
        strings = value.split(",") if is_sweep and key != "out" else [value]
        value = ",".join(QuotedString(string, Quote.single).with_quotes() for string in strings)
    return f"++{key}={value}"


def _can_parse(override: str) -> bool:
    try:
        OverridesParser.create().parse_overrides([override])
    except OverrideParseException:
        return False
    return True


def validate_config_directory(directory: Path) -> None:
    """Reject a file in `directory` with a built-in file's name, which Hydra would silently ignore."""
    if not directory.is_dir():
        raise InputError(f"--config-dir {directory} is not a directory.")
    for group in GROUPS:
        for name in list_built_in_files(group):
            validate_user_file(directory / group / f"{name}.yaml", list_built_in_files(group))


def validate_group_files(overrides: Iterable[str], directories: Sequence[Path]) -> None:
    """Read the user's files that `overrides` select, since Hydra's errors do not name the file."""
    for override in overrides:
        group = get_override_key(override)
        if group in GROUPS:
            for directory, name in itertools.product(directories, get_override_value(override).split(",")):
                _validate_group_file(directory / group / f"{name}.yaml", group, ())


def _validate_group_file(path: Path, group: str, including_paths: tuple[Path, ...]) -> None:
    """Validate the file at `path`, and those in its `defaults:`. `including_paths` detects a cycle."""
    validate_user_file(path, list_built_in_files(group))
    if path in including_paths:
        raise InputError(f"{path} includes itself through defaults:.")
    if not path.exists():
        return
    content = read_yaml(path)
    parents = content.get("defaults", [])
    if not isinstance(parents, list):
        raise InputError(f"In {path}, defaults must be a list, as in 'defaults: [{parents}]'.")
    if "_self_" in parents[:-1] and (overridden_keys := _find_overridden_keys(content, group)):
        raise InputError(f"In {path}, defaults overrides {overridden_keys[0]}. Move _self_ to the end of it.")
    for parent in parents:
        if isinstance(parent, str):
            _validate_group_file(path.parent / f"{parent}.yaml", group, (*including_paths, path))


def _find_overridden_keys(content: Tree, group: str) -> list[str]:
    """Return the keys of `content` that a built-in file after `_self_` in its `defaults:` overrides."""
    parents = content["defaults"]
    later_names = parents[parents.index("_self_") + 1 :]
    later_files = [
        read_group_file(group, name) for name in later_names if str(name) in list_built_in_files(group)
    ]
    inherited_values = flatten(merge(*later_files))
    return [key for key, value in flatten(content).items() if inherited_values.get(key, value) != value]
