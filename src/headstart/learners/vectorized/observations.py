"""The normalization of observations on the learner's device."""

from typing import Any

import numpy as np
import torch

from headstart.learners.vectorized.device import upload_arrays
from headstart.networks.config import NetworkConfig
from headstart.networks.normalization import PIXEL_STD
from headstart.networks.sparse_conv import SparseImages
from headstart.spaces import ImageLayout, Spaces


class DeviceNormalizer:
    """Applies the compiled backend's normalizer, whose statistics are updated on the host, to tensors."""

    def __init__(self, config: NetworkConfig, spaces: Spaces) -> None:
        self.statistics = config.build_normalizer(spaces)
        self.device = config.device
        self.has_pixels = spaces.frame_count > 0
        self.is_identity = config.scaling == "none" and not self.has_pixels
        # Convolutions are twice as fast with the channels last, and bytes are the cheapest to transpose.
        shape = spaces.low.shape
        is_conv = config.approximator == "conv" and self.has_pixels
        self.transposed_shape = shape if is_conv and not ImageLayout(shape).has_channels_last else None
        self.sparse_shape = shape if is_conv and self.device == "cpu" and spaces.actions.discrete else None
        self.moments = torch.zeros(self.statistics.moments[1:].shape, device=self.device)
        self.mean, self.std = self.moments
        self.upload_statistics()

    def upload_statistics(self) -> None:
        """Copy the host's mean and standard deviation to the device."""
        moments = self.statistics.moments[1:].astype(np.float32)
        if not moments.size:  # pixels with a fixed scale
            return
        if self.transposed_shape:
            moments = moments.reshape(2, self.transposed_shape[0], -1).swapaxes(1, 2).reshape(2, -1)
        self.moments.copy_(upload_arrays({"moments": moments}, self.device)["moments"])

    def normalize(self, features: torch.Tensor) -> Any:
        """Return the network inputs for flat `features`, as `SparseImages` where that is faster."""
        if self.sparse_shape:
            scale = 1 / PIXEL_STD if self.statistics.is_running else 1 / 255
            if images := SparseImages.from_pixels(
                features.numpy(), self.sparse_shape, self.normalize_dense, scale
            ):
                return images
        return self.normalize_dense(features)

    def normalize_dense(self, features: torch.Tensor) -> torch.Tensor:
        """Return the network inputs for flat `features`: flat rows, or images with the channels last."""
        if self.is_identity:
            return features.float()
        if not self.has_pixels:
            limit = self.statistics.max_z_score
            return (features.float() - self.mean).div_(self.std).clamp_(-limit, limit)
        if self.transposed_shape:
            channels = features.view(len(features), self.transposed_shape[0], -1).unbind(1)
            features = torch.stack(channels, dim=2).flatten(1)
        inputs = features.float()
        if self.statistics.is_running:
            inputs.sub_(self.mean).mul_(1 / PIXEL_STD)
        else:
            inputs.mul_(1 / 255)
        if self.transposed_shape:
            channel_count, *sides = self.transposed_shape
            return inputs.view(-1, *sides, channel_count).permute(0, 3, 1, 2)
        return inputs
