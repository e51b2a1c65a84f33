"""The agent of PPO, REINFORCE and A3C, which differ in their `UpdateConfig`."""

from dataclasses import field

import numpy as np

from headstart.buffers.transitions import DecisionAccumulator, TransitionBuffer
from headstart.jit import inline_method, kernel, part
from headstart.learners.neural import export_parameters
from headstart.learners.on_policy.advantages import (
    apply_importance_weights,
    compute_gae,
    compute_trailing_returns,
    compute_value_gradient,
    find_bootstrap_indices,
)
from headstart.learners.on_policy.diagnostics import PolicyDiagnostics, compute_mean_entropy
from headstart.networks.adam import AdamParameters
from headstart.networks.base import Activations, Network, Parameterized
from headstart.networks.normalization import RunningNormalizer
from headstart.networks.policy import (
    compute_log_likelihoods,
    compute_policy_gradient,
    compute_surrogate_weights,
    sample_action,
    select_greedy_action,
)
from headstart.priors.base import Repertoire, copy_start_mask
from headstart.priors.prior import Parameters
from headstart.step import Step, copy_into


@kernel
def shuffle_rows(rows: np.ndarray, uniform_samples: np.ndarray) -> None:
    """Apply a Fisher-Yates shuffle in place. This compiles much faster than `Generator.shuffle`."""
    for i in range(len(rows)):
        j = int(uniform_samples[i] * (i + 1))
        rows[i], rows[j] = rows[j], rows[i]


@part
class UpdateConfig:
    """The schedule and the objective of policy updates."""

    n_steps: int  # decisions between updates
    episode_count: int  # an update also follows this many episodes, unless it is 0
    n_epochs: int
    batch_size: int
    gae_lambda: float
    clip_range: float
    normalize_advantage: bool  # in each minibatch
    decays_learning_rate: bool = False
    decays_clip_range: bool = False
    clip_range_factor: float = 1.0


