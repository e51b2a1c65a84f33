"""Your own method: it gets the source tasks, and returns a prior."""

import itertools
from collections import Counter

import numpy as np
from pydantic import Field

from headstart import InputError, MacroSet, Method, Prior, Source


class Streaks(Method):
    """Macros that repeat the actions which the demonstrations repeat most."""

    name: str = "streaks"
    length: int = Field(4, ge=2)
    """How many times a macro repeats its action."""
    count: int = Field(1, ge=1)
    """The most macros."""

    def check(self, source: Source) -> None:
        if not source.actions.discrete:
            raise InputError("method=streaks needs discrete actions. Use macros_lzw.")

    def extract(self, source: Source, rng: np.random.Generator) -> Prior:
        streaks: Counter[int] = Counter()
        for episode in source.episodes():
            for action, run in itertools.groupby(episode.action.tolist()):
                streaks[action] += len(list(run)) // self.length
        macros = [(action,) * self.length for action, seen in streaks.most_common(self.count) if seen]
        return Prior(source.actions, MacroSet(macros=tuple(macros)))
