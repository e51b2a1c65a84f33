"""Resolution of a partial config into a complete one, for both the command and the Python interface.

From the lowest precedence to the highest, a value comes from:

1. the default in its class;
2. the `suggests:` of the learner's, the method's, the tasks' and the environment's files, and then
   a preset's, each followed by its matching `when:` blocks;
3. the budget's `at_most:`, and then the `when:` blocks that test the budget;
4. the user.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

from headstart.base.errors import InputError
from headstart.base.nested_dict import Tree, flatten, merge
from headstart.base.settings import Settings, build_unknown_key_error
from headstart.config.controls import enable_tuning, resolve_controls
from headstart.config.default_method import select_default_method
from headstart.config.env_count import adapt_env_count
from headstart.config.experiment import ExperimentConfig
from headstart.config.groups import list_built_in_files, read_group_file
from headstart.config.inactive import InactiveKeys, find_causes, list_provided_keys
from headstart.config.inputs import load_dataset, load_prior_method, reject_unregistered_components
from headstart.config.naming import build_arm_names, find_changed_settings
from headstart.config.python_values import normalize_config, normalize_section
from headstart.config.selection import BASE_CLASSES, GroupSelection, normalize_suggestions, select_group
from headstart.config.suggestions import (
    BudgetConfig,
    compute_suggestions,
    get_class_defaults,
    merge_settings,
    merge_task_values,
)
from headstart.config.units import adapt_suggestions
from headstart.envs.base import Env
from headstart.envs.gymnasium.adapter import GymnasiumBackedEnv
from headstart.envs.tasks import sample_example_env
from headstart.methods.base import Method
from headstart.spaces import Spaces

DEFAULT_NAMES = {"env": "gridworld", "method": "macros_search", "budget": "paper", "tasks": "random"}


@dataclass(frozen=True)
class Resolution:
    """A complete config, with what is needed to check the user's keys against it."""

    config: ExperimentConfig
    provided_keys: list[str]
    """The dotted keys that the user set, on the command line, from Python or in a group file."""
    inactive_keys: InactiveKeys


def resolve_config(config: Mapping[str, Any]) -> ExperimentConfig:
    """Return the complete config of a single run. A key that cannot affect it is rejected or logged."""
    resolution = build_resolution(config)
    resolution.inactive_keys.check_keys(resolution.provided_keys)
    return resolution.config


def build_resolution(
    config: Mapping[str, Any],
    file_names: Mapping[str, str] | None = None,
    spaces_cache: dict[str, Spaces] | None = None,
) -> Resolution:
    """Resolve `config` as `resolve_config` does, but leave the inactive keys to the caller.

    `file_names` has each group's selected file. Calls that share `spaces_cache` inspect an environment once.
    """
    config = enable_tuning(normalize_config(config))
    control_entries = config.pop("controls", None)
    has_control = config.pop("control", None)  # which the resolutions of members must not inherit
    overrides = dict(config)
    preset_suggestions = normalize_suggestions(overrides.pop("suggests", {}), "suggests")
    if "experiments" in overrides and "preset" not in overrides:
        raise InputError(
            f"A preset is a sweep. Run it with the command: headstart experiments={overrides['experiments']}"
        )
    budget = resolve_budget(overrides.pop("budget", {}))
    prior_method = load_prior_method(overrides)
    if prior_method and "prior" in overrides:
        reject_unregistered_components(prior_method.prior, overrides["prior"])
    dataset = load_dataset(overrides)

    def resolve_baseline() -> ExperimentConfig:
        return build_resolution(config | {"method": "none", "tuning": None}, file_names).config

    selections, default_learner = _select_groups(
        overrides, preset_suggestions, prior_method is None, resolve_baseline
    )
    overrides |= {group: selection.values for group, selection in selections.items()}
    classes = {group: selection.cls for group, selection in selections.items()}
    names = {group: selection.names for group, selection in selections.items()} | {"budget": (budget.name,)}
    for group, file_name in (file_names or {}).items():
        names[group] = (*names.get(group, ()), file_name)

    suggestions = compute_suggestions(selections, preset_suggestions, names, budget)
    budget_section = getattr(classes.get("method"), "budget_section", "")
    suggestions = adapt_env_count(adapt_suggestions(suggestions, overrides, budget_section), overrides)
    tree = merge_settings(suggestions, overrides)
    if members_key := getattr(classes.get("method"), "members", ""):
        members = tree["method"].get(members_key)
        tree["method"][members_key] = _resolve_members(config, members, members_key, file_names or {})
    for group, cls in classes.items():
        tree[group] = cls.parse(tree[group], group)
    if tree.get("device", "cpu") != "cpu":
        tree |= _assign_device(tree, tree["device"])
    tree["method"] = prior_method or tree["method"]
    tree["budget"] = budget.name

    defaults = get_class_defaults(classes) | flatten(suggestions)
    provided_keys = list_provided_keys(overrides, defaults, selections)
    _reject_unknown_overrides(provided_keys, classes)
    _adapt_search_spaces(tree, overrides)
    changed_settings = find_changed_settings(overrides, defaults, "method", "learner", "source")
    if default_learner not in (None, overrides["learner"]["name"]):
        changed_settings = {"learner": overrides["learner"]["name"], **changed_settings}
    if dataset:
        changed_settings["demos"] = Path(dataset.origin).name
        provided_keys.append("demos")  # also in a stored config, which otherwise provides no key
    resolved_config = ExperimentConfig.parse(build_arm_names(tree, changed_settings) | tree)
    if has_control:
        task_files = {group: name for group, name in (file_names or {}).items() if group in ("env", "tasks")}
        controls = resolve_controls(
            config, control_entries, resolved_config, lambda tree: build_resolution(tree, task_files).config
        )
        resolved_config = resolved_config.replace({"control": has_control, "controls": controls})
    causes = find_causes(resolved_config, selections)
    inactive_keys = InactiveKeys(resolved_config, causes, {} if spaces_cache is None else spaces_cache)
    return Resolution(resolved_config, provided_keys, inactive_keys)


