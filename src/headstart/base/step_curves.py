"""A lifetime's learning curve under a step budget.

Its value at a step is the return of the episode that contains the step. An incomplete episode has no return,
so its steps take the return of the previous complete episode, as do steps after the lifetime stopped.

A lifetime may run several copies of its task in lockstep. `env_index` then gives each episode's copy.
"""

import numpy as np


def compute_global_steps(steps: np.ndarray, env_index: np.ndarray | None = None) -> np.ndarray:
    """Return the number of steps that all copies of the task had taken when each episode ended."""
    if env_index is None:
        return steps.cumsum()
    totals = np.bincount(env_index, steps).astype(int)
    end_times = np.zeros_like(steps)
    for index in range(len(totals)):
        end_times[env_index == index] = steps[env_index == index].cumsum()
    return np.where(steps > 0, sum(np.minimum(total, end_times) for total in totals), totals.sum())


def average_step_curve(
    returns: np.ndarray,
    steps: np.ndarray,
    complete: np.ndarray,
    edges: np.ndarray,
    env_index: np.ndarray | None = None,
) -> np.ndarray:
    """Return the curve's mean between consecutive step `edges`, or NaN if no episode is `complete`.

    `returns`, `steps` and `complete` are the columns of an episode log, each of shape [episode]. With
    `env_index`, the curve is the mean over the copies that have a complete episode.
    """
    if not complete.any():
        return np.full(len(edges) - 1, np.nan)
    if env_index is not None:
        copy_edges = edges / (env_index.max() + 1)
        masks = (env_index == index for index in np.unique(env_index[complete]))
        curves = [
            average_step_curve(returns[mask], steps[mask], complete[mask], copy_edges) for mask in masks
        ]
        return np.mean(curves, axis=0)
    start_steps = (steps.cumsum() - steps)[complete]
    boundaries = np.r_[0, start_steps[1:], max(edges[-1], steps.sum())]
    areas = np.r_[0, (returns[complete] * np.diff(boundaries)).cumsum()]
    return np.diff(np.interp(edges, boundaries, areas)) / np.diff(edges)


def estimate_step_curve(
    returns: np.ndarray,
    steps: np.ndarray,
    complete: np.ndarray,
    edges: np.ndarray,
    env_index: np.ndarray | None = None,
) -> np.ndarray:
    """Return `average_step_curve`, but from the partial return if no episode is `complete`."""
    return average_step_curve(returns, steps, complete if complete.any() else steps > 0, edges, env_index)
