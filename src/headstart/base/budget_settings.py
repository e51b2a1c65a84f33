"""The settings for a lifetime's budget, shared by the `source` and `eval` sections."""

from collections.abc import Mapping
from typing import Any, Self

import pydantic
from pydantic import Field

from headstart.base.budget import Budget
from headstart.base.settings import EpisodeCount, PositiveInt, Settings


def _is_none(value: object) -> bool:
    return value is None


class BudgetSettings(Settings):
    """The budget of each lifetime.

    Exactly one of `episodes` and `steps` is set, and a stored config has only that key.
    """

    episodes: EpisodeCount | None = Field(default=500, exclude_if=_is_none)
    """The length of each lifetime, in episodes."""
    steps: PositiveInt | None = Field(default=None, exclude_if=_is_none)
    """The length of each lifetime in primitive steps. Set either this or `episodes`."""

    @property
    def budget(self) -> Budget:
        """The `Budget` that these settings describe."""
        return Budget(self.episodes, self.steps)

    @pydantic.model_validator(mode="before")
    @classmethod
    def _drop_default_episodes(cls, values: Any) -> Any:
        has_steps = isinstance(values, Mapping) and values.get("steps") is not None
        return {"episodes": None, **values} if has_steps else values

    @pydantic.field_validator("episodes", "steps", mode="before")
    @classmethod
    def _reject_booleans(cls, value: Any) -> Any:
        if isinstance(value, bool):
            raise ValueError("it should be a number")
        return value

    @pydantic.model_validator(mode="after")
    def _validate_unit(self) -> Self:
        if self.episodes is None and self.steps is None:
            raise ValueError("episodes and steps are both null. Set one of them")
        if self.episodes is not None and self.steps is not None:
            raise ValueError(f"episodes={self.episodes} and steps={self.steps} are both set. Remove one")
        return self
