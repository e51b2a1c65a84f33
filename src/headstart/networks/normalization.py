"""Normalization of network inputs. Buffers store raw features, which are normalized when they are read."""

import math
from typing import Literal

import numpy as np

from headstart.base.frame_store import decode_pixels
from headstart.jit import inline_kernel, inline_method, jitable, kernel, part
from headstart.networks.base import ParameterShapes
from headstart.step import copy_into

Scaling = Literal["none", "bounds", "running"]
_MAX_BOUNDED_RANGE = 1e6  # some environments use the largest float for an unbounded feature
_MAX_Z_SCORE = 10.0
PIXEL_STD = 32  # in gray levels
_INITIAL_COUNT = 1e-4  # the weight of the initial mean and standard deviation, in observations
_COUNT, _MEAN, _STD = range(3)  # the rows of `moments`


def is_bounded(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Return, for each feature, whether its range is finite and small enough to normalize by."""
    return high.astype(float) - low < _MAX_BOUNDED_RANGE


@jitable
def _compute_z_score(feature: float, mean: float, std: float, max_z_score: float) -> float:
    z = (feature - mean) / std
    return math.copysign(max_z_score, z) if abs(z) > max_z_score else z


@inline_kernel
def _normalize_vector(
    moments: np.ndarray, max_z_score: float, features: np.ndarray, inputs: np.ndarray
) -> None:
    for i in range(len(inputs)):
        inputs[i] = _compute_z_score(features[i], moments[_MEAN, i], moments[_STD, i], max_z_score)


@kernel
def _normalize_rows(
    moments: np.ndarray, max_z_score: float, features: np.ndarray, rows: np.ndarray
) -> np.ndarray:
    inputs = np.empty((len(rows), features.shape[1]), np.float32)
    for i in range(len(rows)):
        row = np.uint64(rows[i])
        for j in range(features.shape[1]):
            inputs[i, j] = _compute_z_score(
                features[row, j], moments[_MEAN, j], moments[_STD, j], max_z_score
            )
    return inputs


@kernel
def _update_moments(moments: np.ndarray, features: np.ndarray) -> None:
    """Merge `features`, of shape [row, feature], into the running count, mean and standard deviation."""
    for i in range(features.shape[1]):
        count = moments[_COUNT, i] + len(features)
        mean = moments[_MEAN, i]
        delta_sum = 0.0
        squared_delta_sum = moments[_COUNT, i] * moments[_STD, i] ** 2
        for row in range(len(features)):
            delta_sum += features[row, i] - mean
            squared_delta_sum += (features[row, i] - mean) ** 2
        variance = max(squared_delta_sum / count - (delta_sum / count) ** 2, 1e-8)
        moments[_COUNT, i] = count
        moments[_MEAN, i] = mean + delta_sum / count
        moments[_STD, i] = math.sqrt(variance)


@part
class RunningNormalizer:
    """A per-feature z-score, clipped to `max_z_score`. Its statistics are constant unless `is_running`."""

    moments: np.ndarray  # [3, feature]: the counts, the means and the standard deviations
    is_running: bool
    max_z_score: float
    inputs: np.ndarray  # a scratch buffer for `normalize_observation`

    @classmethod
    def from_bounds(cls, low: np.ndarray, high: np.ndarray, scaling: Scaling) -> RunningNormalizer:
        """Return a normalizer that initially maps finite bounds to -1 and 1, unless `scaling` is "none".

        Features with the bounds 0 and 1 are not rescaled, so that one-hot vectors stay sparse.
        """
        low = low.astype(float).ravel()
        high = high.astype(float).ravel()
        is_unit_interval = (low == 0) & (high == 1)
        is_rescaled = is_bounded(low, high) & (low < high) & ~is_unit_interval & (scaling != "none")
        low = np.where(is_rescaled, low, -1)
        high = np.where(is_rescaled, high, 1)
        moments = np.array([np.full(len(low), _INITIAL_COUNT), (high + low) / 2, (high - low) / 2])
        is_running = scaling == "running"
        max_z_score = _MAX_Z_SCORE if is_running else math.inf
        return cls(moments, is_running, max_z_score, np.zeros(len(low), np.float32))

    def get_parameter_shapes(self) -> ParameterShapes:
        return dict.fromkeys(("count", "mean", "deviation"), self.inputs.shape)

    def get_flat_parameters(self) -> np.ndarray:
        return self.moments.ravel()

    def set_flat_parameters(self, flat_parameters: np.ndarray) -> None:
        copy_into(self.get_flat_parameters(), flat_parameters)

    def update_statistics(self, features: np.ndarray) -> None:
        """Update the moments with `features`, of shape [row, feature], if `is_running`."""
        if self.is_running:
            _update_moments(self.moments, features)

    def compute_rms(self) -> float:
        """Return the root mean square of the first feature."""
        return math.hypot(self.moments[_MEAN, 0], self.moments[_STD, 0])

    @inline_method
    def normalize_observation(self, features: np.ndarray) -> np.ndarray:
        """Return the network inputs for one feature vector. The array is valid until the next call."""
        _normalize_vector(self.moments, self.max_z_score, features, self.inputs)
        return self.inputs

    def normalize_batch(self, features: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Return the network inputs for `features[rows]`."""
        return _normalize_rows(self.moments, self.max_z_score, features, rows)


class PixelNormalizer(RunningNormalizer):
    """A normalizer that scales pixels to [0, 1] or, if `running_pixel_count` > 0, subtracts their mean.

    Subtracting the mean removes the static background. All pixels share one scale, because a per-pixel
    standard deviation would break the translation equivariance of a convolution.
    """

    def __init__(self, running_pixel_count: int = 0) -> None:
        moments = np.zeros((3, running_pixel_count), np.float32)  # the standard deviations are unused
        super().__init__(moments, running_pixel_count > 0, math.inf, np.zeros(0, np.float32))

    def update_statistics(self, features: np.ndarray) -> None:
        """Update the mean with only the last row, because consecutive images are highly correlated."""
        if self.is_running:
            self.moments[_COUNT] += 1
            pixels = decode_pixels(features[-1:])[0]
            self.moments[_MEAN] += (pixels - self.moments[_MEAN]) / self.moments[_COUNT]

    def normalize_observation(self, features: np.ndarray) -> np.ndarray:
        if not self.is_running:
            return features * np.float32(1 / 255)
        inputs = features - self.moments[_MEAN]
        inputs *= 1 / PIXEL_STD
        return inputs

    def normalize_batch(self, features: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return self.normalize_observation(decode_pixels(features[rows]))
