"""Measure how often the report's 95% interval contains the true mean, on simulated results.

    python scripts/simulate_coverage.py [TRIAL_COUNT]

It prints the table in docs/metrics.md. Every simulated effect has a mean of 0.
"""

import sys
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from headstart.results.statistics import compute_confidence_bounds

Sampler = Callable[[np.random.Generator, tuple[int, ...]], np.ndarray]
SEED_COUNTS = range(5, 31)
PRINTED_SEED_COUNTS = (5, 10, 30)


def build_normal_sampler(std: float) -> Sampler:
    return lambda rng, shape: std * rng.standard_normal(shape) if std else np.zeros(shape)


def build_lognormal_sampler(sigma: float) -> Sampler:
    return lambda rng, shape: rng.lognormal(0, sigma, shape) - np.exp(sigma**2 / 2)


def build_failure_sampler(probability: float) -> Sampler:
    """Return a sampler of a standard normal return, which is 50 lower with this `probability`."""
    return lambda rng, shape: (
        rng.standard_normal(shape) - 50 * ((rng.random(shape) < probability) - probability)
    )


class Scenario(NamedTuple):
    task_count: int
    residual: Sampler = build_normal_sampler(1)
    seed_effect: Sampler = build_normal_sampler(0)
    shared_task_effect: Sampler | None = None  # None if each seed draws its own tasks


class CoverageResult(NamedTuple):
    coverage: float
    student_coverage: float  # of a plain Student interval on the seed means
    width_ratio: float  # the median, relative to that interval


NORMAL_SCENARIOS = {
    "no seed effect": Scenario(10),
    "seed effect 0.3": Scenario(10, seed_effect=build_normal_sampler(0.3)),
    "seed effect 2": Scenario(10, seed_effect=build_normal_sampler(2)),
    "one task for each seed": Scenario(1),
    "shared tasks, no effects": Scenario(10, shared_task_effect=build_normal_sampler(0)),
    "shared tasks, task effect 1": Scenario(10, shared_task_effect=build_normal_sampler(1)),
    "shared tasks, both effects 1": Scenario(
        10, build_normal_sampler(1), build_normal_sampler(1), build_normal_sampler(1)
    ),
    "few shared tasks, both effects 1": Scenario(
        4, build_normal_sampler(1), build_normal_sampler(1), build_normal_sampler(1)
    ),
}
SKEWED_SCENARIOS = {
    "lognormal(1) tasks, few": Scenario(3, build_lognormal_sampler(1)),
    "lognormal(1.5) tasks, few": Scenario(3, build_lognormal_sampler(1.5)),
    "lognormal(1.5) tasks, many": Scenario(24, build_lognormal_sampler(1.5)),
    "lognormal(1.5) shared tasks": Scenario(24, shared_task_effect=build_lognormal_sampler(1.5)),
    "5% of tasks fail": Scenario(10, build_failure_sampler(0.05)),
    "lognormal(1) seeds": Scenario(10, seed_effect=build_lognormal_sampler(1)),
}
# With few seeds, these samples often contain no sign of the tail that determines the mean.
EXTREME_SCENARIOS = {
    "lognormal(1.5) seeds": Scenario(10, seed_effect=build_lognormal_sampler(1.5)),
    "1% of tasks fail": Scenario(10, build_failure_sampler(0.01)),
    "10% of seeds fail": Scenario(10, seed_effect=build_failure_sampler(0.1)),
}


def simulate_coverage(scenario: Scenario, seed_count: int, trial_count: int) -> CoverageResult:
    rng = np.random.default_rng(seed_count)
    values = scenario.residual(rng, (trial_count, seed_count, scenario.task_count))
    values += scenario.seed_effect(rng, (trial_count, seed_count, 1))
    if scenario.shared_task_effect:
        values += scenario.shared_task_effect(rng, (trial_count, 1, scenario.task_count))
    low, high = compute_confidence_bounds(values, has_shared_tasks=scenario.shared_task_effect is not None)
    seed_means = values.mean(axis=2)
    half_width = stdtrit(seed_count - 1, 0.975) * seed_means.std(axis=1, ddof=1) / np.sqrt(seed_count)
    return CoverageResult(
        coverage=np.mean((low < 0) & (high > 0)),
        student_coverage=np.mean(abs(seed_means.mean(axis=1)) < half_width),
        width_ratio=np.median((high - low) / (2 * half_width)),
    )


def main() -> None:
    trial_count = int(sys.argv[1]) if len(sys.argv) > 1 else 4000
    header = ["results", "tasks", *(f"{count} seeds" for count in PRINTED_SEED_COUNTS), "5 to 30 seeds"]
    header += ["Student, 5 seeds", "width, 5 / 10 / 30 seeds"]
    print(f"| {' | '.join(header)} |\n{'|---' * len(header)}|")
    for name, scenario in (NORMAL_SCENARIOS | SKEWED_SCENARIOS | EXTREME_SCENARIOS).items():
        results = {count: simulate_coverage(scenario, count, trial_count) for count in SEED_COUNTS}
        percentages = {count: 100 * result.coverage for count, result in results.items()}
        cells = [
            name,
            str(scenario.task_count),
            *(f"{percentages[count]:.1f}" for count in PRINTED_SEED_COUNTS),
            f"{min(percentages.values()):.1f} to {max(percentages.values()):.1f}",
            f"{100 * results[5].student_coverage:.1f}",
            " / ".join(f"{results[count].width_ratio:.1f}" for count in PRINTED_SEED_COUNTS),
        ]
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
