"""MAML's objective: PPO's clipped surrogate, differentiated through one inner policy-gradient step."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch.nn.functional import linear

from headstart.learners.on_policy.policy_agent import PolicyAgent
from headstart.methods.meta.meta_rollout import TrajectorySegment
from headstart.networks.policy import MAX_LOG_RATIO, compute_surrogate_weights

_RIDGE_COEFFICIENT = 1e-3


def _estimate_advantages(
    inputs: np.ndarray, segment: TrajectorySegment, gamma: float, gae_lambda: float
) -> np.ndarray:
    """Return standardized advantages, with a linear baseline fitted to `segment` by ridge regression."""
    returns = segment.compute_advantages(gamma)
    relative_times = (segment.timesteps / segment.lengths.max())[:, None]
    regressors = np.hstack([inputs, inputs**2, relative_times ** np.arange(4)])
    regularizer = _RIDGE_COEFFICIENT * len(inputs) * np.eye(regressors.shape[1])
    coefficients = np.linalg.solve(regressors.T @ regressors + regularizer, regressors.T @ returns)
    advantages = segment.compute_advantages(gamma, gae_lambda, regressors @ coefficients[:, None])
    return (advantages - advantages.mean()) / (advantages.std() + 1e-8)


@dataclass(frozen=True, eq=False)
class FunctionalPolicy:
    """A compiled MLP policy as a torch function of `theta`: its weights, then its log standard deviations."""

    layer_sizes: list[int]
    is_tanh: bool

    def compute_log_likelihoods(self, theta: torch.Tensor, batch: MamlBatch) -> torch.Tensor:
        """Return log pi of each action in `batch`."""
        x = batch.inputs
        offset = 0
        for layer, width in enumerate(self.layer_sizes[1:]):
            if layer > 0:
                x = x.tanh() if self.is_tanh else x.relu()
            bias_offset = offset + width * x.shape[1]
            weights = theta[offset:bias_offset]
            offset = bias_offset + width
            x = linear(x, weights.view(width, -1), theta[bias_offset:offset])
        action_dim = batch.controls.shape[1]
        z = (batch.controls - x[:, :action_dim]) * (-theta[offset:]).exp()
        log_densities = -(0.5 * z**2 + theta[offset:] + 0.5 * math.log(2 * math.pi)).sum(dim=1)
        logits = x[:, action_dim:]
        if batch.action_masks.shape[1]:
            logits = logits.masked_fill(~batch.action_masks, -math.inf)
        return logits.log_softmax(dim=1).gather(1, batch.choices[:, None])[:, 0] + log_densities


@dataclass(eq=False)
class MamlBatch:
    """The steps of one task's episodes, before or after the inner step."""

    inputs: torch.Tensor  # of the first layer
    choices: torch.Tensor
    controls: torch.Tensor
    advantages: torch.Tensor
    action_masks: torch.Tensor  # [step, action], with no columns if the task has no mask
    _old_log_likelihoods: torch.Tensor | None = None

    @classmethod
    def from_segment(
        cls, agent: PolicyAgent, segment: TrajectorySegment, gamma: float, gae_lambda: float, max_rows: int
    ) -> MamlBatch:
        """Return at most `max_rows` evenly spaced steps of `segment`."""
        inputs = agent.normalizer.normalize_batch(segment.features, np.arange(len(segment.features)))
        rows = slice(None, None, math.ceil(len(inputs) / max_rows))
        advantages = _estimate_advantages(inputs, segment, gamma, gae_lambda).astype(np.float32)
        _, activations = agent.policy.forward(np.ascontiguousarray(inputs[rows]))
        columns = (activations[0], segment.choices[rows], segment.controls[rows], advantages[rows])
        return cls(*map(torch.tensor, (*columns, segment.action_masks[rows])))

    def compute_log_likelihoods(
        self, policy: FunctionalPolicy, theta: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """Return log pi of each action under `theta`, and under the behavior policy.

        The first call must pass the behavior policy's `theta`, and stores its result.
        """
        log_likelihoods = policy.compute_log_likelihoods(theta, self)
        if self._old_log_likelihoods is None:
            self._old_log_likelihoods = log_likelihoods.detach()
        return log_likelihoods, self._old_log_likelihoods

    def compute_ratios(self, policy: FunctionalPolicy, theta: torch.Tensor) -> torch.Tensor:
        """Return each action's probability under `theta`, divided by that under the behavior policy."""
        log_likelihoods, old_log_likelihoods = self.compute_log_likelihoods(policy, theta)
        return (log_likelihoods - old_log_likelihoods).clamp(max=MAX_LOG_RATIO).exp()


def adapt_parameters(
    policy: FunctionalPolicy, theta: torch.Tensor, inner_batch: MamlBatch, learning_rate: float
) -> torch.Tensor:
    """Return `theta` after one differentiable gradient ascent step on mean(ratio * advantage)."""
    surrogate = (inner_batch.compute_ratios(policy, theta) * inner_batch.advantages).mean()
    return theta + learning_rate * torch.autograd.grad(surrogate, theta, create_graph=True)[0]


def compute_outer_surrogate(
    policy: FunctionalPolicy,
    theta: torch.Tensor,
    inner_batch: MamlBatch,
    outer_batch: MamlBatch,
    inner_learning_rate: float,
    clip_range: float,
) -> torch.Tensor:
    """Return a scalar whose gradient in `theta` is that of PPO's clipped objective after the inner step.

    The learners' kernel computes the objective's derivative in each log pi, and autograd does the rest.
    """
    adapted_theta = adapt_parameters(policy, theta, inner_batch, inner_learning_rate)
    log_likelihoods, old_log_likelihoods = outer_batch.compute_log_likelihoods(policy, adapted_theta)
    weights = compute_surrogate_weights(
        log_likelihoods.detach().double().numpy(),
        old_log_likelihoods.double().numpy(),
        outer_batch.advantages.double().numpy(),
        np.arange(len(log_likelihoods)),
        clip_range,
        False,
    )
    return (torch.from_numpy(weights).to(log_likelihoods.dtype) * log_likelihoods).mean()
