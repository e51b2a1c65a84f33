"""Accounting of the primitive steps that a run or one method has spent."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple


class Cost(NamedTuple):
    """The steps and the lifetimes that one computation took."""

    stage: str
    step_count: int
    lifetime_count: int = 1
    is_reused: bool = False
    """Whether the result was read from the cache instead of being computed."""


class Ledger:
    """Records each cost once, by its key, in itself and in every ancestor."""

    def __init__(self, parent: Ledger | None = None) -> None:
        self.costs: dict[str, Cost] = {}
        self._parent = parent

    @property
    def step_count(self) -> int:
        return sum(cost.step_count for cost in self.costs.values())

    def record_cost(self, key: str, cost: Cost) -> None:
        self.costs.setdefault(key, cost)
        if self._parent:
            self._parent.record_cost(key, cost)

    def record_stored_costs(self, costs: Mapping[str, Sequence[Any]]) -> None:
        """Record the `costs` of another ledger, as they were read from the cache."""
        for key, values in costs.items():
            self.record_cost(key, Cost(*values)._replace(is_reused=True))

    def summarize_stages(self) -> dict[str, Counter[str]]:
        """Return the totals of `steps`, `lifetimes` and `reused` lifetimes, by stage."""
        stages = defaultdict[str, Counter[str]](Counter)
        for cost in self.costs.values():
            reused_count = cost.lifetime_count * cost.is_reused
            stages[cost.stage].update(
                steps=cost.step_count, lifetimes=cost.lifetime_count, reused=reused_count
            )
        return stages
