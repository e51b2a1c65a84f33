"""Byte-pair encoding (Gage, 1994) of actions, which Yunis et al. (2024) use to find skills."""

from collections.abc import Sequence
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from headstart.methods.base import Method
from headstart.methods.macros.compression.alphabet import TokenizedActions
from headstart.methods.source import Source
from headstart.priors.prior import Prior
from headstart.priors.skills.macros import MAX_MACRO_LENGTH, Macro, MacroSkills

ClusterCount = Annotated[int, Field(ge=1, le=256)]
_SEPARATOR = -1  # between sequences


def merge_pairs(
    sequences: Sequence[np.ndarray], symbol_count: int, max_merges: int
) -> tuple[list[Macro], np.ndarray]:
    """Repeatedly merge the most frequent pair of adjacent tokens into a new token.

    Return each token's symbols, and the token IDs that encode the concatenated `sequences`.
    """
    tokens: list[Macro] = [(symbol,) for symbol in range(symbol_count)]
    token_ids = np.concatenate([np.append(sequence, _SEPARATOR) for sequence in sequences])
    for _ in range(max_merges):
        left_ids = token_ids[:-1]
        right_ids = token_ids[1:]
        starts = np.flatnonzero((left_ids != _SEPARATOR) & (right_ids != _SEPARATOR))
        pair_ids = left_ids[starts] * len(tokens) + right_ids[starts]
        # Equal pairs overlap within a run of one token, where only every second pair can be merged.
        indices = np.arange(len(starts))
        continues_run = np.r_[False, (np.diff(starts) == 1) & (np.diff(pair_ids) == 0)][: len(starts)]
        run_starts = np.maximum.accumulate(np.where(continues_run, 0, indices))
        is_mergeable = (indices - run_starts) % 2 == 0
        counts = np.bincount(pair_ids[is_mergeable], minlength=1)
        best_pair_id = int(counts.argmax())
        left_id, right_id = divmod(best_pair_id, len(tokens))
        new_token = tokens[left_id] + tokens[right_id]
        if counts[best_pair_id] < 2 or len(new_token) > MAX_MACRO_LENGTH:
            break
        merge_starts = starts[is_mergeable & (pair_ids == best_pair_id)]
        token_ids[merge_starts] = len(tokens)
        token_ids = np.delete(token_ids, merge_starts + 1)
        tokens.append(new_token)
    return tokens, token_ids[token_ids != _SEPARATOR]


def select_tokens(tokenized: TokenizedActions, max_merges: int, max_count: int) -> list[Macro]:
    """Return the `max_count` byte-pair tokens that save the most decisions in the encoded sequences."""
    tokens, token_ids = merge_pairs(tokenized.sequences, tokenized.symbol_count, max_merges)
    savings = np.bincount(token_ids, minlength=len(tokens)) * [len(token) - 1 for token in tokens]
    ranking = np.argsort(-savings, kind="stable")
    return list(dict.fromkeys(tokens[index] for index in ranking if savings[index]))[:max_count]


class BytePairMacros(Method):
    """Macros from byte-pair encoding: the tokens that save the most decisions in the demonstrations."""

    name: str = "macros_bpe"
    merges: Annotated[int, Field(ge=1, le=2048)] = 16
    """The maximum number of pair merges."""
    count: Annotated[int, Field(ge=1, le=2048)] = 12
    """The maximum number of macros."""
    clusters: ClusterCount = 8
    """The maximum number of k-means clusters into which continuous actions are quantized."""

    provides: ClassVar = (MacroSkills,)
    source_free_variant: ClassVar[str] = "random_macros"
    learns_from_demonstrations: ClassVar[bool] = True

    def extract(self, source: Source, rng: np.random.Generator) -> Prior:
        tokenized = TokenizedActions.from_episodes(source.episodes(), source.actions, self.clusters, rng)
        macros = select_tokens(tokenized, self.merges, self.count)
        if not macros:
            source.notes.append(
                "No pair of actions occurs twice in the demonstrations, so the prior is empty."
            )
        return Prior(source.actions, tokenized.build_skills(macros))
