"""Huffman codes, and the shortest encoding of a corpus with a given codebook."""

import heapq
from collections.abc import Sequence, Sized

import numpy as np

from headstart.jit import kernel
from headstart.methods.macros.compression.corpus import Corpus


def count_index_bits(symbol_count: int) -> int:
    """Return the length of a fixed-length code for `symbol_count` symbols."""
    return (symbol_count - 1).bit_length()


def build_huffman_code(weights: Sequence[float]) -> list[str]:
    """Return the codewords of a prefix code with the minimum weighted length."""
    codewords = [""] * len(weights)
    trees = [(weight, [symbol]) for symbol, weight in enumerate(weights)]
    heapq.heapify(trees)
    while len(trees) > 1:
        left_weight, left_symbols = heapq.heappop(trees)
        right_weight, right_symbols = heapq.heappop(trees)
        for bit, symbols in (("0", left_symbols), ("1", right_symbols)):
            for symbol in symbols:
                codewords[symbol] = bit + codewords[symbol]
        heapq.heappush(trees, (left_weight + right_weight, left_symbols + right_symbols))
    return codewords


def build_huffman_codebook(macro_counts: Sequence[float], symbol_count: int) -> tuple[list[str], list[str]]:
    """Return the codewords of macros with `macro_counts`, and longer codewords for the single actions.

    The actions share an escape prefix of weight 0, which is as long as the longest macro codeword.
    """
    *macro_codewords, escape = build_huffman_code([*macro_counts, 0])
    index_bits = count_index_bits(symbol_count)
    return macro_codewords, [f"{escape}{symbol:0{index_bits}b}" for symbol in range(symbol_count)]


class CorpusEncoder:
    """Finds the shortest encoding of a corpus with a list of macros, for any codeword lengths."""

    def __init__[MacroT: Sized](self, corpus: Corpus[MacroT], macros: Sequence[MacroT]) -> None:
        occurrences = corpus.find_occurrences(macros)
        self.occurrence_counts = np.array([len(starts) for starts in occurrences], np.int64)
        starts = np.concatenate([np.empty(0, np.int64), *occurrences])
        order = np.argsort(starts, kind="stable")
        # The macros that match at a step are _macro_indices[_offsets[step] : _offsets[step + 1]].
        self._offsets = np.searchsorted(starts[order], np.arange(corpus.step_count + 1))
        self._macro_indices = np.arange(len(macros)).repeat(self.occurrence_counts)[order]
        self._macro_lengths = np.array([len(macro) for macro in macros], np.int64)

    def encode_corpus(self, macro_bits: Sequence[int], action_bits: int) -> tuple[int, np.ndarray]:
        """Return the minimum number of bits with the first `len(macro_bits)` macros, and the encoding.

        The encoding has, for each step, the index of the macro that starts there, or -1 for the action.
        """
        return _find_shortest_encoding(
            self._offsets,
            self._macro_indices,
            self._macro_lengths,
            np.array(macro_bits, np.int64),
            action_bits,
        )


@kernel
def _find_shortest_encoding(
    offsets: np.ndarray,
    macro_indices: np.ndarray,
    macro_lengths: np.ndarray,
    macro_bits: np.ndarray,
    action_bits: int,
) -> tuple[int, np.ndarray]:
    """Solve `CorpusEncoder.encode_corpus` by dynamic programming over suffixes."""
    step_count = len(offsets) - 1
    min_bits = np.empty(step_count + 1, np.int64)
    choices = np.empty(step_count, np.int64)
    min_bits[step_count] = 0
    for step in range(step_count - 1, -1, -1):
        min_bits[step] = action_bits + min_bits[step + 1]
        choices[step] = -1
        for macro_index in macro_indices[offsets[step] : offsets[step + 1]]:
            if macro_index < len(macro_bits):
                bit_count = macro_bits[macro_index] + min_bits[step + macro_lengths[macro_index]]
                if bit_count < min_bits[step]:
                    min_bits[step] = bit_count
                    choices[step] = macro_index
    return min_bits[0], choices
