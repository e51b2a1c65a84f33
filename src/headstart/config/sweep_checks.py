"""Checks of a sweep for a key that affects no job, and for two arms or conditions that merge."""

import functools
from collections import defaultdict
from dataclasses import dataclass, field

from headstart.base.errors import InputError, UnknownSettingError
from headstart.base.hashing import hash_tree
from headstart.base.nested_dict import Tree, flatten, format_override, has_prefix
from headstart.config.experiment import ExperimentConfig
from headstart.config.groups import GROUPS
from headstart.config.inactive import InactivityCause, report_keys
from headstart.config.resolve import Resolution
from headstart.results.run_directory import get_result_settings

MAX_JOB_COUNT = 10_000
# The axes that a preset adds to a sweep.
ARM_AXIS = "<arms>"
CONDITION_AXIS = "<conditions>"
_LABEL_KEYS = ("arm", "baseline_arm", "baseline")
_SOURCE_COUNT_KEYS = ("tasks.n_source", "tasks.n_validation")  # they do not split a report into tables
_MERGE_HINT = "Remove one, or whatever overrides the keys in which they differ."


@dataclass(frozen=True)
class JobSpec:
    """One point of a sweep, before its config is composed."""

    overrides: tuple[str, ...]
    coordinates: dict[str, tuple[int, str]]
    """For each axis of the sweep, the index of this job's value and a description of it."""
    variant: Tree = field(default_factory=dict)
    """A preset's settings for this arm and condition, by dotted key."""
    base_config: Tree = field(default_factory=dict)
    """The values that the composed config is merged over."""

    def get_indices_without(self, axis: str) -> tuple[int, ...]:
        """Return this job's index on each axis other than `axis`."""
        return tuple(index for key, (index, _) in self.coordinates.items() if key != axis)


@dataclass(frozen=True)
class ResolvedJob:
    """One point of a sweep with its complete config, and the overrides that were dropped from it."""

    spec: JobSpec
    resolution: Resolution
    composed_values: Tree
    """The values from the command line and the group files, by dotted key."""
    unknown_keys: dict[str, UnknownSettingError]
    """The keys that this job's classes do not have, each with the error to raise if no job uses it."""
    inactive_swept_keys: dict[str, InactivityCause]
    """The swept keys that cannot affect this job."""

    @property
    def arm(self) -> str:
        return self.resolution.config.arm

    @functools.cached_property
    def active_settings(self) -> Tree:
        """The settings that affect this job's results, by dotted key."""
        settings = get_result_settings(self.resolution.config.to_record())
        return {
            key: value
            for key, value in settings.items()
            if key not in _LABEL_KEYS and not self.resolution.inactive_keys.get_cause(key)
        }

    @functools.cached_property
    def signature(self) -> str:
        """A hash that is equal for jobs that compute the same arm."""
        return hash_tree(self.active_settings)


def select_distinct_configs(jobs: list[ResolvedJob]) -> list[ExperimentConfig]:
    """Return the config of the first job with each signature."""
    configs_by_signature: dict[str, ExperimentConfig] = {}
    for job in jobs:
        configs_by_signature.setdefault(job.signature, job.resolution.config)
    return list(configs_by_signature.values())


def check_inactive_keys(jobs: list[ResolvedJob]) -> None:
    """Reject or log each of the user's keys that affects none of `jobs`."""
    active_keys: set[str] = set()
    unknown_keys: dict[str, UnknownSettingError] = {}
    causes: list[tuple[str, InactivityCause]] = []
    for job in jobs:
        unknown_keys |= job.unknown_keys
        causes += job.inactive_swept_keys.items()
        dropped_keys = job.unknown_keys.keys() | job.inactive_swept_keys.keys()
        for key in {*job.resolution.provided_keys, *job.spec.coordinates} - dropped_keys:
            if cause := job.resolution.inactive_keys.get_cause(key):
                causes.append((key, cause))
            else:
                active_keys.add(key)
    if invalid_keys := unknown_keys.keys() - active_keys - {key for key, _ in causes}:
        raise unknown_keys[min(invalid_keys)]
    report_keys(sorted((key, cause) for key, cause in causes if key not in active_keys))


