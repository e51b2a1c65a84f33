import numpy as np
import pytest

from headstart.methods.macros.compression.codes import CorpusEncoder, build_huffman_code
from headstart.methods.macros.compression.corpus import DiscreteCorpus


def test_huffman_code_has_known_lengths():
    assert [len(codeword) for codeword in build_huffman_code([45, 13, 12, 16, 9, 5])] == [1, 3, 3, 3, 4, 4]


@pytest.mark.parametrize("seed", range(15))
def test_huffman_code_is_within_one_bit_of_entropy(seed):
    probabilities = np.random.default_rng(seed).dirichlet(np.full(2 + seed, 0.5))
    mean_length = probabilities @ [len(codeword) for codeword in build_huffman_code(probabilities.tolist())]
    entropy = -probabilities @ np.log2(probabilities)
    assert entropy <= mean_length + 1e-12 < entropy + 1


@pytest.mark.parametrize("seed", range(15))
def test_encoder_finds_shortest_encoding(seed):
    rng = np.random.default_rng(seed)
    actions = tuple(rng.integers(2, size=14).tolist())
    macros = list({tuple(rng.integers(2, size=rng.integers(2, 5)).tolist()) for _ in range(6)})
    macro_bits = rng.integers(1, 7, len(macros)).tolist()
    codeword_bits = dict(zip(macros, macro_bits, strict=True)) | {(0,): 3, (1,): 3}

    def list_encoding_lengths(suffix):
        if not suffix:
            return {0}
        return {
            bit_count + remaining_bits
            for sequence, bit_count in codeword_bits.items()
            if suffix[: len(sequence)] == sequence
            for remaining_bits in list_encoding_lengths(suffix[len(sequence) :])
        }

    encoder = CorpusEncoder(DiscreteCorpus([np.array(actions)], 2), macros)
    assert encoder.encode_corpus(macro_bits, 3)[0] == min(list_encoding_lengths(actions))
