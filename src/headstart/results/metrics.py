"""Transfer metrics (Taylor and Stone, 2009), each with one value per task."""

from typing import Annotated, Literal, get_args

import numpy as np
import pydantic

from headstart.results.curves import INFO_PREFIX, Curves
from headstart.results.info_metrics import SUCCESS_RATE, average_info

Metric = Literal[
    "mean_return",
    "jumpstart",
    "final_return",
    "total_reward",
    "transfer_ratio",
    "episodes_to_threshold",
    "steps_to_threshold",
    "regret",
    "regret_share",
    "success_rate",
]
GREEDY_PREFIX = "greedy_"  # of the metrics that come from greedy evaluations
OPTIONAL_METRICS = (  # an arm has them only with a success key in `info`, or with greedy evaluations
    "final_success_rate",
    "greedy_mean_return",
    "greedy_jumpstart",
    "greedy_final_return",
    "greedy_final_success_rate",
    "greedy_steps_to_threshold",
)
THRESHOLD_METRICS = {"episodes": "episodes_to_threshold", "steps": "steps_to_threshold"}  # by budget unit
# A task that never reaches the threshold counts as the whole budget, and sets the metric's flag.
CENSORING_FLAGS = dict.fromkeys(THRESHOLD_METRICS.values(), "never_reached") | {
    "greedy_steps_to_threshold": "greedy_never_reached"
}
LOWER_IS_BETTER = (*CENSORING_FLAGS, "regret", "regret_share")
RATIO_DENOMINATORS = {"transfer_ratio": "total_reward", "regret_share": "regret"}  # metrics of the baseline

type TaskMetrics = dict[str, np.ndarray]
"""By metric name, an array whose last axis is the task. An unknown value is NaN."""

_DEFAULT_SMOOTHING_EPISODES = 10


def get_info_key(metric: str) -> str:
    """Return the KEY of `info/KEY` or `greedy_final_info/KEY`, or "" for any other `metric`."""
    name = metric.removeprefix(f"{GREEDY_PREFIX}final_")
    return name.removeprefix(INFO_PREFIX) if name.startswith(INFO_PREFIX) else ""


def check_metric_name(metric: str) -> str:
    """Return `metric`, or raise `ValueError` if arms cannot be compared on a metric of that name."""
    names = (*get_args(Metric), *OPTIONAL_METRICS)
    if metric not in names and not get_info_key(metric):
        raise ValueError(f"it should be one of {', '.join(names)}, info/KEY or greedy_final_info/KEY")
    return metric


MetricName = Annotated[str, pydantic.AfterValidator(check_metric_name)]


