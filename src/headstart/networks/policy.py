"""The action distribution of a stochastic policy, and the gradient of the policy-gradient loss.

A row of `outputs` contains a Gaussian mean for each continuous action dimension, followed by a logit for each
choice (a primitive or a skill). A softmax over the available choices selects one. If that is the continuous
primitive, choice 0, the Gaussian gives its control. `log_std` is a state-independent parameter.

An action mask covers the last choices: the skills, or all choices if the task masks its primitives.
`rows[i]` is the row of the transition buffer that `outputs[i]` belongs to.
"""

import functools
import math
from typing import Any

import numpy as np

from headstart.jit import inline_fast_kernel, inline_kernel, kernel

MAX_LOG_RATIO = 20.0  # an explorer's action may be so unlikely that its probability ratio would overflow
_LOG_SQRT_TWO_PI = 0.5 * math.log(2 * math.pi)
_LOG_TWO = np.float32(math.log(2))
_MIN_EXPONENT = np.float32(-64)
_EXP_TAYLOR_COEFFICIENTS = tuple(np.float32(1 / math.factorial(n)) for n in range(6, -1, -1))
_BLOCK_SIZE = 16


@inline_fast_kernel
def _apply_exp(x: np.ndarray) -> None:
    """Replace each x <= 0 by exp(x), computed as 2^n exp(x - n log 2).

    Unlike `math.exp`, this is vectorized.
    """
    for i in range(len(x)):
        n = np.rint(x[i] / _LOG_TWO)
        remainder = x[i] - n * _LOG_TWO
        y = np.float32(0)
        for coefficient in _EXP_TAYLOR_COEFFICIENTS:
            y = y * remainder + coefficient
        y *= np.int32((np.int32(n) + 127) << 23).view(np.float32)
        x[i] = np.float32(0) if x[i] < _MIN_EXPONENT else y


@inline_fast_kernel
def sum_range(x: np.ndarray, start: int, count: int) -> Any:
    """Return the sum of x[start : start + count], in the precision of `x`, without creating a view."""
    total = np.float32(0)
    for i in range(np.uint64(start), np.uint64(start + count)):
        total += x[i]
    return total


@functools.partial(inline_kernel, fastmath={"nnan", "nsz"})
def _shift_by_maximum(x: np.ndarray, start: int, count: int) -> float:
    """Subtract the maximum of x[start : start + count] from that range, and return the maximum."""
    maximum = x[start]
    for i in range(np.uint64(start), np.uint64(start + count)):
        maximum = x[i] if x[i] > maximum else maximum
    for i in range(np.uint64(start), np.uint64(start + count)):
        x[i] -= maximum
    return maximum


@inline_kernel
def _find_first_available(action_mask: np.ndarray, choice_count: int) -> int:
    """Return the lowest available choice, which is 0 unless `action_mask` covers the primitives."""
    choice = 0
    if len(action_mask) == choice_count:
        while choice < choice_count - 1 and not action_mask[choice]:
            choice += 1
    return choice


@inline_kernel
def select_greedy_action(values: np.ndarray, action_mask: np.ndarray) -> int:
    """Return the available choice with the highest value. Ties go to the lowest index."""
    best_choice = _find_first_available(action_mask, len(values))
    best_value = values[best_choice]
    unmasked_count = len(values) - len(action_mask)
    for choice in range(1, len(values)):
        if values[choice] > best_value and (choice < unmasked_count or action_mask[choice - unmasked_count]):
            best_choice = choice
            best_value = values[choice]
    return best_choice


@kernel
def sample_action(
    outputs: np.ndarray, action_mask: np.ndarray, weights: np.ndarray, uniform_sample: float
) -> tuple[int, float]:
    """Return the choice that `uniform_sample`, in [0, 1), selects from the softmax, and its probability.

    `weights` is a float32 buffer with one entry for each choice. It receives the unnormalized probabilities.
    """
    choice_count = len(weights)
    if choice_count == 1:  # continuous actions without skills
        weights[0] = 1
        return 0, 1.0
    for choice in range(choice_count):
        weights[choice] = outputs[np.uint64(len(outputs) - choice_count + choice)]
    for index in range(len(action_mask)):
        if not action_mask[index]:
            weights[choice_count - len(action_mask) + index] = -math.inf
    _shift_by_maximum(weights, 0, choice_count)
    _apply_exp(weights)
    total = sum_range(weights, 0, choice_count)
    last_choice = choice_count - 1
    uniform_sample *= total
    while last_choice >= _BLOCK_SIZE:
        block_sum = sum_range(weights, last_choice + 1 - _BLOCK_SIZE, _BLOCK_SIZE)
        if uniform_sample < block_sum:
            break
        uniform_sample -= block_sum
        last_choice -= _BLOCK_SIZE
    for choice in range(last_choice, 0, -1):
        uniform_sample -= weights[choice]
        if uniform_sample < 0:
            return choice, weights[choice] / total
    choice = _find_first_available(action_mask, choice_count)  # rounding must not select a masked choice 0
    return choice, weights[choice] / total


