"""Expansion of a sweep's overrides, or of a preset, into the config of each job."""

import dataclasses
import functools
import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override

from headstart.base.errors import InputError, UnknownSettingError
from headstart.base.nested_dict import Tree, find_differing_keys, flatten, has_prefix, merge, unflatten
from headstart.cli import console
from headstart.cli.arguments import get_override_key, get_override_value, validate_group_files
from headstart.cli.composition import ConfigComposer
from headstart.cli.main import CommandLine
from headstart.config.experiment import ExperimentConfig
from headstart.config.groups import GROUPS
from headstart.config.inactive import InactivityCause
from headstart.config.presets import Preset, load_preset
from headstart.config.resolve import Resolution, build_resolution, resolve_budget
from headstart.config.sweep_checks import (
    ARM_AXIS,
    CONDITION_AXIS,
    MAX_JOB_COUNT,
    JobSpec,
    ResolvedJob,
    check_inactive_keys,
    check_inactive_preset_keys,
    reject_duplicate_names,
    reject_merged_jobs,
    select_distinct_configs,
)
from headstart.reproduction.claims import validate_preset_names
from headstart.spaces import Spaces

_FILTER_GROUPS = ("env", "method")  # with a preset, they select among its arms instead of overriding them

SweepAxes = dict[str, list[str]]
"""For each key, one override for each of its values."""


def expand_sweep(sweeper: Any, arguments: list[str], command_line: CommandLine) -> list[ExperimentConfig]:
    """Return one config for each distinct job, after checking for inactive keys and for arms that merge."""
    parser = OverridesParser.create(sweeper.hydra_context.config_loader)
    composer = ConfigComposer(sweeper, parser)
    axes = _parse_axes(parser.parse_overrides(arguments))
    if command_line.preset_name is None:
        preset = None
        spec_iterator = _iterate_specs(axes)
    else:
        preset = load_preset(command_line.preset_name, command_line.config_directories)
        spec_iterator = _iterate_preset_specs(preset, axes, command_line, composer)
    specs = list(itertools.islice(spec_iterator, MAX_JOB_COUNT + 1))
    if len(specs) > MAX_JOB_COUNT:
        raise InputError(f"A sweep may have at most {MAX_JOB_COUNT:,} jobs. Split it into several commands.")

    resolve_job = functools.partial(
        _resolve_job, axes=axes, composer=composer, resolver=_SeedSharingResolver()
    )
    jobs = list(map(resolve_job, specs))
    check_inactive_keys(jobs)
    is_subset = bool(preset and axes.keys() & _FILTER_GROUPS)
    if preset:
        jobs = _separate_capped_jobs(jobs, resolve_job)
        if not is_subset:
            check_inactive_preset_keys(jobs, set(axes))
    condition_keys = find_differing_keys(preset.conditions) if preset else []
    replaced_keys = [key for key in condition_keys if key in axes and key not in _FILTER_GROUPS]
    if replaced_keys:
        console.stderr.print(f"The command sets {', '.join(replaced_keys)} in all the preset's conditions.")
    reject_merged_jobs(jobs, may_merge_conditions=is_subset or bool(replaced_keys))
    reject_duplicate_names(jobs, preset.list_declared_names() if preset else set(), "arm" in axes)
    return select_distinct_configs(jobs)


class _SeedSharingResolver:
    """Resolves configs that differ only in their seed once, since no default depends on the seed."""

    def __init__(self) -> None:
        self._resolutions: dict[str, Resolution] = {}
        self._spaces_cache: dict[str, Spaces] = {}

    def resolve_config(self, config: Tree, file_names: dict[str, str]) -> Resolution:
        key = repr([config | {"seed": config.get("seed") is None}, file_names])
        if key not in self._resolutions:
            self._resolutions[key] = build_resolution(config, file_names, self._spaces_cache)
        resolution = self._resolutions[key]
        if config.get("seed") is None:
            return resolution
        return dataclasses.replace(resolution, config=resolution.config.replace({"seed": config["seed"]}))


def _parse_axes(overrides: list[Override]) -> SweepAxes:
    axes = {}
    for override in overrides:
        key = override.get_key_element()
        values = override.sweep_string_iterator() if override.is_sweep_override() else ()
        value_overrides = [f"{key}={value}" for value in itertools.islice(values, MAX_JOB_COUNT + 1)]
        axes[get_override_key(key)] = value_overrides or [override.input_line or ""]
    return axes


def _resolve_job(
    spec: JobSpec, axes: SweepAxes, composer: ConfigComposer, resolver: _SeedSharingResolver
) -> ResolvedJob:
    """Resolve one job, without the overrides that it does not have, or that are swept and inactive in it.

    For example, in `method=none,macros method.delta=1,2`, delta is dropped from the jobs of `none`.
    """
    overrides = spec.overrides
    unknown_keys: dict[str, UnknownSettingError] = {}
    inactive_swept_keys: dict[str, InactivityCause] = {}
    while True:
        composed_config, file_names = composer.compose_config(overrides)
        keys = [get_override_key(override) for override in overrides]
        try:
            resolution = resolver.resolve_config(merge(spec.base_config, composed_config), file_names)
        except UnknownSettingError as error:
            dropped_keys = [key for key in keys if has_prefix(key, error.key)]
            if not dropped_keys:
                raise
            unknown_keys |= dict.fromkeys(dropped_keys, error)
        else:
            causes = {
                key: cause
                for key in keys
                if len(axes.get(key, ())) > 1 and (cause := resolution.inactive_keys.get_cause(key))
            }
            if not causes:
                return ResolvedJob(
                    spec, resolution, flatten(composed_config), unknown_keys, inactive_swept_keys
                )
            dropped_keys = list(causes)
            inactive_swept_keys |= causes
        overrides = tuple(
            override for override in overrides if get_override_key(override) not in dropped_keys
        )