def check_inactive_preset_keys(jobs: list[ResolvedJob], command_keys: set[str]) -> None:
    """Reject or log each value of a preset that affects no job, unless `command_keys` are the reason."""
    active_labels: set[str] = set()
    causes: list[tuple[str, InactivityCause]] = []
    for job in jobs:
        for key, value in flatten(job.spec.variant).items():
            label = f"The preset's {format_override(key, value)}"
            if cause := _find_preset_key_cause(job, key, value, command_keys):
                causes.append((label, cause))
            else:
                active_labels.add(label)
    report_keys(sorted((label, cause) for label, cause in causes if label not in active_labels))


def _find_preset_key_cause(
    job: ResolvedJob, key: str, value: object, command_keys: set[str]
) -> InactivityCause | None:
    if key in GROUPS or any(has_prefix(key, command_key) for command_key in command_keys):
        return None
    if key == "seed":
        return InactivityCause((), "Set seeds: N, or give seed= to the command.", "on its jobs")
    if cause := job.resolution.inactive_keys.get_cause(key):
        cause_keys = [setting.partition("=")[0] for setting in cause.settings]
        is_caused_by_command = any(
            has_prefix(command_key, cause_key) for command_key in command_keys for cause_key in cause_keys
        )
        return None if is_caused_by_command else cause
    if key in job.resolution.provided_keys and key in job.composed_values:
        file_setting = format_override(key, job.composed_values[key])
        if file_setting != format_override(key, value):
            description = f"because your {key.partition('.')[0]} file sets {file_setting}"
            return InactivityCause((file_setting,), "Move that under the file's suggests:.", description)
    return None


def reject_merged_jobs(jobs: list[ResolvedJob], may_merge_conditions: bool) -> None:
    """Raise `InputError` if two arms, or two values on one axis, give the same settings.

    `may_merge_conditions` is true if the command selects some arms, or sets the key that conditions vary.
    """
    first_jobs: dict[str, ResolvedJob] = {}
    for job in jobs:
        first_job = first_jobs.setdefault(job.signature, job)
        if first_job.arm != job.arm:
            raise InputError(
                f"The arms {first_job.arm!r} and {job.arm!r} have the same settings. {_MERGE_HINT}"
            )
    for axis in jobs[0].spec.coordinates:
        is_unused = all(axis in job.inactive_swept_keys or axis in job.unknown_keys for job in jobs)
        if is_unused or (may_merge_conditions and axis == CONDITION_AXIS):  # an unused key has been logged
            continue
        signatures = defaultdict[tuple[int, str], list](list)
        for job in jobs:
            signatures[job.spec.coordinates[axis]].append((job.spec.get_indices_without(axis), job.signature))
        first_coordinates: dict[tuple, tuple[int, str]] = {}
        for coordinate, job_signatures in signatures.items():
            first_coordinate = first_coordinates.setdefault(tuple(job_signatures), coordinate)
            if first_coordinate != coordinate:
                raise InputError(
                    f"{first_coordinate[1]} and {coordinate[1]} give the same jobs. {_MERGE_HINT}"
                )


def reject_duplicate_names(jobs: list[ResolvedJob], declared_names: set[str], has_arm_override: bool) -> None:
    """Raise `InputError` unless each name from the preset or from `arm=` identifies one arm in each table."""
    first_jobs: dict[str, ResolvedJob] = {}
    for job in jobs:
        if not (has_arm_override or job.arm in declared_names):
            continue
        table_settings = {
            key: value
            for key, value in job.active_settings.items()
            if key.partition(".")[0] in ("env", "tasks", "eval", "seed") and key not in _SOURCE_COUNT_KEYS
        }
        indices = () if has_arm_override else job.spec.get_indices_without(ARM_AXIS)
        first_job = first_jobs.setdefault(hash_tree([job.arm, table_settings, indices]), job)
        if first_job.signature != job.signature:
            raise InputError(
                f"Two arms with different settings have the name {job.arm!r}. Give each its own, or omit arm."
            )
