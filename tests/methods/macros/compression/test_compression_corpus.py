import numpy as np

from headstart.methods.macros.compression.codes import CorpusEncoder
from headstart.methods.macros.compression.corpus import DiscreteCorpus


def test_frequent_macros_do_not_cross_trajectories():
    corpus = DiscreteCorpus([np.array([0, 1, 0, 1, 1]), np.array([0])], 2)
    macros = corpus.find_frequent_macros(2, 10)
    assert macros == [(0, 1), (1, 0), (1, 1)]
    assert CorpusEncoder(corpus, macros).occurrence_counts.tolist() == [2, 1, 1]


def test_lzw_phrase_starts_with_last_symbol_of_previous_phrase():
    corpus = DiscreteCorpus([np.array([0, 1, 0, 1, 0, 1, 0, 0])], 2)
    assert corpus.find_lzw_phrases(10) == [(0, 1), (1, 0), (0, 1, 0), (0, 1, 0, 0)]
    assert corpus.find_lzw_phrases(2) == [(0, 1), (1, 0)]
