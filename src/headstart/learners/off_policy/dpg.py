"""The deterministic policy gradient (Silver et al. 2014), with a replay buffer and target networks."""

import math
from typing import Annotated

import numpy as np
from pydantic import Field

from headstart.base.settings import NonNegativeFloat, PositiveFloat, PositiveInt
from headstart.jit import kernel, part
from headstart.learners.neural import load_parameters
from headstart.learners.off_policy.continuous import (
    ContinuousAgent,
    ContinuousLearner,
    append_actor_controls,
    append_controls,
)
from headstart.networks.base import Network, Parameterized, polyak_update
from headstart.networks.policy import select_greedy_action
from headstart.priors.base import Repertoire
from headstart.priors.prior import Prior
from headstart.spaces import Spaces
from headstart.step import DEFER_TO_AGENT, Step

_OUTPUT_GAIN = 0.01


@kernel
def compute_actor_gradient(
    preactivations: np.ndarray,
    critic_inputs: np.ndarray,
    critic_input_gradient: np.ndarray,
    preactivation_l2_coef: float,
) -> np.ndarray:
    """Return the gradient of the actor's loss L with respect to `preactivations`.

        L = mean(-Q(s, tanh(u)) + preactivation_l2_coef |u|^2)

    Args:
        preactivations: u, the actor's outputs, [batch, axis].
        critic_inputs: s followed by tanh(u), [batch, feature + axis].
        critic_input_gradient: The gradient of -mean(Q) with respect to `critic_inputs`, of the same shape.
    """
    batch_size, action_dim = preactivations.shape
    feature_count = critic_inputs.shape[1] - action_dim
    gradient = np.empty_like(preactivations)
    for i in range(batch_size):
        for axis in range(action_dim):
            control = critic_inputs[i, feature_count + axis]
            q_gradient = critic_input_gradient[i, feature_count + axis] * (1 - control**2)
            penalty_gradient = 2 * preactivation_l2_coef * preactivations[i, axis] / batch_size
            gradient[i, axis] = q_gradient + penalty_gradient
    return gradient


@part
class DpgAgent(ContinuousAgent):
    """An actor-critic agent that explores by adding Gaussian noise to a deterministic policy."""

    actor: Network
    critic: Network
    target_actor: Network
    target_critic: Network
    noise_state: np.ndarray  # [axis]: the latest noise, in standard deviations
    action_noise_std: float
    action_noise_correlation: float
    preactivation_l2_coef: float
    actor_loss: float = 0.0  # -mean(Q) of the latest minibatch

    def choose(self, step: Step, repertoire: Repertoire, rng: np.random.Generator) -> int:
        decision = self.decision
        inputs = self.normalizer.normalize_observation(step.features)
        preactivations = self.actor.forward_single(inputs)
        for axis in range(len(preactivations)):
            noise = self.sample_noise(axis, step, rng) if step.learning else 0.0
            decision.control[axis] = math.tanh(preactivations[axis]) + noise
        decision.write_control(step)
        choice = self.sample_exploratory_choice(step, repertoire, rng)
        if choice != DEFER_TO_AGENT:
            return choice
        if len(decision.action_mask) == 0:
            return 0
        q_values = self.compute_q_values(
            self.critic, inputs.reshape((1, -1)), preactivations.reshape((1, -1))
        )
        action_mask = decision.update_action_mask(repertoire, step.state, step.features)
        return select_greedy_action(q_values[0], action_mask)

    def sample_noise(self, axis: int, step: Step, rng: np.random.Generator) -> float:
        """Return the next value of a first-order autoregressive process that restarts in each episode."""
        rho = self.action_noise_correlation if step.time > 0 else 0.0
        innovation = math.sqrt(1 - rho * rho) * rng.standard_normal()
        self.noise_state[axis] = rho * self.noise_state[axis] + innovation
        return self.action_noise_std * self.noise_state[axis]

    def train_on_batch(self, rows: np.ndarray) -> None:
        """Take one gradient step on the critic's temporal-difference loss, then one on the actor's loss."""
        replay_buffer = self.replay_buffer
        next_inputs = self.normalizer.normalize_batch(replay_buffer.next_features, rows)
        next_preactivations = self.target_actor.forward(next_inputs)[0]
        next_q_values = self.compute_q_values(self.target_critic, next_inputs, next_preactivations)
        inputs = self.normalizer.normalize_batch(replay_buffer.features, rows)
        self.train_critic(
            self.critic, append_controls(inputs, replay_buffer.controls, rows), next_q_values, rows
        )

        preactivations, actor_activations = self.actor.forward(inputs)
        critic_inputs = append_actor_controls(inputs, preactivations, 1.0)
        q_values, activations = self.critic.forward(critic_inputs)
        q_gradient = np.zeros_like(q_values)
        self.actor_loss = 0.0
        for i in range(len(rows)):  # the gradient of -mean(Q) of the primitive
            q_gradient[i, 0] = -1 / len(rows)
            self.actor_loss -= q_values[i, 0] / len(rows)
        critic_input_gradient = self.critic.compute_input_gradient(activations, q_gradient)
        actor_gradient = compute_actor_gradient(
            preactivations, critic_inputs, critic_input_gradient, self.preactivation_l2_coef
        )
        self.actor.backward(actor_activations, actor_gradient)
        self.actor.apply_gradients()

    def scale_learning_rates(self, factor: float) -> None:
        self.actor.scale_learning_rate(factor)
        self.critic.scale_learning_rate(factor)

    def update_target_networks(self, tau: float) -> None:
        polyak_update(self.target_actor, self.actor, tau)
        polyak_update(self.target_critic, self.critic, tau)

    def get_diagnostics(self) -> dict[str, float]:
        diagnostics = super().get_diagnostics()
        return diagnostics and diagnostics | {"actor_loss": float(self.actor_loss)}

    def get_named_modules(self) -> dict[str, Parameterized]:
        return {"actor": self.actor, "critic": self.critic, "scaling": self.normalizer}


