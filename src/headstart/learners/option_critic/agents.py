"""The tabular and the neural option-critic agent. Both update the repertoire's options in place.

Option o has the policy mu_o and the termination probability beta_o. Its value upon arrival is

    U(o, s') = (1 - beta_o(s')) Q(s', o) + beta_o(s') max Q(s', .).

A step (s, o, a, r, s') moves

- the critic toward r + gamma U(o, s');
- the policy along the gradient of log mu_o(a | s), times the advantage of a;
- the termination function against the gradient of beta_o(s'), times Q(s', o) - max Q(s', .) + xi,
  where xi is `termination_regularizer`.
"""

import math

import numpy as np

from headstart.buffers.transitions import TransitionBuffer
from headstart.jit import jitable, kernel, part
from headstart.learners.neural import export_parameters
from headstart.networks.base import Network, Parameterized
from headstart.priors.prior import Parameters
from headstart.priors.skills.option_networks import MlpOptionActionSet, sigmoid, softmax
from headstart.priors.skills.options import TabularOptionActionSet
from headstart.step import Step, copy_into


@kernel
def compute_max_value(values: np.ndarray) -> float:
    """Return the maximum of the vector `values`."""
    max_value = -math.inf
    for value in values:
        max_value = max(max_value, value)
    return max_value


@jitable
def compute_expected_value(policy: np.ndarray, action_values: np.ndarray) -> float:
    """Return the mean of `action_values` [action] under the probabilities `policy` [action]."""
    expected_value = 0.0
    for action in range(len(policy)):
        expected_value += policy[action] * action_values[action]
    return expected_value


@jitable
def select_option(values: np.ndarray, epsilon: float, rng: np.random.Generator) -> int:
    """Return an epsilon-greedy option for `values` [option], with ties broken by reservoir sampling."""
    threshold = -math.inf if rng.random() < epsilon else compute_max_value(values)
    selected_option = 0
    candidate_count = 0
    for option in range(len(values)):
        if values[option] >= threshold:
            candidate_count += 1
            if candidate_count == 1 or rng.random() * candidate_count < 1:
                selected_option = option
    return selected_option


@kernel
def write_logit_gradient(
    policy: np.ndarray, action: int, advantage: float, ent_coef: float, gradient: np.ndarray
) -> None:
    """Write the gradient of the objective J with respect to the policy's logits into `gradient`.

        J = advantage log mu(action) + ent_coef H(mu)

    `policy` is mu, the softmax of the logits. Both arrays have the shape [action].
    """
    entropy = 0.0
    for i in range(len(policy)):
        gradient[i] = math.log(policy[i] + 1e-300) if ent_coef > 0 else 0.0  # log mu, until overwritten below
        entropy -= policy[i] * gradient[i]
    for i in range(len(policy)):
        entropy_gradient = -ent_coef * policy[i] * (gradient[i] + entropy)
        gradient[i] = advantage * ((i == action) - policy[i]) + entropy_gradient


@part
class OptionCriticAgent:
    """The fields that both option-critic agents have."""

    gamma: float
    option_epsilon: float  # the probability of a uniformly random option
    termination_regularizer: float
    ent_coef: float
    epsilon: float  # always 0, since the agent explores through `option_epsilon` and not through an explorer


