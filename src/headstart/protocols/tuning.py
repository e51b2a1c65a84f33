"""Tuning an arm on validation tasks, by a random search with the same number of trials for every arm."""

import dataclasses
import itertools
import math
from collections.abc import Iterator
from typing import Any

from headstart.base.errors import DivergenceError, InputError
from headstart.base.nested_dict import Tree, unflatten
from headstart.base.seeding import make_rng
from headstart.config.experiment import ExperimentConfig, TuningConfig
from headstart.execution.cache import ResultCache
from headstart.execution.runner import Runner
from headstart.protocols.transfer import ArmConfig, TransferProtocol
from headstart.results.metrics import compute_mean_return

type SearchSpace = dict[str, list[Any]]
"""The values to try, by dotted key."""

_SAMPLES_PER_COMBINATION = 100
_MAX_COMBINATION_COUNT = 10_000


def _sample_overrides(search_space: SearchSpace, seed: int) -> Iterator[Tree]:
    """Yield random combinations. Each key has its own generator, so all arms try the same learner values."""
    rngs = {key: make_rng(seed, "tune", key) for key in search_space}
    combination_count = min(math.prod(map(len, search_space.values())), _MAX_COMBINATION_COUNT)
    for _ in range(_SAMPLES_PER_COMBINATION * combination_count):
        yield {key: values[rngs[key].integers(len(values))] for key, values in search_space.items()}


def get_search_space(arm: ArmConfig, tuning: TuningConfig) -> SearchSpace:
    """Return the search space of `arm`. The baseline's omits the settings that only apply with a prior."""
    if not arm.is_baseline:
        return dict(tuning.search_space)
    inactive_keys = {f"learner.{key}" for key in arm.learner.prior_settings}
    inactive_keys |= {f"method.{key}" for key in tuning.method}
    return {key: values for key, values in tuning.search_space.items() if key not in inactive_keys}


def sample_candidates(arm: ArmConfig, config: ExperimentConfig) -> list[tuple[Tree, ArmConfig]]:
    """Return up to `tuning.trials` distinct pairs of overrides and arm. The first has no overrides."""
    search_space = get_search_space(arm, config.tuning)
    candidates: dict[str, tuple[Tree, ArmConfig]] = {}
    for overrides in itertools.chain([{}], _sample_overrides(search_space, config.seed)):
        groups = {
            group: getattr(arm, group).replace(values, group)
            for group, values in unflatten(overrides).items()
        }
        candidate = dataclasses.replace(arm, **groups)
        candidates.setdefault(repr(candidate), (overrides, candidate))
        if len(candidates) == config.tuning.trials:
            break
    return list(candidates.values())


def tune_arm(
    arm: ArmConfig, protocol: TransferProtocol, runner: Runner, cache: ResultCache
) -> tuple[ArmConfig, Tree]:
    """Return the arm's best settings on the validation tasks, and the record of the search."""
    return select_candidate(sample_candidates(arm, protocol.experiment), protocol, runner, cache)


def select_candidate(
    candidates: list[tuple[Tree, ArmConfig]], protocol: TransferProtocol, runner: Runner, cache: ResultCache
) -> tuple[ArmConfig, Tree]:
    """Return the candidate with the highest mean validation return, and the record of the search."""
    _, arm = candidates[0]
    scores: dict[int, float] = {}
    step_count = 0
    for index, (_, candidate) in enumerate(candidates):
        try:
            curves, _ = protocol.evaluate_arm(candidate, "validation", f"tune {arm.name}", runner, cache)
        except DivergenceError:
            continue
        step_count += int(curves.steps.sum())
        score = compute_mean_return(curves)
        if not math.isnan(score):
            scores[index] = score
    if not scores and step_count:
        raise InputError(
            f"No trial of {arm.name} completed an episode in each of its lifetimes. Raise eval.steps."
        )
    if not scores:
        raise InputError(f"Every trial of {arm.name} diverged. Give tuning.learner smaller learning rates.")
    trials = [
        {"settings": overrides, "mean_return": scores.get(index)}
        for index, (overrides, _) in enumerate(candidates)
    ]
    best_overrides, best_arm = candidates[max(scores, key=scores.__getitem__)]
    return best_arm, {"picked": best_overrides, "steps": step_count, "trials": trials}
