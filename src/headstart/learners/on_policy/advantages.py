"""Returns, advantages and the value loss over a rollout of decisions.

Decision t lasts k primitive steps. It has the discounted reward R_t and the discount d_t, which is
gamma^k, or 0 after termination. `episode_starts[t]` is true if it is the first decision of an episode.
"""

import math

import numpy as np

from headstart.jit import kernel


@kernel
def find_bootstrap_indices(episode_starts: np.ndarray) -> np.ndarray:
    """Return the indices of the decisions that are the last of an episode or of the rollout."""
    indices = np.empty(len(episode_starts), np.int64)
    index_count = 0
    for t in range(len(episode_starts)):
        if t == len(episode_starts) - 1 or episode_starts[t + 1]:
            indices[index_count] = t
            index_count += 1
    return indices[:index_count]


@kernel
def compute_gae(
    rewards: np.ndarray,
    discounts: np.ndarray,
    values: np.ndarray,
    bootstrap_indices: np.ndarray,
    bootstrap_values: np.ndarray,
    reward_scale: float,
    gae_lambda: float,
) -> np.ndarray:
    """Return the generalized advantage estimates A[t] (Schulman et al. 2016).

        A_t = reward_scale R_t + d_t (V_{t+1} + gae_lambda A_{t+1}) - V_t

    Args:
        rewards: R, [t].
        discounts: d, [t].
        values: V, [t, 1].
        bootstrap_indices: The ascending indices t at which a trajectory ends, so that A_{t+1} = 0, [n].
        bootstrap_values: V_{t+1} at each of those indices, [n, 1].
    """
    advantages = np.empty(len(values))
    next_value = 0.0
    advantage = 0.0
    i = len(bootstrap_indices) - 1
    for t in range(len(values) - 1, -1, -1):
        if i >= 0 and t == bootstrap_indices[i]:
            next_value = bootstrap_values[i, 0]
            advantage = 0.0
            i -= 1
        lambda_return = reward_scale * rewards[t] + discounts[t] * (next_value + gae_lambda * advantage)
        advantage = lambda_return - values[t, 0]
        advantages[t] = advantage
        next_value = values[t, 0]
    return advantages


@kernel
def compute_trailing_returns(
    rewards: np.ndarray, discounts: np.ndarray, episode_starts: np.ndarray
) -> np.ndarray:
    """Return G_t = R_t + d_{t-1} G_{t-1} within each episode, as an array [t, 1].

    G has the magnitude of a return and is known before the episode ends, so it is used to scale rewards.
    """
    returns = np.empty((len(episode_starts), 1), np.float32)
    discounted_return = 0.0
    for t in range(len(episode_starts)):
        returns[t, 0] = rewards[t] + (0.0 if episode_starts[t] else discounted_return)
        discounted_return = discounts[t] * returns[t, 0]
    return returns


@kernel
def apply_importance_weights(
    weights: np.ndarray, log_likelihoods: np.ndarray, explorer_mixtures: np.ndarray, rows: np.ndarray
) -> None:
    """Multiply `weights` in place by the importance ratio pi / (epsilon mu + (1 - epsilon) pi).

    Args:
        weights: The coefficient of each log pi in the objective, [batch].
        log_likelihoods: log pi under the policy that collected the rollout, [t].
        explorer_mixtures: The explorer's probability epsilon and its density mu of the action, [t, 2].
        rows: The rollout index of each weight, [batch].
    """
    for i in range(len(rows)):
        epsilon = explorer_mixtures[rows[i], 0]
        mu = explorer_mixtures[rows[i], 1]
        if epsilon > 0:
            pi = math.exp(log_likelihoods[rows[i]])
            weights[i] *= pi / (epsilon * mu + (1 - epsilon) * pi + 1e-300)


@kernel
def compute_value_gradient(
    values: np.ndarray, old_values: np.ndarray, advantages: np.ndarray, rows: np.ndarray, loss_scale: float
) -> np.ndarray:
    """Return the gradient of the value loss L with respect to `values`.

        L = loss_scale sum((V - G)^2) / 2,    where the lambda-return is G = V_old + A

    Args:
        values: V, [batch, 1].
        old_values: V_old, the values when the advantages were estimated, [t, 1].
        advantages: A, [t].
        rows: The rollout index of each value, [batch].
    """
    gradient = np.empty_like(values)
    for i in range(len(rows)):
        gradient[i, 0] = loss_scale * (values[i, 0] - old_values[rows[i], 0] - advantages[rows[i]])
    return gradient
