"""The length of a lifetime, in episodes or in primitive steps."""

from dataclasses import dataclass

UNLIMITED = 2**62


@dataclass(frozen=True)
class Budget:
    """The length of a lifetime. Exactly one of `episodes` and `steps` is set."""

    episodes: int | None = None
    """The number of episodes, or None for a step budget."""
    steps: int | None = None
    """The number of primitive steps, or None for an episode budget."""

    def __post_init__(self) -> None:
        if (self.episodes is None) == (self.steps is None):
            raise ValueError(f"a budget needs either episodes or steps, but got {self!r}")
        if self.size < 0:
            raise ValueError(f"a budget cannot be negative, but got {self!r}")

    @classmethod
    def from_value(cls, value: Budget | int) -> Budget:
        """Return `value` as a budget. An integer is a number of episodes."""
        return value if isinstance(value, Budget) else cls(episodes=int(value))

    @property
    def unit(self) -> str:
        """The unit of `size`: `"episodes"` or `"steps"`."""
        return "episodes" if self.steps is None else "steps"

    @property
    def size(self) -> int:
        """The number of episodes or steps."""
        return min(self.episode_limit, self.step_limit)

    @property
    def episode_limit(self) -> int:
        """The maximum number of episodes, which is `UNLIMITED` for a step budget."""
        return UNLIMITED if self.episodes is None else self.episodes

    @property
    def step_limit(self) -> int:
        """The maximum number of primitive steps, which is `UNLIMITED` for an episode budget."""
        return UNLIMITED if self.steps is None else self.steps

    def with_size(self, size: int) -> Budget:
        """Return a budget of `size` in the same unit."""
        return Budget(**{self.unit: size})

    def __str__(self) -> str:
        return f"{self.size:,} {self.unit}"


@dataclass(frozen=True)
class EvaluationSchedule:
    """When a lifetime's greedy policy is evaluated."""

    interval: int
    """The episodes or steps between evaluations, in the unit of the lifetime's budget."""
    episode_count: int
    """The number of test episodes in each evaluation."""

    def list_positions(self, budget: Budget) -> list[int]:
        """Return the episodes or steps of `budget` that precede each evaluation, from 0 to its size."""
        return [*range(0, budget.size, self.interval), budget.size]
