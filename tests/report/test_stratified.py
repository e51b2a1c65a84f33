import numpy as np
import pytest
from scipy import stats

from headstart.report.stratified import bootstrap_statistic, compute_profile, compute_weighted_iqm


def compute_mean(scores, weights):
    return scores @ weights


def test_iqm_drops_a_quarter_at_each_end():
    strata = [np.array([[0.0], [0.2], [0.4], [9.0]]), np.array([[-5.0], [0.1], [0.7], [0.8]])]
    assert bootstrap_statistic(strata, compute_weighted_iqm).value == pytest.approx(
        (0.1 + 0.2 + 0.4 + 0.7) / 4
    )


@pytest.mark.parametrize("score_count", range(2, 14))
def test_iqm_equals_trimmed_mean_with_equal_weights(score_count):
    scores = np.random.default_rng(score_count).normal(size=(3, score_count))
    iqms = compute_weighted_iqm(scores, np.full(score_count, 1 / score_count))
    assert iqms == pytest.approx(stats.trim_mean(scores, 0.25, axis=1))


def test_environments_have_equal_weight_with_unequal_seed_counts():
    strata = [np.zeros((2, 1)), np.ones((6, 1))]
    assert bootstrap_statistic(strata, compute_weighted_iqm).value == pytest.approx(0.5)


def test_profile_counts_scores_strictly_above_threshold():
    scores = np.array([0.0, 0.5, 0.5, 1.0])
    profile = compute_profile(scores, np.full(4, 0.25), np.array([-1, 0, 0.5, 1]))
    assert profile.tolist() == [1, 0.75, 0.25, 0]


def test_bootstrap_resamples_within_each_environment():
    """Pooling these scores would give an interval with a width."""
    estimate = bootstrap_statistic([np.zeros((5, 1)), np.ones((5, 1))], compute_weighted_iqm)
    assert (estimate.low, estimate.high) == pytest.approx((0.5, 0.5))


def test_bootstrap_keeps_the_sets_of_one_run_together():
    """The mean of 8 fair coins is at most 1/8 with probability 3.5%, and of 16 at most 4/16 with 3.8%."""
    scores = np.array([[0.0], [1.0]] * 4)
    shared = bootstrap_statistic([np.hstack([scores, scores])], compute_mean)
    independent = bootstrap_statistic([scores, scores], compute_mean)
    assert (shared.low, shared.high) == pytest.approx((1 / 8, 7 / 8))
    assert (independent.low, independent.high) == pytest.approx((4 / 16, 12 / 16))


def test_bootstrap_gives_no_interval_with_one_seed():
    estimate = bootstrap_statistic([np.ones((1, 1)), np.zeros((3, 1))], compute_mean)
    assert estimate.value == pytest.approx(0.5)
    assert np.isnan([estimate.low, estimate.high]).all()