class DPG(ContinuousLearner):
    """Deterministic policy gradient (Silver et al. 2014) for continuous actions, with action noise."""

    name: str = "dpg"
    learning_rate: PositiveFloat = 3e-4
    target_update_interval: PositiveInt = 4
    tau: Annotated[float, Field(gt=0, le=1)] = 0.02
    critic_learning_rate_scale: PositiveFloat = 3.0
    """The critic's learning rate, as a multiple of learning_rate."""
    action_noise_std: NonNegativeFloat = 0.2
    """The standard deviation of the action noise, with the action's bounds scaled to -1 and 1."""
    action_noise_correlation: Annotated[float, Field(ge=0, lt=1)] = 0.0
    """The correlation of the action noise between consecutive decisions."""
    preactivation_l2_coef: NonNegativeFloat = 0.001
    """The coefficient of an L2 penalty on the actor's outputs, which prevents tanh from saturating."""

    def find_inactive_settings(self, spaces: Spaces) -> dict[str, str]:
        inactive = super().find_inactive_settings(spaces)
        if self.action_noise_std == 0:
            inactive["action_noise_correlation"] = "with action_noise_std=0"
        return inactive

    def build(
        self, spaces: Spaces, repertoire: Repertoire, prior: Prior, rng: np.random.Generator
    ) -> DpgAgent:
        action_dim = len(spaces.actions.low)
        skill_count = self.count_skill_outputs(repertoire)

        def build_critic() -> Network:
            return self.build_network(
                spaces,
                1 + skill_count,
                rng,
                output_gain=_OUTPUT_GAIN,
                learning_rate_scale=self.critic_learning_rate_scale,
                control_count=action_dim,
            )

        actor = self.build_network(spaces, action_dim, rng, output_gain=_OUTPUT_GAIN)
        target_actor = self.build_network(spaces, action_dim, rng, output_gain=_OUTPUT_GAIN)
        critic = build_critic()
        target_critic = build_critic()
        uses_explorer = prior.explorer is not None
        agent = DpgAgent(
            **self.build_agent_fields(spaces, repertoire, prior.parameters, uses_explorer),
            actor=actor,
            critic=critic,
            target_actor=target_actor,
            target_critic=target_critic,
            noise_state=np.zeros(action_dim),
            action_noise_std=self.action_noise_std,
            action_noise_correlation=self.action_noise_correlation,
            preactivation_l2_coef=self.preactivation_l2_coef,
            choice_count=repertoire.choices,
        )
        load_parameters(prior.parameters, agent.get_named_modules(), skill_count, repertoire.primitive_count)
        target_actor.set_flat_parameters(actor.get_flat_parameters())
        target_critic.set_flat_parameters(critic.get_flat_parameters())
        return agent
