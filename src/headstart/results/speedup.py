"""The speed-up of an arm: the ratio of the steps that its baseline and it need to reach one return."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from headstart.results.statistics import compute_standard_error

_WINDOW_FRACTION = 0.05  # of the bins, in the moving average
_TARGET_FRACTION = 0.9  # of the improvement. The step at which a curve reaches its own plateau is noise


class LearningCurves(NamedTuple):
    """One arm's binned curves. Both arrays are [seed, task, bin]."""

    returns: np.ndarray
    steps: np.ndarray
    """The number of primitive steps since the start of the lifetime."""


@dataclass(frozen=True)
class Speedup:
    """A comparison of the steps at which the mean curves of an arm and its baseline reach a return."""

    target_return: float
    arm_steps: float
    baseline_steps: float
    bound: Literal["", "≥", "≤"]
    """How the true speed-up relates to `ratio`, if a curve starts above the target or never reaches it."""
    low: float = np.nan
    """The lower end of the 95% interval, or NaN if `ratio` is a bound or there is only one lifetime."""
    high: float = np.nan

    @property
    def ratio(self) -> float:
        """The baseline's steps divided by the arm's. It is above 1 if the arm is faster."""
        return self.baseline_steps / self.arm_steps

    def __str__(self) -> str:
        interval = "" if np.isnan(self.low) else f" [{self.low:.2f}, {self.high:.2f}]"
        return f"{self.bound} {self.ratio:.2f}\N{MULTIPLICATION SIGN}{interval}".strip()


def compute_speedup(arm: LearningCurves, baseline: LearningCurves, has_shared_tasks: bool) -> Speedup | None:
    """Return the speed-up of `arm`, or None if it is undefined, as when neither arm learns.

    The target is the baseline's initial return plus 90% of its improvement. If the baseline does not
    improve, the arm's final return takes the place of the baseline's.
    """
    curves = np.array([arm, baseline], float)  # [arm or baseline, returns or steps, seed, task, bin]
    window = max(int(curves.shape[-1] * _WINDOW_FRACTION), 1)
    curves = sliding_window_view(curves, window, axis=-1).mean(axis=-1)
    if np.isnan(curves).any():
        return None
    final_returns = curves[:, 0, ..., -1]
    if _is_positive(final_returns[1] - curves[1, 0, ..., 0]):
        reference_index = 1
    elif (
        _is_positive(final_returns[0] - final_returns[1])
        and final_returns[0].mean() > curves[1, 0, ..., 0].mean()
    ):
        reference_index = 0
    else:
        return None
    speedup = _compare_curves(curves.mean(axis=(2, 3)), reference_index)
    if speedup is None or speedup.bound:
        return speedup
    half_width = _compute_half_width(curves, reference_index, has_shared_tasks)
    low, high = speedup.ratio * np.exp([-half_width, half_width])
    return replace(speedup, low=float(low), high=float(high))


def _is_positive(gains: np.ndarray) -> bool:
    """Return whether the mean of `gains` is above two standard errors, or above 0 if there is one value."""
    return bool(gains.mean() > 2 * np.nan_to_num(compute_standard_error(gains.reshape(1, -1))))


def _compare_curves(mean_curves: np.ndarray, reference_index: int) -> Speedup | None:
    """Compare `mean_curves` [arm or baseline, returns or steps, bin]. None means that no bound holds."""
    initial_return = mean_curves[1, 0, 0]
    target = initial_return + _TARGET_FRACTION * (mean_curves[reference_index, 0, -1] - initial_return)
    arm_steps, arm_error_sign = _find_crossing(mean_curves[0], target)
    baseline_steps, baseline_error_sign = _find_crossing(mean_curves[1], target)
    if arm_error_sign == baseline_error_sign != 0:
        return None
    error_sign = baseline_error_sign - arm_error_sign
    return Speedup(
        float(target), arm_steps, baseline_steps, "≥" if error_sign > 0 else "≤" if error_sign else ""
    )


def _find_crossing(curve: np.ndarray, target: float) -> tuple[float, int]:
    """Return the step at which `curve` first reaches `target`, and the sign of the true step minus that."""
    returns, steps = curve
    is_reached = returns >= target
    if not is_reached.any():
        return float(steps[-1]), 1
    index = int(is_reached.argmax())
    if index == 0:
        return float(steps[0]), -1
    segment = slice(index - 1, index + 1)
    return float(np.interp(target, returns[segment], steps[segment])), 0


def _compute_half_width(curves: np.ndarray, reference_index: int, has_shared_tasks: bool) -> float:
    """Return the half-width of the 95% interval of the log speed-up, from the jackknife and Student's t.

    The independent units are the seeds. The tasks count too if all seeds share them, as with one seed.
    """
    from scipy.special import stdtrit

    unit_curves = [curves.mean(axis=3)]
    if has_shared_tasks or curves.shape[2] == 1:
        unit_curves.append(curves.mean(axis=2))
    half_widths = []
    for units in unit_curves:
        unit_count = units.shape[2]
        if unit_count == 1:
            continue
        replicates = [
            _compare_curves(np.delete(units, index, axis=2).mean(axis=2), reference_index)
            for index in range(unit_count)
        ]
        log_ratios = np.log([replicate.ratio if replicate else np.nan for replicate in replicates])
        half_widths.append(stdtrit(unit_count - 1, 0.975) * np.sqrt((unit_count - 1) * log_ratios.var()))
    return float(np.linalg.norm(half_widths)) if half_widths else np.nan
