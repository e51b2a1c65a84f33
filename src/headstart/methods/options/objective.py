"""Equation 4.2 of Garcia (2020), as a differentiable function of the outputs of the option networks."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch.nn.functional import logsigmoid, pad

from headstart.base.frame_store import decode_pixels
from headstart.buffers.recorder import Transitions
from headstart.methods.options.filter import run_filter
from headstart.priors.skills.option_networks import MIN_STD, create_fixed_normalizer
from headstart.spaces import Actions

_MAX_LOG_DENSITY = 30.0  # with continuous actions Pr(h) is a density, whose gradient would overflow
_ILLEGAL_LOGIT = -1e4  # finite, so that an illegal action adds 0 to the KL divergence instead of NaN
_MIN_BETA = 1e-30  # keeps z_t above 0 when an option that never terminates meets an action it never takes


@dataclass(frozen=True, eq=False)
class DemonstrationBatch:
    """Concatenated episodes, without padding, so that the cost is proportional to their total length."""

    inputs: torch.Tensor  # [state, feature]: the states of every episode, including its final state
    state_rows: torch.Tensor  # [step]: the step's row of `inputs`. The next state is in the next row.
    actions: torch.Tensor  # [step], or [step, action_dim] from -1 to 1
    episode_starts: np.ndarray  # [step]
    episode_indices: torch.Tensor  # [step]
    lengths: torch.Tensor  # [episode]
    log_dynamics: torch.Tensor  # [episode]: log d_0 plus the sum of log P, or 0 if they are unknown
    illegal_actions: torch.Tensor | None = None  # [step, action], if a task has an action mask

    @classmethod
    def from_episodes(
        cls,
        episodes: Sequence[Transitions],
        actions: Actions,
        scaling: np.ndarray,
        log_dynamics: Sequence[float] | None = None,
        pixel_count: int = 0,
    ) -> DemonstrationBatch:
        """Return the batch. For images, the inputs are each state's last `pixel_count` pixels, as uint8."""
        features = np.vstack(
            [rows for episode in episodes for rows in (episode.features, episode.next_features[-1])]
        )
        lengths = np.array([len(episode) for episode in episodes])
        episode_indices = np.arange(len(episodes)).repeat(lengths)
        if actions.discrete:
            step_actions = np.concatenate([episode.action for episode in episodes])
        else:
            action_bias, action_scale = actions.bias_and_scale
            controls = np.concatenate([episode.control for episode in episodes])
            step_actions = (controls - action_bias) / action_scale
        illegal_actions = None
        if any(episode.action_mask.size for episode in episodes):
            masks = [episode.get_legal_actions(actions.primitive_count) for episode in episodes]
            illegal_actions = torch.from_numpy(~np.concatenate(masks))
        if pixel_count:
            inputs = np.array([decode_pixels(row[None])[0, -pixel_count:] for row in features])
        else:
            inputs = create_fixed_normalizer(scaling).normalize_batch(features, np.arange(len(features)))
        return cls(
            inputs=torch.from_numpy(inputs),
            state_rows=torch.from_numpy(np.arange(len(episode_indices)) + episode_indices),
            actions=torch.from_numpy(step_actions),
            episode_starts=np.diff(episode_indices, prepend=-1) > 0,
            episode_indices=torch.from_numpy(episode_indices),
            lengths=torch.from_numpy(lengths),
            log_dynamics=torch.tensor(log_dynamics or [0.0] * len(episodes), dtype=torch.float64),
            illegal_actions=illegal_actions,
        )

    def compute_log_policy(self, logits: torch.Tensor) -> torch.Tensor:
        """Return the log softmax of `logits` [step, primitive or option], over the legal choices."""
        if self.illegal_actions is not None:
            option_count = logits.shape[1] - self.illegal_actions.shape[1]
            logits = logits.masked_fill(pad(self.illegal_actions, (0, option_count)), _ILLEGAL_LOGIT)
        return logits.log_softmax(dim=1)

    @property
    def is_discrete(self) -> bool:
        """Whether the actions are discrete."""
        return self.actions.ndim == 1

    @property
    def step_count(self) -> int:
        """The total number of steps in the episodes."""
        return len(self.state_rows)

    def sum_by_episode(self, step_values: torch.Tensor) -> torch.Tensor:
        """Return the float64 sum of `step_values` [step] within each episode."""
        return torch.zeros_like(self.log_dynamics).index_add(0, self.episode_indices, step_values.double())


class OptionOutputs(NamedTuple):
    """The policy and the termination probability of one option at each step of a batch."""

    policy: torch.Tensor  # [step, action]: log mu. Or [step, 2 action_dim]: means, then standard deviations.
    log_mu: torch.Tensor  # [step], of the demonstrated action
    beta: torch.Tensor  # [step], in the next state


