"""Per-seed quantities that a preset's claims can test in place of a metric.

A preset names one by its key in `QUANTITIES`, followed by any arguments: `skills`, `probability rrr`.
"""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from headstart.priors.prior import Prior
from headstart.priors.storage import read_prior
from headstart.report.collection import SeedResult
from headstart.report.rerun import (
    ADVISOR_ONLY_TASK_COUNT,
    evaluate_advisor_only,
    find_null_actions,
    get_first_env,
    sample_random_walk,
)
from headstart.reproduction.paper_tables import run_filter_check

if TYPE_CHECKING:
    from headstart.methods.options.validation import Estimate

HALVES = ("first", "second")
LONG_WALK_STEP_COUNT = 500_000
SHORT_WALK_STEP_COUNT = 1000


def read_arm_prior(result: SeedResult) -> Prior:
    """Return the prior that the arm's method produced. That of a run's baseline is empty."""
    prior = read_prior(result.directory.path)
    return prior if result.is_main_arm else Prior(prior.actions)


def _read_macros(result: SeedResult) -> Sequence[Sequence[object]]:
    return getattr(read_arm_prior(result).skills, "macros", ())


def count_skills(result: SeedResult) -> float:
    return len(read_arm_prior(result).skill_names)


def compute_macro_length(result: SeedResult, statistic: str = "mean") -> float:
    """Return a `statistic` of the macros' lengths: mean, min or max."""
    lengths = [len(macro) for macro in _read_macros(result)] or [0]
    return {"mean": sum(lengths) / len(lengths), "min": min(lengths), "max": max(lengths)}[statistic]


def get_exploration_probability(result: SeedResult, name: str) -> float:
    """Return the probability of exploring with the action or macro called `name`."""
    return read_arm_prior(result).probabilities.get(name, 0.0)


def get_prior_detail(result: SeedResult, key: str) -> float:
    """Return the number that the method recorded under `key` in the prior's details, or NaN."""
    return float(read_arm_prior(result).details.get(key, np.nan))


def compute_relative_gain(result: SeedResult, key: str, reference_key: str) -> float:
    """Return (value - reference) / |reference| for two keys of the prior's details."""
    reference = get_prior_detail(result, reference_key)
    return (get_prior_detail(result, key) - reference) / abs(reference)


def count_repeat_macros(result: SeedResult, macro_count: str) -> float:
    """Return how many of the first `macro_count` macros repeat a single action."""
    return sum(len(set(macro)) == 1 for macro in _read_macros(result)[: int(macro_count)])


def compute_edge_fraction(result: SeedResult) -> float:
    """Return the fraction of a long random walk's steps that end on the grid's edge."""
    cells = sample_random_walk(result, LONG_WALK_STEP_COUNT)
    max_cell = get_first_env(result).get_spaces().high
    return float(((cells == 0) | (cells == max_cell)).any(axis=1).mean())


def count_visited_cells(result: SeedResult) -> float:
    """Return the number of distinct cells that a short random walk visits."""
    return len(np.unique(sample_random_walk(result, SHORT_WALK_STEP_COUNT), axis=0))


def _get_filter_estimate(result: SeedResult, name: str) -> Estimate:
    check = run_filter_check(result)
    return {
        "probability": check.probability,
        "so_far": check.filtered_terminations,
        "whole": check.smoothed_terminations,
    }[name]


def compute_relative_error(result: SeedResult, sampled_name: str, exact_name: str) -> float:
    """Return |sampled / exact - 1| for the filter check. Each name is probability, so_far or whole."""
    sampled = _get_filter_estimate(result, sampled_name).sampled
    return float(abs(sampled / _get_filter_estimate(result, exact_name).exact - 1))


def compute_standardized_error(result: SeedResult, sampled_name: str, exact_name: str) -> float:
    """Return |sampled - exact| for the filter check, in standard errors. Noise alone gives 0.8 on average."""
    estimate = _get_filter_estimate(result, sampled_name)
    exact = _get_filter_estimate(result, exact_name).exact
    return float(abs(estimate.sampled - exact) / estimate.standard_error)


def compute_advisor_shortfall(result: SeedResult) -> float:
    """Return the agent's mean return in the last 10% of its lifetime, minus that of the advisor alone."""
    final_bin_count = max(result.returns.shape[1] // 10, 1)
    agent_returns = result.returns[:ADVISOR_ONLY_TASK_COUNT, -final_bin_count:]
    return float(agent_returns.mean() - evaluate_advisor_only(result).mean())


def compute_null_action_fraction(result: SeedResult) -> float:
    """Return the fraction of the explorer's actions on the animat whose actuators cancel out."""
    _, is_null = find_null_actions(result)
    return float(is_null.mean())


def average_over_half(result: SeedResult, metric: str, half: str) -> float:
    """Return the mean of `metric` over the first or the second `half` of the tasks, or NaN if undefined."""
    if metric not in result.metrics:
        return np.nan
    return float(np.array_split(result.metrics[metric], 2)[HALVES.index(half)].mean())


def average_episodes_to_threshold(result: SeedResult, half: str) -> float:
    """Return the mean `episodes_to_threshold` over the first or the second `half` of the tasks."""
    return average_over_half(result, "episodes_to_threshold", half)


def average_steps_to_threshold(result: SeedResult, half: str) -> float:
    """Return the mean `steps_to_threshold` over the first or the second `half` of the tasks."""
    return average_over_half(result, "steps_to_threshold", half)


def average_task_returns(result: SeedResult) -> float:
    """Return `mean_return` as a quantity, for claims about arms that by design do not learn."""
    return float(result.metrics["mean_return"].mean())


# Stored presets use these names, so they must not change.
QUANTITIES: dict[str, Callable[..., float]] = {
    "skills": count_skills,
    "macro_length": compute_macro_length,
    "probability": get_exploration_probability,
    "detail": get_prior_detail,
    "gain": compute_relative_gain,
    "straight_leaders": count_repeat_macros,
    "edge_share": compute_edge_fraction,
    "cells_visited": count_visited_cells,
    "relative_gap": compute_relative_error,
    "standard_errors_apart": compute_standardized_error,
    "advisor_shortfall": compute_advisor_shortfall,
    "null_share": compute_null_action_fraction,
    "episodes_in_half": average_episodes_to_threshold,
    "steps_in_half": average_steps_to_threshold,
    "mean_return": average_task_returns,
}
