"""Statistics of normalized scores over environments (Agarwal et al., 2021).

Scores come as strata. A stratum is an array [seed, environment]: the environments that the same runs
evaluated, such as their held-out sets. The bootstrap resamples the seeds of each stratum independently.
Every environment has the same weight, whatever its number of seeds.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

RESAMPLE_COUNT = 2000

type Statistic = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""From scores [resample, score] and weights [score] that sum to 1, returns [resample, ...]."""


@dataclass(frozen=True, eq=False)
class BootstrapEstimate:
    """A statistic with its 95% percentile interval, which is NaN if a stratum has a single seed."""

    value: np.ndarray
    low: np.ndarray
    high: np.ndarray


def compute_weighted_iqm(scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the mean of the middle half of the weight, over the last axis.

    With equal weights, this drops `score_count // 4` scores at each end, as rliable does.
    """
    score_count = scores.shape[-1]
    trimmed_weight = score_count // 4 / score_count
    order = scores.argsort(axis=-1)
    upper_edges = weights[order].cumsum(axis=-1)
    clipped_edges = upper_edges.clip(trimmed_weight, 1 - trimmed_weight)
    kept_weights = np.diff(clipped_edges, axis=-1, prepend=trimmed_weight)
    return np.average(np.take_along_axis(scores, order, -1), axis=-1, weights=kept_weights)


def compute_profile(scores: np.ndarray, weights: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    """Return [..., threshold]: the weight of the scores that exceed each of `thresholds`."""
    return np.stack([(scores > threshold) @ weights for threshold in thresholds], axis=-1)


def bootstrap_statistic(strata: Sequence[np.ndarray], statistic: Statistic) -> BootstrapEstimate:
    """Return `statistic` of all the scores in `strata`, with its stratified-bootstrap interval."""
    weights = np.concatenate([np.full(stratum.size, 1 / len(stratum)) for stratum in strata])
    weights /= weights.sum()
    value = statistic(np.concatenate(strata, axis=None)[None], weights)[0]
    if any(len(stratum) < 2 for stratum in strata):
        return BootstrapEstimate(value, value * np.nan, value * np.nan)
    rng = np.random.default_rng(0)  # the same runs always give the same report
    resamples = [
        stratum[rng.integers(len(stratum), size=(RESAMPLE_COUNT, len(stratum)))].reshape(RESAMPLE_COUNT, -1)
        for stratum in strata
    ]
    low, high = np.quantile(statistic(np.hstack(resamples), weights), [0.025, 0.975], axis=0)
    return BootstrapEstimate(value, low, high)
