"""Expansion of the lists in a Python caller's config into the config of each job of a sweep."""

import itertools
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from headstart.base.errors import InputError, UnknownSettingError
from headstart.base.nested_dict import Tree, has_prefix
from headstart.config.experiment import ExperimentConfig
from headstart.config.resolve import build_resolution
from headstart.config.sweep_checks import (
    MAX_JOB_COUNT,
    JobSpec,
    ResolvedJob,
    check_inactive_keys,
    reject_duplicate_names,
    reject_merged_jobs,
    select_distinct_configs,
)
from headstart.spaces import Spaces

_SWEPT_KEYS = ("seed", "env", "tasks", "learner", "method")  # no single value of these is a list


def _select_lists(config: Mapping[str, Any]) -> Tree:
    return {
        key: config[key]
        for key in _SWEPT_KEYS
        if isinstance(config.get(key), list | tuple | range)
        or (isinstance(config.get(key), np.ndarray) and config[key].ndim > 0)
    }


def has_lists(config: Mapping[str, Any]) -> bool:
    """Return whether `config` describes a sweep."""
    return bool(_select_lists(config))


def expand_lists(config: Mapping[str, Any]) -> list[ExperimentConfig]:
    """Return a config for each distinct combination of the listed values, after the command's checks."""
    lists = _select_lists(config)
    for key, values in lists.items():
        if len(values) == 0:
            raise InputError(f"{key} is an empty list. Give at least one value.")
    if math.prod(map(len, lists.values())) > MAX_JOB_COUNT:
        raise InputError(f"A sweep may have at most {MAX_JOB_COUNT:,} jobs. Split it into several calls.")
    spaces_cache: dict[str, Spaces] = {}
    jobs = []
    for indices in itertools.product(*(range(len(values)) for values in lists.values())):
        index_by_key = dict(zip(lists, indices, strict=True))
        coordinates = {key: (index, f"{key}[{index}]") for key, index in index_by_key.items()}
        job_config = {**config, **{key: lists[key][index] for key, index in index_by_key.items()}}
        jobs.append(_resolve_job(JobSpec((), coordinates, base_config=job_config), spaces_cache))
    check_inactive_keys(jobs)
    reject_merged_jobs(jobs, may_merge_conditions=False)
    reject_duplicate_names(jobs, set(), config.get("arm") is not None)
    return select_distinct_configs(jobs)


def _resolve_job(spec: JobSpec, spaces_cache: dict[str, Spaces]) -> ResolvedJob:
    """Resolve one job without the dotted keys that it does not have, such as method.delta for `none`."""
    config = spec.base_config
    unknown_keys: dict[str, UnknownSettingError] = {}
    while True:
        try:
            return ResolvedJob(spec, build_resolution(config, None, spaces_cache), {}, unknown_keys, {})
        except UnknownSettingError as error:
            dropped_keys = [key for key in config if has_prefix(key, error.key)]
            if not dropped_keys:
                raise
            unknown_keys |= dict.fromkeys(dropped_keys, error)
            config = {key: value for key, value in config.items() if key not in dropped_keys}
