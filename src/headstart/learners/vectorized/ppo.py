"""The updates of PPO's torch agent."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from headstart.learners.on_policy.advantages import (
    compute_gae,
    compute_trailing_returns,
    find_bootstrap_indices,
)
from headstart.learners.vectorized.actor_critic import ActorCriticAgent
from headstart.learners.vectorized.base import StepBatch
from headstart.learners.vectorized.device import Tensors, upload_arrays
from headstart.learners.vectorized.rollout import Rollout
from headstart.networks.flat_module import minimize_loss, to_array
from headstart.networks.policy import MAX_LOG_RATIO
from headstart.priors.prior import Prior


class VectorPpoAgent(ActorCriticAgent):
    """Trains on rollouts of a fixed number of decisions, to which every copy contributes.

    A recurrent policy trains on sequences. The rollout is ordered by copy and then by time, and is cut into
    sequences of equal length. A row that does not continue the previous one restarts from its stored state.
    """

    def prepare_training(self, prior: Prior) -> None:
        learner = self.learner
        size = learner.n_steps * self.env_count
        state_size = self.recurrent_states.shape[1]
        self.rollout = Rollout(
            size, self.spaces, self.repertoire.choices, self.env_count, state_size, self.device
        )
        self.batch_size = min(learner.batch_size, size)
        self.sequence_length = learner.sequence_length if learner.recurrent else 1
        self.trailing_returns = np.zeros(self.env_count)  # discounted, after the previous rollout
        self.has_explorer = prior.explorer is not None
        self.ratio_bounds = torch.zeros(2, device=self.device).unbind()
        self.add_optimizer("policy")
        if "value" in self.networks:
            self.add_optimizer("value", learner.critic_learning_rate_scale)
        if self.action_dim:
            self.add_optimizer("log_spreads")

    def start_decisions(
        self, batch: StepBatch, copies: np.ndarray, tensors: Tensors, controls: np.ndarray | None
    ) -> None:
        rows = [tensors[name] for name in ("features", "states") if name in tensors]
        if self.uses_graphs:
            rows = [tensor[: len(copies)] for tensor in rows]
        self.rollout.start_decisions(batch, copies, rows)
        if controls is not None:
            self.rollout.decisions["controls"][copies] = controls

    def learn(self, batch: StepBatch, rng: np.random.Generator) -> None:
        learner = self.learner
        self.rollout.add_step(batch, learner.gamma, self.recurrent_states)
        while self.rollout.is_full:
            self.apply_schedules(batch.progress, learner.learning_rate_schedule == "linear")
            clip_range = learner.clip_range * (1 - batch.progress * (learner.clip_range_schedule == "linear"))
            self.ratio_bounds[0].fill_(1 - clip_range)
            self.ratio_bounds[1].fill_(1 + clip_range)
            self.train_on_rollout(self.rollout.pop_records(), rng)

    def train_on_rollout(self, records: np.ndarray, rng: np.random.Generator) -> None:
        """Update the normalizer, and run `n_epochs` passes of minibatch gradient steps over `records`."""
        self.update_normalizer(records["slot"])
        columns = self.build_columns(records)
        sequences = np.arange(len(records)).reshape(-1, self.sequence_length)
        orders = np.array([rng.permutation(sequences).ravel() for _ in range(self.learner.n_epochs)])
        for order in upload_arrays({"orders": orders}, self.device)["orders"]:
            shuffled_columns = {name: column.index_select(0, order) for name, column in columns.items()}
            for batch in self.split_batches(shuffled_columns):
                self.diagnostics = self.run_update(batch)

    def update_normalizer(self, slots: np.ndarray) -> None:
        if self.normalizer.statistics.is_running:
            if self.normalizer.has_pixels:  # their normalizer reads only the last row
                slots = slots[-1:]
            index = upload_arrays({"slots": slots}, self.device)["slots"]
            self.normalizer.statistics.update_statistics(to_array(self.rollout.store.get_rows(index)[0]))
            self.normalizer.upload_statistics()

    def split_batches(self, columns: Tensors) -> Iterator[Tensors]:
        """Yield consecutive minibatches of `columns`, with the stored rows in place of the column `slot`."""
        for chunks in zip(*(column.split(self.batch_size) for column in columns.values()), strict=True):
            batch = dict(zip(columns, chunks, strict=True))
            batch.update(
                zip(("features", "states"), self.rollout.store.get_rows(batch.pop("slot")), strict=False)
            )
            yield batch

    @torch.no_grad()
    def build_columns(self, records: np.ndarray) -> Tensors:
        """Return what the loss needs for each of `records`, on the device."""
        starts_copy = np.diff(records["copy"], prepend=-1) != 0
        trajectory_starts = starts_copy | records["starts_episode"]
        bootstrap_indices = find_bootstrap_indices(trajectory_starts)
        arrays = {name: records[name] for name in ("slot", "choices", "controls", "action_mask")}
        if self.learner.recurrent:
            arrays["restarts"] = starts_copy | (np.diff(records["index"], prepend=0) != 1)
            arrays["restarts"] |= records["starts_episode"] & self.learner.reset_recurrent_state
        columns = upload_arrays(arrays | {"next_slot": records["next_slot"][bootstrap_indices]}, self.device)
        bootstrap_batches = self.split_batches({"slot": columns.pop("next_slot")})
        value_chunks: list[Any] = [self.evaluate_batch(batch).values for batch in bootstrap_batches]
        log_likelihood_chunks = []
        for batch in self.split_batches(columns):
            outputs = self.evaluate_batch(batch, self.sequence_length)
            value_chunks.append(outputs.values)
            log_likelihood_chunks.append(self.compute_log_likelihoods(outputs, batch)[0])
        columns["old_log_likelihoods"] = torch.cat(log_likelihood_chunks)
        bootstrap_values, values = np.split(
            to_array(torch.cat(value_chunks)[:, None]), [len(bootstrap_indices)]
        )

        rewards = records["rewards"].copy()
        discounts = records["discounts"].copy()
        self.update_return_normalizer(records, starts_copy, trajectory_starts)
        reward_scale = (self.learner.reward_scale or 1.0) / self.return_normalizer.compute_rms()
        advantages = compute_gae(
            rewards,
            discounts,
            values,
            bootstrap_indices,
            bootstrap_values,
            reward_scale,
            self.learner.gae_lambda,
        )
        arrays = {"advantages": advantages, "returns": advantages + values[:, 0]}
        if self.has_explorer:
            pi = np.exp(to_array(columns["old_log_likelihoods"]).astype(float))
            rate = records["explorer_rate"]
            mixture = rate * records["explorer_density"] + (1 - rate) * pi
            arrays["importance_weights"] = np.where(rate > 0, pi / (mixture + 1e-300), 1)
        float_arrays = {name: array.astype(np.float32) for name, array in arrays.items()}
        return columns | upload_arrays(float_arrays, self.device)

    def update_return_normalizer(
        self, records: np.ndarray, starts_copy: np.ndarray, trajectory_starts: np.ndarray
    ) -> None:
        """Update the scale of returns. They continue across rollouts, since each copy's part may be short."""
        continues_episode = starts_copy & ~records["starts_episode"]
        rewards = records["rewards"].copy()
        rewards[continues_episode] += self.trailing_returns[records["copy"][continues_episode]]
        returns = compute_trailing_returns(rewards, records["discounts"].copy(), trajectory_starts)
        self.return_normalizer.update_statistics(returns)
        ends_copy = np.roll(starts_copy, -1)
        self.trailing_returns[records["copy"][ends_copy]] = (records["discounts"] * returns[:, 0])[ends_copy]

    def update_networks(self, batch: Tensors) -> Tensors:
        """Take one gradient step on the loss L, in which r = pi / pi_old and w corrects for an explorer.

        L = mean(-w min(r A, clip(r, 1 - clip_range, 1 + clip_range) A) - ent_coef H(pi) + c (V - G)^2)

        c is `vf_coef` if the policy's network outputs the value, and otherwise 1/2.
        """
        learner = self.learner
        outputs = self.evaluate_batch(batch, self.sequence_length)
        log_likelihoods, entropy = self.compute_log_likelihoods(outputs, batch)
        advantages = batch["advantages"]
        if len(advantages) > 1:
            std, mean = torch.std_mean(advantages)
            advantages = (advantages - mean) / (std + 1e-8)
        if self.has_explorer:
            advantages = advantages * batch["importance_weights"]
        log_ratios = (log_likelihoods - batch["old_log_likelihoods"]).clamp(max=MAX_LOG_RATIO)
        ratios = log_ratios.exp()
        clipped_ratios = ratios.detach().clamp(*self.ratio_bounds)
        surrogates = ratios * advantages
        clipped_surrogates = clipped_ratios * advantages
        policy_loss = -torch.where(surrogates <= clipped_surrogates, surrogates, clipped_surrogates).mean()
        assert outputs.values is not None
        value_loss = functional.mse_loss(outputs.values, batch["returns"])
        loss = policy_loss.add(value_loss, alpha=learner.vf_coef if learner.share_features_extractor else 0.5)
        if learner.ent_coef:
            loss = loss.sub(entropy, alpha=learner.ent_coef)
        with torch.no_grad():  # as in the compiled agent, the reported loss has unnormalized advantages
            objectives = torch.minimum(ratios * batch["advantages"], clipped_ratios * batch["advantages"])
            diagnostics = {
                "policy_loss": -objectives.mean(),
                "value_loss": value_loss.detach(),
                "entropy": entropy.detach(),
                "approx_kl": (ratios - log_ratios).mean() - 1,
                "clip_fraction": (ratios != clipped_ratios).mean(dtype=torch.float32),
            }
        loss = self.add_loss_term(loss, batch, outputs, diagnostics)
        if len(advantages) < self.batch_size:  # every row of a rollout has the same weight
            loss = loss * (len(advantages) / self.batch_size)
        minimize_loss(loss, [*self.optimizers.values()])
        return diagnostics

    def state_dict(self) -> dict[str, Any]:
        state = super().state_dict()
        if self.optimizers:
            state["rollout"] = self.rollout.state_dict()
            state["trailing_returns"] = self.trailing_returns.copy()
            state["return_moments"] = self.return_normalizer.moments.copy()
        return state

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        if self.optimizers:
            self.rollout.load_state_dict(state["rollout"])
            self.trailing_returns[:] = state["trailing_returns"]
            self.return_normalizer.moments[:] = state["return_moments"]