def compute_task_metrics(
    curves: Curves,
    best_returns: np.ndarray,
    thresholds: np.ndarray,
    window: int | None,
    smoothing_episodes: int | None = None,
) -> TaskMetrics:
    """Return the metrics that need no baseline. `best_returns` and `thresholds` are [task].

    `window` is the length of the initial and the final window in the budget's unit, by default 5% of the
    budget. A threshold is reached when the mean of `smoothing_episodes` consecutive episodes reaches it.
    """
    window = min(window or max(1, curves.budget_size // 20), curves.budget_size)
    compute_metrics = _compute_episode_metrics if curves.step_budget is None else _compute_step_metrics
    metrics = compute_metrics(curves, thresholds, window, smoothing_episodes or _DEFAULT_SMOOTHING_EPISODES)
    metrics |= _compute_greedy_metrics(curves, thresholds)
    nan_if_unknown = np.where(np.isnan(thresholds), np.nan, 0)
    for name in metrics.keys() & {*CENSORING_FLAGS, *CENSORING_FLAGS.values()}:
        metrics[name] = metrics[name] + nan_if_unknown
    metrics["regret"] = best_returns - metrics["mean_return"]
    info_means = average_info(curves, np.array([0, curves.budget_size]))
    metrics |= {name: means[:, 0] for name, means in info_means.items()}
    if SUCCESS_RATE in metrics:
        final_edges = np.array([curves.budget_size - window, curves.budget_size])
        metrics["final_success_rate"] = average_info(curves, final_edges)[SUCCESS_RATE][:, 0]
    return metrics


def _compute_greedy_metrics(curves: Curves, thresholds: np.ndarray) -> TaskMetrics:
    evaluations = curves.evaluations
    if evaluations is None:
        return {}
    mean_curves = evaluations.compute_mean_curves()
    returns = mean_curves["greedy_return"]
    metrics = {
        "greedy_mean_return": np.trapezoid(returns, evaluations.positions) / curves.budget_size,
        "greedy_initial_return": returns[:, 0],
    }
    for name, values in mean_curves.items():
        metrics[name.replace(GREEDY_PREFIX, f"{GREEDY_PREFIX}final_", 1)] = values[:, -1]
    if curves.step_budget is not None:
        # Averaging the margins keeps a return that equals the threshold from being rounded below it.
        is_reached = (evaluations.returns - thresholds[:, None, None, None]).mean(axis=3) >= 0
        crossing_steps = np.where(is_reached, evaluations.global_step[..., 0], curves.step_budget).min(axis=2)
        metrics["greedy_steps_to_threshold"] = crossing_steps.mean(axis=1)
        metrics["greedy_never_reached"] = ~is_reached.any(axis=2).all(axis=1)
    return metrics


def _compute_episode_metrics(
    curves: Curves, thresholds: np.ndarray, window: int, smoothing_episodes: int
) -> TaskMetrics:
    returns = curves.returns.mean(axis=1)
    episode_count = returns.shape[1]
    span = min(smoothing_episodes, episode_count)
    cumulative_returns = np.pad(returns.cumsum(axis=1), ((0, 0), (1, 0)))
    moving_averages = (cumulative_returns[:, span:] - cumulative_returns[:, :-span]) / span
    is_reached = moving_averages >= thresholds[:, None]
    is_ever_reached = is_reached.any(axis=1)
    return {
        "mean_return": returns.mean(axis=1),
        "initial_return": returns[:, :window].mean(axis=1),
        "final_return": returns[:, -window:].mean(axis=1),
        "total_reward": returns.sum(axis=1),
        "episodes_to_threshold": np.where(is_ever_reached, is_reached.argmax(axis=1) + span, episode_count),
        "never_reached": ~is_ever_reached,
    }


def _compute_step_metrics(
    curves: Curves, thresholds: np.ndarray, window: int, smoothing_episodes: int
) -> TaskMetrics:
    budget = curves.step_budget
    assert budget is not None
    mean_returns = _average_returns(curves, 0, budget)
    crossing_steps = _find_crossing_steps(curves, thresholds, smoothing_episodes)
    return {
        "mean_return": mean_returns,
        "initial_return": _average_returns(curves, 0, window),
        "final_return": _average_returns(curves, budget - window, budget),
        "total_reward": mean_returns * budget,
        "steps_to_threshold": np.minimum(crossing_steps, budget).mean(axis=1),
        "never_reached": np.isinf(crossing_steps).any(axis=1),
    }


def compute_mean_return(curves: Curves) -> float:
    """Return `mean_return` over all tasks."""
    if curves.step_budget is None:
        return float(curves.returns.mean())
    return float(_average_returns(curves, 0, curves.step_budget).mean())


def _average_returns(curves: Curves, start_step: int, stop_step: int) -> np.ndarray:
    edges = np.array([start_step, stop_step])
    return curves.average_over_steps(curves.returns, curves.complete, edges).mean(axis=(1, 2))


def _find_crossing_steps(curves: Curves, thresholds: np.ndarray, span: int) -> np.ndarray:
    """Return [task, repeat]: the step at which the mean of `span` complete episodes reaches the threshold."""
    crossing_steps = np.full(curves.returns.shape[:2], np.inf)
    global_step = curves.global_step
    for lifetime in np.ndindex(crossing_steps.shape):
        complete = curves.complete[lifetime]
        # Summing the margins keeps a return that equals the threshold from being rounded below it.
        margins = curves.returns[lifetime][complete] - thresholds[lifetime[0]]
        cumulative_margins = np.r_[0, margins.cumsum()]
        is_reached = cumulative_margins[span:] >= cumulative_margins[:-span]
        if is_reached.any():
            crossing_steps[lifetime] = global_step[lifetime][complete][: is_reached.argmax() + span].max()
    return crossing_steps


def add_baseline_metrics(arm: TaskMetrics, baseline: TaskMetrics | None) -> TaskMetrics:
    """Return `arm` with the metrics that compare it with `baseline` on the same tasks.

    The transfer ratio is 1 + (total - baseline's total) / |baseline's total|. For positive rewards
    that is the usual ratio, and for negative ones too it is above 1 exactly when the arm earns more.
    """
    if baseline is None:
        baseline = {name: values * np.nan for name, values in arm.items()}
    reward_scale = abs(baseline["total_reward"].mean()) or np.nan
    metrics = {
        **arm,
        "jumpstart": arm["initial_return"] - baseline["initial_return"],
        "transfer_ratio": 1 + (arm["total_reward"] - baseline["total_reward"]) / reward_scale,
        "regret_share": arm["regret"] / (baseline["regret"].mean() or np.nan),
    }
    if "greedy_initial_return" in arm.keys() & baseline.keys():
        metrics["greedy_jumpstart"] = arm["greedy_initial_return"] - baseline["greedy_initial_return"]
    return metrics


def aggregate_metrics(metrics: TaskMetrics) -> dict[str, float | None]:
    """Return each metric's mean over tasks, or None if it is unknown. `never_reached` is a count of tasks."""
    aggregates: dict[str, float | None] = {}
    for name, values in metrics.items():
        if np.isnan(values.sum()):
            aggregates[name] = None
        elif name in CENSORING_FLAGS.values():
            aggregates[name] = int(values.sum())
        else:
            aggregates[name] = float(values.mean())
    return aggregates
