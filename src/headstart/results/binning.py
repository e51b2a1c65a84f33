"""Learning curves over the budget's unit, and their means over intervals of it."""

from dataclasses import dataclass

import numpy as np

from headstart.results.curves import Curves
from headstart.results.info_metrics import average_info

_MAX_BIN_COUNT = 200


@dataclass(frozen=True, eq=False)
class BinnedCurves:
    """Means over repeats and over bins of consecutive episodes or steps. Arrays are [task, bin]."""

    positions: np.ndarray
    """[bin]: the mean episode or step number, counted from 1."""
    returns: np.ndarray
    """The mean undiscounted return."""
    steps: np.ndarray
    """The number of primitive steps since the start of the lifetime."""
    completed_bins: np.ndarray
    """Whether every repeat ran to the end of the bin. `eval.stop_after` skips the last bins."""
    info: dict[str, np.ndarray]
    """The mean of each info metric, by name."""


def _compute_bin_edges(curves: Curves) -> np.ndarray:
    budget = curves.budget_size
    return np.linspace(0, budget, min(_MAX_BIN_COUNT, budget) + 1).astype(int)


def average_over_bins(curves: Curves, values: np.ndarray) -> np.ndarray:
    """Return [task, bin] from per-episode `values` [task, repeat, episode]."""
    edges = _compute_bin_edges(curves)
    if curves.step_budget is not None:
        return curves.average_over_steps(values, curves.complete, edges).mean(axis=1)
    return np.add.reduceat(values.mean(axis=1), edges[:-1], axis=-1) / np.diff(edges)


def bin_curves(curves: Curves) -> BinnedCurves:
    """Average `curves` over repeats, and over at most 200 bins of the budget's unit."""
    edges = _compute_bin_edges(curves)
    positions = (edges[:-1] + 1 + edges[1:]) / 2
    returns = average_over_bins(curves, curves.returns)
    if curves.step_budget is None:
        steps = average_over_bins(curves, curves.global_step)
        completed_bins = np.logical_and.reduceat(curves.complete.all(axis=1), edges[:-1], axis=-1)
    else:
        steps = np.broadcast_to(positions, returns.shape)
        completed_bins = edges[1:] <= curves.steps.sum(axis=2).min(axis=1, keepdims=True)
    return BinnedCurves(positions, returns, steps, completed_bins, average_info(curves, edges))
