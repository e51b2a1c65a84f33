"""Activation functions, and the epilogues by which a matrix product applies them to its result."""

import numpy as np

from headstart.jit.arrays import view_matrix
from headstart.jit.simd import (
    LANE_COUNT,
    Tile,
    clip_above,
    clip_below,
    load_tile,
    replace_when_compiled,
    store_tile,
    tile_function,
)

# With z as the product, the epilogues give:
IDENTITY = 0  # z
ADD_BIAS = 1  # z + bias
RELU = 2  # max(z + bias, 0)
TANH = 3  # tanh(z + bias)
RELU_GRADIENT = 4  # z times the derivative of ReLU, given its outputs
TANH_GRADIENT = 5  # z times the derivative of tanh, given its outputs

# The coefficients of a minimax rational approximation of tanh(x) / x in x^2, for |x| up to the limit.
_TANH_INPUT_LIMIT = 7.0
_N0, _N1, _N2 = 250392.09, 30852.573, 574.06737
_D1, _D2, _D3 = 114314.92, 5295.7614, 36.040582


@tile_function
def compute_derivative(outputs: Tile, epilogue: int) -> Tile:
    """Return the derivative of the activation of `epilogue`, from an array or a tile of its `outputs`."""
    return 1.0 - outputs * outputs if epilogue == TANH_GRADIENT else outputs > 0.0


@tile_function
def _compute_tanh(x: Tile) -> Tile:
    x = clip_below(clip_above(x, _TANH_INPUT_LIMIT), -_TANH_INPUT_LIMIT)
    s = x * x
    return x * (_N0 + s * (_N1 + s * (_N2 + s))) / (_N0 + s * (_D1 + s * (_D2 + s * _D3)))


@tile_function
def _apply_tanh_to_tile(row: np.ndarray, column: int, width: int) -> None:
    store_tile(row, 0, column, width, _compute_tanh(load_tile(row, 0, column, width, 1, LANE_COUNT)))


def _apply_tanh_simd(matrix: np.ndarray) -> None:
    row = view_matrix(matrix, 0, 1, matrix.size)
    tail_start = row.size // LANE_COUNT * LANE_COUNT
    for column in range(0, tail_start, LANE_COUNT):
        _apply_tanh_to_tile(row, column, LANE_COUNT)
    if tail_start < row.size:
        _apply_tanh_to_tile(row, tail_start, row.size - tail_start)


@replace_when_compiled(_apply_tanh_simd)
def apply_tanh(matrix: np.ndarray) -> None:
    """Replace each element of the contiguous `matrix` by its tanh, within 2e-6. NaN is preserved."""
    matrix[:] = _compute_tanh(matrix)
