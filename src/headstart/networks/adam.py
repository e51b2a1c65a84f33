"""A flat parameter vector that is optimized by Adam (Kingma and Ba 2015) with gradient norm clipping."""

import math
from dataclasses import field
from typing import Any, NamedTuple, Self

import numpy as np

from headstart.base.errors import DivergenceError
from headstart.jit import fast_kernel, part
from headstart.networks.base import DIVERGENCE_MESSAGE, ParameterShapes
from headstart.networks.matmul import allocate_aligned
from headstart.step import copy_into

BETA_1 = 0.9
BETA_2 = 0.999
# Smaller moments are flushed to zero. Otherwise they decay into subnormal numbers, which are slow.
_MIN_MOMENT = np.float32(1e-30)


class AdamConfig(NamedTuple):
    """The hyperparameters of Adam. The gradient is clipped to an L2 norm of `max_grad_norm`."""

    learning_rate: float
    epsilon: float
    max_grad_norm: float


@fast_kernel
def apply_adam_update(
    parameters: np.ndarray,
    gradient: np.ndarray,
    first_moment: np.ndarray,
    second_moment: np.ndarray,
    update_count: int,
    learning_rate: float,
    epsilon: float,
    max_grad_norm: float,
) -> None:
    """Update `parameters` and both moments in place. `update_count` includes this update.

    Raises `DivergenceError`, before anything is modified, if the norm of `gradient` is not finite.
    """
    squared_norm = np.float32(0)
    for i in range(len(gradient)):
        squared_norm += gradient[i] * gradient[i]
    if not math.isfinite(squared_norm):
        raise DivergenceError(DIVERGENCE_MESSAGE)
    clip_scale = np.float32(min(1.0, max_grad_norm / (math.sqrt(squared_norm) + 1e-6)))
    bias_correction = math.sqrt(1 - BETA_2 ** float(update_count))
    corrected_rate = np.float32(learning_rate * bias_correction / (1 - BETA_1 ** float(update_count)))
    corrected_epsilon = np.float32(epsilon * bias_correction)
    zero = np.float32(0)
    for i in range(len(gradient)):
        g = clip_scale * gradient[i]
        m = first_moment[i] + np.float32(1 - BETA_1) * (g - first_moment[i])
        v = second_moment[i] + np.float32(1 - BETA_2) * (g * g - second_moment[i])
        first_moment[i] = m if abs(m) > _MIN_MOMENT else zero
        second_moment[i] = v if v > _MIN_MOMENT else zero
        parameters[i] -= corrected_rate * m / (np.sqrt(v) + corrected_epsilon)


@part
class AdamParameters:
    """A float32 parameter vector, `values`, with its gradient and its Adam state."""

    values: np.ndarray
    gradient: np.ndarray
    first_moment: np.ndarray
    second_moment: np.ndarray
    update_count: int
    learning_rate: float
    epsilon: float
    max_grad_norm: float
    learning_rate_factor: float = field(default=1.0, kw_only=True)

    @classmethod
    def from_values(cls, values: np.ndarray, adam_config: AdamConfig, **subclass_fields: Any) -> Self:
        """Return a copy of `values` with a gradient and moments of zero."""
        parameters, gradient, first_moment, second_moment = (allocate_aligned(len(values)) for _ in range(4))
        parameters[:] = values
        for array in (gradient, first_moment, second_moment):
            array[:] = 0
        return cls(parameters, gradient, first_moment, second_moment, 0, *adam_config, **subclass_fields)

    def get_parameter_shapes(self) -> ParameterShapes:
        return {"values": self.values.shape}

    def get_flat_parameters(self) -> np.ndarray:
        return self.values

    def set_flat_parameters(self, flat_parameters: np.ndarray) -> None:
        if flat_parameters is not self.values:  # an overlapping copy is not vectorized
            copy_into(self.values, flat_parameters)

    def scale_learning_rate(self, factor: float) -> None:
        self.learning_rate_factor = factor

    def apply_gradients(self) -> None:
        """Apply one Adam update to `values`, using `gradient`."""
        self.update_count += 1
        apply_adam_update(
            self.values,
            self.gradient,
            self.first_moment,
            self.second_moment,
            self.update_count,
            self.learning_rate_factor * self.learning_rate,
            self.epsilon,
            self.max_grad_norm,
        )
