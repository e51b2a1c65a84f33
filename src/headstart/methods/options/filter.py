"""A forward filter over the running option: theorems 2 and 3 of Garcia (2020), corrected.

With the policy over options pi, the options' policies mu, their terminations beta, and p_0 = pi(s_0, .),

    z_t     = sum_o p_t(o) mu_o(s_t, a_t)
    w_t(o)  = p_t(o) mu_o(s_t, a_t) / z_t
    e_t     = sum_o w_t(o) beta_o(s_{t+1})
    p_{t+1} = w_t (1 - beta(s_{t+1})) + e_t pi(s_{t+1}, .)

z_t is the probability of a_t, and e_t that of a termination after it, given the history so far.

Arrays have shape [step, option], with all trajectories concatenated, and `episode_starts` [step] marks the
first step of each. A primitive is an option with beta = 1. Only the primitive that was taken has mu > 0, so
one column serves for all of them. Each step is normalized, so a trajectory of any length cannot underflow.
"""

from typing import Any

import numpy as np
import torch

from headstart.jit import kernel


@kernel
def _run_forward_pass(
    inputs: tuple[np.ndarray, ...], episode_starts: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return z [step], e [step] and w [step, option], given `inputs` = (pi, mu, beta)."""
    pi, mu, beta = inputs
    step_count, option_count = pi.shape
    z = np.zeros(step_count)
    e = np.zeros(step_count)
    w = np.zeros((step_count, option_count))
    for t in range(step_count):
        for o in range(option_count):
            p = pi[t, o] if episode_starts[t] else w[t - 1, o] * (1 - beta[t - 1, o]) + e[t - 1] * pi[t, o]
            w[t, o] = p * mu[t, o]
            z[t] += w[t, o]
        for o in range(option_count):
            w[t, o] /= z[t]
            e[t] += w[t, o] * beta[t, o]
    return z, e, w


@kernel
def _run_backward_pass(
    inputs: tuple[np.ndarray, ...],
    episode_starts: np.ndarray,
    z: np.ndarray,
    e: np.ndarray,
    w: np.ndarray,
    log_z_gradient: np.ndarray,
    e_gradient: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the gradients at pi, log mu and beta of the loss log_z_gradient . log z + e_gradient . e.

    Each has shape [step, option]. A variable `d_x` is the gradient at x.
    """
    pi, mu, beta = inputs
    step_count, option_count = pi.shape
    d_pi = np.zeros(pi.shape)
    d_log_mu = np.zeros(pi.shape)
    d_beta = np.zeros(pi.shape)
    d_w = np.zeros(option_count)
    # At the start of iteration t, these two contain the contribution of step t + 1.
    d_p = np.zeros(option_count)
    d_e = 0.0
    for t in range(step_count - 1, -1, -1):
        d_e += e_gradient[t]
        mean_d_w = 0.0
        for o in range(option_count):
            d_beta[t, o] = w[t, o] * (d_e - d_p[o])
            d_w[o] = d_p[o] * (1 - beta[t, o]) + d_e * beta[t, o]
            mean_d_w += w[t, o] * d_w[o]
        d_e = 0.0
        for o in range(option_count):
            coefficient = log_z_gradient[t] + d_w[o] - mean_d_w
            d_log_mu[t, o] = coefficient * w[t, o]
            p_gradient = coefficient * mu[t, o] / z[t]
            if episode_starts[t]:
                d_pi[t, o] = p_gradient
                d_p[o] = 0.0
            else:
                d_pi[t, o] = p_gradient * e[t - 1]
                d_p[o] = p_gradient
            d_e += d_p[o] * pi[t, o]
    return d_pi, d_log_mu, d_beta


class _FilterFunction(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, pi: torch.Tensor, log_mu: torch.Tensor, beta: torch.Tensor, episode_starts: np.ndarray
    ) -> tuple[torch.Tensor, torch.Tensor]:
        max_log_mu = log_mu.amax(dim=1, keepdim=True)  # a density may be outside the range of a float
        mu = (log_mu - max_log_mu).exp()
        inputs = tuple(np.ascontiguousarray(tensor.detach().numpy()) for tensor in (pi, mu, beta))
        z, e, w = _run_forward_pass(inputs, episode_starts)
        ctx.saved_arrays = (inputs, episode_starts, z, e, w)
        return torch.tensor(z).log() + max_log_mu[:, 0], torch.tensor(e)

    @staticmethod
    def backward(ctx: Any, *output_gradients: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        arrays = (gradient.contiguous().numpy() for gradient in output_gradients)
        input_gradients = _run_backward_pass(*ctx.saved_arrays, *arrays)
        return *map(torch.from_numpy, input_gradients), None


def run_filter(
    pi: torch.Tensor, log_mu: torch.Tensor, beta: torch.Tensor, episode_starts: np.ndarray
) -> tuple[torch.Tensor, torch.Tensor]:
    """Return log z and e, each [step], from float64 tensors. Row t of `beta` is for s_{t+1}."""
    return _FilterFunction.apply(pi, log_mu, beta, episode_starts)


def compute_smoothed_posteriors(
    pi: torch.Tensor, log_mu: torch.Tensor, beta: torch.Tensor, episode_starts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the probabilities that each option ran and that it started at each step, given the trajectory.

    The probability of each latent sequence is a product with factors pi and mu, so these are the gradients
    of log Pr(h) at log mu and at log pi.
    """
    pi = pi.detach().requires_grad_()
    log_mu = log_mu.detach().requires_grad_()
    log_z, _ = run_filter(pi, log_mu, beta.detach(), episode_starts)
    d_pi, d_log_mu = torch.autograd.grad(log_z.sum(), (pi, log_mu))
    return d_log_mu.numpy(), (d_pi * pi.detach()).numpy()
