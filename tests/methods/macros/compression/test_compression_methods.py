import itertools
import math

import numpy as np
import pytest
from compression_inputs import extract_prior, sample_repetitive_trajectories

import headstart as hs
from headstart.methods.macros.compression.codes import CorpusEncoder, build_huffman_codebook
from headstart.methods.macros.compression.corpus import DiscreteCorpus
from headstart.spaces import Actions

FOUR_ACTIONS = Actions.from_count(4)
GOLDEN_RATIO = (1 + 5**0.5) / 2


def verify_round_trip(trajectories, macros, macro_codewords, action_codewords):
    """Encode `trajectories`, assert that decoding restores them, and return the number of bits."""
    encoder = CorpusEncoder(DiscreteCorpus(trajectories, 4), macros)
    actions = np.concatenate(trajectories)
    bit_count, choices = encoder.encode_corpus(list(map(len, macro_codewords)), len(action_codewords[0]))
    bits = ""
    step = 0
    codeword_starts = set()
    while step < len(actions):
        codeword_starts.add(step)
        choice = choices[step]
        bits += action_codewords[actions[step]] if choice < 0 else macro_codewords[choice]
        step += 1 if choice < 0 else len(macros[choice])
    assert len(bits) == bit_count
    assert set(np.cumsum([len(trajectory) for trajectory in trajectories[:-1]])) <= codeword_starts

    sequences = dict(zip(macro_codewords, macros, strict=True))
    sequences |= {codeword: (action,) for action, codeword in enumerate(action_codewords)}
    decoded_actions = []
    codeword = ""
    for bit in bits:
        codeword += bit
        if codeword in sequences:
            decoded_actions += sequences[codeword]
            codeword = ""
    assert decoded_actions == actions.tolist()
    assert codeword == ""
    return bit_count


@pytest.mark.parametrize("seed", range(15))
def test_huffman_codebooks_round_trip_within_size_bound(seed):
    trajectories = sample_repetitive_trajectories(seed)
    corpus = DiscreteCorpus(trajectories, 4)
    for codebook in hs.HuffmanMacros(longest=4, max_macros=8).generate_codebooks(corpus):
        counts = codebook.counts[4:]
        macro_codewords, action_codewords = build_huffman_codebook(counts.tolist(), 4)
        assert max(map(len, macro_codewords)) < min(map(len, action_codewords))
        bit_count = verify_round_trip(trajectories, codebook.macros, macro_codewords, action_codewords)
        assert bit_count == codebook.total_bits
        # The depth of a Huffman tree is bounded by the rarest symbol's logarithm to the golden ratio.
        max_depth = min(len(counts), 2 + math.log(counts.sum() / counts.min(), GOLDEN_RATIO))
        assert codebook.max_codeword_bits <= max_depth + 2
        assert codebook.total_bits < corpus.step_count * codebook.max_codeword_bits


@pytest.mark.parametrize("seed", range(15))
def test_lzw_codebooks_round_trip_within_size_bound(seed):
    trajectories = sample_repetitive_trajectories(seed)
    corpus = DiscreteCorpus(trajectories, 4)
    for codebook in hs.LzwMacros(max_codeword_bits=6).generate_codebooks(corpus):
        codeword_bits = codebook.max_codeword_bits
        entry_count = 4 + len(codebook.macros)
        codewords = [f"{entry:0{codeword_bits}b}" for entry in range(entry_count)]
        assert entry_count <= 2**codeword_bits
        bit_count = verify_round_trip(trajectories, codebook.macros, codewords[4:], codewords[:4])
        assert bit_count == codebook.total_bits
        # Distinct entries cannot all be short, and the longest one occurs at least once.
        length_bound = next(
            length for length in itertools.count(1) if sum(4**k for k in range(1, length + 1)) >= entry_count
        )
        assert codebook.total_bits <= codeword_bits * (corpus.step_count - length_bound + 1)


def test_huffman_recovers_generating_macros_and_probabilities():
    true_macros = np.array([(0, 0, 1, 2), (3, 3, 3, 1)])
    trajectories = list(true_macros[[0] * 30 + [1] * 10])
    prior = extract_prior(hs.HuffmanMacros(penalty=0.1), trajectories, FOUR_ACTIONS)
    assert prior.probabilities == {"0": 0, "1": 0, "2": 0, "3": 0, "0012": 0.75, "3331": 0.25}
    assert prior.details["bits_per_demonstration"] == 1.25
    assert prior.details["bits_without_macros"] == 8


@pytest.mark.parametrize("method_class", [hs.HuffmanMacros, hs.LzwMacros])
def test_penalty_reduces_codebook_size(method_class):
    trajectories = [trajectory for seed in range(8) for trajectory in sample_repetitive_trajectories(seed)]
    penalized = extract_prior(method_class(penalty=1000), trajectories, FOUR_ACTIONS)
    unpenalized = extract_prior(method_class(penalty=0), trajectories, FOUR_ACTIONS)
    assert len(penalized.skill_names) < len(unpenalized.skill_names)
    assert penalized.details["bits_per_demonstration"] > unpenalized.details["bits_per_demonstration"]


def test_lzw_probabilities_are_normalized_match_counts():
    prior = extract_prior(hs.LzwMacros(max_codeword_bits=2), [np.array([0, 0, 0, 1])], Actions.from_count(2))
    assert prior.probabilities == pytest.approx({"0": 3 / 7, "1": 1 / 7, "00": 2 / 7, "001": 1 / 7})
