"""Macros over continuous actions: open-loop sequences of action vectors."""

from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from headstart.base.errors import InputError
from headstart.jit import part
from headstart.priors.skills.macros import MAX_MACRO_COUNT, MAX_MACRO_LENGTH, MacroSkills
from headstart.spaces import Actions, Spaces
from headstart.step import Step, copy_into

ControlMacro = tuple[tuple[float, ...], ...]
_MAX_STEPS_IN_NAME = 8


@part
class ControlMacroActionSet:
    """The continuous primitive, which is choice 0, and the macros of a task."""

    controls: np.ndarray  # [step, action_dim]: the vectors of all macros, concatenated
    offsets: np.ndarray  # [macro_count + 1]: the start of each macro in `controls`
    primitive_count: int
    choices: int

    def is_available(self, choice: int, state: int, features: np.ndarray) -> bool:
        return True

    def write_action(self, step: Step, rng: np.random.Generator) -> None:
        if step.choice > 0:
            copy_into(step.control, self.controls[self.offsets[step.choice - 1] + step.elapsed])

    def should_terminate(self, step: Step, rng: np.random.Generator) -> bool:
        return step.choice == 0 or self.offsets[step.choice - 1] + step.elapsed == self.offsets[step.choice]


class ControlMacroSet(MacroSkills):
    """Macros over continuous actions. Vectors outside the task's action bounds are clipped to them."""

    kind: ClassVar[str] = "control_macros"
    macros: Annotated[
        tuple[Annotated[ControlMacro, Field(min_length=1, max_length=MAX_MACRO_LENGTH)], ...],
        Field(max_length=MAX_MACRO_COUNT),
    ] = ()
    """Each macro, as a tuple of action vectors."""

    def get_names(self, actions: Actions) -> list[str]:
        """Return each macro's first steps, after a number that distinguishes macros that round alike."""
        return [f"{number}: {_format_macro(macro)}" for number, macro in enumerate(self.macros, 1)]

    def build(self, spaces: Spaces) -> ControlMacroActionSet:
        """Return the action set, or raise `InputError` unless the vectors have the task's dimension."""
        actions = spaces.actions
        action_dim = len(actions.low)
        vectors = [vector for macro in self.macros for vector in macro]
        if actions.discrete or any(len(vector) != action_dim for vector in vectors):
            raise InputError(f"The macros' vectors do not fit the {actions}. Regenerate the prior.")
        controls = np.reshape(vectors, (-1, action_dim)).clip(actions.low, actions.high)
        return ControlMacroActionSet(
            controls=controls.astype(np.float32),
            offsets=np.cumsum([0, *map(len, self.macros)]),
            primitive_count=1,
            choices=1 + len(self.macros),
        )


def _format_macro(macro: ControlMacro) -> str:
    vectors = [",".join(f"{value:+.2f}" for value in vector) for vector in macro[:_MAX_STEPS_IN_NAME]]
    suffix = f" ... ({len(macro)} steps)" if len(macro) > _MAX_STEPS_IN_NAME else ""
    return " ".join(vectors) + suffix
