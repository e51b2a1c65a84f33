"""The `headstart` command."""

import argparse
import contextlib
import os
import sys
from collections.abc import Iterator
from typing import Any

import hydra
import omegaconf
import yaml
from hydra._internal.utils import get_args_parser
from hydra.conf import HydraConf
from hydra.core.hydra_config import HydraConfig
from hydra.errors import HydraException, MissingConfigException

from headstart import __version__
from headstart.base.errors import InputError
from headstart.base.nested_dict import Tree, has_prefix
from headstart.base.serialization import expand_path
from headstart.cli import console
from headstart.cli.arguments import (
    get_override_key,
    get_override_value,
    rewrite_override,
    validate_config_directory,
    validate_group_files,
)
from headstart.config.groups import GROUPS, ROOT, describe_unknown_choice, register_config_directories
from headstart.config.inputs import METHOD_IDENTITY_KEYS
from headstart.config.resolve import build_resolution
from headstart.execution.processes import ONE_THREAD
from headstart.results.run_directory import RunDirectory, create_output_path


class CommandLine:
    """The parsed command line. Hydra calls `run_config` for a single run, and the sweeper for a sweep."""

    def __init__(self, argv: list[str]) -> None:
        parser = argparse.ArgumentParser("headstart", add_help=False, allow_abbrev=False)
        parser.add_argument("-h", "--help", action="store_true")
        parser.add_argument("--version", action="version", version=f"headstart {__version__}")
        parser.add_argument("--list", action="store_true")
        flags, remaining_argv = parser.parse_known_args(argv)
        hydra_flags = get_args_parser().parse_intermixed_args(remaining_argv)
        overrides = hydra_flags.overrides

        self.prints_help = flags.help
        self.prints_config = hydra_flags.cfg == "job"
        self.lists_jobs = flags.list
        self.config_directories = []
        if hydra_flags.config_dir:
            self.config_directories = [expand_path(hydra_flags.config_dir).resolve()]
            hydra_flags.config_dir = str(self.config_directories[0])
        self.override_keys = [get_override_key(override) for override in overrides]
        self.preset_name = self._get_preset_name(overrides)
        self.completion_arguments = overrides if hydra_flags.shell_completion else []
        self.hydra_argv = remaining_argv
        if not hydra_flags.shell_completion:
            for directory in self.config_directories:
                validate_config_directory(directory)
            self.hydra_argv = self._build_hydra_argv(hydra_flags)

    def _get_preset_name(self, overrides: list[str]) -> str | None:
        preset_overrides = [override for override in overrides if get_override_key(override) == "experiments"]
        if len(set(preset_overrides)) > 1:
            raise InputError(f"Give one preset for each command, not {' and '.join(preset_overrides)}.")
        if not preset_overrides and "budget.seeds" in self.override_keys:
            raise InputError("budget.seeds has no effect without a preset. Use -m 'seed=range(N)'.")
        if preset_overrides and self.prints_config:
            raise InputError("A preset has many configs. Use --list to see its jobs.")
        return get_override_value(preset_overrides[0]) if preset_overrides else None

    def _build_hydra_argv(self, hydra_flags: argparse.Namespace) -> list[str]:
        is_sweep = hydra_flags.multirun or self.lists_jobs or self.preset_name is not None
        is_sweep = is_sweep and not (self.prints_help or self.prints_config)
        argv = [
            rewrite_override(override, is_sweep)
            for override in hydra_flags.overrides
            # Hydra would mistake a user's experiments/ directory for a config group.
            if get_override_key(override) != "experiments"
        ]
        flag_values = vars(hydra_flags) | {"multirun": is_sweep, "overrides": None}
        if self.prints_config:
            del flag_values["cfg"]
        for name, value in flag_values.items():
            if value:
                argv += [f"--{name.replace('_', '-')}", *([] if value is True else [value])]
        return argv

    def run_config(self, composed_config: omegaconf.DictConfig) -> None:
        """Resolve the config that Hydra composed, and print its help, print it, or run it."""
        with console.handle_errors():  # here too, or Hydra would add a message of its own
            with _wrap_hydra_errors():
                hydra_config = HydraConfig.get()
                tree = convert_hydra_config(composed_config, hydra_config)
                resolution = build_resolution(tree, get_file_names(hydra_config))
            config = resolution.config
            if self.prints_help:
                from headstart.cli.help import print_help

                print_help(config)
                return
            resolution.inactive_keys.check_keys(resolution.provided_keys)
            if self.prints_config:
                print(yaml.safe_dump(config.to_record(), sort_keys=False, allow_unicode=True), end="")
                return

            from headstart.cli.job import run_experiment

            output_directory = expand_path(config.out or create_output_path())
            run_experiment(config.replace({"out": str(output_directory)}), RunDirectory(output_directory))


