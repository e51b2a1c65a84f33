"""Merging of what the groups' files, a preset and the budget suggest, in the order that `resolve` lists."""

import fnmatch
from collections.abc import Mapping
from typing import Any, Self

import pydantic

from headstart.base.errors import InputError
from headstart.base.nested_dict import Tree, flatten, format_override, merge, unflatten
from headstart.base.settings import PositiveInt, Settings, suggest_name
from headstart.config.conditions import ConditionalBlock, KeyTest, iterate_blocks
from headstart.config.experiment import ExperimentConfig
from headstart.config.groups import GROUPS
from headstart.config.selection import GroupSelection, list_known_names
from headstart.config.units import clear_other_units, drop_episode_counts
from headstart.envs.tasks import Tasks

NamesByGroup = Mapping[str, tuple[str, ...]]
"""For each group, every name that its selection matches in a condition."""


class BudgetConfig(Settings):
    """The content of a file in budget/, which scales a whole experiment down."""

    name: str
    """The name that `budget=` selects, and that conditions test."""
    seeds: PositiveInt = 1
    """The number of seeds that a preset runs."""
    at_most: dict[str, Any] = {}  # noqa: RUF012
    """Upper limits on the values that the user has not set."""

    @pydantic.model_validator(mode="after")
    def _validate_limits(self) -> Self:
        known_keys = get_class_defaults({"tasks": Tasks})
        for key, limit in flatten(self.at_most).items():
            if key not in known_keys and not key.startswith(("env.", "learner.", "method.")):
                raise ValueError(f"at_most has {key}, which it cannot limit. {suggest_name(key, known_keys)}")
            if not isinstance(limit, int | float):
                raise ValueError(f"{format_override(f'at_most.{key}', limit)} should be a number")
        return self


def compute_suggestions(
    selections: Mapping[str, GroupSelection],
    preset_suggestions: Tree,
    names: NamesByGroup,
    budget: BudgetConfig,
) -> Tree:
    """Return the merged suggestions that apply to `selections`, limited by `budget`."""
    defaults = get_class_defaults({group: selection.cls for group, selection in selections.items()})
    env = selections["env"]
    env_suggestions = merge(env.built_in_suggestions, env.user_suggestions, preset_suggestions)
    env_values = merge(env_suggestions.get("env", {}), env.values)
    env_settings = {key: value for key, value in defaults.items() if key.startswith("env.")}
    env_settings |= flatten(env_values, "env.")
    assignments = [f"{group}={name}" for group in names for name in names[group]]
    assignments += [format_override(key, value) for key, value in env_settings.items()]

    def match_blocks(suggestions: Tree) -> list[ConditionalBlock]:
        return [
            ConditionalBlock(block.tests, _drop_other_choices(block.settings, names))
            for block in sorted(iterate_blocks(suggestions), key=lambda block: block.precedence)
            if all(test.find_match(assignments) for test in block.tests)
        ]

    blocks = []
    for group in ("learner", "method", "tasks", "env"):
        if group == "env" and hasattr(env.cls, "suggest_settings"):  # what depends on the task's spaces
            tasks = merge_task_values(selections["tasks"], env_suggestions)
            blocks += match_blocks(env.cls.suggest_settings(env_values, tasks))
        if selection := selections.get(group):
            _validate_blocks(selection.user_suggestions, group, names, list(env_settings))
            built_in_blocks = match_blocks(selection.built_in_suggestions)
            blocks += [_drop_redefined_keys(block, selections) for block in built_in_blocks]
            blocks += match_blocks(selection.user_suggestions)
    blocks += match_blocks(preset_suggestions)

    tree = merge_settings(*(block.settings for block in blocks if not block.has_budget_test))
    unlimited_values = defaults | flatten(tree)
    limited_values = {
        key: min(limit, unlimited_values[key])
        for key, limit in flatten(budget.at_most).items()
        if unlimited_values.get(key)
    }
    budget_settings = (drop_episode_counts(block.settings, tree) for block in blocks if block.has_budget_test)
    return merge_settings(tree, unflatten(limited_values), *budget_settings)


