"""The tables that a preset can request by name. Table and equation numbers are those of Garcia (2020)."""

import functools
from typing import TYPE_CHECKING

from headstart.base.errors import InputError
from headstart.base.seeding import make_rng
from headstart.priors.skills.options import TabularOptionActionSet
from headstart.report.collection import EnvResults, SeedResult
from headstart.report.rerun import get_first_env, restore_run
from headstart.report.supplement import CaptionedBuilder
from headstart.report.tables import TableRows
from headstart.reproduction.leaderboard import build_leaderboard

if TYPE_CHECKING:
    from headstart.methods.options.validation import FilterCheck

_TRIAL_COUNT = 10_000
_MAX_STATE_COUNT = 100
_MAX_TRAJECTORY_STEPS = 100


@functools.lru_cache(maxsize=256)
def run_filter_check(result: SeedResult) -> FilterCheck:
    """Compare the exact option filter with Monte Carlo, on one trajectory in the first task of `result`."""
    from headstart.methods.options.validation import OptionProcess  # which imports torch

    plan, prior = restore_run(result)
    env = get_first_env(result)
    model = env.get_model()
    options = prior.skills.build(env.get_spaces())
    if (
        model is None
        or len(model.start) > _MAX_STATE_COUNT
        or not isinstance(options, TabularOptionActionSet)
    ):
        raise InputError(
            f"Table 4.1 needs options, on a task with a known model and at most {_MAX_STATE_COUNT} states."
        )
    rng = make_rng(plan.experiment.seed, "filter check")
    process = OptionProcess.from_options(model, options, rng)
    return process.check_filter(min(env.max_steps, _MAX_TRAJECTORY_STEPS), _TRIAL_COUNT, rng)


def build_filter_check_table(group: EnvResults) -> TableRows:
    """Return a row for each seed, with the exact and the sampled values of `run_filter_check`."""
    columns = [f"{name}, {kind}" for name in ("Pr(h)", "so far", "whole") for kind in ("exact", "sampled")]
    rows = [["seed", "steps", *columns]]
    results = [
        (seed, result)
        for arm in group.arms
        for seed, result in arm.seed_results.items()
        if result.is_main_arm
    ]
    for seed, result in sorted(results, key=lambda item: item[0]):
        step_count, *estimates = run_filter_check(result)
        cells = []
        for estimate in estimates:
            cells += [f"{estimate.exact:.4f}", f"{estimate.sampled:.4f} ± {estimate.standard_error:.4f}"]
        rows.append([str(seed), str(step_count), *(cell.replace("nan", "n/a") for cell in cells)])
    return rows


# Stored presets use these names, so they must not change.
TABLES: dict[str, CaptionedBuilder[TableRows]] = {
    "exact_and_sampled": CaptionedBuilder(
        build_filter_check_table,
        f"Table 4.1: exact values beside those of {_TRIAL_COUNT:,} trials, for one trajectory on each seed's "
        "task. Terminations are conditioned on the history so far, as in (4.2), or on the whole trajectory.",
    ),
    "leaderboard": CaptionedBuilder(
        build_leaderboard,
        "Regret as a fraction of the baseline's, and the number of new tasks after which the gained return "
        "equals the number of steps on source tasks. That suits tasks in which a step earns or costs 1.",
    ),
}
