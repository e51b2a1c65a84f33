"""The first layer of `ConvNet` on a CPU, for batches of images that differ in few pixels.

A convolution is linear, so conv(x) = conv(r) + conv(x - r). With a reference image r from the batch, x - r is
zero on a game's static background, and the kernels visit only the other pixels.

The layer has a stride of 4 and a width of 8. So each block of 4 x 4 pixels affects 2 x 2 adjacent outputs.
The kernels work on a grid of outputs with a border, in which those of block (i, j) start at (i, j).
"""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.nn import functional

from headstart.jit import fast_kernel
from headstart.jit.simd import load_tile, replace_when_compiled, store_tile
from headstart.spaces import ImageLayout

Corner = tuple[int, int]

_STRIDE = 4
_TILE_WIDTH = 16
_MIN_BATCH_SIZE = 4
_MAX_DENSITY = 0.25  # the fraction of differing pixels above which a dense convolution is faster


def _add_scaled_simd(
    target: np.ndarray,
    target_corner: Corner,
    source: np.ndarray,
    source_corner: Corner,
    width: int,
    factor: float,
) -> None:
    target_row, target_column = target_corner
    source_row, source_column = source_corner
    remainder = width % _TILE_WIDTH
    for offset in range(0, width - remainder, _TILE_WIDTH):
        sums = load_tile(target, target_row, target_column + offset, _TILE_WIDTH, 2, _TILE_WIDTH)
        terms = load_tile(source, source_row, source_column + offset, _TILE_WIDTH, 2, _TILE_WIDTH)
        store_tile(target, target_row, target_column + offset, _TILE_WIDTH, sums + terms * factor)
    for offset in range(width - remainder, width):
        for row in range(2):
            target[target_row + row, target_column + offset] += (
                factor * source[source_row + row, source_column + offset]
            )


@replace_when_compiled(_add_scaled_simd)
def _add_scaled(
    target: np.ndarray,
    target_corner: Corner,
    source: np.ndarray,
    source_corner: Corner,
    width: int,
    factor: float,
) -> None:
    """Add `factor` times a block of `source` to one of `target`. Both have 2 rows and `width` columns."""
    block = source[source_corner[0] :, source_corner[1] :][:2, :width]
    target[target_corner[0] :, target_corner[1] :][:2, :width] += factor * block


@fast_kernel
def _count_differences(pixels: np.ndarray, reference: np.ndarray) -> int:
    total = 0
    for row in pixels:
        count = np.int32(0)
        for i in range(len(reference)):
            count = np.int32(count + (row[i] != reference[i]))
        total += int(count)
    return total


@fast_kernel
def _find_differences(
    pixels: np.ndarray, reference: np.ndarray, row_ends: np.ndarray, indices: np.ndarray, values: np.ndarray
) -> None:
    """Write the index and the difference of each pixel that differs. The arrays need one spare entry."""
    reference_words = reference.view(np.uint64)
    count = np.uint64(0)
    for row_index in range(len(pixels)):
        row = pixels[row_index]
        words = row.view(np.uint64)
        for word in range(len(words)):
            if words[word] != reference_words[word]:
                for offset in range(8):
                    i = np.uint64(8 * word + offset)
                    indices[count] = i
                    values[count] = np.float32(row[i]) - np.float32(reference[i])
                    count += np.uint64(row[i] != reference[i])
        row_ends[row_index] = count


class _Differences(NamedTuple):
    """The pixels that differ from the reference image, by row of the batch."""

    row_ends: np.ndarray
    indices: np.ndarray
    values: np.ndarray
    positions: (
        np.ndarray
    )  # [pixel, 3]: the y and x of its block, and its tap: its channel and its y and x in the block
    grid_height: int
    grid_width: int


@fast_kernel
def _compute_activations(
    differences: _Differences, weights: np.ndarray, reference_outputs: np.ndarray, activations: np.ndarray
) -> None:
    """Write relu(reference_outputs + conv(differences)) to `activations` [row, y, x, channel]."""
    row_ends, indices, values, positions, grid_height, grid_width = differences
    row_count, height, width, channel_count = activations.shape
    grid = np.empty((grid_height, grid_width * channel_count), np.float32)
    for row in range(row_count):
        grid.fill(0)
        for entry in range(row_ends[row - 1] if row else 0, row_ends[row]):
            pixel = indices[entry]
            cell = (positions[pixel, 0], positions[pixel, 1] * channel_count)
            tap = (2 * positions[pixel, 2], 0)
            _add_scaled(grid, cell, weights, tap, 2 * channel_count, values[entry])
        for y in range(height):
            line = grid[y + 1, channel_count:]
            reference_line = reference_outputs[y].reshape(-1)
            output_line = activations[row, y].reshape(-1)
            for i in range(width * channel_count):
                output_line[i] = max(reference_line[i] + line[i], np.float32(0))


