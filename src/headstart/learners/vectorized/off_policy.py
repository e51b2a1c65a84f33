"""The transitions, the training schedule and the temporal-difference loss of DQN's and SAC's torch agents."""

from typing import Any, ClassVar, cast

import numpy as np
import torch
from torch.nn import functional

from headstart.learners.off_policy.intra_option import build_option_writer
from headstart.learners.vectorized.agent import TorchAgent
from headstart.learners.vectorized.base import StepBatch
from headstart.learners.vectorized.device import Tensors
from headstart.learners.vectorized.records import accumulate_rewards
from headstart.learners.vectorized.replay_buffer import VectorReplayBuffer
from headstart.priors.prior import Parameters, Prior
from headstart.priors.skills.options import TabularOptionActionSet


class VectorReplayAgent(TorchAgent[Any]):
    """An off-policy agent. Its schedules count the primitive steps of all copies together."""

    target_names: ClassVar[tuple[str, ...]]
    """The networks that have a target network."""
    always_uses_explorer: ClassVar[bool]
    """Whether `epsilon` applies without a prior's explorer, to the loop's uniform one."""

    is_intra_option = False

    @property
    def reads_all_options(self) -> bool:
        return self.is_intra_option

    @property
    def choice_count(self) -> int:
        """The number of choices that have an action value."""
        return self.repertoire.primitive_count + self.skill_count

    def load_parameters(self, parameters: Parameters, primitive_value_count: int = 0) -> None:
        super().load_parameters(parameters, self.repertoire.primitive_count)

    def prepare_training(self, prior: Prior) -> None:
        learner = self.learner
        self.replay_buffer = VectorReplayBuffer(
            learner.buffer_size, self.spaces, self.choice_count, self.env_count, self.device
        )
        self.targets = {name: self.networks[name].copy() for name in self.target_names}
        for name in self.networks:
            self.add_optimizer(name)
        self.is_intra_option = build_option_writer(self.repertoire, learner.intra_option, 0).is_enabled
        self.uses_explorer = self.always_uses_explorer or prior.explorer is not None
        self.initial_epsilon = learner.get_initial_epsilon(prior.parameters)
        self.epsilon = self.initial_epsilon if self.uses_explorer else 0.0
        self.step_count = 0
        self.gradient_step_count = 0

    def compute_scheduled_epsilon(self, progress: float) -> float:
        """Return the value of the linear epsilon schedule, given the spent fraction of the budget."""
        learner = self.learner
        if learner.exploration_fraction:
            fraction = progress / learner.exploration_fraction
        else:
            fraction = self.step_count / learner.epsilon_steps
        return self.initial_epsilon + min(fraction, 1.0) * (learner.epsilon - self.initial_epsilon)

    def learn(self, batch: StepBatch, rng: np.random.Generator) -> None:
        learner = self.learner
        self.store_transitions(batch, rng)
        if self.normalizer.statistics.is_running:
            self.normalizer.statistics.update_statistics(batch.features[batch.is_active])
            self.normalizer.upload_statistics()
        gradient_steps = learner.train_freq if learner.gradient_steps == -1 else learner.gradient_steps
        for _ in range(np.count_nonzero(batch.is_active)):
            self.step_count += 1
            self.on_primitive_step()
            if self.step_count % learner.train_freq == 0 and self.step_count > learner.learning_starts:
                self.apply_schedules(batch.progress, learner.learning_rate_schedule == "linear")
                for _ in range(gradient_steps):
                    self.gradient_step_count += 1
                    self.train_on_rows((rng.random(learner.batch_size) * len(self.replay_buffer)).astype(int))
        if self.uses_explorer:
            self.epsilon = self.compute_scheduled_epsilon(batch.progress)

    def on_primitive_step(self) -> None:
        """React to an increment of `step_count`."""

    def train_on_rows(self, rows: np.ndarray) -> None:
        """Take one gradient step on the transitions in `rows` of the replay buffer."""
        self.diagnostics = self.run_update(self.replay_buffer.load_batch(rows))

    def update_targets(self) -> None:
        """Apply a Polyak update with the coefficient `tau` to each target network."""
        for name, target in self.targets.items():
            target.values.lerp_(self.networks[name].values, self.learner.tau)

    def store_transitions(self, batch: StepBatch, rng: np.random.Generator) -> None:
        """Store the primitive transitions of `batch`, and the transitions of the skills that it updates."""
        replay_buffer = self.replay_buffer
        steps = replay_buffer.steps
        decisions = replay_buffer.decisions
        is_complete = accumulate_rewards(decisions, batch, self.learner.gamma)
        replay_buffer.store_observations(batch)
        if self.action_dim:
            steps["controls"] = self.read_controls(batch)
        else:
            steps["choices"] = batch.action
        steps["rewards"] = self.learner.reward_scale * batch.reward
        steps["discounts"] = self.learner.gamma * ~batch.terminated
        replay_buffer.add_records(steps[batch.is_active])
        if not self.skill_count:
            return
        if self.is_intra_option:
            for index in batch.is_active.nonzero()[0]:
                self._store_option_steps(batch, index, rng)
            return
        for name in ("slots", "action_mask"):
            decisions[name][batch.elapsed == 1] = steps[name][batch.elapsed == 1]
        for name in ("next_slots", "next_action_mask"):
            decisions[name] = steps[name]
        decisions["choices"] = batch.choice
        records = decisions[is_complete & (batch.choice >= self.repertoire.primitive_count)]
        records["rewards"] *= self.learner.reward_scale
        replay_buffer.add_records(records)  # a skill's value is trained and evaluated at the control 0

    def _store_option_steps(self, batch: StepBatch, index: int, rng: np.random.Generator) -> None:
        """Store the step of the copy `index` for each consistent option, as `IntraOptionWriter` does."""
        options = cast(TabularOptionActionSet, batch.repertoires[index])
        step = batch.get_step(index)
        record = self.replay_buffer.steps[[index]]
        record["controls"] = 0
        for option in range(self.skill_count):
            weight = options.compute_importance_weight(option, step)
            if weight >= 1 or (weight > 0 and rng.random() < weight):
                record["choices"] = options.primitive_count + option
                record["loss_weights"] = max(weight, 1.0)
                record["continuation_probabilities"] = 1 - options.get_termination_probability(option, step)
                self.replay_buffer.add_records(record)

    def compute_td_targets(self, next_values: torch.Tensor, batch: Tensors) -> torch.Tensor:
        """Return R + d (p Q'(s', c) + (1 - p) max Q'(s', .)), with the maximum over the available choices."""
        available_values = next_values
        if self.skill_count or self.spaces.has_action_mask:
            available_values = next_values.masked_fill(~batch["next_action_mask"], -torch.inf)
        values = available_values.amax(dim=1)
        if self.spaces.has_action_mask:  # a final state may have no available choice
            values = torch.where(batch["next_action_mask"].any(dim=1), values, next_values[:, -1])
        if self.is_intra_option:
            continuing_values = next_values.gather(1, batch["choices"][:, None]).squeeze(1)
            values = values.lerp(continuing_values, batch["continuation_probabilities"])
        return torch.addcmul(batch["rewards"], batch["discounts"], values)

    def compute_td_loss(
        self, q_values: torch.Tensor, targets: torch.Tensor, batch: Tensors, diagnostics: Tensors
    ) -> torch.Tensor:
        """Return mean(w huber(Q(s, c) - target)), and write it and mean(Q(s, c)) to `diagnostics`."""
        values = q_values.gather(1, batch["choices"][:, None]).squeeze(1)
        if self.learner.huber_delta:
            errors = functional.huber_loss(values, targets, reduction="none", delta=self.learner.huber_delta)
        else:
            errors = 0.5 * functional.mse_loss(values, targets, reduction="none")
        loss = (errors * batch["loss_weights"] if self.is_intra_option else errors).mean()
        diagnostics.update(q_loss=loss.detach(), q_value=values.detach().mean())
        return loss

    def get_diagnostics(self) -> dict[str, float]:
        diagnostics = super().get_diagnostics()
        return diagnostics | {"epsilon": self.epsilon} if diagnostics and self.uses_explorer else diagnostics

    def get_state_tensors(self) -> list[torch.Tensor]:
        targets = self.targets.values() if self.optimizers else ()
        return [*super().get_state_tensors(), *(target.values for target in targets)]

    def state_dict(self) -> dict[str, Any]:
        state = super().state_dict()
        if self.optimizers:
            state["replay_buffer"] = self.replay_buffer.state_dict()
            state["counts"] = [self.step_count, self.gradient_step_count]
        return state

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        if self.optimizers:
            self.replay_buffer.load_state_dict(state["replay_buffer"])
            self.step_count, self.gradient_step_count = state["counts"]