@inline_kernel
def _write_softmax(
    outputs: np.ndarray,
    choices: np.ndarray,
    action_masks: np.ndarray,
    rows: np.ndarray,
    probabilities: np.ndarray,
    log_likelihoods: np.ndarray,
) -> None:
    """Write the flat `probabilities` [row, choice], and the log probability of each row's choice.

    It indexes flat arrays, because views of rows would triple its time.
    """
    choice_count = len(probabilities) // len(rows)
    action_dim = outputs.shape[1] - choice_count
    mask_size = action_masks.shape[1]
    for i in range(len(rows)):
        row = rows[i]
        start = i * choice_count
        for choice in range(choice_count):
            probabilities[np.uint64(start + choice)] = outputs[i, np.uint64(action_dim + choice)]
        for index in range(mask_size):
            if not action_masks[row, index]:
                probabilities[start + choice_count - mask_size + index] = -math.inf
        logit = outputs[i, action_dim + choices[row]]
        log_likelihoods[i] = logit - _shift_by_maximum(probabilities, start, choice_count)
    _apply_exp(probabilities)
    for i in range(len(rows)):
        start = i * choice_count
        inverse_total = np.float32(1) / sum_range(probabilities, start, choice_count)
        for choice in range(choice_count):
            probabilities[np.uint64(start + choice)] *= inverse_total
        log_likelihoods[i] += math.log(inverse_total)


@kernel
def compute_log_likelihoods(
    outputs: np.ndarray,
    log_std: np.ndarray,
    choices: np.ndarray,
    controls: np.ndarray,
    action_masks: np.ndarray,
    rows: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Return log pi of the decision in each of `rows`, and the softmax probabilities as [row, choice]."""
    action_dim = len(log_std)
    log_likelihoods = np.empty(len(rows))
    probabilities = np.empty((len(rows), outputs.shape[1] - action_dim), np.float32)
    if probabilities.size > len(rows):
        _write_softmax(outputs, choices, action_masks, rows, probabilities.ravel(), log_likelihoods)
    else:  # continuous actions without skills
        for i in range(len(rows)):
            probabilities[i, 0] = 1
            log_likelihoods[i] = 0
    for axis in range(action_dim):
        inverse_std = math.exp(-log_std[axis])
        for i in range(len(rows)):
            if choices[rows[i]] == 0:
                z = (controls[rows[i], axis] - outputs[i, axis]) * inverse_std
                log_likelihoods[i] -= 0.5 * z * z + log_std[axis] + _LOG_SQRT_TWO_PI
    return log_likelihoods, probabilities


@kernel
def compute_surrogate_weights(
    log_likelihoods: np.ndarray,
    old_log_likelihoods: np.ndarray,
    advantages: np.ndarray,
    rows: np.ndarray,
    clip_range: float,
    normalize_advantage: bool,
) -> np.ndarray:
    """Return the derivative of PPO's surrogate objective with respect to log pi, for each of `rows`.

    The objective is min(r A, clip(r, 1 - clip_range, 1 + clip_range) A), where A = advantages[rows] and
    r = exp(log_likelihoods - old_log_likelihoods[rows]). At r = 1 the derivative is A, as in REINFORCE.
    """
    mean = 0.0
    std = 1.0
    weights = np.empty(len(rows))
    if normalize_advantage and len(rows) > 1:
        squared_deviation_sum = 0.0
        for row in rows:
            mean += advantages[row]
        mean /= len(rows)
        for row in rows:
            squared_deviation_sum += (advantages[row] - mean) ** 2
        std = math.sqrt(squared_deviation_sum / (len(rows) - 1)) + 1e-8
    for i in range(len(rows)):
        advantage = (advantages[rows[i]] - mean) / std
        ratio = math.exp(min(log_likelihoods[i] - old_log_likelihoods[rows[i]], MAX_LOG_RATIO))
        is_clipped = ratio > 1 + clip_range if advantage > 0 else ratio < 1 - clip_range
        weights[i] = 0.0 if is_clipped else ratio * advantage
    return weights


@kernel
def compute_policy_gradient(
    outputs: np.ndarray,
    probabilities: np.ndarray,
    log_std: np.ndarray,
    choices: np.ndarray,
    controls: np.ndarray,
    rows: np.ndarray,
    weights: np.ndarray,
    ent_coef: float,
    loss_scale: float,
    log_std_gradient: np.ndarray,
) -> np.ndarray:
    """Return the gradient of the policy loss with respect to `outputs`, of shape [row, output].

    The loss is -loss_scale * sum(weights * log pi + ent_coef * entropy), where the entropy is that of the
    softmax plus that of the Gaussian. The gradient with respect to `log_std` overwrites `log_std_gradient`.
    """
    action_dim = len(log_std)
    gradient = np.empty_like(outputs)
    for axis in range(action_dim):
        inverse_std = math.exp(-log_std[axis])
        total = ent_coef * len(rows)
        for i in range(len(rows)):
            weight = weights[i] if choices[rows[i]] == 0 else 0.0
            z = (controls[rows[i], axis] - outputs[i, axis]) * inverse_std
            gradient[i, axis] = -loss_scale * weight * z * inverse_std
            total += weight * (z * z - 1)
        log_std_gradient[axis] = -loss_scale * total
    choice_count = probabilities.shape[1]
    for i in range(len(rows)):
        weight = np.float32(loss_scale * weights[i])
        for choice in range(choice_count):
            gradient[i, np.uint64(action_dim + choice)] = weight * probabilities[i, choice]
        selected_choice = choices[rows[i]]
        gradient[i, action_dim + selected_choice] = weight * (probabilities[i, selected_choice] - 1)
        if ent_coef > 0:
            mean_logit = 0.0
            for choice in range(choice_count):
                mean_logit += probabilities[i, choice] * outputs[i, np.uint64(action_dim + choice)]
            for choice in range(choice_count):
                column = np.uint64(action_dim + choice)
                centered_logit = outputs[i, column] - mean_logit  # equal to log(probability) + entropy
                gradient[i, column] += loss_scale * ent_coef * probabilities[i, choice] * centered_logit
    return gradient
