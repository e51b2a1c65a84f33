"""Tiles: small float32 matrices that stay in SIMD registers, and exist only in compiled code.

A tile's shape is a compile-time constant. Tiles and scalars support +, -, *, / and >, with NumPy's
broadcasting. LLVM lowers each row of a tile to the vector instructions of the host CPU.
"""

import operator
from collections.abc import Callable
from functools import partial
from itertools import batched
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import extending, types
from numba.core import cgutils

from headstart.jit.kernels import INLINE_OPTIONS, LINK_ONLY_OPTIONS

LANE_COUNT = 16 if binding.get_host_cpu_features().get("avx512f") else 8  # float32 values in a register
SQUARE_SIZE = 8

Tile = Any
_Rows = list[ir.Value]  # a tile in LLVM's IR: one vector for each row
_INT32 = ir.IntType(32)
_FLOAT_BYTES = 4
# The arguments of `_build_split` that transpose a square tile. Each is one shuffle instruction of AVX.
_TRANSPOSE_STAGES = (
    ([0, 8, 1, 9, 4, 12, 5, 13], 2),
    ([0, 1, 8, 9, 4, 5, 12, 13], 2),
    ([0, 1, 2, 3, 8, 9, 10, 11], 4),
)
_TRANSPOSED_ROW_ORDER = (0, 2, 1, 3, 4, 6, 5, 7)


class _TileType(types.Type):
    def __init__(self, row_count: int, column_count: int) -> None:
        self.shape = (row_count, column_count)
        super().__init__(f"tile_{row_count}x{column_count}")


@extending.register_model(_TileType)
class _TileModel(extending.models.PrimitiveModel):
    def __init__(self, manager: Any, tile_type: _TileType) -> None:
        row_count, column_count = tile_type.shape
        row_type = ir.VectorType(ir.FloatType(), column_count)
        super().__init__(manager, tile_type, ir.ArrayType(row_type, row_count))


def _build_shuffle(builder: ir.IRBuilder, left: ir.Value, right: ir.Value, lanes: list[int]) -> ir.Value:
    """Return the given `lanes` of the concatenation of `left` and `right`."""
    return builder.shuffle_vector(left, right, ir.VectorType(_INT32, len(lanes))(lanes))


def _build_splat(builder: ir.IRBuilder, scalar: ir.Value, lane_count: int) -> ir.Value:
    vector = builder.insert_element(ir.VectorType(scalar.type, 1)(None), scalar, _INT32(0))
    return _build_shuffle(builder, vector, vector, [0] * lane_count)


