"""Intra-option learning (Sutton, Precup and Singh 1999) through a replay buffer.

Each primitive step is stored once more for every option that could have taken its action. Such a row has
an importance weight and the option's continuation probability 1 - beta_o(s'), which `compute_td_gradient`
reads. This requires Markov options, so it is disabled for those with a `termination_increment`.
"""

import numpy as np

from headstart.buffers.transitions import DecisionAccumulator, TransitionBuffer
from headstart.jit import part
from headstart.priors.base import Repertoire
from headstart.priors.skills.options import TabularOptionActionSet
from headstart.step import Step


@part
class NullOptionWriter:
    """Stores no intra-option rows. Its arrays are additional columns of the replay buffer."""

    is_enabled: bool
    loss_weights: np.ndarray  # [row]: 1, except in intra-option rows
    continuation_probabilities: np.ndarray  # [row]: 0, except in intra-option rows

    def store_rows(
        self,
        replay_buffer: TransitionBuffer,
        primitive_row: int,
        decision: DecisionAccumulator,
        step: Step,
        options: Repertoire,
        rng: np.random.Generator,
    ) -> None:
        pass


@part
class IntraOptionWriter(NullOptionWriter):
    """Stores a row for each option that is consistent with a primitive step."""

    def store_rows(
        self,
        replay_buffer: TransitionBuffer,
        primitive_row: int,
        decision: DecisionAccumulator,
        step: Step,
        options: TabularOptionActionSet,  # type: ignore[override]
        rng: np.random.Generator,
    ) -> None:
        """Store the options' rows for `step`, whose primitive transition is at `primitive_row`.

        To save memory, a row with an importance weight w < 1 is stored with probability w and weight 1.
        """
        reward = float(replay_buffer.rewards[primitive_row])
        discount = float(replay_buffer.discounts[primitive_row])
        self.loss_weights[primitive_row] = 1  # the primitive may have overwritten an option's row
        self.continuation_probabilities[primitive_row] = 0
        decision.control.fill(0)
        for option in range(decision.skill_count):
            weight = options.compute_importance_weight(option, step)
            if weight >= 1 or (weight > 0 and rng.random() < weight):
                choice = options.primitive_count + option
                row = replay_buffer.add_decision(
                    step.features, choice, reward, discount, decision, step.next_features
                )
                self.loss_weights[row] = max(weight, 1.0)
                self.continuation_probabilities[row] = 1 - options.get_termination_probability(option, step)


def build_option_writer(repertoire: Repertoire, intra_option: bool, capacity: int) -> NullOptionWriter:
    """Return the writer for a replay buffer of `capacity` rows, enabled only for Markov options."""
    is_enabled = (
        intra_option
        and isinstance(repertoire, TabularOptionActionSet)
        and not repertoire.termination_increment
    )
    writer_class = IntraOptionWriter if is_enabled else NullOptionWriter
    return writer_class(is_enabled, np.ones(capacity, np.float32), np.zeros(capacity, np.float32))
