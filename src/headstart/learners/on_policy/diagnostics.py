"""The training statistics of a policy-gradient agent, which are logged and never affect learning."""

import math

import numpy as np

from headstart.jit import kernel, part
from headstart.networks.policy import MAX_LOG_RATIO

_INTERVAL_ROWS = 512  # decisions between measurements, so that frequent small updates are not slowed
_GAUSSIAN_ENTROPY = 0.5 * math.log(2 * math.pi * math.e)  # at a standard deviation of 1


@kernel
def compute_mean_entropy(probabilities: np.ndarray, log_std: np.ndarray) -> float:
    """Return the mean entropy of the softmax `probabilities` [row, choice], plus that of the Gaussian."""
    entropy = 0.0
    for row in range(len(probabilities)):
        for choice in range(probabilities.shape[1]):
            if probabilities[row, choice] > 0:
                entropy -= probabilities[row, choice] * math.log(probabilities[row, choice])
    entropy /= len(probabilities)
    for axis in range(len(log_std)):
        entropy += _GAUSSIAN_ENTROPY + log_std[axis]
    return entropy


@kernel
def compute_losses(
    log_likelihoods: np.ndarray,
    old_log_likelihoods: np.ndarray,
    values: np.ndarray,
    old_values: np.ndarray,
    advantages: np.ndarray,
    rows: np.ndarray,
    clip_range: float,
) -> tuple[float, float, float, float]:
    """Return the policy loss, the value loss, the KL estimate and the clipped fraction of a minibatch.

    `rows` index the old arrays and `advantages`. The policy loss is minus the clipped surrogate objective
    or, if `clip_range` is infinite, -mean(A log pi). The value loss is the mean squared error.
    """
    policy_loss = 0.0
    value_loss = 0.0
    approx_kl = 0.0
    clip_fraction = 0.0
    for i in range(len(rows)):
        advantage = advantages[rows[i]]
        log_ratio = min(log_likelihoods[i] - old_log_likelihoods[rows[i]], MAX_LOG_RATIO)
        ratio = math.exp(log_ratio)
        clipped_ratio = min(max(ratio, 1 - clip_range), 1 + clip_range)
        objective = advantage * log_likelihoods[i]
        if clip_range < math.inf:
            objective = min(ratio * advantage, clipped_ratio * advantage)
        policy_loss -= objective / len(rows)
        value_loss += (values[i, 0] - old_values[rows[i], 0] - advantage) ** 2 / len(rows)
        approx_kl += (ratio - 1 - log_ratio) / len(rows)
        clip_fraction += (ratio != clipped_ratio) / len(rows)
    return policy_loss, value_loss, approx_kl, clip_fraction


@part
class PolicyDiagnostics:
    """Means over one minibatch of a recent update, before its gradient step."""

    policy_loss: float = 0.0
    value_loss: float = 0.0
    entropy: float = 0.0
    approx_kl: float = 0.0
    clip_fraction: float = 0.0
    remaining_row_count: int = 0  # until the next measurement
    has_values: bool = False

    def count_rows(self, row_count: int) -> bool:
        """Count the decisions of an update, and return whether that update is to be measured."""
        self.remaining_row_count -= row_count
        if self.remaining_row_count > 0:
            return False
        self.remaining_row_count = _INTERVAL_ROWS
        return True

    def measure_losses(
        self,
        log_likelihoods: np.ndarray,
        old_log_likelihoods: np.ndarray,
        values: np.ndarray,
        old_values: np.ndarray,
        advantages: np.ndarray,
        rows: np.ndarray,
        clip_range: float,
    ) -> None:
        """Store the results of `compute_losses`."""
        self.policy_loss, self.value_loss, self.approx_kl, self.clip_fraction = compute_losses(
            log_likelihoods, old_log_likelihoods, values, old_values, advantages, rows, clip_range
        )
        self.has_values = True

    def get_values(self) -> dict[str, float]:
        """Return the statistics by name, or nothing before the first update."""
        names = ("policy_loss", "value_loss", "entropy", "approx_kl", "clip_fraction")
        return {name: float(getattr(self, name)) for name in names} if self.has_values else {}
