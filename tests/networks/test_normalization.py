"""The normalization of network inputs."""

import numpy as np
import pytest
from random_networks import sample_normal

from headstart.networks.normalization import RunningNormalizer


@pytest.mark.parametrize(
    ("scaling", "expected"), [("bounds", [-0.5, -70, 70, 1, 4]), ("none", [15, -70, 70, 1, 4])]
)
def test_fixed_scaling_skips_unbounded_unit_and_constant_features(scaling, expected):
    low = np.float32([10, -np.inf, -3e38, 0, 4])
    high = np.float32([30, 5, 3e38, 1, 4])
    normalizer = RunningNormalizer.from_bounds(low, high, scaling)
    assert normalizer.normalize_observation(np.float32([15, -70, 70, 1, 4])).tolist() == expected


def test_running_scaling_uses_statistics_of_all_batches():
    features = sample_normal(0, 500, 3) * np.float32([100, 0.1, 0]) + np.float32([-50, 2, 7])
    normalizer = RunningNormalizer.from_bounds(np.full(3, -np.inf), np.full(3, np.inf), "running")
    for batch in np.split(features, [1, 2, 200]):
        normalizer.update_statistics(batch)
    expected = (features - features.mean(axis=0)) / (features.std(axis=0) + 1e-9)
    assert normalizer.normalize_batch(features, np.arange(500)) == pytest.approx(expected, abs=0.01)
    assert normalizer.normalize_observation(np.float32([0, 0, 8]))[2] == 10  # zero variance, so it is clipped
