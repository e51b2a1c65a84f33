"""Products of small, contiguous float32 matrices, each fused with an epilogue of `activations`.

BLAS first packs both matrices into its own layout, which at these sizes takes a third of its time.
An epilogue's `operand` is a bias of one row, or activation outputs in the shape of the result.
Each SIMD loop has a NumPy reference, which runs if compilation is disabled.
"""

import numpy as np

from headstart.jit import jitable
from headstart.jit.arrays import erase_layout, multiply_with_blas, view_matrix, view_rows
from headstart.jit.simd import (
    LANE_COUNT,
    SQUARE_SIZE,
    clip_below,
    create_zero_tile,
    load_tile,
    replace_when_compiled,
    store_tile,
    sum_tile_rows,
    tile_function,
    transpose_tile,
)
from headstart.networks.activations import (
    ADD_BIAS,
    IDENTITY,
    RELU,
    RELU_GRADIENT,
    TANH,
    apply_tanh,
    compute_derivative,
)

# Sums accumulate in 8 registers, which hides the latency of two multiply-add units.
_TILE_ROWS = 4
_TILE_COLUMNS = 2 * LANE_COUNT
_WIDE_ROW_SIZE = 64
_INNER_BLOCK_SIZE = 64  # a.T @ b sums this many rows at a time, which stay in the L1 cache


@jitable
def allocate_aligned(size: int) -> np.ndarray:
    """Return an uninitialized float32 vector that starts on a 64-byte cache line."""
    buffer = np.empty(size + 16, np.float32)
    offset = -np.int64(buffer.ctypes.data) % 64 // 4
    return buffer[offset : offset + size]


@jitable
def allocate_matrix(row_count: int, column_count: int) -> np.ndarray:
    """Return an uninitialized float32 matrix that starts on a cache line."""
    return view_matrix(allocate_aligned(row_count * column_count), 0, row_count, column_count)


@jitable
def _is_blas_faster(row_count: int, inner_size: int, column_count: int) -> bool:
    """Return whether a product is large, and its right operand exceeds the L1 cache."""
    return min(row_count, column_count) > 2 * _TILE_COLUMNS and inner_size * column_count > 2**13


@tile_function
def _fill_tile(
    a: np.ndarray,
    b: np.ndarray,
    result: np.ndarray,
    accumulates: bool,
    epilogue: int,
    operand: np.ndarray,
    row: int,
    column: int,
    width: int,
) -> None:
    """Do `_multiply_add` for `width` columns of the tile at [row, column], except for tanh."""
    sums = create_zero_tile(_TILE_ROWS, _TILE_COLUMNS)
    if accumulates:
        sums = load_tile(result, row, column, width, _TILE_ROWS, _TILE_COLUMNS)
    if ADD_BIAS <= epilogue <= TANH:
        sums = sums + load_tile(operand, 0, column, width, 1, _TILE_COLUMNS)
    for n in range(len(b)):
        a_column = load_tile(a, row, n, 1, _TILE_ROWS, 1)
        sums = sums + a_column * load_tile(b, n, column, width, 1, _TILE_COLUMNS)
    if epilogue == RELU:
        sums = clip_below(sums, 0.0)
    elif epilogue >= RELU_GRADIENT:
        outputs = load_tile(operand, row, column, width, _TILE_ROWS, _TILE_COLUMNS)
        sums = sums * compute_derivative(outputs, epilogue)
    store_tile(result, row, column, width, sums)


@jitable
def _fill_tiles(
    a: np.ndarray, b: np.ndarray, result: np.ndarray, accumulates: bool, epilogue: int, operand: np.ndarray
) -> None:
    row_count, column_count = result.shape
    tail_width = column_count % _TILE_COLUMNS
    tail_start = column_count - tail_width
    for row in range(0, row_count, _TILE_ROWS):
        for column in range(0, tail_start, _TILE_COLUMNS):
            _fill_tile(a, b, result, accumulates, epilogue, operand, row, column, _TILE_COLUMNS)
    for row in range(0, row_count if tail_width else 0, _TILE_ROWS):
        _fill_tile(a, b, result, accumulates, epilogue, operand, row, tail_start, tail_width)
    if epilogue == TANH:  # within a tile, it would run out of registers
        apply_tanh(result)


