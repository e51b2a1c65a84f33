"""The page that `headstart --help` prints."""

import ast
import functools
import inspect
import itertools
import sys
from collections.abc import Iterator
from typing import Any

from headstart.base.nested_dict import format_override
from headstart.base.settings import Settings
from headstart.cli import console
from headstart.config.experiment import ExperimentConfig
from headstart.config.groups import GROUPS, list_built_in_files
from headstart.config.presets import list_preset_files

_MAX_OVERRIDE_LENGTH = 44

USAGE = """\
Headstart measures whether experience on earlier tasks makes an agent learn new ones faster.

  headstart env=gridworld method=macros seed=0 out=DIR    one run, compared with `none`
  headstart -m method=macros,ez_greedy seed=0,1,2 out=DIR a sweep; add hydra/launcher=joblib or slurm
  headstart experiments=fig_3_5 budget=small out=DIR      a table or figure from the papers
  headstart-report DIR [DIR ...] --out DIR                one report over any runs
  headstart-demos DIR --out DIR                           a run's demonstrations, as a Minari dataset
  headstart-wandb upload DIR [DIR ...]                    send finished runs to Weights & Biases

Run a command again, with the same out=, to resume or extend it.

  --help            this page, with the keys of the groups that you selected
  --cfg job         print the resolved config, and stop
  --list            list a sweep's jobs and their status, and stop
  --config-dir DIR  your own YAML files and modules
  --hydra-help      Hydra's own flags

For completion on Tab: eval "$(headstart -sc install=bash)".
"""


@functools.cache
def _parse_class_definitions(module_name: str) -> dict[str, ast.ClassDef]:
    module = ast.parse(inspect.getsource(sys.modules[module_name]))
    return {node.name: node for node in module.body if isinstance(node, ast.ClassDef)}


def get_field_descriptions(cls: type[Settings]) -> dict[str, str]:
    """Return the docstring under each field of `cls` and of its bases, on one line."""
    descriptions: dict[str, str] = {}
    for base in reversed([base for base in cls.__mro__ if issubclass(base, Settings)]):
        definition = _parse_class_definitions(base.__module__).get(base.__name__)
        for node, next_node in itertools.pairwise(definition.body if definition else []):
            if isinstance(node, ast.AnnAssign) and isinstance(next_node, ast.Expr):
                descriptions[ast.unparse(node.target)] = " ".join(ast.literal_eval(next_node.value).split())
    return descriptions


def iterate_documented_keys(settings: Settings, prefix: str = "") -> Iterator[tuple[str, Any, str]]:
    """Yield the dotted key, the current value and the description of each documented field, recursively."""
    descriptions = get_field_descriptions(type(settings))
    json_values = settings.model_dump(mode="json")
    for key, value in settings:
        if isinstance(value, Settings):
            yield from iterate_documented_keys(value, f"{prefix}{key}.")
        elif key in descriptions:
            yield prefix + key, json_values.get(key), descriptions[key]  # a dump omits a null `steps`


def _truncate_text(text: str, max_length: int) -> str:
    return text if len(text) <= max_length else f"{text[: max_length - 3]}..."


def print_help(config: ExperimentConfig) -> None:
    """Print the usage, each group's choices, and every key of `config` with its value and description."""
    console.stdout.print(USAGE)
    choice_rows = [(f"{group}=", ", ".join(list_built_in_files(group))) for group in GROUPS]
    choice_rows.append(("experiments=", ", ".join(list_preset_files())))
    console.print_table(["Group", "Choices"], choice_rows, text_column_count=2)
    selected_groups = " ".join(
        f"{group}={getattr(config, group).name}" for group in GROUPS if group != "budget"
    )
    console.stdout.print(f"\nWith {selected_groups}:\n")
    key_rows = [
        (_truncate_text(format_override(key, value), _MAX_OVERRIDE_LENGTH), description)
        for key, value, description in iterate_documented_keys(config)
    ]
    console.print_table(["Key and current value", "Meaning"], key_rows, text_column_count=2)
