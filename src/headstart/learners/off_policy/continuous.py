"""The critic and the choice between the continuous primitive and skills, which DPG and SAC share.

The control of the primitive is tanh(u), where the preactivations u come from the actor. A critic's input is
the normalized features followed by a control. It has one output for the primitive and one for each skill.
The skills' outputs are evaluated at the control 0.
"""

import math
from typing import ClassVar

import numpy as np

from headstart.base.settings import Probability
from headstart.jit import kernel, part
from headstart.learners.off_policy.replay import ReplayAgent, ReplayLearner
from headstart.networks.base import Network
from headstart.priors.base import Repertoire
from headstart.step import DEFER_TO_AGENT, Step


@kernel
def append_controls(inputs: np.ndarray, controls: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return the critic's inputs [batch, feature + axis]: `inputs[i]` followed by `controls[rows[i]]`."""
    feature_count = inputs.shape[1]
    critic_inputs = np.empty((len(rows), feature_count + controls.shape[1]), np.float32)
    for i in range(len(rows)):
        for column in range(critic_inputs.shape[1]):
            critic_inputs[i, column] = (
                inputs[i, column] if column < feature_count else controls[rows[i], column - feature_count]
            )
    return critic_inputs


@kernel
def append_actor_controls(inputs: np.ndarray, preactivations: np.ndarray, scale: float) -> np.ndarray:
    """Return the critic's inputs [batch, feature + axis] for the controls `scale` tanh(`preactivations`)."""
    critic_inputs = append_controls(inputs, preactivations, np.arange(len(inputs)))
    for i in range(len(critic_inputs)):
        for column in range(inputs.shape[1], critic_inputs.shape[1]):
            critic_inputs[i, column] = scale * math.tanh(critic_inputs[i, column])
    return critic_inputs


@part
class ContinuousAgent(ReplayAgent):
    """An off-policy agent with an actor for the continuous primitive."""

    choice_count: int  # including the skills for which the critic has no output

    def compute_q_values(self, critic: Network, inputs: np.ndarray, preactivations: np.ndarray) -> np.ndarray:
        """Return Q[batch, choice], with the primitive evaluated at the control tanh(`preactivations`)."""
        primitive_values = critic.forward(append_actor_controls(inputs, preactivations, 1.0))[0]
        if primitive_values.shape[1] == 1:
            return primitive_values
        q_values = critic.forward(append_actor_controls(inputs, preactivations, 0.0))[0]
        for i in range(len(primitive_values)):
            q_values[i, 0] = primitive_values[i, 0]
        return q_values

    def train_critic(
        self, critic: Network, critic_inputs: np.ndarray, next_q_values: np.ndarray, rows: np.ndarray
    ) -> None:
        """Take one gradient step on the temporal-difference loss of the transitions in `rows`."""
        q_values, activations = critic.forward(critic_inputs)
        critic.backward(activations, self.compute_q_gradient(q_values, next_q_values, rows))
        critic.apply_gradients()

    def sample_exploratory_choice(self, step: Step, repertoire: Repertoire, rng: np.random.Generator) -> int:
        """Return a uniform choice with probability epsilon if there is no explorer, else `DEFER_TO_AGENT`."""
        explores_choices = step.learning and not self.uses_explorer and self.choice_count > 1
        if explores_choices and rng.random() < self.compute_scheduled_epsilon(step):
            while True:  # rejection sampling, which terminates because the primitive is always available
                choice = int(rng.random() * self.choice_count)
                if repertoire.is_available(choice, step.state, step.features):
                    return choice
        return DEFER_TO_AGENT


class ContinuousLearner(ReplayLearner):
    """An off-policy actor-critic learner for continuous actions."""

    initial_epsilon: Probability = 0.3
    """The initial probability of a choice by the prior's explorer or, without one, of a uniform choice."""

    required_action_type: ClassVar = "continuous"
    acting_network_name: ClassVar = "actor"
    prior_settings: ClassVar = (
        "intra_option",
        "greedy_skills",
        "initial_epsilon",
        "warm_start_epsilon",
        "epsilon",
        "epsilon_steps",
        "exploration_fraction",
    )