def _decode_gaussian(outputs: torch.Tensor, batch: DemonstrationBatch) -> tuple[torch.Tensor, torch.Tensor]:
    """Return the Gaussian's parameters [step, 2 action_dim], and the log density of each action [step]."""
    raw_mean, raw_std = outputs.chunk(2, dim=1)
    mean = raw_mean.tanh()
    std = MIN_STD + raw_std.sigmoid()
    log_densities = -0.5 * ((batch.actions - mean) / std) ** 2 - (math.sqrt(2 * math.pi) * std).log()
    return torch.hstack([mean, std]), log_densities.sum(dim=1)


def decode_option(outputs: torch.Tensor, batch: DemonstrationBatch) -> OptionOutputs:
    """Decode a network's `outputs` for `batch.inputs`, which are a head of `skills.option_networks`."""
    beta = logsigmoid(outputs[:, -1].double()).exp().index_select(0, batch.state_rows + 1) + _MIN_BETA
    policy_outputs = outputs[:, :-1].index_select(0, batch.state_rows)
    if not batch.is_discrete:
        return OptionOutputs(*_decode_gaussian(policy_outputs, batch), beta)
    policy = batch.compute_log_policy(policy_outputs)
    return OptionOutputs(policy, policy.gather(1, batch.actions[:, None])[:, 0].double(), beta)


def build_filter_inputs(
    policy_outputs: torch.Tensor, options: Sequence[OptionOutputs], batch: DemonstrationBatch
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """Return pi, log mu and beta, each [step, 1 + option], with the demonstrated primitive in column 0.

    `policy_outputs` [state, output] are those of the policy over options: a logit for each primitive and
    option. With continuous actions there is one primitive, and the parameters of its Gaussian come first.
    """
    outputs = policy_outputs.index_select(0, batch.state_rows)
    ones = torch.ones(batch.step_count, dtype=torch.float64)
    if batch.is_discrete:
        log_pi = batch.compute_log_policy(outputs)
        log_pi = torch.hstack([log_pi.gather(1, batch.actions[:, None]), log_pi[:, -len(options) :]])
        primitive_log_mu = ones.log()
    else:
        log_pi = outputs[:, -len(options) - 1 :].log_softmax(dim=1)
        _, primitive_log_mu = _decode_gaussian(outputs[:, : -len(options) - 1], batch)
    return (
        log_pi.double().exp(),
        torch.stack([primitive_log_mu, *(option.log_mu for option in options)], dim=1),
        torch.stack([ones, *(option.beta for option in options)], dim=1),
    )


def compute_mean_divergence(options: Sequence[OptionOutputs], is_discrete: bool) -> torch.Tensor:
    """Return KL(mu_o || mu_o') [step], averaged over ordered pairs of different options, or 0 with one."""
    policies = torch.stack([option.policy for option in options])
    option_count = len(options)
    if is_discrete:  # the sum over pairs, without forming them
        total = option_count * (policies.exp() * (policies - policies.mean(dim=0))).sum(dim=(0, 2))
    else:  # the log ratios of the standard deviations cancel between (o, o') and (o', o)
        mean, std = policies.chunk(2, dim=2)
        total = (0.5 * (std[:, None] ** 2 + (mean[:, None] - mean) ** 2) / std**2 - 0.5).sum((0, 1, 3))
    return total / max(option_count * (option_count - 1), 1)


class ObjectiveTerms(NamedTuple):
    """The terms of the objective, each summed within an episode, with shape [episode]."""

    log_likelihood: torch.Tensor  # the sum of log z_t
    terminations: torch.Tensor  # the sum of e_t
    divergence: torch.Tensor  # the sum of the mean KL divergence

    @classmethod
    def from_outputs(
        cls, policy_outputs: torch.Tensor, options: Sequence[OptionOutputs], batch: DemonstrationBatch
    ) -> ObjectiveTerms:
        """Return the terms for the outputs of the policy over options and those of each option."""
        log_z, e = run_filter(*build_filter_inputs(policy_outputs, options, batch), batch.episode_starts)
        divergence = compute_mean_divergence(options, batch.is_discrete)
        return cls(*map(batch.sum_by_episode, (log_z, e, divergence)))

    def compute_probability(self, batch: DemonstrationBatch) -> torch.Tensor:
        """Return Pr(h), the probability of each episode, including that of its state transitions."""
        return (self.log_likelihood + batch.log_dynamics).clamp(max=_MAX_LOG_DENSITY).exp()

    def compute_objective(
        self, objective: str, batch: DemonstrationBatch, lambda_1: float, lambda_2: float
    ) -> torch.Tensor:
        """Return the mean over episodes h, of length T, of the `objective` to maximize.

        - printed: lambda_2 Pr(h) - terminations / T + lambda_1 divergence. The gradient of Pr(h) vanishes
          on long episodes.
        - likelihood: (lambda_2 log_likelihood - terminations + lambda_1 divergence) / T.
        """
        if objective == "printed":
            decisions_per_step = self.terminations / batch.lengths
            probability = self.compute_probability(batch)
            return (lambda_2 * probability - decisions_per_step + lambda_1 * self.divergence).mean()
        total = lambda_2 * self.log_likelihood - self.terminations + lambda_1 * self.divergence
        return (total / batch.lengths).mean()
