"""The convolutional networks of Mnih et al. (2013, 2015), as torch modules on flat rows of pixels."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from headstart.base.errors import InputError
from headstart.networks.base import check_weight_count
from headstart.networks.sparse_conv import SparseImages
from headstart.spaces import MIN_IMAGE_SIDE, ImageLayout, Spaces

_KERNEL_SIZES = (8, 4, 3)
_STRIDES = (4, 2, 1)


class ConvNet(torch.nn.Module):
    """Convolutions followed by fully connected layers, with ReLU activations.

    Each input row contains one image. The row's other `extra_input_count` values are concatenated with the
    output of the convolutions. `layer_widths` includes the output layer.
    """

    def __init__(
        self, image: ImageLayout, channels: Sequence[int], layer_widths: list[int], extra_input_count: int
    ) -> None:
        super().__init__()
        self.image_shape = image.shape
        self.image_size = math.prod(image.shape)
        self.image_offset = image.offset
        self.has_channels_last = image.has_channels_last
        sides = list(image.sides)
        input_channel_count = self.image_size // math.prod(sides)
        self.input_shape = (input_channel_count, *sides)

        # Both parameter lists alternate between a layer's weight and its bias.
        self.convolutions = torch.nn.ParameterList()
        channel_pairs = pairwise([input_channel_count, *channels])
        for (fan_in, fan_out), kernel_size, stride in zip(
            channel_pairs, _KERNEL_SIZES, _STRIDES, strict=False
        ):
            self.convolutions.append(torch.zeros(fan_out, fan_in, kernel_size, kernel_size))
            self.convolutions.append(torch.zeros(fan_out))
            sides = [(side - kernel_size) // stride + 1 for side in sides]
        if min(sides) < 1:
            raise InputError(
                f"Images of shape {self.image_shape} are too small for the {len(channels)} convolutions of "
                f"channels={list(channels)}. Set channels to two values."
            )
        layer_sizes = [channels[-1] * math.prod(sides) + extra_input_count, *layer_widths]
        check_weight_count(layer_sizes, "Make net_arch smaller")
        self.layers = torch.nn.ParameterList()
        for fan_in, fan_out in pairwise(layer_sizes):
            self.layers.append(torch.zeros(fan_out, fan_in))
            self.layers.append(torch.zeros(fan_out))

        # `forward` uses plain lists: for one image, `ParameterList` lookups take as long as a convolution.
        parameters = list(self.parameters())
        weights_and_biases = list(zip(parameters[::2], parameters[1::2], strict=True))
        self.conv_layers = list(zip(weights_and_biases[: len(channels)], _STRIDES, strict=False))
        *self.hidden_layers, self.output_layer = weights_and_biases[len(channels) :]

    def forward(self, inputs: torch.Tensor | SparseImages) -> torch.Tensor:
        if isinstance(inputs, SparseImages):
            x = inputs.apply_first_layer(*self.conv_layers[0][0])
            return self._apply_dense_layers(_apply_convolutions(x, self.conv_layers[1:]))
        image_start = self.image_offset
        image_stop = image_start + self.image_size
        has_extra_inputs = inputs.shape[1] > self.image_size
        x = inputs[:, image_start:image_stop] if has_extra_inputs else inputs
        x = x.view(-1, *self.image_shape)
        if self.has_channels_last:
            x = x.movedim(-1, -3)
        if x.ndim != 4:
            x = x.reshape(-1, *self.input_shape)
        x = x.contiguous(memory_format=torch.channels_last)  # halves the time on a CPU
        x = _apply_convolutions(x, self.conv_layers)
        if has_extra_inputs:
            x = torch.hstack([x, inputs[:, :image_start], inputs[:, image_stop:]])
        return self._apply_dense_layers(x)

    def _apply_dense_layers(self, x: torch.Tensor) -> torch.Tensor:
        for weight, bias in self.hidden_layers:
            x = functional.linear(x, weight, bias).relu_()
        return functional.linear(x, *self.output_layer)


def _apply_convolutions(x: torch.Tensor, layers: Sequence[tuple[Any, int]]) -> torch.Tensor:
    for (weight, bias), stride in layers:
        x = functional.conv2d(x, weight, bias, stride).relu_()
    return x.flatten(1)


def build_conv_module(
    spaces: Spaces,
    channels: Sequence[int],
    net_arch: Sequence[int],
    output_count: int,
    output_gain: float,
    rng: np.random.Generator,
    control_count: int = 0,
) -> ConvNet:
    """Return a `ConvNet` for the image in `spaces`, initialized as in He et al. (2015), with zero biases."""
    image = ImageLayout(spaces.low.shape) if spaces.frame_count else spaces.image
    if image is None:
        description = f"of shape {spaces.low.shape}"
        if spaces.gymnasium_spaces:
            description = f"{spaces.gymnasium_spaces[0]!s:.200}"
        raise InputError(
            f"approximator=conv needs images: a Box of 2 to 4 axes that is at least {MIN_IMAGE_SIDE} pixels "
            f"high and wide, alone or in a Dict or a Tuple. The observations here are {description}. Use "
            "approximator=mlp, or add ReshapeObservation or ResizeObservation to env.wrappers."
        )
    extra_input_count = spaces.low.size - math.prod(image.shape) + control_count
    module = ConvNet(image, channels, [*net_arch, output_count], extra_input_count)
    weights = [parameter.detach().numpy() for parameter in module.parameters()][::2]
    gains = [math.sqrt(2)] * (len(weights) - 1) + [output_gain]
    for weight, gain in zip(weights, gains, strict=True):
        weight[:] = rng.standard_normal(weight.shape, np.float32) * (gain / math.sqrt(weight[0].size))
    return module
