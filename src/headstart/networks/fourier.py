"""A linear function of Fourier features (Konidaris, Osentoski and Thomas 2011).

Each input is clipped to [-input_limit, input_limit] and mapped to u in [0, 1]. Each term is cos(pi c.u), for
a vector c of integer frequencies. The linear layer's bias is the constant term.
"""

import itertools
import math

import numpy as np

from headstart.jit import fast_kernel, inline_fast_kernel, inline_method, part
from headstart.networks.base import Activations
from headstart.networks.mlp import Mlp, backpropagate_gradients, forward_mlp_batch, forward_mlp_single

_HALF = np.float32(0.5)
_ONE = np.float32(1)
_TWO = np.float32(2)
# The Taylor coefficients of sin(pi t), by degree.
_S1, _S3, _S5, _S7, _S9, _S11 = (
    np.float32((-1) ** (n // 2) * math.pi**n / math.factorial(n)) for n in range(1, 12, 2)
)


def count_terms(input_count: int, order: int, coupling: int) -> int:
    """Return the number of terms in the basis, without the constant term."""
    return sum(math.comb(input_count, k) * order**k for k in range(1, min(coupling, input_count) + 1))


def build_frequency_table(input_count: int, order: int, coupling: int) -> np.ndarray:
    """Return every c with entries up to `order`, of which 1 to `coupling` are nonzero, as [input, term]."""
    table = np.zeros((input_count, count_terms(input_count, order, coupling)), np.float32)
    terms = (
        (list(axes), frequencies)
        for k in range(1, min(coupling, input_count) + 1)
        for axes in itertools.combinations(range(input_count), k)
        for frequencies in itertools.product(range(1, order + 1), repeat=k)
    )
    for term, (axes, frequencies) in enumerate(terms):
        table[axes, term] = frequencies
    return table


@inline_fast_kernel
def _write_terms(
    frequencies: np.ndarray, input_limit: float, phase: float, inputs: np.ndarray, terms: np.ndarray
) -> None:
    """Write cos(pi (c.u + phase)) into `terms`. `inputs` and `terms` are flattened batches of rows.

    The cosine is computed by a Taylor series, which is vectorized, unlike `math.cos`.
    """
    input_count = np.uint64(len(frequencies))
    term_count = np.uint64(frequencies.shape[1])
    input_scale = 0.5 / input_limit
    for term in range(len(terms)):
        terms[term] = phase
    for row in range(np.uint64(len(inputs)) // input_count):
        for axis in range(input_count):
            u = input_scale * inputs[row * input_count + axis]
            u = np.float32(0.5 + (math.copysign(0.5, u) if abs(u) > 0.5 else u))
            for term in range(term_count):
                terms[row * term_count + term] += frequencies[axis, term] * u
    for term in range(len(terms)):
        t = abs(terms[term] - _TWO * np.floor(_HALF * terms[term]) - _ONE) - _HALF  # the cosine is sin(pi t)
        s = t * t
        terms[term] = t * (_S1 + s * (_S3 + s * (_S5 + s * (_S7 + s * (_S9 + s * _S11)))))


@fast_kernel
def _compute_terms(
    frequencies: np.ndarray, input_limit: float, phase: float, inputs: np.ndarray
) -> np.ndarray:
    terms = np.empty((len(inputs), frequencies.shape[1]), np.float32)
    _write_terms(frequencies, input_limit, phase, inputs.ravel(), terms.ravel())
    return terms


@fast_kernel
def _backpropagate_terms(
    frequencies: np.ndarray, input_limit: float, inputs: np.ndarray, term_gradient: np.ndarray
) -> np.ndarray:
    """Return the gradient with respect to `inputs`, [row, input], from `term_gradient`, [row, term]."""
    derivatives = _compute_terms(frequencies, input_limit, 0.5, inputs)  # cos'(x) = cos(x + pi / 2)
    input_gradient = np.empty_like(inputs)
    for row in range(len(inputs)):
        for axis in range(len(frequencies)):
            total = np.float32(0)
            for term in range(derivatives.shape[1]):
                total += term_gradient[row, term] * derivatives[row, term] * frequencies[axis, term]
            is_clipped = abs(inputs[row, axis]) > input_limit
            input_gradient[row, axis] = 0 if is_clipped else total * math.pi / (2 * input_limit)
    return input_gradient


@part
class FourierLinear(Mlp):
    """An MLP without hidden layers, whose inputs are the Fourier terms."""

    frequencies: np.ndarray  # [input, term]
    input_limit: float
    terms: np.ndarray  # a scratch buffer for `forward_single`

    @inline_method
    def forward_single(self, inputs: np.ndarray) -> np.ndarray:
        _write_terms(self.frequencies, self.input_limit, 0.0, inputs, self.terms)
        forward_mlp_single(self.values, self.sizes, self.is_tanh, self.terms, self.activations)
        return self.activations[self.output_offset :]

    def forward(self, inputs: np.ndarray) -> tuple[np.ndarray, Activations]:
        terms = _compute_terms(self.frequencies, self.input_limit, 0.0, inputs)
        outputs, layer_outputs = forward_mlp_batch(self.values, self.sizes, self.is_tanh, terms)
        return outputs, (terms, layer_outputs, inputs)

    def compute_input_gradient(self, activations: Activations, output_gradient: np.ndarray) -> np.ndarray:
        terms, layer_outputs, inputs = activations
        term_gradient = backpropagate_gradients(
            self.values, self.sizes, self.is_tanh, terms, layer_outputs, output_gradient, self.gradient[:0]
        )
        return _backpropagate_terms(self.frequencies, self.input_limit, inputs, term_gradient)
