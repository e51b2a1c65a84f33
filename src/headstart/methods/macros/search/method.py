"""The `macros_search` method: hill climbing over sets of macros."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from headstart.base.settings import EpisodeCount, NonNegativeFloat
from headstart.methods.base import Method
from headstart.methods.macros.compression.alphabet import TokenizedActions
from headstart.methods.macros.compression.byte_pairs import ClusterCount
from headstart.methods.macros.search.action_subset import select_extreme_actions
from headstart.methods.macros.search.neighborhood import (
    MAX_REPEATED_ACTIONS,
    MacroCandidate,
    MacroGroups,
    Move,
    build_macro_groups,
    generate_group_moves,
    generate_single_moves,
)
from headstart.methods.macros.search.successive_halving import StepBudgetExceededError, SuccessiveHalving
from headstart.methods.source import Source
from headstart.priors.exploration.explorers import PolicyBiasExplorer
from headstart.priors.prior import Prior
from headstart.priors.skills.macros import MacroSkills

_SINGLE_MOVES_PER_ROUND = 9
_MACRO_PROBABILITY = 0.95  # of an exploratory choice being a macro, if a candidate prefers macros


class SearchedMacros(Method):
    """The macro set that maximizes the learner's return on the source tasks, found by hill climbing."""

    name: str = "macros_search"
    steps: Annotated[int, Field(ge=1, le=10**15)] = 20_000_000
    """The maximum total number of primitive steps in the search's lifetimes, excluding source training."""
    episodes: EpisodeCount | None = None
    """The number of episodes in each of the search's lifetimes. Null means eval.episodes or eval.steps."""
    longest: Annotated[int, Field(ge=2, le=4096)] = 128
    """The maximum macro length, in steps."""
    max_macros: Annotated[int, Field(ge=1, le=1024)] = 48
    """The maximum number of macros."""
    z_threshold: NonNegativeFloat = 1.5
    """A change's win rate must exceed 0.5 by this many standard errors, or twice as many for one macro."""
    clusters: ClusterCount = 8
    """The maximum number of k-means clusters into which continuous actions are quantized."""

    budget_section: ClassVar[str] = "eval"
    provides: ClassVar = (MacroSkills,)
    learns_from_demonstrations: ClassVar[bool] = True

    def extract(self, source: Source, rng: np.random.Generator) -> Prior:
        tokenized = TokenizedActions.from_episodes(source.episodes(), source.actions, self.clusters, rng)
        env = source.tasks[0].env
        # Among many primitives, uniform exploration would rarely select one of a few macros.
        has_many_actions = source.actions.primitive_count > MAX_REPEATED_ACTIONS
        has_vector_features = not (env.get_spaces().frame_count or source.shape_mismatch)
        action_subset = []
        if has_many_actions and has_vector_features:
            action_subset = select_extreme_actions(source, MAX_REPEATED_ACTIONS)
        macro_sets, repeat_sets = build_macro_groups(
            tokenized, action_subset, min(self.longest, env.max_steps)
        )
        prefers_macros = True if has_many_actions and not source.base_prior.explorer else None
        selector = SuccessiveHalving(source, self.episodes, self.steps)
        search = _HillClimber(self, tokenized, selector, rng, MacroCandidate(prefers_macros=prefers_macros))
        try:
            search.run_search(macro_sets, repeat_sets)
            stop_reason = "found no further clear gain"
        except StepBudgetExceededError:
            stop_reason = "ran out of steps"
        summary = "selected no macro. It"
        if search.accepted_moves:
            summary = f"chose to {', then '.join(search.accepted_moves)}. It then"
        step_count = self.steps - selector.remaining_steps
        source.remarks.append(f"The search {summary} {stop_reason}, with {step_count:,} steps spent.")
        return search.build_prior(search.incumbent)


@dataclass
class _HillClimber:
    """The state of one search. `incumbent` is valid even if the step budget interrupts a round."""

    method: SearchedMacros
    tokenized: TokenizedActions
    selector: SuccessiveHalving
    rng: np.random.Generator
    incumbent: MacroCandidate
    accepted_moves: list[str] = field(default_factory=list)
    _round_indices: Iterator[int] = field(default_factory=itertools.count)

    def run_search(self, macro_sets: MacroGroups, repeat_sets: MacroGroups) -> None:
        """Apply moves of whole groups until none is significant, and then moves of single macros."""
        z_threshold = self.method.z_threshold
        while self._run_round(
            list(generate_group_moves(self.incumbent, macro_sets, repeat_sets)), z_threshold
        ):
            pass
        while moves := list(generate_single_moves(self.incumbent, macro_sets | repeat_sets)):
            indices = self.rng.permutation(len(moves))[:_SINGLE_MOVES_PER_ROUND]
            # The threshold is doubled because a single macro overfits one task more easily than a group.
            if not self._run_round([moves[index] for index in indices], 2 * z_threshold):
                break

    def build_prior(self, candidate: MacroCandidate) -> Prior:
        """Return the prior that `candidate` describes."""
        actions = self.selector.source.actions
        macros = sorted(candidate.macros, key=lambda macro: (len(macro), macro))
        explorer = None
        if candidate.prefers_macros and macros:
            probabilities = [(1 - _MACRO_PROBABILITY) / actions.primitive_count] * actions.primitive_count
            probabilities += [_MACRO_PROBABILITY / len(macros)] * len(macros)
            explorer = PolicyBiasExplorer(probabilities=tuple(probabilities))
        return Prior(actions, self.tokenized.build_skills(macros, candidate.stops_when_stuck), explorer)

    def _run_round(self, moves: list[Move], z_threshold: float) -> bool:
        """Select the best of `moves`, apply it if its gain is significant, and return whether it was."""
        round_index = next(self._round_indices)
        incumbent_prior = self.build_prior(self.incumbent)
        moves_by_hash = {
            self.build_prior(move.candidate).content_hash: move
            for move in moves
            if len(move.candidate.macros) <= self.method.max_macros
        }
        moves_by_hash.pop(incumbent_prior.content_hash, None)
        if not moves_by_hash:
            return False
        moves = list(moves_by_hash.values())
        priors = [self.build_prior(move.candidate) for move in moves]
        first_trial = int(self.rng.integers(len(self.selector.source.tasks)))
        best_index = self.selector.select_best(priors, first_trial, round_index)
        gain = self.selector.compare_priors(priors[best_index], incumbent_prior, round_index)
        if not gain.is_significant(z_threshold):
            return False
        self.incumbent = moves[best_index].candidate
        self.accepted_moves.append(f"{moves[best_index].description} ({gain})")
        return True
