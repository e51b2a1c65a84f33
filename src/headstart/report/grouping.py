"""Grouping runs by environment and arm. Runs are pooled only if they differ in nothing but the seed."""

import re
from collections import defaultdict
from collections.abc import Sequence

from headstart.base.hashing import hash_tree
from headstart.base.nested_dict import Tree, find_differing_keys, flatten, format_override
from headstart.config.presets import PresetAnalysis
from headstart.report import caveats
from headstart.report.collection import ArmResults, EnvResults, SeedResult
from headstart.report.names import add_algorithm_name, get_env_name
from headstart.report.selection import build_unknown_arm_error
from headstart.report.versions import Version, find_conflicts

_TUNING_DISTANCE = 100  # larger than any number of differing learner settings


class RunGrouper:
    """Assigns results to groups and arms. A condition has one group for each version of its runs."""

    def __init__(self) -> None:
        self._groups_by_condition: dict[str, list[EnvResults]] = defaultdict(list)
        self._arms: dict[tuple[EnvResults, str], ArmResults] = {}

    @property
    def has_multiple_versions(self) -> bool:
        """Whether any condition has several groups."""
        return any(len(groups) > 1 for groups in self._groups_by_condition.values())

    def add_result(
        self, config: Tree, set_name: str, version: Version, arm_name: str, result: SeedResult
    ) -> SeedResult:
        """Add `result` to its arm, unless the arm has its seed already. Return the result that counts."""
        group = self._select_group(config, set_name, version)
        settings = flatten(result.arm_summary["settings"])
        key = (group, hash_tree(settings))
        if key not in self._arms:
            self._arms[key] = ArmResults(arm_name, result.arm_summary["method"], settings)
            group.arms.append(self._arms[key])
        arm = self._arms[key]
        if result.is_main_arm:
            arm.name = arm_name
        return arm.seed_results.setdefault(config["seed"], result)

    def add_unfinished_run(self, config: Tree) -> None:
        """Count a run without results under its arm's name. Call this after adding all results."""
        named_sets = config["tasks"]["heldout"] if config["eval"]["split"] == "heldout" else None
        for set_name in named_sets or [""]:
            group = self._select_group(config, set_name, {})
            arm = next((arm for arm in group.arms if arm.name == config["arm"]), None)
            if arm is None:
                arm = ArmResults(config["arm"], config["method"]["name"], {})
                group.arms.append(arm)
            arm.unfinished_count += 1

    def finalize_groups(self) -> list[EnvResults]:
        """Give the groups and arms distinct names and their labels. Return the groups."""
        conditions = self._groups_by_condition.values()
        _make_names_unique([versions[0] for versions in conditions])
        for versions in conditions:
            caveats.add_version_labels(versions)
            for group in versions:
                group.name = versions[0].name
        groups = [group for versions in conditions for group in versions]
        for group in groups:
            _assign_arm_names(group.arms)
            group.arms.sort(
                key=lambda arm: (not arm.is_baseline, *map(_get_natural_key, (arm.method, arm.name)))
            )
            caveats.add_source_overlap_label(group)
        return sorted(groups, key=lambda group: _get_natural_key(group.name))

    def _select_group(self, config: Tree, set_name: str, version: Version) -> EnvResults:
        """Return the first group with the run's condition and no conflict with `version`, or a new one."""
        name, settings = _describe_condition(config, set_name)
        candidates = self._groups_by_condition[hash_tree([name, settings])]
        group = next((group for group in candidates if not find_conflicts(version, group.version)), None)
        if group is None:
            group = EnvResults(name, settings)
            candidates.append(group)
        group.version |= version
        if config.get("preset"):
            preset = PresetAnalysis.parse(config["preset"])
            if preset not in group.presets:
                group.presets.append(preset)
        return group


def _describe_condition(config: Tree, set_name: str) -> tuple[str, Tree]:
    """Return a group's name, and the settings that its runs share."""
    is_validation = config["eval"]["split"] == "validation"
    ignored_keys = () if is_validation else ("n_source", "n_validation")  # they do not affect held-out tasks
    tasks = {key: value for key, value in config["tasks"].items() if key not in ignored_keys}
    protocol = config["protocol"]
    name_parts = [get_env_name(config, set_name), set_name]
    if is_validation:
        name_parts.append("(validation)")
    if protocol != "transfer":
        name_parts.append(f"({protocol})")
    settings = flatten({"env": config["env"], "tasks": tasks, "eval": config["eval"], "protocol": protocol})
    return " ".join(filter(None, name_parts)), settings


def _get_natural_key(name: str) -> list[str | float]:
    """Return a key that sorts delta=2 before delta=10."""
    tokens = re.split(r"(\d+\.?\d*)", name)
    return [float(token) if index % 2 else token for index, token in enumerate(tokens)]


def _assign_arm_names(arms: Sequence[ArmResults]) -> None:
    for arm in arms:
        arm.stored_name = arm.name
        arm.name = add_algorithm_name(arm.name, arm.method, arm.settings)
    _make_names_unique(arms)
    for arm in arms:
        arm.default_name = arm.name


def _make_names_unique(items: Sequence[EnvResults | ArmResults]) -> None:
    """Append to each duplicate name the settings in which the items with that name differ."""
    items_by_name = defaultdict(list)
    for item in items:
        items_by_name[item.name].append(item)
    for duplicates in items_by_name.values():
        keys = find_differing_keys(item.settings for item in duplicates)
        for name_key in ("learner.name", "tasks.name"):  # another choice explains that section's other keys
            choices = {item.settings.get(name_key) for item in duplicates}
            if name_key in keys and len(choices) == len(duplicates):
                keys = [name_key]
        for item in duplicates:
            overrides = [
                format_override(key.removesuffix(".name"), item.settings[key])
                for key in keys
                if key in item.settings
            ]
            item.name = " ".join([item.name, *overrides])


def assign_baselines(groups: Sequence[EnvResults], baseline_name: str | None) -> None:
    """Set each arm's baseline: the arm `baseline_name` or, by default, the nearest arm without a prior."""
    for group in groups:
        named_arm = group.find_arm(baseline_name) if baseline_name else None
        for arm in group.arms:
            if named_arm or baseline_name not in (None, "none"):
                arm.baseline = named_arm
            else:
                arm.baseline = _find_nearest_baseline(arm, group)
    if baseline_name and not any(arm.baseline for group in groups for arm in group.arms):
        raise build_unknown_arm_error(f"No single arm is called {baseline_name!r}.", baseline_name, groups)


def _find_nearest_baseline(arm: ArmResults, group: EnvResults) -> ArmResults | None:
    """Return the baseline arm whose tuning and learner settings differ least from those of `arm`."""

    def compute_distance(candidate: ArmResults) -> tuple[int, bool]:
        keys = find_differing_keys([arm.settings, candidate.settings])
        learner_distance = sum(key.startswith("learner.") for key in keys)
        return learner_distance + _TUNING_DISTANCE * ("tuning.trials" in keys), candidate is not arm

    candidates = [candidate for candidate in group.arms if candidate.is_baseline and candidate.seed_results]
    return min(candidates, key=compute_distance, default=None)