def merge_task_values(selection: GroupSelection, env_suggestions: Tree) -> Tree:
    """Return the `tasks` section as far as it is known before any condition is tested."""
    trees = (selection.built_in_suggestions, env_suggestions, {"tasks": selection.values})
    return merge_settings(*({"tasks": tree["tasks"]} for tree in trees if tree.get("tasks")))["tasks"]


def _drop_other_choices(settings: Tree, names: NamesByGroup) -> Tree:
    """Return `settings` without the sections that name an unselected choice, except for task counts."""
    settings = dict(settings)
    for group in names.keys() - {"env", "budget"}:
        name = settings.get(group, {}).get("name")
        if name and name not in names[group]:
            task_counts = {key: value for key, value in settings[group].items() if key.startswith("n_")}
            settings[group] = task_counts if task_counts and group == "tasks" else {"name": names[group][0]}
    return settings


def _drop_redefined_keys(
    block: ConditionalBlock, selections: Mapping[str, GroupSelection]
) -> ConditionalBlock:
    """Return `block` without the keys for which the user's subclass declares its own default."""
    settings = dict(block.settings)
    for group, selection in selections.items():
        if selection.redefined_keys and settings.get(group):
            settings[group] = {
                key: value for key, value in settings[group].items() if key not in selection.redefined_keys
            }
            settings[group]["name"] = selection.names[0]  # an empty mapping would clear earlier blocks
    return ConditionalBlock(block.tests, settings)


def _validate_blocks(suggestions: Tree, owner_group: str, names: NamesByGroup, env_keys: list[str]) -> None:
    """Reject the parts of the user's `suggests:` in `owner_group` that no run can use."""
    for block in iterate_blocks(suggestions):
        for test in block.tests:
            if hint := _explain_unmatchable_test(test, owner_group, names, env_keys):
                condition = f"{test.key}={'|'.join(test.patterns)}".rstrip("=")
                raise InputError(
                    f"{owner_group}.suggests.when has {condition}, which can never match. {hint}"
                )
        for group in GROUPS:
            is_choice = block.settings.get(group, {}).keys() == {"name"}
            if is_choice and (block.tests or owner_group != "env" or group in ("env", "budget")):
                raise InputError(
                    f"{owner_group}.suggests cannot choose {group}={block.settings[group]['name']}. Only an "
                    "env can choose the tasks, the learner and the method, and only outside when:."
                )


def _explain_unmatchable_test(
    test: KeyTest, owner_group: str, names: NamesByGroup, env_keys: list[str]
) -> str | None:
    """Return a hint if `test` can match no run, or else None."""
    if not all(test.patterns) or not (test.key in GROUPS or test.key.startswith("env.")):
        return f"Write GROUP=NAME or env.KEY=PATTERN, where GROUP is one of {', '.join(GROUPS)}."
    if test.key in GROUPS:
        for pattern in test.patterns:
            if fnmatch.filter(names.get(test.key, ()), pattern):
                continue
            known_names = list_known_names(test.key)
            if not fnmatch.filter(known_names, pattern):
                return suggest_name(pattern, known_names, f"{test.key}=")
    elif owner_group == "env" and not fnmatch.filter(env_keys, ".".join(test.key.split(".")[:2])):
        return suggest_name(test.key, env_keys)
    return None


def merge_settings(*trees: Mapping[str, Any]) -> Tree:
    """Merge `trees` as `merge` does, but replace a distribution or a lifetime's budget as a whole."""
    merged: Tree = {}
    for tree in trees:
        merged = merge(clear_other_units(merged, tree), tree)
        for section in ("vary", "source"):
            variation = tree.get("tasks", {}).get(section)
            if isinstance(variation, Mapping):
                merged["tasks"][section] |= variation
    return merged


def get_class_defaults(classes: Mapping[str, type[Settings]]) -> Tree:
    """Return the default of every section's fields by dotted key, with `classes` for the groups."""
    sections = {key: field.annotation for key, field in ExperimentConfig.model_fields.items()} | dict(classes)
    return {
        f"{section}.{key}": field.default
        for section, cls in sections.items()
        if isinstance(cls, type) and issubclass(cls, Settings)
        for key, field in cls.model_fields.items()
    }
