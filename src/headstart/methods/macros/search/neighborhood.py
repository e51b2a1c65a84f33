"""The candidate macros of the search, and the moves that change a set of them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from headstart.methods.macros.compression.alphabet import TokenizedActions
from headstart.methods.macros.compression.byte_pairs import select_tokens
from headstart.methods.macros.compression.corpus import DiscreteCorpus
from headstart.methods.macros.compression.methods import HuffmanMacros, LzwMacros
from headstart.methods.macros.generation import generate_candidates
from headstart.priors.skills.macros import Macro

MAX_REPEATED_ACTIONS = 8
_MAX_GROUP_SIZE = 12  # macros from one compression algorithm
_MAX_LZ78_PHRASES = 2000
_REPEAT_LENGTH_SETS = ((2, 4, 8), (3, 9), (2, 4, 8, 16, 32), (4, 16, 64), (2, 4, 8, 16, 32, 64, 128))

type MacroGroups = dict[str, frozenset[Macro]]


@dataclass(frozen=True)
class MacroCandidate:
    """A point in the search space."""

    macros: frozenset[Macro] = frozenset()
    stops_when_stuck: bool = True
    prefers_macros: bool | None = None
    """Whether exploration mostly selects macros. None excludes this setting from the search."""


class Move(NamedTuple):
    """A neighbor of the incumbent, and a description of the change for the report."""

    description: str
    candidate: MacroCandidate


def build_macro_groups(
    tokenized: TokenizedActions, action_subset: Sequence[int], max_length: int
) -> tuple[MacroGroups, MacroGroups]:
    """Return the complete macro sets to try, and the action repeats grouped by length.

    The repeats use `action_subset` or, if it is empty, the most frequent actions.
    """
    corpus = DiscreteCorpus(tokenized.sequences, tokenized.symbol_count)
    # Actions that no demonstration uses are repeated too, since a few source tasks may never need them.
    frequent_actions = np.argsort(-corpus.primitive_counts, kind="stable")[:MAX_REPEATED_ACTIONS].tolist()
    actions = action_subset or frequent_actions
    length_sets: list[tuple[int, ...]] = list(_REPEAT_LENGTH_SETS)
    if action_subset:  # restricting a large action space can help even with very short macros
        length_sets += [(2,), (3,)]

    def build_repeats(lengths: Sequence[int]) -> dict[str, list[Macro]]:
        name = f"repeats of {', '.join(map(str, lengths))}"
        return {name: [(action,) * length for length in lengths for action in actions]}

    macro_sets: dict[str, list[Macro]] = {}
    for lengths in length_sets:
        macro_sets |= build_repeats([length for length in lengths if length <= max_length])
    macro_sets |= _build_compression_sets(tokenized, corpus)
    repeat_sets: dict[str, list[Macro]] = {}
    for length in sorted(set().union(*length_sets)):
        repeat_sets |= build_repeats([length])
    return _filter_groups(macro_sets, max_length), _filter_groups(repeat_sets, max_length)


def _build_compression_sets(tokenized: TokenizedActions, corpus: DiscreteCorpus) -> dict[str, list[Macro]]:
    """Return one set of macros from each compression algorithm."""
    methods = {
        "Huffman macros": HuffmanMacros(max_macros=_MAX_GROUP_SIZE),
        "LZW macros": LzwMacros(max_codeword_bits=tokenized.symbol_count.bit_length() + 2),
    }
    macro_sets = {}
    for name, method in methods.items():
        codebook = method.find_best_codebook(corpus)
        macro_sets[name] = _select_by_savings(codebook.macros, corpus) if codebook else []
    trajectories = (sequence.tolist() for sequence in tokenized.sequences)
    phrases = generate_candidates(trajectories, tokenized.symbol_count)
    macro_sets["LZ78 phrases"] = _select_by_savings(phrases[:_MAX_LZ78_PHRASES], corpus)
    macro_sets["byte pairs"] = select_tokens(tokenized, 2 * _MAX_GROUP_SIZE, _MAX_GROUP_SIZE)
    return macro_sets


def _select_by_savings(macros: list[Macro], corpus: DiscreteCorpus) -> list[Macro]:
    """Return the macros whose occurrences in `corpus` save the most decisions."""
    occurrences = corpus.find_occurrences(macros)
    savings = [len(starts) * (len(macro) - 1) for macro, starts in zip(macros, occurrences, strict=True)]
    return [macros[index] for index in np.argsort(savings, kind="stable")[::-1][:_MAX_GROUP_SIZE]]


def _filter_groups(groups: dict[str, list[Macro]], max_length: int) -> MacroGroups:
    """Remove the macros that are longer than `max_length`, and then the empty groups."""
    filtered_groups = {
        name: frozenset(macro for macro in macros if len(macro) <= max_length)
        for name, macros in groups.items()
    }
    return {name: macros for name, macros in filtered_groups.items() if macros}


def generate_group_moves(
    incumbent: MacroCandidate, macro_sets: MacroGroups, repeat_sets: MacroGroups
) -> Iterator[Move]:
    """Yield the moves that add or drop a group of macros, or toggle a setting of `incumbent`."""
    for name, macros in macro_sets.items():
        yield Move(f"add {name}", replace(incumbent, macros=incumbent.macros | macros))
        if not name.startswith("repeats"):
            yield Move(f"drop {name}", replace(incumbent, macros=incumbent.macros - macros))
    if not incumbent.macros:
        return
    for name, macros in repeat_sets.items():
        if macros <= incumbent.macros:
            yield Move(f"drop {name}", replace(incumbent, macros=incumbent.macros - macros))
        else:
            yield Move(f"add {name}", replace(incumbent, macros=incumbent.macros | macros))
    description = "run macros to their end" if incumbent.stops_when_stuck else "stop macros when stuck"
    yield Move(description, replace(incumbent, stops_when_stuck=not incumbent.stops_when_stuck))
    if incumbent.prefers_macros is not None:
        description = "stop preferring macros" if incumbent.prefers_macros else "prefer macros"
        yield Move(description, replace(incumbent, prefers_macros=not incumbent.prefers_macros))


def generate_single_moves(incumbent: MacroCandidate, groups: MacroGroups) -> Iterator[Move]:
    """Yield the moves that add or drop one macro of `groups`."""
    for macro in sorted(frozenset().union(*groups.values())):
        operation = "drop" if macro in incumbent.macros else "add"
        candidate = replace(incumbent, macros=incumbent.macros ^ {macro})
        yield Move(f"{operation} one macro of {len(macro)} steps", candidate)
