import numpy as np
import pytest
from method_runs import SMOKE_CONFIG

import headstart as hs
from headstart.methods.macros.compression.byte_pairs import merge_pairs


def test_merge_pairs_merges_by_frequency_without_overlap():
    tokens, token_ids = merge_pairs([np.array([0, 0, 0, 1, 2]), np.array([1, 2, 0, 0, 0, 1, 2])], 3, 9)
    assert tokens[3:] == [(1, 2), (0, 0), (0, 1, 2), (0, 0, 0, 1, 2)]
    assert token_ids.tolist() == [6, 3, 6]


def test_merge_pairs_does_not_cross_sequences():
    tokens, _ = merge_pairs([np.array([0]), np.array([1]), np.array([0]), np.array([1])], 2, 9)
    assert tokens == [(0,), (1,)]


@pytest.mark.parametrize("seed", range(5))
def test_merge_pairs_is_lossless(seed):
    rng = np.random.default_rng(seed)
    sequences = [rng.integers(3, size=rng.integers(1, 60)).repeat(rng.integers(1, 4)) for _ in range(5)]
    tokens, token_ids = merge_pairs(sequences, 3, 20)
    decoded_symbols = [symbol for token_id in token_ids for symbol in tokens[token_id]]
    assert decoded_symbols == np.concatenate(sequences).tolist()
    assert len(token_ids) <= sum(map(len, sequences)) - 2 * (len(tokens) - 3)


def test_byte_pair_macros_quantize_continuous_actions():
    controls = [[-0.9], [-0.9], [0.5]] * 20 + np.random.default_rng(0).normal(0, 0.01, (60, 1))
    method = {"name": "macros_bpe", "clusters": 2, "merges": 2}
    demos = [(np.zeros((61, 4)), controls)]
    run = hs.compare(env="cartpole_continuous", method=method, demos=demos, **SMOKE_CONFIG)
    assert np.ravel(run.prior.skills.macros[0]) == pytest.approx([-0.9, -0.9, 0.5], abs=0.02)