def get_file_names(hydra_config: HydraConf) -> dict[str, str]:
    """Return the name of the file that the command line selects, by group."""
    return {group: name for group in GROUPS if (name := hydra_config.runtime.choices.get(group))}


def convert_hydra_config(config: omegaconf.DictConfig, hydra_config: HydraConf) -> Tree:
    """Return `config` as a dictionary, with its interpolations resolved and without the `hydra` section."""
    masked_config = omegaconf.OmegaConf.masked_copy(config, [str(key) for key in config if key != "hydra"])
    tree: Any = omegaconf.OmegaConf.to_container(masked_config, resolve=True, throw_on_missing=True)
    file_names = get_file_names(hydra_config)
    for group, file_name in file_names.items():
        values = tree.get(group)
        # A file without either key would silently modify the group's default choice.
        if not (isinstance(values, dict) and (values.get("name") or values.get("_target_"))):
            example = f"'name: {file_name}'" if group in ("tasks", "budget") else "'_target_: module.Class'"
            raise InputError(
                f"{group}/{file_name}.yaml has neither name nor _target_. Start it with {example}, "
                f"or with 'defaults: [NAME]' to extend a built-in {group}."
            )
    if tree.get("prior") and "method" in file_names:  # the file then serves only to import its class
        override_keys = [get_override_key(override) for override in hydra_config.overrides.task]
        tree["method"] = {
            key: value
            for key, value in tree["method"].items()
            if key in METHOD_IDENTITY_KEYS
            or any(has_prefix(override_key, f"method.{key}") for override_key in override_keys)
        }
    return dict(tree)


def _describe_hydra_error(error: Exception) -> str:
    if isinstance(error, MissingConfigException) and error.options and error.missing_cfg_file:
        group, _, name = error.missing_cfg_file.rpartition("/")
        return describe_unknown_choice(group, name, error.options)
    if str(error).startswith("Ambiguous value for argument"):
        override = str(error).splitlines()[0].partition("'")[2].strip("'+")
        return f"{override} has several values. Add -m to sweep over them, or put them in [brackets]."
    message = str(error).split("Config search path")[0].split("full_key")[0]
    cause_message = str(error.__cause__ or "").split("full_key")[0]
    key = getattr(error, "full_key", None) or getattr(error.__cause__, "full_key", None)
    location = f" at {key}" if key else ""
    return f"The config cannot be read{location}: {' '.join(f'{message} {cause_message}'.split())}"


@contextlib.contextmanager
def _wrap_hydra_errors() -> Iterator[None]:
    """Convert the errors of Hydra, OmegaConf and YAML to an `InputError` of one line."""
    try:
        yield
    except (
        HydraException,
        omegaconf.errors.OmegaConfBaseException,
        yaml.YAMLError,
        UnicodeDecodeError,
    ) as error:
        raise InputError(_describe_hydra_error(error)) from None


def main() -> None:
    os.environ.update(ONE_THREAD | {"HYDRA_FULL_ERROR": "1"})  # Hydra then raises instead of printing
    with console.handle_errors():
        command_line = CommandLine(sys.argv[1:])
        if "install=bash" in command_line.completion_arguments:
            from headstart.cli.completion import BASH_SCRIPT

            print(BASH_SCRIPT)
            return
        if "query" in map(get_override_key, command_line.completion_arguments):
            from headstart.cli.completion import list_completions

            line = os.environ.get("COMP_LINE", "")
            cursor_index = int(os.environ.get("COMP_POINT") or len(line))
            print(*list_completions(line[:cursor_index]))
            return
        register_config_directories(*command_line.config_directories)
        validate_group_files(command_line.hydra_argv, command_line.config_directories)
        sys.argv[1:] = command_line.hydra_argv
        with _wrap_hydra_errors():
            hydra.main(str(ROOT / "conf"), "config")(command_line.run_config)()