def resolve_budget(budget: str | Mapping[str, Any]) -> BudgetConfig:
    """Return the budget that a name or a mapping describes."""
    values = normalize_section("budget", budget)
    name = str(values.get("name") or DEFAULT_NAMES["budget"])
    is_custom = name not in list_built_in_files("budget") and len(values) > 1
    built_in_values = {} if is_custom else read_group_file("budget", name)
    return BudgetConfig.parse(merge(built_in_values, values, {"name": name}), "budget")


def restore_config(record: Mapping[str, Any]) -> ExperimentConfig:
    """Return the config that a run's config.yaml records. It is complete, so no suggestion applies."""
    tree = {key: value for key, value in record.items() if value is not None}
    prior_method = load_prior_method(tree)
    load_dataset(tree)
    tree |= {group: restore_group(group, tree[group]) for group in ("env", "learner")}
    tree["method"] = prior_method or restore_group("method", tree["method"])
    if "controls" in tree:
        tree["controls"] = [
            entry | {group: restore_group(group, entry[group]) for group in ("learner", "method")}
            for entry in tree["controls"]
        ]
    return ExperimentConfig.parse(tree)


def restore_group(group: str, record: Mapping[str, Any]) -> Any:
    """Return the environment, learner or method that the section `group` of a config.yaml records."""
    selection = select_group(group, record, None)
    values = selection.values
    if members_key := getattr(selection.cls, "members", ""):
        values[members_key] = [restore_group(group, member) for member in values[members_key]]
    return selection.cls.parse(values, group)