@part
class TabularOptionCriticAgent(OptionCriticAgent):
    """Algorithm 1 of Bacon et al. (2017). Q(s, o) is the mean of Q_U(s, o, .) under the option's policy."""

    features: np.ndarray  # [state, feature]: identifies the rows when the tables are loaded on another task
    policy_logits: np.ndarray  # [state, option, action]
    termination_logits: np.ndarray  # [state, option]
    action_values: np.ndarray  # Q_U[state, option, action]
    values: np.ndarray  # Q[state, option]
    logit_gradient: np.ndarray  # [action]: scratch
    critic_learning_rate: float
    policy_learning_rate: float
    termination_learning_rate: float
    uses_baseline: bool
    initial_value: float

    def choose(self, step: Step, repertoire: TabularOptionActionSet, rng: np.random.Generator) -> int:
        epsilon = self.option_epsilon * step.learning
        return repertoire.primitive_count + select_option(self.values[step.state], epsilon, rng)

    def learn(self, step: Step, repertoire: TabularOptionActionSet, rng: np.random.Generator) -> None:
        state = step.state
        next_state = step.next_state
        option = step.choice - repertoire.primitive_count
        q_u = self.action_values[state, option]
        unmasked_policy = repertoire.policies[state, option]
        policy = repertoire.restrict_policy(unmasked_policy, repertoire.previous_action_mask)
        beta = repertoire.termination_probabilities[next_state, option]

        # Option evaluation.
        max_next_value = compute_max_value(self.values[next_state])
        value_upon_arrival = 0.0
        if not step.terminated:
            value_upon_arrival = (1 - beta) * self.values[next_state, option] + beta * max_next_value
        td_error = step.reward + self.gamma * value_upon_arrival - q_u[step.action]
        q_u[step.action] += self.critic_learning_rate * td_error

        # The intra-option policy gradient.
        baseline = compute_expected_value(policy, q_u) if self.uses_baseline else self.initial_value
        write_logit_gradient(
            policy, step.action, q_u[step.action] - baseline, self.ent_coef, self.logit_gradient
        )
        for action in range(len(policy)):
            self.policy_logits[state, option, action] += (
                self.policy_learning_rate * self.logit_gradient[action]
            )
        softmax(self.policy_logits[state, option], unmasked_policy)
        policy = repertoire.restrict_policy(unmasked_policy, repertoire.previous_action_mask)
        self.values[state, option] = compute_expected_value(policy, q_u)

        # The termination gradient. The maximum is recomputed, because next_state may equal state.
        if not step.terminated:
            advantage = self.values[next_state, option] - compute_max_value(self.values[next_state])
            advantage += self.termination_regularizer
            logit_step = self.termination_learning_rate * beta * (1 - beta) * advantage
            self.termination_logits[next_state, option] -= logit_step
            new_beta = sigmoid(self.termination_logits[next_state, option])
            repertoire.termination_probabilities[next_state, option] = new_beta

    def parameters(self) -> Parameters:
        return {
            "features": self.features,
            "actor.logits": self.policy_logits,
            "actor.stop_logits": self.termination_logits,
            "critic.action_values": self.action_values,
        }