@part
class PolicyAgent:
    """An on-policy agent with a stochastic policy and a separate value network.

    The policy network outputs a Gaussian mean for each control axis, followed by a logit for each choice.
    """

    policy: Network
    log_std: AdamParameters  # [axis]: of the Gaussian, independent of the state
    value: Network
    normalizer: RunningNormalizer
    return_normalizer: RunningNormalizer
    decision: DecisionAccumulator
    rollout: TransitionBuffer
    episode_starts: np.ndarray  # [row]: whether the decision is the first of an episode
    explorer_mixtures: np.ndarray  # [row] -> (the explorer's probability, its density), or zeros
    unnormalized_probabilities: np.ndarray  # [choice]: scratch for `choose`
    update_config: UpdateConfig
    reward_scale: float
    ent_coef: float
    epsilon: float
    episode_count: int  # since the last update
    diagnostics: PolicyDiagnostics = field(default_factory=PolicyDiagnostics, kw_only=True)

    @inline_method
    def compute_policy_outputs(self, inputs: np.ndarray) -> np.ndarray:
        """Return the means and logits for one normalized observation."""
        return self.policy.forward_single(inputs)

    def compute_values(self, inputs: np.ndarray) -> np.ndarray:
        """Return V[batch, 1] for a batch of normalized observations."""
        return self.value.forward(inputs)[0]

    def evaluate_batch(self, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray, Activations]:
        """Return the policy outputs [batch, axis + choice], V[batch, 1], and the activations of both."""
        outputs, policy_activations = self.policy.forward(inputs)
        values, value_activations = self.value.forward(inputs)
        return outputs, values, (policy_activations, value_activations)

    def apply_gradients(
        self, activations: Activations, policy_gradient: np.ndarray, value_gradient: np.ndarray
    ) -> None:
        """Take one optimizer step, given the loss gradients at the two results of `evaluate_batch`."""
        self.apply_policy_gradient(activations[0], policy_gradient)
        self.value.backward(activations[1], value_gradient)
        self.value.apply_gradients()

    def apply_policy_gradient(self, activations: Activations, output_gradient: np.ndarray) -> None:
        """Take one optimizer step on the policy network and on `log_std`, whose gradient is already set."""
        self.policy.backward(activations, output_gradient)
        self.policy.apply_gradients()
        self.log_std.apply_gradients()

    def choose(self, step: Step, repertoire: Repertoire, rng: np.random.Generator) -> int:
        """Sample from the policy during training, and return its mode during evaluation."""
        decision = self.decision
        action_dim = len(step.control)
        outputs = self.compute_policy_outputs(self.normalizer.normalize_observation(step.features))
        action_mask = decision.action_mask
        if len(action_mask):
            decision.update_action_mask(repertoire, step.state, step.features)
        if step.learning:
            choice, step.probability = sample_action(
                outputs, action_mask, self.unnormalized_probabilities, rng.random()
            )
        else:
            choice = select_greedy_action(outputs[action_dim:], action_mask)
        if action_dim > 0 and choice == 0:
            for axis in range(action_dim):
                noise = rng.standard_normal() if step.learning else 0.0
                noise *= np.exp(self.log_std.values[axis])
                decision.control[axis] = outputs[axis] + noise  # stored unclipped, for its likelihood
            decision.write_control(step)
        return choice

    def learn(self, step: Step, repertoire: Repertoire, rng: np.random.Generator) -> None:
        """Store each completed decision, and train when the rollout has enough decisions or episodes."""
        decision = self.decision
        rollout = self.rollout
        if step.explored and step.elapsed == 1:  # `choose` was not called in this state
            decision.update_action_mask(repertoire, step.state, step.features)
            copy_start_mask(repertoire, decision.action_mask)  # the task's mask is now the next state's
            decision.read_control(step)
        if decision.add_step(step):
            start_features = decision.get_start_features(step)
            row = rollout.add_decision(
                start_features, step.choice, decision.reward, decision.discount, decision, step.next_features
            )
            self.episode_starts[row] = step.elapsed == step.time
            if step.explorer_rate > 0:
                self.explorer_mixtures[row, 0] = step.explorer_rate
                self.explorer_mixtures[row, 1] = step.explorer_density
        self.episode_count += step.ends_episode
        is_full = rollout.added_count == len(self.episode_starts)
        if is_full or 0 < self.episode_count == self.update_config.episode_count:
            if rollout.added_count > 0:
                self.apply_schedules(1 - step.progress)
                self.train_on_rollout(rollout.added_count, rng)
                self.explorer_mixtures.fill(0)
            rollout.added_count = 0
            self.episode_count = 0

    def apply_schedules(self, remaining_fraction: float) -> None:
        """Scale the hyperparameters that decay linearly by the `remaining_fraction` of the budget."""
        config = self.update_config
        if config.decays_learning_rate:
            self.policy.scale_learning_rate(remaining_fraction)
            self.log_std.scale_learning_rate(remaining_fraction)
            self.value.scale_learning_rate(remaining_fraction)
        if config.decays_clip_range:
            config.clip_range_factor = remaining_fraction

    def train_on_rollout(self, row_count: int, rng: np.random.Generator) -> None:
        """Update the normalizer and the networks on the first `row_count` decisions of the rollout."""
        self.normalizer.update_statistics(self.rollout.features[:row_count])
        inputs = self.normalizer.normalize_batch(self.rollout.features, np.arange(row_count))
        outputs, values, activations = self.evaluate_rollout(inputs)
        self.run_epochs(outputs, values, activations, self.estimate_advantages(values), rng)

    def evaluate_rollout(self, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray, Activations]:
        """Return `evaluate_batch` of `inputs`, but the activations of only the first `batch_size` rows.

        It evaluates one minibatch at a time, so that the activations stay in the processor's cache.
        """
        batch_size = self.update_config.batch_size
        batch_outputs, batch_values, activations = self.evaluate_batch(inputs[:batch_size])
        outputs = np.empty((len(inputs), batch_outputs.shape[1]), np.float32)
        values = np.empty((len(inputs), 1), np.float32)
        for start in range(0, len(inputs), batch_size):
            if start > 0:
                batch_outputs, batch_values, _ = self.evaluate_batch(inputs[start : start + batch_size])
            copy_into(outputs[start:].ravel(), batch_outputs.ravel())
            copy_into(values[start:].ravel(), batch_values.ravel())
        return outputs, values, activations

    def run_epochs(
        self,
        outputs: np.ndarray,
        values: np.ndarray,
        activations: Activations,
        advantages: np.ndarray,
        rng: np.random.Generator,
    ) -> None:
        """Run `n_epochs` passes of minibatch gradient steps on the policy loss and the value loss.

        `outputs`, `values` and `activations` are the result of `evaluate_batch` on the first
        `len(advantages)` rows of the rollout.
        """
        config = self.update_config
        row_count = len(advantages)
        rows = np.arange(row_count)
        log_likelihoods, probabilities = self.compute_log_likelihoods(outputs, rows)
        old_log_likelihoods = log_likelihoods
        old_values = values
        is_single_step = config.n_epochs == 1 and row_count <= config.batch_size  # so `outputs` are current
        is_measured = self.diagnostics.count_rows(row_count)
        for epoch in range(config.n_epochs):
            if not is_single_step:
                shuffle_rows(rows, rng.random(row_count))
            for start in range(0, row_count, config.batch_size):
                batch = rows[start : start + config.batch_size]
                if not is_single_step:
                    inputs = self.normalizer.normalize_batch(self.rollout.features, batch)
                    outputs, values, activations = self.evaluate_batch(inputs)
                    log_likelihoods, probabilities = self.compute_log_likelihoods(outputs, batch)
                if is_measured and start == 0 and epoch == config.n_epochs - 1:
                    self.diagnostics.entropy = compute_mean_entropy(probabilities, self.log_std.values)
                    self.diagnostics.measure_losses(
                        log_likelihoods,
                        old_log_likelihoods,
                        values,
                        old_values,
                        advantages,
                        batch,
                        config.clip_range_factor * config.clip_range,
                    )
                policy_gradient = self.compute_surrogate_gradient(
                    outputs, log_likelihoods, probabilities, batch, old_log_likelihoods, advantages
                )
                value_gradient = compute_value_gradient(
                    values, old_values, advantages, batch, 1 / config.batch_size
                )
                self.apply_gradients(activations, policy_gradient, value_gradient)

    def estimate_advantages(self, values: np.ndarray) -> np.ndarray:
        """Update the return normalizer, and return the GAE of the first `len(values)` decisions."""
        rewards = self.rollout.rewards
        discounts = self.rollout.discounts
        episode_starts = self.episode_starts[: len(values)]
        self.return_normalizer.update_statistics(compute_trailing_returns(rewards, discounts, episode_starts))
        reward_scale = self.reward_scale / self.return_normalizer.compute_rms()
        bootstrap_indices = find_bootstrap_indices(episode_starts)
        next_inputs = self.normalizer.normalize_batch(self.rollout.next_features, bootstrap_indices)
        bootstrap_values = self.compute_values(next_inputs)
        gae_lambda = self.update_config.gae_lambda
        return compute_gae(
            rewards, discounts, values, bootstrap_indices, bootstrap_values, reward_scale, gae_lambda
        )

    def compute_log_likelihoods(self, outputs: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return log pi [batch] of the decisions in `rows`, and the probabilities [batch, choice]."""
        rollout = self.rollout
        return compute_log_likelihoods(
            outputs, self.log_std.values, rollout.choices, rollout.controls, rollout.action_masks, rows
        )

    def compute_surrogate_gradient(
        self,
        outputs: np.ndarray,
        log_likelihoods: np.ndarray,
        probabilities: np.ndarray,
        rows: np.ndarray,
        old_log_likelihoods: np.ndarray,
        advantages: np.ndarray,
    ) -> np.ndarray:
        """Return the gradient of the policy loss L with respect to `outputs`, and set that of `log_std`.

            L = -sum(w min(r A, clip(r, 1 - clip_range, 1 + clip_range) A) + ent_coef H(pi)) / batch_size

        Here r = pi / pi_old, and w is the importance ratio that corrects for an explorer, or 1.
        `old_log_likelihoods` and `advantages` have an entry per rollout row, and the other arrays have one
        per entry of `rows`.
        """
        config = self.update_config
        weights = compute_surrogate_weights(
            log_likelihoods,
            old_log_likelihoods,
            advantages,
            rows,
            config.clip_range_factor * config.clip_range,
            config.normalize_advantage,
        )
        apply_importance_weights(weights, old_log_likelihoods, self.explorer_mixtures, rows)
        return compute_policy_gradient(
            outputs,
            probabilities,
            self.log_std.values,
            self.rollout.choices,
            self.rollout.controls,
            rows,
            weights,
            self.ent_coef,
            1 / config.batch_size,
            self.log_std.gradient,
        )

    def get_named_modules(self) -> dict[str, Parameterized]:
        """Return the modules whose parameters are exported, by the prefix that stored priors use."""
        return {
            "policy": self.policy,
            "log_spreads": self.log_std,
            "value": self.value,
            "scaling": self.normalizer,
            "return_scaling": self.return_normalizer,
        }

    def get_diagnostics(self) -> dict[str, float]:
        """Return the losses and the entropy of a recent update."""
        return self.diagnostics.get_values()

    def parameters(self) -> Parameters:
        return export_parameters(self.get_named_modules(), self.decision.skill_count)
