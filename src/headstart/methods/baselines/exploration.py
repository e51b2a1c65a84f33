"""Source-free methods that make exploration more efficient: the strongest controls."""

from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from headstart.base.settings import PositiveFloat
from headstart.methods.baselines.source_free import SourceFreeMethod
from headstart.methods.source import Source
from headstart.priors.model import PooledModel
from headstart.priors.prior import Prior
from headstart.priors.reward_transforms import BinCount, EpisodicBonus
from headstart.priors.skills.control_macros import ControlMacroSet
from headstart.priors.skills.macros import MAX_MACRO_LENGTH, MacroSet, MacroSkills


class RepeatMacros(SourceFreeMethod):
    """Each action, repeated 2, 4, 8, ... times. A continuous action is at a bound in one dimension."""

    name: str = "repeat_macros"
    longest: Annotated[int, Field(ge=2, le=MAX_MACRO_LENGTH)] = 32
    """The maximum number of repeats."""

    provides: ClassVar = (MacroSkills,)

    def extract(self, source: Source, rng: np.random.Generator) -> Prior:
        actions = source.actions
        lengths = [2**power for power in range(1, self.longest.bit_length())]
        if actions.discrete:
            macros = tuple((action,) * length for length in lengths for action in range(len(actions.names)))
            return Prior(actions, MacroSet(macros=macros, stops_when_stuck=True))
        bias, scale = actions.bias_and_scale
        vectors = (bias + np.vstack([np.diag(-scale), np.diag(scale)])).tolist()
        controls = tuple((tuple(vector),) * length for length in lengths for vector in vectors)
        return Prior(actions, ControlMacroSet(macros=controls))


class CountBonus(SourceFreeMethod):
    """A learning reward for states that are new in the current episode. The scored return is unchanged."""

    name: str = "count_bonus"
    scale: PositiveFloat = 0.01
    """The bonus for a first visit, in the units of the task's reward."""
    exponent: PositiveFloat = 0.5
    """The bonus for the nth visit is scale / n^exponent."""
    bin_count: BinCount = 10
    """The number of bins in the range of a real-valued feature. An unbounded range counts as 4."""

    provides: ClassVar = (EpisodicBonus,)

    def extract(self, source: Source, rng: np.random.Generator) -> Prior:
        bonus = EpisodicBonus(scale=self.scale, exponent=self.exponent, bin_count=self.bin_count)
        return Prior(source.actions, components=[bonus])


class EmptyModel(SourceFreeMethod):
    """The machinery of `model` without source data: the planner learns displacements within each new task."""

    name: str = "empty_model"

    provides: ClassVar = (PooledModel,)

    def extract(self, source: Source, rng: np.random.Generator) -> Prior:
        return Prior(source.actions, components=[PooledModel()])
