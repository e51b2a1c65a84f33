import functools

import numpy as np
import pytest
from compression_inputs import extract_prior, sample_repetitive_trajectories

import headstart as hs
from headstart.methods.macros.compression.corpus import DiscreteCorpus
from headstart.methods.macros.compression.warping import ContinuousCorpus, compute_dtw_distance
from headstart.spaces import Actions

BOX_ACTIONS = Actions(low=(-10,), high=(10,))
RISING_SIGNAL = np.array([[-8.0], [0], [8]])
FALLING_SIGNAL = np.array([[9.0], [9], [-9]])


def sample_noisy_signals():
    rng = np.random.default_rng(0)
    signals = [RISING_SIGNAL, RISING_SIGNAL, RISING_SIGNAL, FALLING_SIGNAL] * 25
    return [signal + rng.normal(0, 0.3, signal.shape) for signal in signals]


@pytest.mark.parametrize("seed", range(15))
def test_dtw_distance_matches_recurrence(seed):
    rng = np.random.default_rng(seed)
    a, b = (rng.normal(size=(rng.integers(1, 7), 2)) for _ in range(2))

    @functools.cache
    def compute_cost(i, j):
        if min(i, j) < 0:
            return 0 if i == j else np.inf
        prefix_cost = min(compute_cost(i - 1, j), compute_cost(i, j - 1), compute_cost(i - 1, j - 1))
        return np.linalg.norm(a[i] - b[j]) + prefix_cost

    expected = compute_cost(len(a) - 1, len(b) - 1)
    assert compute_dtw_distance(a, b, np.inf, np.empty(len(b))) == pytest.approx(expected)


def test_continuous_macros_are_cluster_means():
    signals = sample_noisy_signals()
    prior = extract_prior(hs.HuffmanMacros(penalty=0.1), signals, BOX_ACTIONS)
    assert list(prior.probabilities.values()) == [0, 0.75, 0.25]
    assert prior.skills.macros[1] == pytest.approx(np.mean(signals[3::4], axis=0))
    assert len(ContinuousCorpus(signals, BOX_ACTIONS, radius=0.01).find_frequent_macros(3, 100)) > 20


def test_continuous_lzw_matches_discrete_lzw_on_binary_signals():
    trajectories = sample_repetitive_trajectories(1, action_count=2)
    signals = [(20.0 * trajectory - 10)[:, None] for trajectory in trajectories]
    phrases = ContinuousCorpus(signals, BOX_ACTIONS, radius=0.1).find_lzw_phrases(4)
    expected = DiscreteCorpus(trajectories, 2).find_lzw_phrases(4)
    assert [tuple((phrase.ravel() > 0).tolist()) for phrase in phrases] == expected


def test_continuous_lzw_recovers_frequent_signal():
    prior = extract_prior(hs.LzwMacros(penalty=0.1), sample_noisy_signals(), BOX_ACTIONS)
    assert any(
        np.shape(macro) == RISING_SIGNAL.shape and np.abs(macro - RISING_SIGNAL).max() < 0.3
        for macro in prior.skills.macros
    )
