"""Macros: open-loop sequences of discrete actions."""

from collections.abc import Sequence
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field

from headstart.base.errors import InputError
from headstart.jit import inline_method, part
from headstart.priors.base import Maskable, Skills
from headstart.spaces import Actions, Spaces
from headstart.step import Step

Macro = tuple[int, ...]
MAX_MACRO_LENGTH = 4096
MAX_MACRO_COUNT = 100_000


@part
class MacroActionSet(Maskable):
    """The primitive actions and the macros of a task. A primitive is stored as a sequence of length 1."""

    actions: np.ndarray  # the action sequences of all choices, concatenated
    offsets: np.ndarray  # [choices + 1]: the start of each sequence in `actions`
    primitive_count: int
    choices: int
    stops_when_stuck: bool = False

    def get_sequences(self) -> list[Macro]:
        """Return the action sequence of each choice."""
        return [tuple(actions.tolist()) for actions in np.split(self.actions, self.offsets[1:-1])]

    def is_available(self, choice: int, state: int, features: np.ndarray) -> bool:
        return self.is_allowed(self.actions[self.offsets[choice]])

    @inline_method
    def write_action(self, step: Step, rng: np.random.Generator) -> None:
        if step.choice < self.primitive_count:
            step.action = step.choice
        else:
            step.action = self.actions[self.offsets[step.choice] + step.elapsed]
        if len(self.action_mask):
            self.record_action(step)

    @inline_method
    def is_blocked(self, step: Step) -> bool:
        """Return whether `step.choice` has a next action that the action mask forbids."""
        if len(self.action_mask) == 0:
            return False
        index = self.offsets[step.choice] + step.elapsed
        return index < self.offsets[step.choice + 1] and not self.action_mask[self.actions[index]]

    @inline_method
    def should_terminate(self, step: Step, rng: np.random.Generator) -> bool:
        if step.choice < self.primitive_count or (self.stops_when_stuck and step.is_stuck):
            return True
        return self.offsets[step.choice] + step.elapsed == self.offsets[step.choice + 1] or self.is_blocked(
            step
        )


class MacroSkills(Skills):
    """The base class of open-loop sequences of actions, discrete or continuous."""

    macros: tuple[Sequence[Any], ...] = ()
    """The action sequence of each macro."""

    @property
    def is_empty(self) -> bool:
        """Whether there are no macros."""
        return not self.macros


class MacroSet(MacroSkills):
    """Macros over discrete actions. An empty set gives the primitive actions of any task."""

    kind: ClassVar[str] = "macros"
    macros: Annotated[
        tuple[Annotated[Macro, Field(min_length=1, max_length=MAX_MACRO_LENGTH)], ...],
        Field(max_length=MAX_MACRO_COUNT),
    ] = ()
    """Each macro, as a tuple of action indices."""
    stops_when_stuck: bool = False
    """Whether a macro terminates as soon as one of its steps leaves the state unchanged."""

    def get_names(self, actions: Actions) -> list[str]:
        """Return each macro as a string of the names of its actions."""
        return [actions.format_macro(macro) for macro in self.macros]

    def build(self, spaces: Spaces) -> MacroActionSet:
        """Return the action set, or raise `InputError` if a macro has an action that the task lacks."""
        primitive_count = spaces.actions.primitive_count
        if any(not 0 <= action < len(spaces.actions.names) for macro in self.macros for action in macro):
            raise InputError(f"The macros use actions beyond the {spaces.actions}. Regenerate the prior.")
        sequences = [*((action,) for action in range(primitive_count)), *self.macros]
        return MacroActionSet(
            actions=np.concatenate(sequences),
            offsets=np.cumsum([0, *map(len, sequences)]),
            primitive_count=primitive_count,
            choices=len(sequences),
            stops_when_stuck=self.stops_when_stuck,
        )
