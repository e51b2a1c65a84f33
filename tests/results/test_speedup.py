"""The speed-up in steps over the baseline: its value, its bounds and its interval."""

import numpy as np
import pytest

from headstart.results.speedup import LearningCurves, compute_speedup

STEPS = np.arange(1, 201) * 10.0


def build_ramps(rise_steps):
    """Return curves [seed, task, bin] that rise linearly from 0 to 1 in `rise_steps` [seed, task]."""
    returns = np.minimum(STEPS / np.array(rise_steps, float)[..., None], 1)
    return LearningCurves(returns, np.broadcast_to(STEPS, returns.shape))


def test_speedup_is_ratio_of_crossing_steps():
    speedup = compute_speedup(build_ramps([[500]]), build_ramps([[1500]]), False)
    assert speedup.ratio == pytest.approx(3, rel=0.01)
    assert speedup.target_return == pytest.approx(0.9 + 0.1 * 55 / 1500)
    assert speedup.bound == ""
    assert np.isnan(speedup.low)


def test_speedup_counts_steps_under_episode_budget():
    baseline = build_ramps([[1000]])
    assert compute_speedup(
        baseline._replace(steps=baseline.steps / 4), baseline, False
    ).ratio == pytest.approx(4)


@pytest.mark.parametrize(
    ("arm_rise", "baseline_rise", "expected_bound"),
    [(10**5, 1000, "≤"), (1, 1000, "≥"), (1000, np.inf, "≥")],
    ids=["arm_never_reaches", "arm_starts_above", "baseline_never_learns"],
)
def test_speedup_marks_censored_curve_as_bound(arm_rise, baseline_rise, expected_bound):
    speedup = compute_speedup(build_ramps([[arm_rise] * 2]), build_ramps([[baseline_rise] * 2]), False)
    assert speedup.bound == expected_bound
    assert str(speedup).startswith(expected_bound)
    assert np.isnan(speedup.low)


def test_speedup_is_undefined_without_learning():
    assert compute_speedup(build_ramps([[np.inf] * 2]), build_ramps([[np.inf] * 2]), False) is None


def test_speedup_interval_covers_true_ratio():
    rng = np.random.default_rng(0)
    covered_count = 0
    for _ in range(100):
        arm, baseline = (build_ramps(steps * rng.lognormal(0, 0.25, (5, 3))) for steps in (300, 600))
        speedup = compute_speedup(arm, baseline, False)
        assert speedup.high < 2 * speedup.ratio
        covered_count += speedup.low < 2 < speedup.high
    assert covered_count >= 90