def _multiply_add_simd(
    a: np.ndarray, b: np.ndarray, result: np.ndarray, accumulates: bool, epilogue: int, operand: np.ndarray
) -> None:
    _fill_tiles(erase_layout(a), b, result, accumulates, epilogue, operand)


@replace_when_compiled(_multiply_add_simd)
def _multiply_add(
    a: np.ndarray, b: np.ndarray, result: np.ndarray, accumulates: bool, epilogue: int, operand: np.ndarray
) -> None:
    """Write the epilogue of a[:, : len(b)] @ b, plus `result` if it `accumulates`, into `result`."""
    result[:] = a[:, : len(b)] @ b + (result if accumulates else 0)
    if ADD_BIAS <= epilogue <= TANH:
        result += operand
    if epilogue == RELU:
        result[:] = clip_below(result, 0.0)
    elif epilogue == TANH:
        apply_tanh(result)
    elif epilogue >= RELU_GRADIENT:
        result *= compute_derivative(operand, epilogue)


@jitable
def _apply_epilogue(result: np.ndarray, epilogue: int, operand: np.ndarray) -> None:
    """Apply `epilogue` to `result` in place, by adding an empty product."""
    _multiply_add(result, view_rows(result, 0, 0), result, True, epilogue, operand)


@jitable
def multiply_matrices(
    a: np.ndarray, b: np.ndarray, result: np.ndarray, epilogue: int, operand: np.ndarray
) -> None:
    """Write the epilogue of a @ b into `result`."""
    if _is_blas_faster(len(a), len(b), b.shape[1]):
        multiply_with_blas(a, b, result)
        _apply_epilogue(result, epilogue, operand)
    else:
        _multiply_add(a, b, result, False, epilogue, operand)


@jitable
def multiply_by_transposed(
    a: np.ndarray, b: np.ndarray, result: np.ndarray, epilogue: int, bias: np.ndarray
) -> None:
    """Write the epilogue of a @ b.T into `result`."""
    column_count, inner_size = b.shape
    if epilogue == ADD_BIAS and 4 * column_count <= _TILE_COLUMNS <= inner_size:  # too few columns for a tile
        products = allocate_matrix(1, len(a))
        for column in range(column_count):
            multiply_row_by_transposed(view_rows(b, column, 1), a, products, IDENTITY, bias)
            for row in range(len(a)):
                result[row, column] = products[0, row] + bias[0, column]
    elif _is_blas_faster(len(a), inner_size, column_count):
        multiply_with_blas(a, b.T, result)
        _apply_epilogue(result, epilogue, bias)
    else:
        transposed = allocate_matrix(inner_size, column_count)
        _transpose_matrix(b, transposed)
        _multiply_add(a, transposed, result, False, epilogue, bias)


@jitable
def multiply_transposed(a: np.ndarray, b: np.ndarray, result: np.ndarray) -> None:
    """Write a.T @ b into `result`."""
    if _is_blas_faster(len(result), min(len(b), _INNER_BLOCK_SIZE), b.shape[1]):
        multiply_with_blas(a.T, b, result)
        return
    product = result
    is_swapped = b.shape[1] < _TILE_COLUMNS <= a.shape[1]  # only the transposed product fills a tile
    if is_swapped:
        product = allocate_matrix(b.shape[1], a.shape[1])
        a, b = b, a
    for start in range(0, max(len(a), 1), _INNER_BLOCK_SIZE):
        size = min(len(a) - start, _INNER_BLOCK_SIZE)
        _multiply_add(
            view_rows(a, start, size).T, view_rows(b, start, size), product, start > 0, IDENTITY, product
        )
    if is_swapped:
        _transpose_matrix(product, result)


