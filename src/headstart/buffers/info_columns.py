"""Columns with one row per step, from the numeric values in a Gymnasium environment's `info`."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

MAX_VALUE_SIZE = 1024  # larger arrays, such as rendered frames, are not recorded

type InfoColumns = dict[str, np.ndarray]


def to_single_row(info: object) -> InfoColumns:
    """Return a copy of each numeric value in `info`, as a column of one row. Nested keys are dotted."""
    return dict(_iterate_numeric_values(info, ""))


def _iterate_numeric_values(value: object, key: str) -> Iterator[tuple[str, np.ndarray]]:
    if isinstance(value, Mapping):
        for name, item in value.items():
            yield from _iterate_numeric_values(item, f"{key}.{name}" if key else str(name))
    elif key and isinstance(value, int | float | list | tuple | np.generic | np.ndarray):
        with contextlib.suppress(ValueError):  # a ragged sequence
            array = np.asarray(value)
            if array.dtype.kind in "biuf" and array.size <= MAX_VALUE_SIZE:
                yield key, array.astype(float)[None]


def concatenate_columns(chunks: Sequence[InfoColumns], row_counts: Sequence[int]) -> InfoColumns:
    """Return the rows of `chunks`, with NaN where a key is missing. A key whose shape varies is omitted."""
    columns = {}
    for key in sorted({key for chunk in chunks for key in chunk}):
        shape, *other_shapes = {chunk[key].shape[1:] for chunk in chunks if key in chunk}
        if not other_shapes:
            columns[key] = np.concatenate(
                [
                    chunk[key] if key in chunk else np.full((row_count, *shape), np.nan)
                    for chunk, row_count in zip(chunks, row_counts, strict=True)
                ]
            )
    return columns
