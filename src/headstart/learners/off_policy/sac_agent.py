"""The compiled agent of soft actor-critic.

The actor outputs the means of a Gaussian, followed by its log standard deviations. A sample of it,
u = mean + std noise, gives the control tanh(u). The entropy coefficient is alpha.
"""

import math

import numpy as np

from headstart.jit import jitable, kernel, part
from headstart.learners.off_policy.continuous import ContinuousAgent, append_actor_controls, append_controls
from headstart.networks.adam import AdamParameters
from headstart.networks.base import Network, Parameterized, polyak_update
from headstart.networks.policy import select_greedy_action
from headstart.priors.base import Repertoire
from headstart.step import DEFER_TO_AGENT, Step

MIN_LOG_STD = -20.0
MAX_LOG_STD = 2.0
_LOG_NORMALIZER = 0.5 * math.log(2 * math.pi) + math.log(4)  # of the Gaussian, and of the slope of tanh


@jitable
def _clip_log_std(log_std: float) -> float:
    return min(max(log_std, MIN_LOG_STD), MAX_LOG_STD)


@kernel
def sample_preactivations(actor_outputs: np.ndarray, noise: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return u [batch, axis] and log pi(tanh(u)) [batch], for the flat standard normal `noise`.

    The log of the derivative of tanh is computed as log(4) - 2 |u| - 2 log(1 + exp(-2 |u|)), which is exact
    where tanh saturates.
    """
    action_dim = actor_outputs.shape[1] // 2
    preactivations = np.empty((len(actor_outputs), action_dim), np.float32)
    log_probabilities = np.zeros(len(actor_outputs))
    for i in range(len(actor_outputs)):
        for axis in range(action_dim):
            log_std = _clip_log_std(actor_outputs[i, action_dim + axis])
            z = noise[i * action_dim + axis]
            u = actor_outputs[i, axis] + math.exp(log_std) * z
            preactivations[i, axis] = u
            squash_term = 2 * (abs(u) + math.log1p(math.exp(-2 * abs(u))))
            log_probabilities[i] += squash_term - z * z / 2 - log_std - _LOG_NORMALIZER
    return preactivations, log_probabilities


@kernel
def compute_soft_values(
    first_q_values: np.ndarray, second_q_values: np.ndarray, log_probabilities: np.ndarray, alpha: float
) -> np.ndarray:
    """Return min(Q_1, Q_2) [batch, choice], minus alpha log pi for the primitive. Skills have no entropy."""
    values = np.empty_like(first_q_values)
    for i in range(len(values)):
        for choice in range(values.shape[1]):
            values[i, choice] = min(first_q_values[i, choice], second_q_values[i, choice])
        values[i, 0] -= alpha * log_probabilities[i]
    return values


@kernel
def compute_minimum_gradients(
    first_q_values: np.ndarray, second_q_values: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the gradients of -mean(min(Q_1, Q_2)) of the primitive with respect to both [batch, choice]."""
    first_gradient = np.zeros_like(first_q_values)
    second_gradient = np.zeros_like(second_q_values)
    for i in range(len(first_q_values)):
        if first_q_values[i, 0] <= second_q_values[i, 0]:
            first_gradient[i, 0] = -1 / len(first_q_values)
        else:
            second_gradient[i, 0] = -1 / len(first_q_values)
    return first_gradient, second_gradient


@kernel
def compute_actor_gradient(
    actor_outputs: np.ndarray,
    noise: np.ndarray,
    critic_inputs: np.ndarray,
    first_input_gradient: np.ndarray,
    second_input_gradient: np.ndarray,
    alpha: float,
) -> np.ndarray:
    """Return the gradient of the actor's loss L with respect to `actor_outputs`.

        L = mean(alpha log pi(tanh(u) | s) - min(Q_1, Q_2)(s, tanh(u)))

    Args:
        actor_outputs: The means followed by the log standard deviations, [batch, 2 axis].
        noise: The standard normal values that gave u, [batch * axis].
        critic_inputs: s followed by tanh(u), [batch, feature + axis].
        first_input_gradient: The gradient of the second term with respect to the first critic's inputs.
        second_input_gradient: The same for the second critic.
    """
    action_dim = actor_outputs.shape[1] // 2
    feature_count = critic_inputs.shape[1] - action_dim
    entropy_weight = alpha / len(actor_outputs)
    gradient = np.zeros_like(actor_outputs)
    for i in range(len(actor_outputs)):
        for axis in range(action_dim):
            column = feature_count + axis
            control = critic_inputs[i, column]
            control_gradient = first_input_gradient[i, column] + second_input_gradient[i, column]
            u_gradient = control_gradient * (1 - control**2) + 2 * entropy_weight * control
            gradient[i, axis] = u_gradient
            log_std = actor_outputs[i, action_dim + axis]
            if MIN_LOG_STD <= log_std <= MAX_LOG_STD:
                deviation = math.exp(log_std) * noise[i * action_dim + axis]
                gradient[i, action_dim + axis] = u_gradient * deviation - entropy_weight
    return gradient


@part
class SacAgent(ContinuousAgent):
    """An actor-critic agent with a squashed Gaussian policy and two critics."""

    actor: Network
    critic_0: Network
    critic_1: Network
    target_critic_0: Network
    target_critic_1: Network
    log_ent_coef: AdamParameters  # [1]: log(alpha)
    learns_ent_coef: bool
    target_entropy: float
    noise_rng: np.random.Generator  # for the actions that are sampled in updates
    gradient_step_count: int = 0
    entropy: float = 0.0  # -mean(log pi) of the latest minibatch

    @property
    def ent_coef(self) -> float:
        return math.exp(self.log_ent_coef.values[0])

    def choose(self, step: Step, repertoire: Repertoire, rng: np.random.Generator) -> int:
        """Sample a control, or take the mean during evaluation. A skill runs if its soft value is higher."""
        decision = self.decision
        action_dim = len(decision.control)
        inputs = self.normalizer.normalize_observation(step.features)
        noise = rng.standard_normal(action_dim) if step.learning else np.zeros(action_dim)
        actor_outputs = self.actor.forward_single(inputs).reshape((1, -1))
        preactivations, log_probabilities = sample_preactivations(actor_outputs, noise)
        for axis in range(action_dim):
            decision.control[axis] = math.tanh(preactivations[0, axis])
        decision.write_control(step)
        choice = self.sample_exploratory_choice(step, repertoire, rng)
        if choice != DEFER_TO_AGENT:
            return choice
        if len(decision.action_mask) == 0:
            return 0
        values = self.evaluate_critics(
            self.critic_0, self.critic_1, inputs.reshape((1, -1)), preactivations, log_probabilities
        )
        action_mask = decision.update_action_mask(repertoire, step.state, step.features)
        return select_greedy_action(values[0], action_mask)

    def evaluate_critics(
        self,
        first_critic: Network,
        second_critic: Network,
        inputs: np.ndarray,
        preactivations: np.ndarray,
        log_probabilities: np.ndarray,
    ) -> np.ndarray:
        """Return the soft values [batch, choice], with the primitive at the control tanh(u)."""
        return compute_soft_values(
            self.compute_q_values(first_critic, inputs, preactivations),
            self.compute_q_values(second_critic, inputs, preactivations),
            log_probabilities,
            self.ent_coef,
        )

    def train_on_batch(self, rows: np.ndarray) -> None:
        """Take one gradient step on the critics, then one on the actor and on the entropy coefficient."""
        inputs = self.normalizer.normalize_batch(self.replay_buffer.features, rows)
        self.train_critics(inputs, rows)
        mean_log_probability = self.train_actor(inputs)
        self.entropy = -mean_log_probability
        if self.learns_ent_coef:  # the loss is -log(alpha) (mean(log pi) + target_entropy)
            self.log_ent_coef.gradient[0] = -mean_log_probability - self.target_entropy
            self.log_ent_coef.apply_gradients()
        self.gradient_step_count += 1
        if self.gradient_step_count % self.target_update_interval == 0:
            polyak_update(self.target_critic_0, self.critic_0, self.tau)
            polyak_update(self.target_critic_1, self.critic_1, self.tau)

    def train_critics(self, inputs: np.ndarray, rows: np.ndarray) -> None:
        """Take one gradient step on each critic's temporal-difference loss, whose target is a soft value."""
        next_inputs = self.normalizer.normalize_batch(self.replay_buffer.next_features, rows)
        noise = self.noise_rng.standard_normal(len(rows) * len(self.decision.control))
        preactivations, log_probabilities = sample_preactivations(self.actor.forward(next_inputs)[0], noise)
        next_values = self.evaluate_critics(
            self.target_critic_0, self.target_critic_1, next_inputs, preactivations, log_probabilities
        )
        critic_inputs = append_controls(inputs, self.replay_buffer.controls, rows)
        self.train_critic(self.critic_0, critic_inputs, next_values, rows)
        self.train_critic(self.critic_1, critic_inputs, next_values, rows)

    def train_actor(self, inputs: np.ndarray) -> float:
        """Take one gradient step on the actor's loss, and return the mean log pi of its samples."""
        actor_outputs, actor_activations = self.actor.forward(inputs)
        noise = self.noise_rng.standard_normal(len(inputs) * len(self.decision.control))
        preactivations, log_probabilities = sample_preactivations(actor_outputs, noise)
        critic_inputs = append_actor_controls(inputs, preactivations, 1.0)
        first_q_values, first_activations = self.critic_0.forward(critic_inputs)
        second_q_values, second_activations = self.critic_1.forward(critic_inputs)
        first_gradient, second_gradient = compute_minimum_gradients(first_q_values, second_q_values)
        actor_gradient = compute_actor_gradient(
            actor_outputs,
            noise,
            critic_inputs,
            self.critic_0.compute_input_gradient(first_activations, first_gradient),
            self.critic_1.compute_input_gradient(second_activations, second_gradient),
            self.ent_coef,
        )
        self.actor.backward(actor_activations, actor_gradient)
        self.actor.apply_gradients()
        return float(log_probabilities.mean())

    def scale_learning_rates(self, factor: float) -> None:
        self.actor.scale_learning_rate(factor)
        self.critic_0.scale_learning_rate(factor)
        self.critic_1.scale_learning_rate(factor)
        self.log_ent_coef.scale_learning_rate(factor)

    def update_target_networks(self, tau: float) -> None:
        """Do nothing, because `train_on_batch` counts `target_update_interval` in gradient steps."""

    def get_diagnostics(self) -> dict[str, float]:
        diagnostics = super().get_diagnostics()
        return diagnostics and diagnostics | {"entropy": self.entropy, "ent_coef": self.ent_coef}

    def get_named_modules(self) -> dict[str, Parameterized]:
        return {
            "actor": self.actor,
            "critic_0": self.critic_0,
            "critic_1": self.critic_1,
            "log_ent_coef": self.log_ent_coef,
            "scaling": self.normalizer,
        }
