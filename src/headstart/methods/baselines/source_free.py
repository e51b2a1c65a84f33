"""Methods that use no source tasks: the baseline, and controls for the methods that do."""

import re
from collections.abc import Sequence
from typing import Annotated, ClassVar, Self

import numpy as np
import pydantic
from pydantic import Field

from headstart.base.errors import InputError
from headstart.base.settings import PositiveFloat, suggest_name
from headstart.methods.base import Method
from headstart.methods.source import Source
from headstart.priors.exploration.explorers import EzGreedyExplorer
from headstart.priors.prior import Prior
from headstart.priors.skills.control_macros import ControlMacroSet
from headstart.priors.skills.macros import Macro, MacroSet, MacroSkills
from headstart.priors.skills.options import EdgeOptions

MacroLength = Annotated[int, Field(ge=2, le=64)]


class SourceFreeMethod(Method):
    """A method whose extraction takes no environment steps, so that `check` can validate the prior itself."""

    uses_source: ClassVar[bool] = False

    def check(self, source: Source) -> None:
        prior = self.extract(source, np.random.default_rng(0))
        prior.check(source.tasks[0].env.get_spaces())


class NoPrior(SourceFreeMethod):
    """The baseline: the learner without a prior."""

    name: str = "none"

    is_baseline: ClassVar[bool] = True

    def extract(self, source: Source, rng: np.random.Generator) -> Prior:
        return Prior(source.actions)


class EzGreedy(SourceFreeMethod):
    """Exploration that repeats a random action for a heavy-tailed duration (Dabney et al., 2021)."""

    name: str = "ez_greedy"
    exponent: PositiveFloat = 2.0
    """The exponent of the duration distribution: n repeats have a probability proportional to n^-exponent."""
    longest: Annotated[int, Field(ge=1, le=10**6)] = 10_000
    """The maximum number of repeats."""

    provides: ClassVar = (EzGreedyExplorer,)

    def extract(self, source: Source, rng: np.random.Generator) -> Prior:
        explorer = EzGreedyExplorer(exponent=self.exponent, max_repeat_count=self.longest)
        return Prior(source.actions, explorer=explorer)


class MacroLengthRange(Method):
    """The settings of a method whose macro lengths lie in a range."""

    shortest: MacroLength = 2
    """The minimum macro length, in steps."""
    longest: MacroLength = 5
    """The maximum macro length, in steps."""

    @pydantic.model_validator(mode="after")
    def _validate_range(self) -> Self:
        if self.shortest > self.longest:
            raise ValueError(f"shortest={self.shortest} is above longest={self.longest}")
        return self


class RandomMacros(MacroLengthRange, SourceFreeMethod):
    """Distinct macros whose lengths and actions are sampled uniformly: the control for learned macros."""

    name: str = "random_macros"
    count: Annotated[int, Field(ge=1, le=10_000)] = 9
    """The number of macros."""

    provides: ClassVar = (MacroSkills,)

    def extract(self, source: Source, rng: np.random.Generator) -> Prior:
        actions = source.actions
        lengths = range(self.shortest, self.longest + 1)
        if not actions.discrete:
            shapes = [(length, len(actions.low)) for length in rng.choice(lengths, self.count)]
            controls = tuple(rng.uniform(actions.low, actions.high, shape).tolist() for shape in shapes)
            return Prior(actions, ControlMacroSet(macros=controls))
        distinct_count = sum(actions.primitive_count**length for length in lengths)
        if distinct_count < self.count:
            raise InputError(
                f"Only {distinct_count} such macros exist. Lower method.count, or raise method.longest."
            )
        macros: dict[Macro, None] = {}  # an ordered set
        while len(macros) < self.count:
            macro = rng.integers(actions.primitive_count, size=rng.choice(lengths))
            macros[tuple(macro.tolist())] = None
        return Prior(actions, MacroSet(macros=tuple(macros)))


class GivenMacros(SourceFreeMethod):
    """A fixed set of user-defined macros."""

    name: str = "given_macros"
    macros: Annotated[tuple[str, ...], Field(min_length=1)]
    """The macros, in the reports' notation: rrd, r*16, or longer action names separated by spaces."""
    stops_when_stuck: bool = False
    """Whether a macro terminates as soon as one of its steps leaves the state unchanged."""

    provides: ClassVar = (MacroSkills,)

    def extract(self, source: Source, rng: np.random.Generator) -> Prior:
        macros = dict.fromkeys(_parse_macro(text, source.actions.names) for text in self.macros)
        settings = {"macros": tuple(macros), "stops_when_stuck": self.stops_when_stuck}
        return Prior(source.actions, MacroSet.parse(settings, "method"))


def _parse_macro(text: str, action_names: Sequence[str]) -> Macro:
    """Return the action indices of a macro in the notation of `GivenMacros.macros`."""
    if match := re.fullmatch(r"(.+)\*(\d{1,6})", text):
        tokens = [match[1]] * int(match[2])
    elif " " in text or text in action_names:
        tokens = text.split()
    else:
        tokens = list(text)
    for token in tokens:
        if token not in action_names:
            hint = suggest_name(token, action_names)
            raise InputError(f"method.macros: there is no action {token!r}. {hint}")
    return tuple(map(action_names.index, tokens))


class EdgeSkills(SourceFreeMethod):
    """Four skills, each of which crosses an open grid to one edge (Garcia, 2020, Figure 3.1)."""

    name: str = "edge_skills"

    provides: ClassVar = (EdgeOptions,)

    def extract(self, source: Source, rng: np.random.Generator) -> Prior:
        return Prior(source.actions, EdgeOptions())