def _select_groups(
    overrides: Tree,
    preset_suggestions: Tree,
    has_method: bool,
    resolve_baseline: Callable[[], ExperimentConfig],
) -> tuple[dict[str, GroupSelection], str | None]:
    """Return each group's selection, and the name of the learner that applies unless the user selects one."""
    env_selection = select_group("env", overrides.get("env", {}), DEFAULT_NAMES["env"])
    suggestions = merge(
        env_selection.built_in_suggestions, env_selection.user_suggestions, preset_suggestions
    )
    default_names = DEFAULT_NAMES | {
        group: suggestions[group]["name"] for group in BASE_CLASSES if "name" in suggestions.get(group, {})
    }

    def is_selected(group: str) -> bool:
        return "name" in suggestions.get(group, {}) or bool(
            overrides.get(group, {}).keys() & {"name", "_target_"}
        )

    if has_method and not is_selected("method") and issubclass(env_selection.cls, GymnasiumBackedEnv):
        default_names["method"] = select_default_method(resolve_baseline())
    tasks_selection = select_group("tasks", overrides.get("tasks", {}), default_names["tasks"])
    if not is_selected("learner"):
        env = env_selection.cls.parse(merge(suggestions.get("env", {}), env_selection.values), "env")
        tasks = merge_task_values(tasks_selection, suggestions)
        default_names["learner"] = sample_example_env(cast(Env, env), tasks).get_default_learner()
    selections = {"env": env_selection, "tasks": tasks_selection}
    learner_selection = select_group("learner", overrides.get("learner", {}), default_names.get("learner"))
    if has_method:
        default_method = getattr(learner_selection.cls, "default_method", default_names["method"])
        selections["method"] = select_group("method", overrides.get("method", {}), default_method)
    selections["learner"] = learner_selection
    return selections, default_names.get("learner")


def _reject_unknown_overrides(keys: list[str], classes: Mapping[str, type[Settings]]) -> None:
    """Check that free-form keys, such as tuning.method.KEY, name a field of the selected class."""
    for prefix, group in (("tuning.", "learner"), ("tuning.", "method"), ("source.", "learner")):
        if group not in classes:
            continue
        section = f"{prefix}{group}."
        known_fields = classes[group].model_fields.keys()
        fields = {key.removeprefix(section).partition(".")[0] for key in keys if key.startswith(section)}
        if unknown_fields := fields - known_fields:
            raise build_unknown_key_error(section, min(unknown_fields), known_fields - {"name"})


def _resolve_members(
    config: Mapping[str, Any], members: object, members_key: str, file_names: Mapping[str, str]
) -> list[Method]:
    """Return each of a composite method's `members`, resolved as in a run of that method alone."""
    if not isinstance(members, list | tuple) or not members:
        raise InputError(
            f"method.{members_key} should list methods, as in 'method.{members_key}=[options,advisor]'."
        )
    suggestions = {key: value for key, value in (config.get("suggests") or {}).items() if key != "method"}
    file_names = {group: name for group, name in file_names.items() if group != "method"}
    methods = []
    for member in members:
        member_config = {**config, "suggests": suggestions, "method": member, "tuning": None}
        resolution = build_resolution(member_config, file_names)
        method_keys = [key for key in resolution.provided_keys if key.startswith("method.")]
        resolution.inactive_keys.check_keys(method_keys)
        methods.append(resolution.config.method)
    return methods


def _assign_device(tree: Tree, device: str) -> Tree:
    """Return, by group, copies on `device` of the learner and the method, if they have torch networks."""
    has_images = sample_example_env(tree["env"], tree["tasks"]).get_spaces().frame_count > 0
    updated_groups = {}
    for group in ("learner", "method"):
        approximator = getattr(tree.get(group), "approximator", "conv" if has_images else "mlp")
        supports_cuda = getattr(tree.get(group), "supports_cuda", approximator in ("conv", "torch"))
        if hasattr(tree.get(group), "device") and supports_cuda:
            updated_groups[group] = tree[group].replace({"device": device}, group)
    if not updated_groups:
        raise InputError(f"device={device} is for networks in torch, and this run has none. Leave it out.")
    return updated_groups


def _adapt_search_spaces(tree: Tree, overrides: Tree) -> None:
    """Adapt the suggested search spaces in `tree["tuning"]` to the parsed learner and to `overrides`.

    A key that the user fixed is removed, unless they also listed candidate values for it.
    """
    tuning = tree.get("tuning")
    for group in ("learner", "method") if isinstance(tuning, dict) else ():
        space = tree["tuning"].get(group)
        if not isinstance(space, dict):
            continue
        listed_keys = overrides.get("tuning", {}).get(group, {}).keys()
        # With one network for the policy and the value, the loss weight scales the critic's updates instead.
        is_shared = getattr(tree[group], "share_features_extractor", False)
        if is_shared and "critic_learning_rate_scale" in space.keys() - listed_keys:
            space.setdefault("vf_coef", space.pop("critic_learning_rate_scale"))
        for key in overrides.get(group, {}).keys() - listed_keys:
            space.pop(key, None)
