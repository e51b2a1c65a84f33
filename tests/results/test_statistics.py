import runpy

import numpy as np
import pytest
from conftest import CHECKOUT
from scipy import stats

from headstart.results import statistics

SIMULATION = runpy.run_path(CHECKOUT / "scripts" / "simulate_coverage.py")


def test_estimates_match_scipy():
    values = np.random.default_rng(0).standard_cauchy((3, 7))
    trimmed_mean = stats.trim_mean(values.ravel(), 0.25)
    assert statistics.compute_interquartile_mean(values) == pytest.approx(trimmed_mean)
    assert statistics.compute_standard_error(values) == pytest.approx(stats.sem(values.mean(axis=1)))
    assert statistics.compute_standard_error(values[:1]) == pytest.approx(stats.sem(values[0]))
    assert statistics.compute_probability_of_improvement(np.array([[3, 1, 0, -2]])) == 0.625


def test_interval_equals_student_interval_without_skewness():
    values = np.array([[-2.0], [-1], [0], [1], [2]]) + np.array([9, 10, 11])
    expected = stats.t.interval(0.95, 4, 10, stats.sem(values.mean(axis=1)))
    assert statistics.compute_confidence_interval(values, has_shared_tasks=False) == pytest.approx(expected)


@pytest.mark.parametrize("seed_count", [5, 8, 30])
@pytest.mark.parametrize("name", SIMULATION["NORMAL_SCENARIOS"])
def test_interval_covers_normal_results(name, seed_count):
    result = SIMULATION["simulate_coverage"](SIMULATION["NORMAL_SCENARIOS"][name], seed_count, 2000)
    assert 0.93 <= result.coverage <= 0.98


@pytest.mark.parametrize("seed_count", [5, 8, 15])
@pytest.mark.parametrize("name", SIMULATION["SKEWED_SCENARIOS"])
def test_interval_covers_skewed_results(name, seed_count):
    result = SIMULATION["simulate_coverage"](SIMULATION["SKEWED_SCENARIOS"][name], seed_count, 4000)
    assert result.coverage >= 0.89  # 90%, minus two standard errors of the simulation


@pytest.mark.parametrize("has_shared_tasks", [False, True])
@pytest.mark.parametrize(
    ("seed_count", "task_count", "seed_std"), [(1, 10, 0), (2, 10, 1), (3, 5, 0), (3, 10, 2)]
)
def test_interval_covers_with_few_seeds(seed_count, task_count, seed_std, has_shared_tasks):
    build_normal_sampler = SIMULATION["build_normal_sampler"]
    rng = np.random.default_rng(0)
    values = rng.normal(size=(2000, seed_count, task_count))
    values += build_normal_sampler(seed_std)(rng, (2000, seed_count, 1))
    values += has_shared_tasks * rng.normal(size=(2000, 1, task_count))
    low, high = statistics.compute_confidence_bounds(values, has_shared_tasks)
    assert np.mean((low < 0) & (high > 0)) >= 0.92


def test_interval_counts_task_variance_once():
    assert SIMULATION["simulate_coverage"](SIMULATION["Scenario"](10), 5, 2000).width_ratio < 1.1


def test_linearized_ratio_interval_covers_ratio_of_means():
    rng = np.random.default_rng(0)
    denominators = rng.gamma(4, 5, (1000, 10, 10))
    numerators = 0.3 * denominators + rng.normal(size=denominators.shape)
    values = [
        statistics.linearize_ratio((numerator - denominator) / denominator.mean(), denominator)
        for numerator, denominator in zip(numerators, denominators, strict=True)
    ]
    low, high = statistics.compute_confidence_bounds(np.array(values), has_shared_tasks=False)
    assert 0.93 <= np.mean((low < -0.7) & (high > -0.7)) <= 0.98


@pytest.mark.parametrize("seed", range(30))
def test_estimates_are_affine_equivariant(seed):
    rng = np.random.default_rng(seed)
    values = rng.standard_t(3, (rng.integers(1, 8), rng.integers(2, 30)))
    scale = 10 ** rng.uniform(-3, 3)
    shift = rng.normal(0, 100)
    has_shared_tasks = bool(seed % 2)
    low, high = statistics.compute_confidence_interval(values, has_shared_tasks)
    assert low < values.mean() < high
    assert statistics.compute_confidence_interval(shift - scale * values, has_shared_tasks) == pytest.approx(
        (shift - scale * high, shift - scale * low)
    )
    error = statistics.compute_standard_error(values)
    interquartile_mean = statistics.compute_interquartile_mean(values)
    assert statistics.compute_standard_error(shift - scale * values) == pytest.approx(scale * error)
    assert statistics.compute_interquartile_mean(shift - scale * values) == pytest.approx(
        shift - scale * interquartile_mean
    )
