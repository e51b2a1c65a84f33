import numpy as np
import pytest

from headstart.methods.paired_test import PairedDifference


@pytest.mark.parametrize(
    ("differences", "expected"),
    [
        ([[1, 2], [2, 1], [3, 1], [1, 1], [2, 2], [300, 200]], True),
        ([[1, -2], [-2, 1], [3, -1], [-1, -1], [2, 2], [300, 200]], False),
        ([[1, 2], [2, 1], [3, 1], [1, 1], [2, 2], [-300, -200]], False),
    ],
    ids=["gain_on_all_tasks", "gain_from_one_outlier", "negative_mean"],
)
def test_paired_difference_requires_consistent_positive_gain(differences, expected):
    assert PairedDifference.from_differences(np.array(differences)).is_significant(1.5) == expected


def test_paired_difference_has_low_false_positive_rate():
    samples = np.random.default_rng(0).normal(size=(2000, 6, 2))
    assert np.mean([PairedDifference.from_differences(noise).is_significant(1.5) for noise in samples]) < 0.08
