"""The torch agent of soft actor-critic, with the networks and the losses of the compiled `SacAgent`."""

import math
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
import torch
from torch.nn import functional

from headstart.learners.off_policy.sac_agent import MAX_LOG_STD, MIN_LOG_STD
from headstart.learners.vectorized.agent import sample_choices, select_greedy_choices
from headstart.learners.vectorized.base import StepBatch
from headstart.learners.vectorized.device import Tensors
from headstart.learners.vectorized.off_policy import VectorReplayAgent
from headstart.networks.flat_module import FlatModule, ParameterVector, minimize_loss
from headstart.priors.losses import PolicyOutputs
from headstart.priors.prior import Parameters, Prior

_CRITIC_NAMES = ("critic_0", "critic_1")
_LOG_NORMALIZER = 0.5 * math.log(2 * math.pi) + math.log(4)  # of the Gaussian, and of the slope of tanh


def sample_controls(outputs: PolicyOutputs, noise: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Return tanh(u) for u = mean + std noise, [row, axis], and its log density, [row]."""
    assert outputs.mean is not None and outputs.log_std is not None
    u = torch.addcmul(outputs.mean, outputs.log_std.exp(), noise)
    squash_terms = 2 * (functional.softplus(-2 * u) + u)  # log(4) minus the log of the slope of tanh
    log_densities = squash_terms - outputs.log_std - (0.5 * noise.square() + _LOG_NORMALIZER)
    return u.tanh(), log_densities.sum(dim=1)


class VectorSacAgent(VectorReplayAgent):
    """An actor-critic agent with a squashed Gaussian policy and two critics."""

    target_names: ClassVar = _CRITIC_NAMES
    always_uses_explorer: ClassVar = False

    def build_networks(self, prior: Prior, rng: np.random.Generator) -> dict[str, FlatModule]:
        self.skill_count = self.learner.count_skill_outputs(self.repertoire)
        networks = {
            name: self.build_network(self.choice_count, rng, control_count=self.action_dim)
            for name in _CRITIC_NAMES
        }
        networks["actor"] = self.build_network(2 * self.action_dim, rng)
        log_ent_coef = ParameterVector(1, math.log(self.learner.initial_ent_coef))
        networks["log_ent_coef"] = FlatModule(log_ent_coef, self.device)
        self.noise_rng = np.random.default_rng(rng.integers(2**63))
        return networks

    def load_parameters(self, parameters: Parameters, primitive_value_count: int = 0) -> None:
        super().load_parameters(parameters)
        if not self.learner.learns_ent_coef:  # a constant is not replaced by the prior's value
            self.networks["log_ent_coef"].values.fill_(math.log(self.learner.initial_ent_coef))

    def compute_ent_coef(self) -> torch.Tensor:
        return self.networks["log_ent_coef"].values[0].exp()

    def run_actor(self, inputs: torch.Tensor) -> PolicyOutputs:
        mean, log_std = self.networks["actor"](inputs).chunk(2, dim=1)
        return PolicyOutputs(mean=mean, log_std=log_std.clamp(MIN_LOG_STD, MAX_LOG_STD))

    def evaluate_policy(self, features: torch.Tensor, action_mask: torch.Tensor) -> PolicyOutputs:
        return self.run_actor(self.normalizer.normalize(features))

    def run_critics(
        self, critics: Mapping[str, FlatModule], inputs: torch.Tensor, controls: torch.Tensor
    ) -> list[torch.Tensor]:
        """Return Q[row, choice] of both critics."""
        critic_inputs = torch.hstack([inputs.flatten(1), controls])
        return [critics[name](critic_inputs) for name in _CRITIC_NAMES]

    def compute_soft_values(
        self,
        critics: Mapping[str, FlatModule],
        inputs: torch.Tensor,
        controls: torch.Tensor,
        log_densities: torch.Tensor,
    ) -> torch.Tensor:
        """Return min(Q_1, Q_2) [row, choice]: minus alpha log pi for the primitive; skills at control 0."""
        values = torch.minimum(*self.run_critics(critics, inputs, controls))[:, :1]
        values = values - self.compute_ent_coef() * log_densities[:, None]
        if not self.skill_count:
            return values
        skill_values = torch.minimum(*self.run_critics(critics, inputs, torch.zeros_like(controls)))
        return torch.hstack([values, skill_values[:, 1:]])

    def run_acting_pass(self, inputs: Tensors) -> Tensors:
        """Return the sampled control, followed by the soft value of each choice if there are skills."""
        network_inputs = self.normalizer.normalize(inputs["features"])
        controls, log_densities = sample_controls(self.run_actor(network_inputs), inputs["noise"])
        if not self.skill_count:
            return {"outputs": controls}
        values = self.compute_soft_values(self.networks, network_inputs, controls, log_densities)
        return {"outputs": torch.hstack([controls, values])}

    def choose(self, batch: StepBatch, is_choosing: np.ndarray, rng: np.random.Generator) -> None:
        """Sample a control, or take the mean during evaluation. A skill runs if its soft value is higher."""
        copies = is_choosing.nonzero()[0]
        if not len(copies):
            return
        shape = batch.control.shape
        noise = rng.standard_normal(shape, np.float32) if batch.learning else np.zeros(shape, np.float32)
        outputs, _ = self.compute_outputs(copies, features=batch.features, noise=noise)
        self.write_controls(batch, copies, outputs[:, : self.action_dim])
        batch.choice[copies] = 0
        if self.skill_count:
            batch.choice[copies] = select_greedy_choices(
                outputs[:, self.action_dim :], batch.action_mask[copies]
            )
        if batch.learning and not self.uses_explorer and self.repertoire.choices > 1:
            copies = copies[rng.random(len(copies)) < self.compute_scheduled_epsilon(batch.progress)]
            logits = np.zeros((len(copies), self.repertoire.choices), np.float32)
            batch.choice[copies], _ = sample_choices(
                logits, batch.action_mask[copies], rng.random(len(copies))
            )

    def train_on_rows(self, rows: np.ndarray) -> None:
        noise = self.noise_rng.standard_normal((2, len(rows), self.action_dim)).astype(np.float32)
        self.diagnostics = self.run_update(self.replay_buffer.load_batch(rows, noise=noise))
        if self.gradient_step_count % self.learner.target_update_interval == 0:
            self.update_targets()

    def update_networks(self, batch: Tensors) -> Tensors:
        """Take one gradient step on the critics, then one on the actor and on the entropy coefficient."""
        next_noise, noise = batch["noise"]
        with torch.no_grad():
            next_inputs = self.normalizer.normalize(batch["next_features"])
            next_sample = sample_controls(self.run_actor(next_inputs), next_noise)
            next_values = self.compute_soft_values(self.targets, next_inputs, *next_sample)
            targets = self.compute_td_targets(next_values, batch)
        inputs = self.normalizer.normalize(batch["features"])
        diagnostics: Tensors = {}
        first_loss, second_loss = (
            self.compute_td_loss(q_values, targets, batch, diagnostics)
            for q_values in self.run_critics(self.networks, inputs, batch["controls"])
        )
        minimize_loss(first_loss + second_loss, [self.optimizers[name] for name in _CRITIC_NAMES])

        outputs = self.run_actor(inputs)
        controls, log_densities = sample_controls(outputs, noise)
        values = torch.minimum(*self.run_critics(self.networks, inputs, controls))[:, 0]
        actor_loss = (self.compute_ent_coef() * log_densities - values).mean()
        entropy = -log_densities.detach().mean()
        minimize_loss(self.add_loss_term(actor_loss, batch, outputs, diagnostics), [self.optimizers["actor"]])
        if self.learner.learns_ent_coef:  # the loss is log(alpha) (entropy - target_entropy)
            gradient = entropy - self.learner.get_target_entropy(self.spaces)
            self.optimizers["log_ent_coef"].apply_gradients([gradient])
        diagnostics.update(actor_loss=actor_loss.detach(), entropy=entropy, ent_coef=self.compute_ent_coef())
        return diagnostics

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"noise_rng": self.noise_rng.bit_generator.state}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        self.noise_rng.bit_generator.state = state["noise_rng"]