def _separate_capped_jobs(
    jobs: list[ResolvedJob], resolve_job: Callable[[JobSpec], ResolvedJob]
) -> list[ResolvedJob]:
    """Exempt from the budget the keys that alone distinguish two of a preset's arms or conditions."""
    variants_by_signature = defaultdict(list)
    for job in jobs:
        variants_by_signature[job.signature].append(job.spec.variant)
    separated_jobs = []
    for job in jobs:
        exempt_settings = {
            key: job.spec.variant[key]
            for key in find_differing_keys(variants_by_signature[job.signature])
            if key in job.spec.variant and key in job.active_settings
        }
        if exempt_settings:
            base_config = merge(job.spec.base_config, unflatten(exempt_settings))
            job = resolve_job(dataclasses.replace(job.spec, base_config=base_config))
        separated_jobs.append(job)
    return separated_jobs


def _iterate_specs(axes: SweepAxes) -> Iterator[JobSpec]:
    """Yield one spec for each element of the Cartesian product of `axes`."""
    for combination in itertools.product(*(enumerate(overrides) for overrides in axes.values())):
        coordinates = {
            key: (index, override.lstrip("+"))
            for key, (index, override) in zip(axes, combination, strict=True)
        }
        yield JobSpec(tuple(override for _, override in combination), coordinates)


def _select_variants(preset: Preset, axes: SweepAxes, command_line: CommandLine) -> dict[int, Tree]:
    """Return the variants of `preset` that `env=` and `method=` select, by index."""
    variants = dict(enumerate(preset.list_variants()))
    for group in _FILTER_GROUPS:
        if group not in axes:
            continue
        requested_names = [get_override_value(override).strip("'") for override in axes[group]]
        available_names = {str(variant.get(group)) for variant in variants.values()}
        if missing_names := set(requested_names) - available_names:
            raise InputError(
                f"{command_line.preset_name} has no {group}={missing_names.pop()}. "
                f"Choose from: {', '.join(sorted(available_names))}."
            )
        variants = {
            index: variant for index, variant in variants.items() if variant.get(group) in requested_names
        }
    group_overrides = {
        f"{group}={variant[group]}" for variant in variants.values() for group in GROUPS if group in variant
    }
    validate_group_files(sorted(group_overrides), command_line.config_directories)
    return variants


def _iterate_preset_specs(
    preset: Preset, axes: SweepAxes, command_line: CommandLine, composer: ConfigComposer
) -> Iterator[JobSpec]:
    """Yield a spec for each seed and selected variant of `preset`, and each value of the other `axes`."""
    if len(axes.get("budget", ())) > 1:
        raise InputError("Give a preset one budget for each command.")
    validate_preset_names(preset)
    variants = _select_variants(preset, axes, command_line)

    axes = {key: overrides for key, overrides in axes.items() if key not in _FILTER_GROUPS}
    budget_overrides = axes.get("budget", []) + axes.get("budget.seeds", [])
    budget = resolve_budget(composer.compose_config(tuple(budget_overrides))[0].get("budget") or {})
    preset_seed_count = preset.seeds if budget.name == "paper" and "budget.seeds" not in axes else None
    seed_count = min(preset_seed_count or budget.seeds, MAX_JOB_COUNT + 1)
    seed_axes = {} if "seed" in axes else {"seed": [f"++seed={seed}" for seed in range(seed_count)]}
    analysis = preset.dump_analysis()
    for seed_spec in _iterate_specs(seed_axes):
        for index, variant in variants.items():
            group_overrides = [
                f"{group}={variant[group]}" for group in GROUPS if group in variant and group not in axes
            ]
            suggestions = unflatten({key: value for key, value in variant.items() if key not in GROUPS})
            base_config = {
                "suggests": suggestions,
                "experiments": command_line.preset_name,
                "preset": analysis,
            }
            condition_index, arm_index = divmod(index, len(preset.arms))
            condition_label = f"condition {condition_index + 1} {preset.conditions[condition_index]}"
            arm_label = f"arm {arm_index + 1} {preset.arms[arm_index]}"
            coordinates = {
                CONDITION_AXIS: (condition_index, condition_label),
                ARM_AXIS: (arm_index, arm_label),
            }
            for spec in _iterate_specs(axes):
                yield JobSpec(
                    overrides=(*group_overrides, *seed_spec.overrides, *spec.overrides),
                    coordinates=coordinates | seed_spec.coordinates | spec.coordinates,
                    variant=variant,
                    base_config=base_config,
                )
