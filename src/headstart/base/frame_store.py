"""Image storage in which each frame is stored once, however many frame stacks and transitions contain it.

A *frame table* is an object array [row, frame] of `bytes`. Rows that share a frame reference the same object,
which is freed with the last of them.
"""

import functools

import numpy as np


@functools.lru_cache(maxsize=256)
def _intern_frame(frame: bytes) -> bytes:
    """Return a recently interned frame that equals `frame`, or else `frame` itself."""
    return frame


def create_frame_table(row_count: int, frame_count: int) -> np.ndarray:
    """Return a frame table [row_count, frame_count] of empty frames."""
    return np.full((row_count, frame_count), b"", object)


def is_frame_table(array: np.ndarray) -> bool:
    return array.dtype == object


def write_frames(table: np.ndarray, row: int, pixels: np.ndarray) -> None:
    """Split `pixels` into frames, and store them in `table[row]`."""
    table[row] = [_intern_frame(frame.tobytes()) for frame in pixels.reshape(table.shape[1], -1)]


def decode_pixels(table: np.ndarray) -> np.ndarray:
    """Return a frame table as a uint8 array [row, pixel]. Return any other array unchanged."""
    if not is_frame_table(table):
        return table
    return np.frombuffer(bytearray().join(table.flat), np.uint8).reshape(len(table), -1)


def assign_frame_indices(table: np.ndarray, index_by_frame: dict[bytes, int]) -> np.ndarray:
    """Return the index of each frame of `table` in `index_by_frame`, to which new frames are added."""
    indices = [index_by_frame.setdefault(frame, len(index_by_frame)) for frame in table.flat]
    return np.array(indices, int).reshape(table.shape)
