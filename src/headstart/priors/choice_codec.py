"""The Gymnasium action space of primitives and skills, and the translation of its members to choices."""

from typing import Any

import numpy as np
from gymnasium.spaces import Box, Discrete

from headstart.base.errors import InputError
from headstart.priors.base import Repertoire
from headstart.spaces import Actions
from headstart.step import Step


class ChoiceCodec:
    """Translates between the choices of a repertoire and the members of `action_space`.

    With discrete actions, the skills have the indices after those of the primitives. A continuous action is
    followed by a score for each skill: the available skill with the highest score runs if that is positive.
    """

    def __init__(self, actions: Actions, repertoire: Repertoire) -> None:
        self._primitive_count = repertoire.primitive_count
        self._action_dim = len(actions.low)
        self.skill_count = repertoire.choices - repertoire.primitive_count
        self.action_space: Box | Discrete = Discrete(repertoire.choices)
        if not actions.discrete:
            low = np.r_[actions.low, [-1] * self.skill_count]
            high = np.r_[actions.high, [1] * self.skill_count]
            self.action_space = Box(low.astype(np.float32), high.astype(np.float32))

    def decode_action(
        self, action: Any, action_mask: np.ndarray, step: Step, rng: np.random.Generator
    ) -> int:
        """Return the choice that `action` selects, and write `step.control` if it is continuous.

        A discrete action that `action_mask` forbids is replaced by a uniformly random legal primitive.
        """
        if self._action_dim:
            step.control[:] = action[: self._action_dim]
            return int(np.argmax(np.r_[0, action[self._action_dim :]] * action_mask))
        choice = int(action)
        if not 0 <= choice < len(action_mask):
            raise InputError(f"{action!r} is not an action of {self.action_space}.")
        if action_mask[choice]:
            return choice
        return int(rng.choice(np.flatnonzero(action_mask[: self._primitive_count])))

    def encode_choice(self, step: Step) -> int | np.ndarray:
        """Return a member of `action_space` that selects `step.choice` with `step.control`."""
        if not self._action_dim:
            return int(step.choice)
        scores = np.where(np.arange(1, self.skill_count + 1) == step.choice, 1, -1)
        return np.r_[step.control, scores].astype(np.float32)


def compute_choice_mask(repertoire: Repertoire, state: int, features: np.ndarray) -> np.ndarray:
    """Return 1 for each primitive action and skill that can start in `state`, and else 0."""
    choices = range(repertoire.choices)
    return np.array([repertoire.is_available(choice, state, features) for choice in choices], np.int8)