@fast_kernel
def _accumulate_gradients(
    differences: _Differences,
    activations: np.ndarray,
    activation_gradient: np.ndarray,
    weight_gradient: np.ndarray,
    reference_gradient: np.ndarray,
) -> None:
    """Add the gradients of the two inputs of `_compute_activations` to the last two arguments."""
    row_ends, indices, values, positions, grid_height, grid_width = differences
    row_count, height, width, channel_count = activations.shape
    grid = np.zeros((grid_height, grid_width * channel_count), np.float32)
    for row in range(row_count):
        for y in range(height):
            line = grid[y + 1, channel_count:]
            reference_line = reference_gradient[y].reshape(-1)
            output_line = activations[row, y].reshape(-1)
            gradient_line = activation_gradient[row, y].reshape(-1)
            for i in range(width * channel_count):
                gradient = gradient_line[i]
                line[i] = gradient if output_line[i] > 0 else np.float32(0)
                reference_line[i] += line[i]
        for entry in range(row_ends[row - 1] if row else 0, row_ends[row]):
            pixel = indices[entry]
            cell = (positions[pixel, 0], positions[pixel, 1] * channel_count)
            tap = (2 * positions[pixel, 2], 0)
            _add_scaled(weight_gradient, tap, grid, cell, 2 * channel_count, values[entry])


class _SparseLayer(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any, weights: torch.Tensor, reference_outputs: torch.Tensor, differences: _Differences
    ) -> torch.Tensor:
        activations = torch.empty(len(differences.row_ends), *reference_outputs.shape)
        _compute_activations(differences, weights.numpy(), reference_outputs.numpy(), activations.numpy())
        context.save_for_backward(activations)
        context.differences = differences
        context.weight_shape = weights.shape
        return activations

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, gradient: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, None]:
        (activations,) = context.saved_tensors
        weight_gradient = torch.zeros(context.weight_shape)
        reference_gradient = torch.zeros(activations.shape[1:])
        tensors = (activations, gradient.contiguous(), weight_gradient, reference_gradient)
        _accumulate_gradients(context.differences, *(tensor.numpy() for tensor in tensors))
        return weight_gradient, reference_gradient, None


@functools.cache
def _locate_pixels(shape: tuple[int, ...]) -> tuple[np.ndarray, int, int]:
    """Return the last three fields of `_Differences` for images of `shape`."""
    layout = ImageLayout(shape)
    grid_height, grid_width = (math.ceil(side / _STRIDE) + 1 for side in layout.sides)
    coordinates = np.indices(shape).reshape(3, -1)
    channel, y, x = np.roll(coordinates, 1, axis=0) if layout.has_channels_last else coordinates
    taps = (channel * _STRIDE + y % _STRIDE) * _STRIDE + x % _STRIDE
    return np.column_stack([y // _STRIDE, x // _STRIDE, taps]).astype(np.int32), grid_height, grid_width


@dataclass(frozen=True)
class SparseImages:
    """A batch of normalized images, as one reference image and each row's differences from it."""

    reference: torch.Tensor  # [1, channel, y, x]
    differences: _Differences
    scale: float  # from a difference of pixels to one of normalized inputs

    @classmethod
    def from_pixels(
        cls,
        pixels: np.ndarray,
        shape: tuple[int, ...],
        normalize: Callable[[torch.Tensor], torch.Tensor],
        scale: float,
    ) -> SparseImages | None:
        """Return flat uint8 `pixels` [row, pixel] in this form, or None if a dense convolution is faster.

        `normalize` subtracts a fixed image from rows of pixels, and multiplies them by `scale`.
        """
        if len(pixels) < _MIN_BATCH_SIZE or pixels.shape[1] % 8:
            return None
        first, middle, last = pixels[0], pixels[len(pixels) // 2], pixels[-1]
        reference = np.maximum(
            np.minimum(first, middle), np.minimum(np.maximum(first, middle), last)
        )  # median
        count = _count_differences(pixels, reference)
        if count > _MAX_DENSITY * pixels.size:
            return None
        arrays = (np.empty(len(pixels), int), np.empty(count + 1, np.uint32), np.empty(count + 1, np.float32))
        _find_differences(pixels, reference, *arrays)
        image = normalize(torch.from_numpy(reference[None])).view(1, *shape)
        image = image.movedim(-1, 1) if ImageLayout(shape).has_channels_last else image
        return cls(image, _Differences(*arrays, *_locate_pixels(shape)), scale)

    def apply_first_layer(self, weight: torch.Tensor, bias: torch.Tensor) -> torch.Tensor:
        """Return relu(conv2d(images, weight, bias, stride=4)), with the channels last in memory."""
        reference_outputs = functional.conv2d(self.reference, weight, bias, _STRIDE)[0].permute(1, 2, 0)
        # [input channel, y in the block, x in the block, output row, output column, output channel]
        blocks = weight.unflatten(2, (2, _STRIDE)).unflatten(4, (2, _STRIDE)).permute(1, 3, 5, 2, 4, 0)
        weights = blocks.flip(3, 4).reshape(-1, 2 * len(weight)) * self.scale
        return _SparseLayer.apply(weights, reference_outputs.contiguous(), self.differences).permute(
            0, 3, 1, 2
        )
