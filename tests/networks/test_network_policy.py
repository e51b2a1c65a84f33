"""Sampling from the softmax policy."""

import numpy as np
import pytest

from headstart.networks.policy import sample_action


@pytest.mark.parametrize("choice_count", [2, 16, 17, 100])
def test_sample_action_matches_masked_softmax(choice_count):
    logits = np.random.default_rng(0).normal(50, 3, choice_count).astype(np.float32)
    action_mask = np.array([False])  # the last choice is an unavailable skill
    expected = np.exp(logits.astype(float) - 50) * (np.arange(choice_count) < choice_count - 1)
    expected /= expected.sum()
    buffer = np.zeros(choice_count, np.float32)
    quantiles = np.arange(0.5, 5000) / 5000
    choices, probabilities = np.transpose([sample_action(logits, action_mask, buffer, u) for u in quantiles])
    choices = choices.astype(int)
    assert np.bincount(choices, minlength=choice_count) / 5000 == pytest.approx(expected, abs=3e-4)
    assert probabilities == pytest.approx(expected[choices], rel=1e-5)
