"""The columns and the metrics that come from an environment's `info`."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from headstart.base.errors import InputError
from headstart.results.curves import INFO_PREFIX, SUCCESS_COLUMN, Curves

SUCCESS_RATE = "success_rate"


def _has_column(arm_curves: Sequence[Curves], column: str) -> bool:
    return any(
        column in curves.info or (curves.evaluations and column in curves.evaluations.info)
        for curves in arm_curves
    )


def check_listed_keys(arm_curves: Sequence[Curves], listed_keys: Sequence[str]) -> None:
    """Raise `InputError` if no episode of any arm has a value for one of `listed_keys`."""
    for key in listed_keys:
        if not _has_column(arm_curves, INFO_PREFIX + key):
            raise InputError(
                f"eval.info_metrics lists {key}, but no step of a complete episode had that key in its info. "
                "Correct the key, or remove it."
            )


def fill_missing_successes(arm_curves: Sequence[Curves]) -> list[Curves]:
    """If any episode has a success value, give 0 to every complete episode that has none.

    Some environments give the key only on success, or only when they end the episode themselves.
    """
    if not _has_column(arm_curves, SUCCESS_COLUMN):
        return list(arm_curves)
    filled_curves = []
    for curves in arm_curves:
        successes = np.where(curves.complete, np.nan_to_num(curves.info.get(SUCCESS_COLUMN, 0.0)), np.nan)
        info = curves.info | {SUCCESS_COLUMN: successes}
        if evaluations := curves.evaluations:
            successes = np.nan_to_num(
                evaluations.info.get(SUCCESS_COLUMN, np.zeros_like(evaluations.returns))
            )
            evaluations = dataclasses.replace(
                evaluations, info=evaluations.info | {SUCCESS_COLUMN: successes}
            )
        filled_curves.append(dataclasses.replace(curves, info=info, evaluations=evaluations))
    return filled_curves


def average_info(curves: Curves, edges: np.ndarray) -> dict[str, np.ndarray]:
    """Return, by metric, [task, interval]: the mean over repeats and between `edges` in the budget's unit.

    An episode without a value counts at the previous value. A lifetime without any gives NaN.
    """
    if curves.info and curves.step_budget is None:  # each episode weighs as much as one step
        curves = dataclasses.replace(curves, steps=np.ones_like(curves.steps), env_index=None)
    averages = {}
    for column, values in curves.info.items():
        means = curves.average_over_steps(values, ~np.isnan(values), edges)
        averages[SUCCESS_RATE if column == SUCCESS_COLUMN else column] = means.mean(axis=1)
    return averages
