"""Methods that search for the codebook that minimizes the bits per demonstration plus a size penalty."""

import math
from abc import abstractmethod
from collections.abc import Iterator, Sized
from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from headstart.base.errors import InputError
from headstart.base.settings import NonNegativeFloat, PositiveFloat
from headstart.methods.base import Method
from headstart.methods.baselines.source_free import MacroLength, MacroLengthRange
from headstart.methods.macros.compression.codes import CorpusEncoder, build_huffman_codebook, count_index_bits
from headstart.methods.macros.compression.corpus import Corpus, DiscreteCorpus
from headstart.methods.macros.compression.warping import ContinuousCorpus
from headstart.methods.source import Source
from headstart.priors.exploration.explorers import Weighted
from headstart.priors.prior import Prior
from headstart.priors.skills.macros import MacroSkills


@dataclass(frozen=True)
class Codebook[MacroT]:
    """A candidate set of macros, and the size of the corpus when it is encoded with them."""

    macros: list[MacroT]
    counts: np.ndarray  # of the primitives and then the macros: the unnormalized exploration probabilities
    total_bits: int
    max_codeword_bits: int


class CompressionMethod(Method):
    """A method whose macros and exploration probabilities come from the best of several codebooks."""

    penalty: NonNegativeFloat = 5.0
    """The codebook size penalty (lambda), in bits per demonstration for each bit of the longest codeword."""
    radius: PositiveFloat = 0.2
    """The DTW distance per step within which continuous sequences match. 1 is half the action range."""

    provides: ClassVar = (MacroSkills, Weighted)
    source_free_variant: ClassVar[str] = "random_macros"
    learns_from_demonstrations: ClassVar[bool] = True

    @abstractmethod
    def generate_codebooks[MacroT: Sized](self, corpus: Corpus[MacroT]) -> Iterator[Codebook[MacroT]]:
        """Yield every candidate codebook for `corpus`."""

    def find_best_codebook[MacroT: Sized](self, corpus: Corpus[MacroT]) -> Codebook[MacroT] | None:
        """Return the candidate codebook with the minimum objective, or None if there is no candidate."""
        codebooks = self.generate_codebooks(corpus)
        return min(codebooks, key=lambda codebook: self._compute_objective(codebook, corpus), default=None)

    def _compute_objective(self, codebook: Codebook, corpus: Corpus) -> float:
        return codebook.total_bits / corpus.trajectory_count + self.penalty * codebook.max_codeword_bits

    def _build_corpus(self, source: Source) -> Corpus:
        episodes = source.episodes()
        if source.actions.discrete:
            return DiscreteCorpus([episode.action for episode in episodes], source.actions.primitive_count)
        return ContinuousCorpus([episode.control for episode in episodes], source.actions, self.radius)

    def extract(self, source: Source, rng: np.random.Generator) -> Prior:
        corpus = self._build_corpus(source)
        codebook = self.find_best_codebook(corpus)
        if codebook is None or not codebook.macros or not codebook.counts.any():
            source.notes.append("The demonstrations are too short to contain a macro, so the prior is empty.")
            return Prior(source.actions)
        uncompressed_bits = count_index_bits(corpus.symbol_count) * corpus.step_count
        details = {
            "objective": self._compute_objective(codebook, corpus),
            "bits_per_demonstration": codebook.total_bits / corpus.trajectory_count,
            "bits_without_macros": uncompressed_bits / corpus.trajectory_count,
            "longest_codeword": codebook.max_codeword_bits,
        }
        explorer = Weighted(probabilities=tuple(codebook.counts / codebook.counts.sum()))
        return Prior(source.actions, corpus.build_skills(codebook.macros), explorer, details=details)


class HuffmanMacros(MacroLengthRange, CompressionMethod):
    """The most frequent action sequences of one length, in the set that a Huffman code compresses best."""

    name: str = "macros_huffman"
    shortest: MacroLength = 3
    """The minimum macro length to try, in steps."""
    longest: MacroLength = 8
    """The maximum macro length to try, in steps."""
    max_macros: Annotated[int, Field(ge=1, le=1024)] = 32
    """The maximum number of macros to try."""

    def generate_codebooks[MacroT: Sized](self, corpus: Corpus[MacroT]) -> Iterator[Codebook[MacroT]]:
        primitive_counts = np.zeros_like(corpus.primitive_counts)  # as published, only macros explore
        for length in range(self.shortest, self.longest + 1):
            macros = corpus.find_frequent_macros(length, self.max_macros)
            encoder = CorpusEncoder(corpus, macros)
            for macro_count in range(1, len(macros) + 1):
                counts = encoder.occurrence_counts[:macro_count]
                macro_codewords, action_codewords = build_huffman_codebook(
                    counts.tolist(), corpus.symbol_count
                )
                action_bits = len(action_codewords[0])
                total_bits, _ = encoder.encode_corpus(list(map(len, macro_codewords)), action_bits)
                yield Codebook(macros[:macro_count], np.r_[primitive_counts, counts], total_bits, action_bits)


class LzwMacros(CompressionMethod):
    """The first phrases that LZW finds in the demonstrations, in a codebook with fixed-length codewords."""

    name: str = "macros_lzw"
    max_codeword_bits: Annotated[int, Field(ge=1, le=14)] = 10
    """The maximum codeword length b to try, for a codebook of 2^b entries."""

    def check(self, source: Source) -> None:
        min_codeword_bits = source.actions.primitive_count.bit_length()
        if min_codeword_bits > self.max_codeword_bits:
            raise InputError(
                "The primitive actions fill the codebook. "
                f"Raise method.max_codeword_bits to {min_codeword_bits} or more."
            )

    def generate_codebooks[MacroT: Sized](self, corpus: Corpus[MacroT]) -> Iterator[Codebook[MacroT]]:
        primitive_count = len(corpus.primitive_counts)
        # With continuous actions, a primitive's codeword is followed by the index of its cluster.
        cluster_bits = count_index_bits(math.ceil(corpus.symbol_count / primitive_count))
        for codeword_bits in range(primitive_count.bit_length(), self.max_codeword_bits + 1):
            macros = corpus.find_lzw_phrases(2**codeword_bits - primitive_count)
            encoder = CorpusEncoder(corpus, macros)
            total_bits, _ = encoder.encode_corpus([codeword_bits] * len(macros), codeword_bits + cluster_bits)
            counts = np.r_[corpus.primitive_counts, encoder.occurrence_counts]
            yield Codebook(macros, counts, total_bits, codeword_bits)
