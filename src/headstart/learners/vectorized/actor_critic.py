"""The networks and the acting of PPO's torch agent.

As in the compiled agent, the policy network outputs a Gaussian mean for each control axis, followed by a
logit for each choice. If it is shared, the value precedes them.
"""

import math
from collections.abc import Callable, Mapping

import numpy as np
import torch

from headstart.base.errors import InputError
from headstart.learners.on_policy.policy_gradient import PPO
from headstart.learners.vectorized.agent import TorchAgent, sample_choices, select_greedy_choices
from headstart.learners.vectorized.base import StepBatch
from headstart.learners.vectorized.device import Tensors
from headstart.networks.base import Parameterized
from headstart.networks.config import NetworkConfig
from headstart.networks.flat_module import FlatModule, ParameterVector
from headstart.networks.recurrent import RecurrentNet
from headstart.priors.losses import Minibatch, PolicyOutputs
from headstart.priors.prior import Prior

MASKED_LOGIT = -1e8  # unlike -inf, this gives finite entropies and gradients
_LOG_SQRT_TWO_PI = 0.5 * math.log(2 * math.pi)


class ActorCriticAgent(TorchAgent[PPO]):
    """An agent with a stochastic policy and a state-value function, which may be recurrent."""

    def build_networks(self, prior: Prior, rng: np.random.Generator) -> dict[str, FlatModule]:
        learner = self.learner
        self.policy_offset = int(learner.share_features_extractor)
        self.has_masks = self.spaces.has_action_mask or self.skill_count > 0
        output_count = self.policy_offset + self.action_dim + self.repertoire.choices
        networks = {"policy": self._build_head(output_count, rng, output_gain=0.01)}
        self.epsilon = learner.apply_explorer(networks["policy"], output_count, prior)
        if not learner.share_features_extractor:
            networks["value"] = self._build_head(1, rng, output_gain=1.0)
        state_size = networks["policy"].module.state_size if learner.recurrent else 0
        state_shape = (self.env_count, len(networks) * state_size)
        self.recurrent_states = torch.zeros(state_shape, device=self.device)
        log_std = ParameterVector(self.action_dim, math.log(learner.initial_std))
        networks["log_spreads"] = FlatModule(log_std, self.device)
        self.log_std = log_std.values
        self.return_normalizer = learner.build_return_normalizer()
        return networks

    def _build_head(self, output_count: int, rng: np.random.Generator, output_gain: float) -> FlatModule:
        learner = self.learner
        if learner.recurrent is None:
            return self.build_network(output_count, rng, output_gain)
        size = learner.recurrent_size
        encoder = learner.build_module(self.spaces, size, rng)
        head = NetworkConfig(net_arch=()).build_mlp_module(size, output_count, output_gain, rng)
        module = RecurrentNet(encoder, learner.recurrent, size, head, rng)
        return FlatModule(module, self.device, learner.get_module_input_shape(self.spaces))

    def get_named_modules(self) -> dict[str, Parameterized]:
        return super().get_named_modules() | {"return_scaling": self.return_normalizer}

    def get_state_tensors(self) -> list[torch.Tensor]:
        return [*super().get_state_tensors(), self.recurrent_states]

    def run_networks(self, batch: Tensors, sequence_length: int = 1) -> tuple[Tensors, list[torch.Tensor]]:
        """Return the outputs of the policy network and of any value network, and their recurrent states."""
        inputs = self.normalizer.normalize(batch["features"])
        names = ("policy",) if self.policy_offset else ("policy", "value")
        if not self.learner.recurrent:
            return {name: self.networks[name](inputs) for name in names}, []
        outputs = {}
        final_states = []
        for name, states in zip(names, batch["states"].chunk(len(names), dim=1), strict=True):
            outputs[name], state = self.networks[name](inputs, states, batch.get("restarts"), sequence_length)
            final_states.append(state)
        return outputs, final_states

    def evaluate_batch(self, batch: Tensors, sequence_length: int = 1) -> PolicyOutputs:
        """Return the policy and the values for the `features` of `batch`."""
        outputs, _ = self.run_networks(batch, sequence_length)
        logits = outputs["policy"]
        if self.policy_offset or self.action_dim:
            sizes = [self.policy_offset, self.action_dim, self.repertoire.choices]
            shared_values, mean, logits = logits.split(sizes, dim=1)
        values = (shared_values if self.policy_offset else outputs["value"]).squeeze(1)
        if self.has_masks and "action_mask" in batch:
            logits = logits.masked_fill(~batch["action_mask"], MASKED_LOGIT)
        if not self.action_dim:
            return PolicyOutputs(logits, values)
        return PolicyOutputs(logits, values, mean=mean, log_std=self.log_std.expand_as(mean))

    def evaluate_policy(self, features: torch.Tensor, action_mask: torch.Tensor) -> PolicyOutputs:
        return self.evaluate_batch({"features": features, "action_mask": action_mask})

    def load_policy(self, parameters: Mapping[str, np.ndarray]) -> Callable[[Minibatch], PolicyOutputs]:
        if self.learner.recurrent:
            raise InputError(
                "The prior's loss term runs a copy of the learner on single observations, which a recurrent "
                "policy cannot do. Remove learner.recurrent."
            )
        return super().load_policy(parameters)

    def compute_log_likelihoods(
        self, outputs: PolicyOutputs, batch: Tensors
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """Return log pi of each decision in `batch`, and the mean entropy (softmax plus Gaussian)."""
        assert outputs.logits is not None
        log_probabilities = outputs.logits.log_softmax(dim=1)
        log_likelihoods = log_probabilities.gather(1, batch["choices"][:, None]).squeeze(1)
        entropy = (log_probabilities.exp() * log_probabilities).sum() / -len(log_probabilities)
        if outputs.mean is not None:
            z = (batch["controls"] - outputs.mean) * (-self.log_std).exp()
            log_normalizer = self.log_std.sum() + self.action_dim * _LOG_SQRT_TWO_PI
            log_densities = -0.5 * z.square().sum(dim=1) - log_normalizer
            log_likelihoods = log_likelihoods + log_densities * (batch["choices"] == 0)
            entropy = entropy + log_normalizer + 0.5 * self.action_dim
        return log_likelihoods, entropy

    def run_acting_pass(self, inputs: Tensors) -> Tensors:
        """Return the policy's outputs. Advance the recurrent states, and return their previous values."""
        results = {}
        if self.learner.recurrent:
            results["states"] = self.recurrent_states[inputs["copies"]] * inputs["keeps_state"][:, None]
            outputs, next_states = self.run_networks(inputs | results)
            self.recurrent_states.index_copy_(0, inputs["copies"], torch.hstack(next_states))
            policy_outputs = outputs["policy"]
        else:
            policy_outputs = self.networks["policy"](self.normalizer.normalize(inputs["features"]))
        if self.action_dim:
            policy_outputs = torch.hstack([policy_outputs, self.log_std.expand(len(policy_outputs), -1)])
        return results | {"outputs": policy_outputs}

    def start_decisions(
        self, batch: StepBatch, copies: np.ndarray, tensors: Tensors, controls: np.ndarray | None
    ) -> None:
        """Record the decisions that `copies` start. `controls` are normalized, and unclipped if sampled."""

    def choose(self, batch: StepBatch, is_choosing: np.ndarray, rng: np.random.Generator) -> None:
        """Sample from the policy during training, and take its mode during evaluation."""
        copies = batch.starts_choice.nonzero()[0]
        arrays = {"features": batch.features}
        if self.learner.recurrent:
            arrays["copies"] = np.arange(self.env_count)
            arrays["keeps_state"] = (batch.time > 0) | (not self.learner.reset_recurrent_state)
        outputs, tensors = self.compute_outputs(copies, **arrays)
        is_own = is_choosing[copies]
        own_copies = copies[is_own]
        logit_offset = self.policy_offset + self.action_dim
        logits = outputs[:, logit_offset : logit_offset + self.repertoire.choices].compress(is_own, axis=0)
        action_mask = batch.action_mask.take(own_copies, axis=0)
        if batch.learning:
            choices, batch.probability[own_copies] = sample_choices(
                logits, action_mask, rng.random(len(logits))
            )
        else:
            choices = select_greedy_choices(logits, action_mask)
        batch.choice[own_copies] = choices

        controls = None
        if self.action_dim:
            own_controls = outputs[is_own, self.policy_offset : logit_offset]
            if batch.learning:
                std = np.exp(outputs[is_own, -self.action_dim :])
                own_controls = own_controls + std * rng.standard_normal(std.shape)
            self.write_controls(batch, own_copies, own_controls)
            controls = self.read_controls(batch)[copies]
            controls[is_own] = own_controls
        if batch.learning:
            self.start_decisions(batch, copies, tensors, controls)
