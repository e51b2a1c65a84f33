"""Hyperparameters that decay over a lifetime's budget, with RL Zoo's notation `lin_VALUE`."""

from collections.abc import Mapping
from typing import Any, Literal

import pydantic

from headstart.base.settings import Settings

Schedule = Literal["constant", "linear"]
LINEAR_PREFIX = "lin_"


class ScheduleConfig(Settings):
    """The settings of a learner with schedules. A field `KEY_schedule` makes `KEY=lin_VALUE` valid."""

    learning_rate_schedule: Schedule = "constant"
    """With linear, learning_rate decays to 0 over the budget. learning_rate=lin_0.001 sets both keys."""

    @pydantic.model_validator(mode="before")
    @classmethod
    def _expand_linear_prefix(cls, values: Any) -> Any:
        if not isinstance(values, Mapping):
            return values
        expanded = dict(values)
        for key, value in values.items():
            is_linear = isinstance(value, str) and value.startswith(LINEAR_PREFIX)
            if is_linear and f"{key}_schedule" in cls.model_fields:
                expanded[key] = value.removeprefix(LINEAR_PREFIX)
                expanded[f"{key}_schedule"] = "linear"
        return expanded