def _build_broadcast(
    context: Any, builder: ir.IRBuilder, value: ir.Value, value_type: Any, shape: tuple[int, int]
) -> _Rows:
    """Return the rows of `value`, a tile or a scalar, broadcast to `shape`."""
    row_count, column_count = shape
    if not isinstance(value_type, _TileType):
        scalar = context.cast(builder, value, value_type, types.float32)
        return [_build_splat(builder, scalar, column_count)] * row_count
    rows = cgutils.unpack_tuple(builder, value)
    if value_type.shape[1] < column_count:
        rows = [_build_shuffle(builder, row, row, [0] * column_count) for row in rows]
    return rows * (row_count // len(rows))


def _register_elementwise(function: Callable[..., Any], build_row: Callable[..., ir.Value]) -> None:
    """Implement `function(left, right)` for tiles, by `build_row(builder, left_row, right_row)`."""

    def infer_type(left: Any, right: Any) -> _TileType | None:
        shapes = [operand.shape for operand in (left, right) if isinstance(operand, _TileType)]
        return _TileType(*np.broadcast_shapes(*shapes)) if shapes else None

    def generate_code(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> ir.Value:
        shape = signature.return_type.shape
        left_rows = _build_broadcast(context, builder, args[0], signature.args[0], shape)
        right_rows = _build_broadcast(context, builder, args[1], signature.args[1], shape)
        return cgutils.pack_array(
            builder, list(map(partial(build_row, builder), left_rows, right_rows, strict=True))
        )

    extending.type_callable(function)(lambda _: infer_type)
    for operand_types in ((_TileType, _TileType), (_TileType, types.Number), (types.Number, _TileType)):
        extending.lower_builtin(function, *operand_types)(generate_code)


def clip_below(values: Tile, limit: float) -> Tile:
    """Return max(values, limit) for an array or a tile. NaN is preserved."""
    return np.maximum(values, limit)


def clip_above(values: Tile, limit: float) -> Tile:
    """Return min(values, limit) for an array or a tile. NaN is preserved."""
    return np.minimum(values, limit)


def _build_clip(comparison: str, builder: ir.IRBuilder, row: ir.Value, limits: ir.Value) -> ir.Value:
    return builder.select(builder.fcmp_ordered(comparison, limits, row), limits, row)


def _build_is_greater(builder: ir.IRBuilder, left: ir.Value, right: ir.Value) -> ir.Value:
    return builder.uitofp(builder.fcmp_ordered(">", left, right), left.type)


_FUSABLE = ("contract",)  # a product and a sum may become one fused multiply-add
_register_elementwise(operator.add, partial(ir.IRBuilder.fadd, flags=_FUSABLE))
_register_elementwise(operator.sub, partial(ir.IRBuilder.fsub, flags=_FUSABLE))
_register_elementwise(operator.mul, partial(ir.IRBuilder.fmul, flags=_FUSABLE))
_register_elementwise(operator.truediv, ir.IRBuilder.fdiv)
_register_elementwise(operator.gt, _build_is_greater)
_register_elementwise(clip_below, partial(_build_clip, ">"))
_register_elementwise(clip_above, partial(_build_clip, "<"))


def _build_row_addresses(context: Any, builder: ir.IRBuilder, signature: Any, args: Any, tile: Any) -> _Rows:
    """Return the address of each row of `tile`, for an intrinsic's arguments (matrix, row, column, ...)."""
    matrix = context.make_array(signature.args[0])(context, builder, args[0])
    row, column = args[1:3]
    row_count = builder.extract_value(matrix.shape, 0)
    row_stride, column_stride = cgutils.unpack_tuple(builder, matrix.strides)
    if tile.shape[1] > 1:
        column_stride = column.type(_FLOAT_BYTES)
    data = builder.bitcast(matrix.data, cgutils.voidptr_t)
    addresses = []
    row_address = builder.gep(data, [builder.mul(row, row_stride)])
    for index in range(tile.shape[0]):
        addresses.append(builder.gep(row_address, [builder.mul(column, column_stride)]))
        has_next_row = builder.icmp_signed("<", builder.add(row, row.type(index + 1)), row_count)
        row_address = builder.gep(row_address, [builder.select(has_next_row, row_stride, row.type(0))])
    return [builder.bitcast(address, ir.FloatType().as_pointer()) for address in addresses]


def _build_mask(builder: ir.IRBuilder, width: ir.Value, lane_count: int) -> ir.Value:
    widths = _build_splat(builder, builder.trunc(width, _INT32), lane_count)
    return builder.icmp_signed("<", widths.type(list(range(lane_count))), widths)


def _build_masked_call(builder: ir.IRBuilder, name: str, return_type: ir.Type, *args: ir.Value) -> ir.Value:
    signature = ir.FunctionType(return_type, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), args)


@extending.intrinsic(prefer_literal=True)
def create_zero_tile(_: Any, row_count: Any, column_count: Any) -> Any:
    """Return a tile of zeros."""
    tile = _TileType(row_count.literal_value, column_count.literal_value)
    return tile(row_count, column_count), lambda context, *_: context.get_constant_null(tile)


@extending.intrinsic(prefer_literal=True)
def load_tile(
    _: Any, matrix: Any, row: Any, column: Any, width: Any, row_count: Any, column_count: Any
) -> Any:
    """Return matrix[row : row + row_count, column : column + width], padded with zeros to `column_count`.

    Rows after the first that are outside `matrix` repeat its last row. Unless `column_count` is 1, the rows
    of `matrix` must be contiguous. A constant `width` is fastest.
    """
    tile = _TileType(row_count.literal_value, column_count.literal_value)

    def generate_code(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> ir.Value:
        addresses = _build_row_addresses(context, builder, signature, args, tile)
        row_type = context.get_value_type(tile).element
        if row_type.count == 1:  # LLVM fuses only the load of a scalar with its broadcast
            return cgutils.pack_array(builder, [_build_splat(builder, builder.load(x), 1) for x in addresses])
        name = f"llvm.masked.load.v{row_type.count}f32.p0"
        options = (_INT32(_FLOAT_BYTES), _build_mask(builder, args[3], row_type.count), row_type(None))
        rows = [_build_masked_call(builder, name, row_type, address, *options) for address in addresses]
        return cgutils.pack_array(builder, rows)

    return tile(matrix, types.intp, types.intp, types.intp, row_count, column_count), generate_code


@extending.intrinsic
def store_tile(_: Any, matrix: Any, row: Any, column: Any, width: Any, tile: Any) -> Any:
    """Write the first `width` columns of `tile` into `matrix` from [row, column], without rows outside it."""

    def generate_code(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> None:
        addresses = _build_row_addresses(context, builder, signature, args, tile)
        # Rows outside the matrix have the address of its last row, which is therefore written after them.
        stores = list(zip(cgutils.unpack_tuple(builder, args[4]), addresses, strict=True))[::-1]
        lane_count = tile.shape[1]
        name = f"llvm.masked.store.v{lane_count}f32.p0"
        # Masked stores are slow on AMD processors, so a full tile gets a constant mask, which LLVM removes.
        full_width = args[3].type(lane_count)
        with builder.if_else(builder.icmp_signed(">=", args[3], full_width), likely=True) as branches:
            for branch, width in zip(branches, (full_width, args[3]), strict=True):
                with branch:
                    options = (_INT32(_FLOAT_BYTES), _build_mask(builder, width, lane_count))
                    for row, address in stores:
                        _build_masked_call(builder, name, ir.VoidType(), row, address, *options)

    return types.void(matrix, types.intp, types.intp, types.intp, tile), generate_code


def _build_split(builder: ir.IRBuilder, rows: _Rows, lanes: list[int], offset: int) -> tuple[_Rows, _Rows]:
    """Return the lanes `lanes` of each pair of `rows`, and the lanes that are `offset` after those."""
    pairs = list(batched(rows, 2, strict=True))
    return (
        [_build_shuffle(builder, *pair, lanes) for pair in pairs],
        [_build_shuffle(builder, *pair, [lane + offset for lane in lanes]) for pair in pairs],
    )


@extending.intrinsic
def transpose_tile(_: Any, tile: Any) -> Any:
    """Return the transpose of a tile with `SQUARE_SIZE` rows and columns."""

    def generate_code(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> ir.Value:
        rows = cgutils.unpack_tuple(builder, args[0])
        for lanes, offset in _TRANSPOSE_STAGES:
            first_rows, second_rows = _build_split(builder, rows, lanes, offset)
            rows = first_rows + second_rows
        return cgutils.pack_array(builder, [rows[index] for index in _TRANSPOSED_ROW_ORDER])

    return tile(tile), generate_code


@extending.intrinsic
def sum_tile_rows(_: Any, tile: Any) -> Any:
    """Return the sum of each row of a [`SQUARE_SIZE`, `LANE_COUNT`] tile, as a tile of one row."""

    def generate_code(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> ir.Value:
        rows = cgutils.unpack_tuple(builder, args[0])
        if LANE_COUNT > SQUARE_SIZE:
            halves = [list(half) for half in batched(range(LANE_COUNT), SQUARE_SIZE, strict=True)]
            rows = [builder.fadd(*[_build_shuffle(builder, row, row, x) for x in halves]) for row in rows]
        for lanes, offset in _TRANSPOSE_STAGES:
            rows = list(map(builder.fadd, *_build_split(builder, rows, lanes, offset), strict=True))
        return cgutils.pack_array(builder, rows)

    return _TileType(1, SQUARE_SIZE)(tile), generate_code


def tile_function[F: Callable[..., Any]](function: F) -> F:
    """Inline `function` into its compiled callers, so that its tiles stay in registers."""
    return replace_when_compiled(function)(function)


def replace_when_compiled[F: Callable[..., Any]](implementation: Callable[..., Any]) -> Callable[[F], F]:
    """Make compiled code call `implementation` instead of the decorated function, its NumPy reference."""

    def register_overload(function: F) -> F:
        options = LINK_ONLY_OPTIONS | INLINE_OPTIONS
        extending.overload(function, jit_options=options, strict=False)(lambda *_: implementation)
        return function

    return register_overload
