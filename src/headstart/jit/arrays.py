"""Array operations that run or compile much faster than Numba's `reshape` and `np.dot`, and check nothing."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils, imputils
from numba.np import arrayobj, linalg


def view_matrix(buffer: np.ndarray, offset: int, row_count: int, column_count: int) -> np.ndarray:
    """Return a matrix view of the contiguous `buffer` from the flat index `offset`."""
    return buffer.reshape(-1)[offset : offset + row_count * column_count].reshape(row_count, column_count)


@extending.type_callable(view_matrix)
def _infer_view_type(_: Any) -> Any:
    return lambda buffer, offset, row_count, column_count: (
        buffer.copy(ndim=2) if buffer.layout == "C" else None
    )


@extending.lower_builtin(view_matrix, types.Array, types.Integer, types.Integer, types.Integer)
def _build_view(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> ir.Value:
    buffer = context.make_array(signature.args[0])(context, builder, args[0])
    offset, *shape = [context.cast(builder, args[i], signature.args[i], types.intp) for i in (1, 2, 3)]
    view = context.make_array(signature.return_type)(context, builder)
    strides = [builder.mul(shape[1], buffer.itemsize), buffer.itemsize]
    data = builder.gep(buffer.data, [offset])
    arrayobj.populate_array(view, data, shape, strides, buffer.itemsize, buffer.meminfo)
    return imputils.impl_ret_borrowed(context, builder, signature.return_type, view._getvalue())


def view_rows(matrix: np.ndarray, start: int, row_count: int) -> np.ndarray:
    """Return matrix[start : start + row_count], for a contiguous `matrix`."""
    return matrix[start : start + row_count]


@extending.type_callable(view_rows)
def _infer_rows_type(_: Any) -> Any:
    return lambda matrix, start, row_count: matrix if matrix.layout == "C" else None


@extending.lower_builtin(view_rows, types.Array, types.Integer, types.Integer)
def _build_rows_view(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> ir.Value:
    matrix, start, row_count = args
    shape = context.make_array(signature.args[0])(context, builder, matrix).shape
    column_count = builder.extract_value(shape, 1)
    view_signature = signature.return_type(*signature.args, types.intp)
    view_args = (matrix, builder.mul(start, column_count), row_count, column_count)
    return _build_view(context, builder, view_signature, view_args)


def multiply_with_blas(a: np.ndarray, b: np.ndarray, result: np.ndarray) -> None:
    """Write a @ b into `result`. Each is a nonempty matrix in C or Fortran order, of the same dtype."""
    np.dot(a, b, result)


@extending.type_callable(multiply_with_blas)
def _infer_blas_type(_: Any) -> Any:
    return lambda a, b, result: types.void if a.is_contig and b.is_contig and result.is_c_contig else None


@extending.lower_builtin(multiply_with_blas, types.Array, types.Array, types.Array)
def _build_blas_call(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> ir.Value:
    operands = []
    for array_type, value in zip(signature.args, args, strict=True):
        array = context.make_array(array_type)(context, builder, value)
        operands += [array_type, cgutils.unpack_tuple(builder, array.shape), array.data]
    linalg.call_xxgemm(context, builder, *operands)
    return context.get_dummy_value()


@extending.intrinsic
def erase_layout(_: Any, array: Any) -> Any:
    """Return `array` with the type of any strided array, so that its callee is compiled only once."""

    def generate_code(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> ir.Value:
        return imputils.impl_ret_borrowed(context, builder, signature.return_type, args[0])

    return array.copy(layout="A")(array), generate_code
