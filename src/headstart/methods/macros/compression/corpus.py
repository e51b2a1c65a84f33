"""The action sequences of demonstrations, indexed for compression."""

from collections.abc import Sequence, Sized
from operator import itemgetter
from typing import Protocol

import numpy as np

from headstart.methods.macros.prefixes import fold_macros
from headstart.priors.base import Skills
from headstart.priors.skills.macros import MAX_MACRO_LENGTH, Macro, MacroSet


class Corpus[MacroT: Sized](Protocol):
    """Concatenated trajectories. No occurrence of a macro crosses a trajectory boundary."""

    step_count: int
    trajectory_count: int
    symbol_count: int
    """The number of distinct single actions that a code must distinguish."""
    primitive_counts: np.ndarray
    """The number of occurrences of each primitive choice."""

    def find_frequent_macros(self, length: int, max_count: int) -> list[MacroT]:
        """Return up to `max_count` macros of `length` steps, in descending order of frequency."""

    def find_lzw_phrases(self, max_count: int) -> list[MacroT]:
        """Return the first `max_count` macros that LZW adds to its codebook."""

    def find_occurrences(self, macros: Sequence[MacroT]) -> list[np.ndarray]:
        """Return, for each macro, the steps at which an occurrence starts. Occurrences may overlap."""

    def build_skills(self, macros: Sequence[MacroT]) -> Skills:
        """Return the skills that execute `macros`."""


def count_remaining_steps(trajectories: Sequence[np.ndarray]) -> np.ndarray:
    """Return, for each step of the concatenated `trajectories`, its distance to its trajectory's end."""
    return np.concatenate([np.arange(len(trajectory), 0, -1) for trajectory in trajectories])


class DiscreteCorpus:
    """A corpus of discrete actions, in which a macro matches only an identical sequence."""

    def __init__(self, trajectories: Sequence[np.ndarray], primitive_count: int) -> None:
        self._trajectories = trajectories
        self._actions = np.concatenate(trajectories)
        self._remaining_steps = count_remaining_steps(trajectories)
        self._window_ids = [self._actions]  # [length - 1][step] -> the ID of the window that starts there
        self.step_count = len(self._actions)
        self.trajectory_count = len(trajectories)
        self.symbol_count = primitive_count
        self.primitive_counts = np.bincount(self._actions, minlength=primitive_count)

    def find_frequent_macros(self, length: int, max_count: int) -> list[Macro]:
        while len(self._window_ids) < length:
            next_actions = np.roll(self._actions, -len(self._window_ids))
            extended_ids = self._window_ids[-1] * self.symbol_count + next_actions
            self._window_ids.append(np.unique(extended_ids, return_inverse=True)[1])
        starts = np.flatnonzero(self._remaining_steps >= length)
        window_ids = self._window_ids[length - 1][starts]
        _, first_indices, counts = np.unique(window_ids, return_index=True, return_counts=True)
        best_starts = starts[first_indices[np.argsort(-counts, kind="stable")[:max_count]]]
        return [tuple(self._actions[start : start + length].tolist()) for start in best_starts]

    def find_lzw_phrases(self, max_count: int) -> list[Macro]:
        phrases: dict[Macro, None] = {}  # an ordered set
        for trajectory in self._trajectories:
            phrase: Macro = ()
            for action in trajectory.tolist():
                phrase += (action,)
                if len(phrase) > 1 and phrase not in phrases:
                    if len(phrases) == max_count or len(phrase) > MAX_MACRO_LENGTH:
                        return list(phrases)
                    phrases[phrase] = None
                    phrase = (action,)
        return list(phrases)

    def find_occurrences(self, macros: Sequence[Macro]) -> list[np.ndarray]:
        def match_action(prefix: tuple[np.ndarray, int], action: int) -> tuple[np.ndarray, int]:
            starts, length = prefix
            starts = starts[self._remaining_steps[starts] > length]
            return starts[self._actions[starts + length] == action], length + 1

        return fold_macros(macros, (np.arange(self.step_count), 0), match_action, itemgetter(0))

    def build_skills(self, macros: Sequence[Macro]) -> Skills:
        return MacroSet(macros=tuple(macros))
