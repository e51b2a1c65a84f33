"""The torch agent of DQN."""

from typing import ClassVar

import numpy as np
import torch

from headstart.learners.vectorized.agent import select_greedy_choices
from headstart.learners.vectorized.base import StepBatch
from headstart.learners.vectorized.device import Tensors
from headstart.learners.vectorized.off_policy import VectorReplayAgent
from headstart.networks.flat_module import FlatModule, minimize_loss
from headstart.priors.losses import PolicyOutputs
from headstart.priors.prior import Prior


class VectorDqnAgent(VectorReplayAgent):
    """An epsilon-greedy agent whose Q-network has one output per choice."""

    target_names: ClassVar = ("q",)
    always_uses_explorer: ClassVar = True

    def build_networks(self, prior: Prior, rng: np.random.Generator) -> dict[str, FlatModule]:
        self.skill_count = self.learner.count_skill_outputs(self.repertoire)
        return {"q": self.build_network(self.choice_count, rng)}

    def run_acting_pass(self, inputs: Tensors) -> Tensors:
        return {"outputs": self.networks["q"](self.normalizer.normalize(inputs["features"]))}

    def evaluate_policy(self, features: torch.Tensor, action_mask: torch.Tensor) -> PolicyOutputs:
        return PolicyOutputs(q_values=self.run_acting_pass({"features": features})["outputs"])

    def choose(self, batch: StepBatch, is_choosing: np.ndarray, rng: np.random.Generator) -> None:
        copies = is_choosing.nonzero()[0]
        if len(copies):
            q_values, _ = self.compute_outputs(copies, features=batch.features)
            batch.choice[copies] = select_greedy_choices(q_values, batch.action_mask[copies])

    def on_primitive_step(self) -> None:
        if self.step_count % self.learner.target_update_interval == 0:
            self.update_targets()

    def update_networks(self, batch: Tensors) -> Tensors:
        with torch.no_grad():
            next_q_values = self.targets["q"](self.normalizer.normalize(batch["next_features"]))
            targets = self.compute_td_targets(next_q_values, batch)
        q_values = self.run_acting_pass(batch)["outputs"]
        diagnostics: Tensors = {}
        loss = self.compute_td_loss(q_values, targets, batch, diagnostics)
        loss = self.add_loss_term(loss, batch, PolicyOutputs(q_values=q_values), diagnostics)
        minimize_loss(loss, [self.optimizers["q"]])
        return diagnostics