@kernel
def compute_rollout_gradients(
    values: np.ndarray,
    actor_outputs: np.ndarray,
    option_actions: np.ndarray,
    rewards: np.ndarray,
    terminated: bool,
    gamma: float,
    termination_regularizer: float,
    ent_coef: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the gradients of the loss L of an n-step rollout with respect to `values` and `actor_outputs`.

        L = mean_t((Q(s_t, o_t) - G_t)^2 / 2
                   - A_t log mu_{o_t}(a_t | s_t) - ent_coef H(mu_{o_t}(. | s_t))
                   + beta_{o_t}(s_{t+1}) (Q(s_{t+1}, o_t) - max Q(s_{t+1}, .) + termination_regularizer))

    The n-step return G_t bootstraps from U(o_{n-1}, s_n) and estimates Q_U, and A_t = G_t - Q(s_t, o_t).
    G, A and the factor of beta are treated as constants.

    Args:
        values: Q, [n + 1, option].
        actor_outputs: Each option's action logits and then its termination logit, [n + 1, option * head].
        option_actions: (o_t, a_t), [n, 2].
        rewards: r, [n].
        terminated: Whether s_n is terminal. If so, U is 0 and the last termination term is omitted.
    """
    step_count = len(values) - 1
    head_size = actor_outputs.shape[1] // values.shape[1]
    action_count = head_size - 1
    value_gradient = np.zeros_like(values)
    actor_gradient = np.zeros_like(actor_outputs)
    policy = np.empty(action_count)
    logit_gradient = np.empty(action_count)
    n_step_return = 0.0
    for t in range(step_count - 1, -1, -1):
        option = option_actions[t, 0]
        head_start = option * head_size
        if not (terminated and t == step_count - 1):
            max_next_value = compute_max_value(values[t + 1])
            beta = sigmoid(actor_outputs[t + 1, head_start + action_count])
            option_advantage = values[t + 1, option] - max_next_value + termination_regularizer
            actor_gradient[t + 1, head_start + action_count] = (
                beta * (1 - beta) * option_advantage / step_count
            )
            if t == step_count - 1:
                n_step_return = (1 - beta) * values[t + 1, option] + beta * max_next_value
        n_step_return = rewards[t] + gamma * n_step_return
        value_gradient[t, option] = (values[t, option] - n_step_return) / step_count
        softmax(actor_outputs[t][head_start:], policy)
        advantage = n_step_return - values[t, option]
        write_logit_gradient(policy, option_actions[t, 1], advantage, ent_coef, logit_gradient)
        for action in range(action_count):
            actor_gradient[t, head_start + action] = -logit_gradient[action] / step_count
    return value_gradient, actor_gradient


@kernel
def mask_action_logits(
    actor_outputs: np.ndarray, option_actions: np.ndarray, action_masks: np.ndarray
) -> None:
    """Set each step's logits of illegal actions to -inf, in the head of the option that was running."""
    action_count = action_masks.shape[1]
    for t in range(len(actor_outputs) - 1):
        for action in range(action_count):
            if not action_masks[t, action]:
                actor_outputs[t, option_actions[t, 0] * (action_count + 1) + action] = -math.inf


@part
class NeuralOptionCriticAgent(OptionCriticAgent):
    """Option-critic with an actor and a critic network, trained on n-step rollouts (Harb et al. 2018)."""

    actor: Network  # shares its weights with the repertoire
    critic: Network
    rollout: TransitionBuffer  # has one more row than `option_actions`, for the final state
    option_actions: np.ndarray  # [step] -> (option, action)
    reward_scale: float

    def choose(self, step: Step, repertoire: MlpOptionActionSet, rng: np.random.Generator) -> int:
        values = self.critic.forward_single(repertoire.normalizer.normalize_observation(step.features))
        return repertoire.primitive_count + select_option(values, self.option_epsilon * step.learning, rng)

    def learn(self, step: Step, repertoire: MlpOptionActionSet, rng: np.random.Generator) -> None:
        rollout = self.rollout
        reward = self.reward_scale * step.reward
        row = rollout.add(step.features, step.choice, reward, self.gamma, step.next_features)
        self.option_actions[row, 0] = step.choice - repertoire.primitive_count
        self.option_actions[row, 1] = step.action
        if rollout.action_masks.shape[1]:
            copy_into(rollout.action_masks[row], repertoire.previous_action_mask)
        if step.ends_episode or rollout.added_count == len(self.option_actions):
            copy_into(rollout.features[rollout.added_count], step.next_features)
            inputs = repertoire.normalizer.normalize_batch(
                rollout.features, np.arange(rollout.added_count + 1)
            )
            self.train_on_rollout(inputs, step.terminated)
            repertoire.invalidate_cache()
            rollout.added_count = 0

    def train_on_rollout(self, inputs: np.ndarray, terminated: bool) -> None:
        """Take one gradient step on each network. `inputs` are the normalized features of n + 1 states."""
        values, critic_activations = self.critic.forward(inputs)
        actor_outputs, actor_activations = self.actor.forward(inputs)
        if self.rollout.action_masks.shape[1]:
            mask_action_logits(actor_outputs, self.option_actions, self.rollout.action_masks)
        value_gradient, actor_gradient = compute_rollout_gradients(
            values,
            actor_outputs,
            self.option_actions,
            self.rollout.rewards,
            terminated,
            self.gamma,
            self.reward_scale * self.termination_regularizer,
            self.reward_scale * self.ent_coef,
        )
        self.critic.backward(critic_activations, value_gradient)
        self.critic.apply_gradients()
        self.actor.backward(actor_activations, actor_gradient)
        self.actor.apply_gradients()

    def get_named_modules(self) -> dict[str, Parameterized]:
        """Return the modules whose parameters are exported, by the prefix of their names."""
        return {"actor": self.actor, "critic": self.critic}

    def parameters(self) -> Parameters:
        return export_parameters(self.get_named_modules(), skill_count=0)
