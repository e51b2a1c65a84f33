"""The floating-point operations in the matrix products of PPO and DQN, and the core's peak rate."""

import functools
import math
import time
import timeit
from collections.abc import Callable

import numpy as np

from headstart import DQN, PPO
from headstart.jit import kernel
from headstart.networks.activations import IDENTITY
from headstart.networks.matmul import allocate_matrix, multiply_matrices

FEATURE_COUNT = 4  # of the cart-pole
ACTION_COUNT = 2


@kernel
def multiply_compiled(left: np.ndarray, right: np.ndarray, product: np.ndarray) -> None:
    multiply_matrices(left, right, product, IDENTITY, product)


def measure_matmul_flops(matmul: Callable[..., object], row_count: int, size: int, call_count: int) -> float:
    """Return the highest floating-point operations per second of (row_count x size) @ (size x size)."""
    left = allocate_matrix(row_count, size)
    right = allocate_matrix(size, size)
    product = allocate_matrix(row_count, size)
    left.fill(1)
    right.fill(1)
    seconds = timeit.repeat(
        lambda: matmul(left, right, product), timer=time.process_time, number=call_count, repeat=20
    )
    return 2 * row_count * size**2 * call_count / min(seconds)


@functools.cache
def measure_peak_flops() -> float:
    """Return the higher rate of BLAS on large matrices and of Headstart's kernel on small ones."""
    blas_flops = measure_matmul_flops(np.dot, 1024, 1024, 1)
    return max(blas_flops, measure_matmul_flops(multiply_compiled, 1024, 64, 20))


def count_pass_flops(net_arch: tuple[int, ...], output_count: int) -> tuple[int, int]:
    """Return the operations per row of a forward pass, and of a forward and a backward pass together."""
    sizes = (FEATURE_COUNT, *net_arch, output_count)
    forward_flops = 2 * math.sumprod(sizes[:-1], sizes[1:])
    return forward_flops, 3 * forward_flops - 2 * sizes[0] * sizes[1]  # the inputs need no gradient


def count_step_flops(learner: PPO | DQN) -> float:
    """Return the operations per environment step that the algorithm needs, on the cart-pole.

    Recomputed results do not count. DQN's target network evaluates a transition once between two updates.
    """
    forward_flops, training_flops = count_pass_flops(learner.net_arch, ACTION_COUNT)
    if isinstance(learner, PPO):
        value_flops, value_training_flops = count_pass_flops(learner.net_arch, 1)
        return forward_flops + value_flops + learner.n_epochs * (training_flops + value_training_flops)
    samples_per_step = learner.batch_size / learner.train_freq
    sample_count = samples_per_step * learner.target_update_interval
    distinct_fraction = -math.expm1(-sample_count / learner.buffer_size) * learner.buffer_size / sample_count
    return forward_flops + samples_per_step * (training_flops + distinct_fraction * forward_flops)
