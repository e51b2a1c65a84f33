import numpy as np
import pytest

from headstart.results import metrics
from headstart.results.curves import Curves


def compute_metrics(task_returns, best_return=np.nan, threshold=np.nan, window=2):
    """Return the metrics of `task_returns` [task, episode] under an episode budget."""
    returns = np.array(task_returns, float)[:, None]
    steps = np.ones(returns.shape, int)
    curves = Curves("method", "arm", "heldout", returns, steps, steps)
    task_count = len(returns)
    return metrics.compute_task_metrics(
        curves, np.full(task_count, best_return), np.full(task_count, threshold), window
    )


def test_metrics_match_known_values():
    arm = compute_metrics([[-8, -6, -4, -2]], best_return=-1)
    baseline = compute_metrics([[-12, -12, -8, -8]], best_return=-2)
    assert metrics.aggregate_metrics(metrics.add_baseline_metrics(arm, baseline)) == {
        "mean_return": -5,
        "initial_return": -7,
        "jumpstart": 5,
        "final_return": -3,
        "total_reward": -20,
        "transfer_ratio": 1.5,
        "regret": 4,
        "regret_share": 0.5,
        "episodes_to_threshold": None,
        "never_reached": None,
    }


@pytest.mark.parametrize(
    ("arm_return", "baseline_return", "expected"),
    [(30, 20, 1.5), (10, 20, 0.5), (-30, -20, 0.5), (20, -20, 3), (5, 0, None)],
)
def test_transfer_ratio_exceeds_one_for_better_arm(arm_return, baseline_return, expected):
    values = metrics.add_baseline_metrics(
        compute_metrics([[arm_return]]), compute_metrics([[baseline_return]])
    )
    assert metrics.aggregate_metrics(values)["transfer_ratio"] == expected


def test_episodes_to_threshold_ignores_outlier_and_counts_failures():
    improving_returns = [0] * 15 + [10] * 15
    outlier_returns = [0, 10] + [0] * 28
    values = compute_metrics([improving_returns, outlier_returns], threshold=5, window=None)
    assert values["episodes_to_threshold"].tolist() == [20, 30]
    assert metrics.aggregate_metrics(values)["never_reached"] == 1