@tile_function
def _fill_dot_products(
    x: np.ndarray,
    matrix: np.ndarray,
    result: np.ndarray,
    epilogue: int,
    bias: np.ndarray,
    row: int,
    count: int,
) -> None:
    """Do `multiply_row_by_transposed` for `count` rows of `matrix` from `row`, except for tanh."""
    block = view_rows(matrix, row, count)  # with a constant `count`, its tiles need no check of their rows
    tail_width = matrix.shape[1] % LANE_COUNT
    tail_start = matrix.shape[1] - tail_width
    terms = create_zero_tile(SQUARE_SIZE, LANE_COUNT)
    for column in range(0, tail_start, LANE_COUNT):
        weights = load_tile(block, 0, column, LANE_COUNT, SQUARE_SIZE, LANE_COUNT)
        terms = terms + weights * load_tile(x, 0, column, LANE_COUNT, 1, LANE_COUNT)
    if tail_width:
        weights = load_tile(block, 0, tail_start, tail_width, SQUARE_SIZE, LANE_COUNT)
        terms = terms + weights * load_tile(x, 0, tail_start, tail_width, 1, LANE_COUNT)
    sums = sum_tile_rows(terms)
    if epilogue != IDENTITY:
        sums = sums + load_tile(bias, 0, row, count, 1, SQUARE_SIZE)
    store_tile(result, 0, row, count, clip_below(sums, 0.0) if epilogue == RELU else sums)


def _multiply_row_by_transposed_simd(
    x: np.ndarray, matrix: np.ndarray, result: np.ndarray, epilogue: int, bias: np.ndarray
) -> None:
    tail_count = len(matrix) % SQUARE_SIZE
    tail_start = len(matrix) - tail_count
    for row in range(0, tail_start, SQUARE_SIZE):
        _fill_dot_products(x, matrix, result, epilogue, bias, row, SQUARE_SIZE)
    if tail_count:
        _fill_dot_products(x, matrix, result, epilogue, bias, tail_start, tail_count)
    if epilogue == TANH:
        apply_tanh(result)


@replace_when_compiled(_multiply_row_by_transposed_simd)
def multiply_row_by_transposed(
    x: np.ndarray, matrix: np.ndarray, result: np.ndarray, epilogue: int, bias: np.ndarray
) -> None:
    """Write the epilogue of x @ matrix.T into `result`, for one row `x` and a forward epilogue."""
    _multiply_add(x, matrix.T, result, False, epilogue, bias)


def _sum_rows_simd(matrix: np.ndarray, result: np.ndarray) -> None:
    tail_start = matrix.shape[1] // _WIDE_ROW_SIZE * _WIDE_ROW_SIZE
    for column in range(0, tail_start, _WIDE_ROW_SIZE):
        wide_sums = create_zero_tile(1, _WIDE_ROW_SIZE)
        for row in range(len(matrix)):
            wide_sums = wide_sums + load_tile(matrix, row, column, _WIDE_ROW_SIZE, 1, _WIDE_ROW_SIZE)
        store_tile(result, 0, column, _WIDE_ROW_SIZE, wide_sums)
    for column in range(tail_start, matrix.shape[1], _TILE_COLUMNS):
        width = matrix.shape[1] - column
        sums = create_zero_tile(1, _TILE_COLUMNS)
        for row in range(len(matrix)):
            sums = sums + load_tile(matrix, row, column, width, 1, _TILE_COLUMNS)
        store_tile(result, 0, column, width, sums)


@replace_when_compiled(_sum_rows_simd)
def sum_rows(matrix: np.ndarray, result: np.ndarray) -> None:
    """Write the sum of the rows of `matrix` into `result`, which has one row."""
    result[0] = matrix.sum(axis=0)


def _transpose_matrix_simd(matrix: np.ndarray, result: np.ndarray) -> None:
    row_count, column_count = matrix.shape
    has_only_full_tiles = row_count % SQUARE_SIZE == column_count % SQUARE_SIZE == 0
    for row in range(0, row_count, SQUARE_SIZE):
        for column in range(0, column_count, SQUARE_SIZE):
            if has_only_full_tiles:
                block = view_rows(matrix, row, SQUARE_SIZE)
                tile = load_tile(block, 0, column, SQUARE_SIZE, SQUARE_SIZE, SQUARE_SIZE)
                store_tile(view_rows(result, column, SQUARE_SIZE), 0, row, SQUARE_SIZE, transpose_tile(tile))
            else:
                tile = load_tile(matrix, row, column, column_count - column, SQUARE_SIZE, SQUARE_SIZE)
                store_tile(result, column, row, row_count - row, transpose_tile(tile))


@replace_when_compiled(_transpose_matrix_simd)
def _transpose_matrix(matrix: np.ndarray, result: np.ndarray) -> None:
    result[:] = matrix.T
