"""Estimates over seeds and tasks. `values` is [seed, task]; intervals also take leading batch axes."""

import numpy as np

# Calibrated with scripts/simulate_coverage.py. A small sample understates the skewness of seed or task
# effects, so its weight is large and depends on the sample size.
_EFFECT_COUNTS = (2, 5, 10, 30)
_EFFECT_SKEWNESS_WEIGHTS = (0.0, 13.0, 7.5, 4.5)
_RESIDUAL_SKEWNESS_WEIGHT = 3.0
_MIN_WIDTH_FACTOR = 0.95


def compute_standard_error(values: np.ndarray) -> float:
    """Return the standard error of the mean over seeds, or over tasks if there is one seed.

    Seeds are the independent units, because the tasks of one seed share a prior.
    """
    units = values.mean(axis=1) if len(values) > 1 else values[0]
    return float(units.std(ddof=1) / np.sqrt(len(units))) if len(units) > 1 else np.nan


def compute_interquartile_mean(values: np.ndarray) -> float:
    """Return the mean of the middle 50% of `values`."""
    sorted_values = np.sort(values, axis=None)
    trim_count = len(sorted_values) // 4
    return float(sorted_values[trim_count : len(sorted_values) - trim_count].mean())


def compute_probability_of_improvement(gains: np.ndarray) -> float:
    """Return the fraction of (seed, task) pairs with a positive gain. A tie counts as half."""
    return float((np.sign(gains).mean() + 1) / 2)


def linearize_ratio(ratios: np.ndarray, denominators: np.ndarray) -> np.ndarray:
    """Add the sampling error of `denominators.mean()` to `ratios` that were divided by it.

    This is the delta method: the result has the same mean, and the variance of the ratio of means.
    """
    return ratios + ratios.mean() * (1 - denominators / denominators.mean())


def is_mean_positive(samples: np.ndarray) -> bool:
    """Return whether a one-sided Student test finds the mean of the independent `samples` to be positive.

    The significance level is 0.5%, because the test is applied to many arms.
    """
    from scipy.special import stdtrit

    standard_error = compute_standard_error(samples.reshape(1, -1))
    return bool(samples.mean() > stdtrit(samples.size - 1, 0.995) * standard_error)


def compute_confidence_interval(values: np.ndarray, has_shared_tasks: bool) -> tuple[float, float]:
    """Return the 95% interval of the mean. With `has_shared_tasks`, all seeds had the same tasks."""
    low, high = compute_confidence_bounds(values, has_shared_tasks)
    return float(low), float(high)


def compute_confidence_bounds(values: np.ndarray, has_shared_tasks: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return the lower and upper 95% bounds of the mean of `values` [..., seed, task].

    This is a Student interval on the seed means, extended towards the longer tail.
    A seed's mean already varies with its tasks. So the variance of task effects is added only if
    seeds share their tasks, as in a two-way random-effects model.
    """
    from scipy.special import stdtrit

    if values.shape[-2] == 1:  # the tasks of a single seed are the independent units
        values = values.swapaxes(-1, -2)
    *batch_shape, seed_count, task_count = values.shape
    mean = values.mean(axis=(-1, -2))
    if seed_count == 1:
        return mean * np.nan, mean * np.nan
    seed_means = values.mean(axis=-1)
    task_means = values.mean(axis=-2)
    is_crossed = has_shared_tasks and task_count > 1

    # Each variance is a contribution to the variance of `mean`.
    residuals = values - seed_means[..., None]
    if is_crossed:
        residuals -= residuals.mean(axis=-2, keepdims=True)
    residual_dof = max((seed_count - is_crossed) * (task_count - 1), 1)
    residual_variance = np.square(residuals).sum(axis=(-1, -2)) / (residual_dof * seed_count * task_count)
    seed_variance = seed_means.var(axis=-1, ddof=1) / seed_count
    task_variance = np.zeros_like(mean)
    if is_crossed:
        task_variance = np.maximum(task_means.var(axis=-1, ddof=1) / task_count - residual_variance, 0)
    variance = seed_variance + task_variance

    task_fraction = _divide_or_zero(task_variance, variance)
    seed_fraction = _divide_or_zero(np.maximum(seed_variance - residual_variance, 0), variance)
    residual_fraction = 1 - seed_fraction - task_fraction
    # Satterthwaite's degrees of freedom.
    dof = 1 / ((1 - task_fraction) ** 2 / (seed_count - 1) + task_fraction**2 / max(task_count - 1, 1))
    half_width = stdtrit(dof, 0.975) * np.sqrt(variance)

    asymmetry = (
        seed_fraction * _compute_effect_asymmetry(seed_means)
        + task_fraction * _compute_effect_asymmetry(task_means)
        + residual_fraction * _RESIDUAL_SKEWNESS_WEIGHT * _compute_skewness(values.reshape(*batch_shape, -1))
    )
    return (
        mean - half_width * np.maximum(1 - asymmetry, _MIN_WIDTH_FACTOR),
        mean + half_width * np.maximum(1 + asymmetry, _MIN_WIDTH_FACTOR),
    )


def _compute_effect_asymmetry(means: np.ndarray) -> np.ndarray:
    return np.interp(means.shape[-1], _EFFECT_COUNTS, _EFFECT_SKEWNESS_WEIGHTS) * _compute_skewness(means)


def _compute_skewness(samples: np.ndarray) -> np.ndarray:
    """Return the skewness of the mean over the last axis: the sample skewness / sqrt(sample size)."""
    deviations = samples - samples.mean(axis=-1, keepdims=True)
    squares = np.square(deviations)
    return _divide_or_zero((squares * deviations).sum(axis=-1), squares.sum(axis=-1) ** 1.5)


def _divide_or_zero(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    """Return the quotient, or 0 where `denominator` is 0."""
    return numerator / np.where(denominator > 0, denominator, np.inf)
