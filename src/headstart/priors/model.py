"""Transition and reward statistics that are pooled over tasks, one task at a time.

*Relative* statistics apply to any task: the displacements of the features that each action causes, and the
number and the size of a task's goals. *Absolute* statistics belong to particular states. Each kind of them is
used only while the tasks agree on it.
"""

import math
from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pydantic
from pydantic import Field

from headstart.base.errors import InputError
from headstart.base.settings import NonNegativeFloat, NonNegativeInt
from headstart.priors.base import Component
from headstart.spaces import Spaces

MAX_DISPLACEMENT_COUNT = 16
# Log-likelihood ratios, in nats
ABSENCE_EVIDENCE = -4.0  # below it, a node counts as no state
ROW_EXCEPTION_EVIDENCE = -7.0  # below it, a row does not follow its action's displacements
REGULARITY_THRESHOLD = 10.0
MAX_REGULARITY = 20.0

_MAX_LATTICE_SIZE = 2**22
_MAX_EVIDENCE = 50.0  # for a node that was visited
_MAX_CONFLICT_FRACTION = 0.2
_MIN_RELATIVE_AGREEMENT = 0.8


class Lattice(NamedTuple):
    """The integer feature vectors within a task's bounds. Each is a *node*, which need not be a state."""

    shape: tuple[int, ...]
    nodes: np.ndarray
    """The node of each state."""

    @classmethod
    def from_indices(cls, state_count: int) -> Lattice:
        """Return the lattice whose only feature is the state's index."""
        return cls((state_count,), np.arange(state_count))

    @classmethod
    def from_spaces(cls, spaces: Spaces) -> Lattice:
        """Return the lattice of the features, or of the indices unless those are a few bounded integers."""
        features = spaces.state_features
        assert features is not None
        sizes = (spaces.high.astype(float) - spaces.low + 1).ravel()
        if len(sizes) >= spaces.states or not sizes.prod() <= _MAX_LATTICE_SIZE:
            return cls.from_indices(spaces.states)
        coordinates = features - spaces.low.ravel()
        shape = tuple(sizes.astype(int).tolist())
        nodes = np.ravel_multi_index(tuple(coordinates.T.astype(int)), shape, mode="clip")
        if (coordinates % 1).any() or len(np.unique(nodes)) < spaces.states:
            return cls.from_indices(spaces.states)
        return cls(shape, nodes)


class OutcomeCounts(NamedTuple):
    """The observed outcomes of rows, one for each index. A row is node * action_count + action."""

    rows: np.ndarray
    successors: np.ndarray
    terminal: np.ndarray
    counts: np.ndarray
    rewards: np.ndarray
    """The mean reward."""

    def select_outcomes(self, indices: np.ndarray) -> OutcomeCounts:
        return OutcomeCounts(*(column[indices] for column in self))

    def merge_with(self, other: OutcomeCounts) -> OutcomeCounts:
        """Return the sum of both, sorted by row."""
        joined = OutcomeCounts(*map(np.concatenate, zip(self, other, strict=True)))
        keys = 2 * joined.compute_keys() + joined.terminal
        _, first_indices, groups = np.unique(keys, return_index=True, return_inverse=True)
        counts = np.bincount(groups, joined.counts)
        first_rewards = joined.rewards[first_indices]  # as the origin, which keeps equal rewards exact
        rewards = (
            first_rewards
            + np.bincount(groups, joined.counts * (joined.rewards - first_rewards[groups])) / counts
        )
        return joined.select_outcomes(first_indices)._replace(counts=counts, rewards=rewards)

    def compute_keys(self) -> np.ndarray:
        """Return an integer that identifies each pair of a row and a successor."""
        return self.rows.astype(np.int64) << 31 | self.successors

    def compute_row_totals(self) -> np.ndarray:
        """Return, for each outcome, the count of its row."""
        groups = np.unique(self.rows, return_inverse=True)[1]
        return np.bincount(groups, self.counts)[groups]

    def count_pairs(self) -> np.ndarray:
        """Return the number of ordered pairs of observations with equal outcomes, and with equal rows."""
        counts = self.counts.astype(float)
        return np.array([counts @ (counts - 1), counts @ (self.compute_row_totals() - 1)])


def _create_array_field(*shape: int, dtype: type = float) -> Any:
    return Field(default_factory=lambda: np.zeros(shape or 0, dtype))


class PooledModel(Component):
    """The statistics of any number of tasks. With none, it makes a planner generalize within its own task."""

    role: ClassVar[str] = "model"
    kind: ClassVar[str] = "pooled_model"

    task_count: NonNegativeInt = 0
    """The number of tasks that were added."""
    plain_count: NonNegativeInt = 0
    """The number of those in which generalizing over states failed."""
    vectors: np.ndarray = _create_array_field(0, 0, dtype=np.int64)
    """The displacements, as [displacement, feature]. The first is zero."""
    vector_counts: np.ndarray = _create_array_field(0, 0)
    """The number of times that each action caused each displacement."""
    tried_counts: np.ndarray = _create_array_field()
    """The number of states in which each action was tried."""
    regularity: float = 0.0
    """The log-likelihood ratio for an action's having the same displacements in every state."""
    step_reward: float | None = None
    """The largest reward of a non-terminal step that is not positive."""
    goal_rewards: np.ndarray = _create_array_field()
    """The reward of each goal that was found."""
    goal_terminal: np.ndarray = _create_array_field(dtype=bool)
    """Whether each of those goals ends the episode."""
    max_goal_count: NonNegativeInt = 0
    """The largest number of goals in one task."""
    shape: tuple[int, ...] = ()
    """The shape of the tasks' lattice. If it differs between them, it and all the following are empty."""
    presence_evidence: np.ndarray = _create_array_field()
    """For each node, the log-likelihood ratio for its being a state."""
    absence_count: NonNegativeInt = 0
    """The number of times that a task and the earlier ones both tested a node, and one found it absent."""
    conflict_count: NonNegativeInt = 0
    """The number of those times that the other found it present."""
    outcomes: dict[str, np.ndarray] = Field(default_factory=dict)
    """The columns of an `OutcomeCounts`."""
    exception_rows: np.ndarray = _create_array_field(dtype=np.int64)
    """The rows that did not follow their action's displacements."""
    pair_counts: tuple[NonNegativeFloat, NonNegativeFloat, NonNegativeFloat, NonNegativeFloat] = (0, 0, 0, 0)
    """`OutcomeCounts.count_pairs` of the rows that displacements mispredict: within tasks, then across."""
    has_reward_conflict: bool = False
    """Whether two tasks gave different rewards for the same outcome."""

    @pydantic.model_validator(mode="after")
    def _validate_arrays(self) -> Self:
        """Reject what would make compiled code index out of bounds."""
        action_count = len(self.tried_counts)
        node_count = math.prod(self.shape) if self.shape else 0
        outcomes = self.outcome_counts
        is_valid = (
            self.vectors.ndim == 2
            and len(self.vectors) <= MAX_DISPLACEMENT_COUNT
            and self.vector_counts.shape == (action_count, len(self.vectors))
            and self.goal_rewards.shape == self.goal_terminal.shape
            and self.presence_evidence.shape == (node_count,)
            and len({column.shape for column in outcomes}) == 1
            and ((outcomes.rows >= 0) & (outcomes.rows < node_count * action_count)).all()
            and ((outcomes.successors >= 0) & (outcomes.successors < node_count)).all()
            and (outcomes.counts > 0).all()
        )
        if not is_valid:
            raise ValueError("the shapes or the indices of its arrays are inconsistent")
        return self

    @property
    def outcome_counts(self) -> OutcomeCounts:
        """The pooled outcomes, sorted by row."""
        if self.outcomes:
            return OutcomeCounts(**self.outcomes)
        return OutcomeCounts(*(np.zeros(0, dtype) for dtype in (np.int32, np.int32, bool, float, float)))

    @property
    def is_plain(self) -> bool:
        """Whether generalizing over states failed in most tasks."""
        return 2 * self.plain_count > self.task_count

    @property
    def shares_presence(self) -> bool:
        """Whether the tasks agree on which nodes are states."""
        return bool(self.shape) and self.conflict_count <= _MAX_CONFLICT_FRACTION * self.absence_count

    @property
    def shares_outcomes(self) -> bool:
        """Whether a row's outcomes are about as alike across tasks as within one."""
        equal_within, total_within, equal_across, total_across = self.pair_counts
        agreement = equal_within / total_within if total_within else 1.0
        return self.shares_presence and equal_across >= _MIN_RELATIVE_AGREEMENT * agreement * total_across

    @property
    def shares_rewards(self) -> bool:
        """Whether the tasks have their goals in the same states."""
        return self.shares_presence and self.max_goal_count > 0 and not self.has_reward_conflict

    def check(self, spaces: Spaces) -> None:
        """Raise `InputError` unless the task has discrete states with as many features as the model's."""
        if not spaces.states or not spaces.actions.discrete:
            raise InputError(
                "A model needs discrete states and actions, which this environment does not have."
            )
        feature_count = len(Lattice.from_spaces(spaces).shape)
        if self.task_count and self.vectors.shape[1] != feature_count:
            raise InputError(
                f"The model is for states with {self.vectors.shape[1]} features, but this task's have "
                f"{feature_count}. Use a prior from the same kind of environment."
            )

    def get_pseudo_counts(self, max_row_count: int) -> OutcomeCounts:
        """Return the shared outcomes that displacements do not predict, scaled to `max_row_count` a row."""
        outcomes = self.outcome_counts
        is_usable = self.shares_outcomes and (self.shares_rewards or not self.is_plain)
        outcomes = outcomes.select_outcomes(self._find_irregular(outcomes) & is_usable)
        scales = np.minimum(max_row_count / outcomes.compute_row_totals(), 1)
        return outcomes._replace(counts=outcomes.counts * scales)

    def restrict_to_lattice(self, shape: tuple[int, ...]) -> PooledModel:
        """Return the model without its absolute statistics, unless they are for a lattice of `shape`."""
        if shape == self.shape:
            return self
        empty_arrays = {"presence_evidence": np.zeros(0), "exception_rows": np.zeros(0, np.int64)}
        return self.replace({"shape": (), "outcomes": {}, **empty_arrays})

    def add_task(self, statistics: Mapping[str, np.ndarray]) -> PooledModel:
        """Return the model with one more task. `statistics` are the parameters of an agent of `rmax`."""
        model = self.replace(self._add_relative_statistics(statistics))
        shape = tuple(statistics["shape"].tolist())
        if self.task_count and shape != self.shape:
            return model.restrict_to_lattice(())
        return model.replace({"shape": shape, **model._add_absolute_statistics(statistics)})

    def _add_relative_statistics(self, statistics: Mapping[str, np.ndarray]) -> dict[str, Any]:
        counts_by_vector: dict[tuple[int, ...], Any] = {}
        pairs = ((self.vectors, self.vector_counts), (statistics["vectors"], statistics["vector_counts"]))
        for vectors, counts in pairs:
            for vector, column in zip(map(tuple, vectors.tolist()), counts.T, strict=True):
                counts_by_vector[vector] = counts_by_vector.get(vector, 0) + column
        step_rewards = [*statistics["step_reward"], *([] if self.step_reward is None else [self.step_reward])]
        return {
            "task_count": self.task_count + 1,
            "plain_count": self.plain_count + int(statistics["is_plain"][0]),
            "vectors": np.array(list(counts_by_vector)[:MAX_DISPLACEMENT_COUNT]),
            "vector_counts": np.stack(list(counts_by_vector.values())[:MAX_DISPLACEMENT_COUNT], axis=1),
            "tried_counts": statistics["tried_counts"] + (self.tried_counts if self.task_count else 0),
            "regularity": self.regularity + statistics["regularity"][0],
            "step_reward": max(step_rewards, default=None),
            "goal_rewards": np.concatenate([self.goal_rewards, statistics["goal_rewards"]]),
            "goal_terminal": np.concatenate([self.goal_terminal, statistics["goal_terminal"]]),
            "max_goal_count": max(self.max_goal_count, len(statistics["goal_rewards"])),
        }

    def _add_absolute_statistics(self, statistics: Mapping[str, np.ndarray]) -> dict[str, Any]:
        evidence = np.minimum(statistics["presence_evidence"], _MAX_EVIDENCE)
        earlier_evidence = self.presence_evidence if self.shape else np.zeros_like(evidence)
        is_absent = np.minimum(evidence, earlier_evidence) < ABSENCE_EVIDENCE
        larger_evidence = np.maximum(evidence, earlier_evidence)[is_absent]
        conflict_count = int((larger_evidence > 0).sum())

        earlier = self.outcome_counts
        added = OutcomeCounts(*(statistics[f"outcome_{name}"] for name in OutcomeCounts._fields))
        merged = earlier.merge_with(added)
        exception_rows = np.union1d(self.exception_rows, statistics["exception_rows"])
        model = self.model_copy(update={"exception_rows": exception_rows})
        earlier_pairs, added_pairs, merged_pairs = (
            outcomes.select_outcomes(model._find_irregular(outcomes)).count_pairs()
            for outcomes in (earlier, added, merged)
        )
        pair_counts = np.add(self.pair_counts, [*added_pairs, *(merged_pairs - earlier_pairs - added_pairs)])
        return {
            "presence_evidence": np.where(
                np.maximum(evidence, earlier_evidence) > 0, _MAX_EVIDENCE, evidence + earlier_evidence
            ),
            "absence_count": self.absence_count
            + conflict_count
            + int((larger_evidence < ABSENCE_EVIDENCE).sum()),
            "conflict_count": self.conflict_count + conflict_count,
            "outcomes": merged._asdict(),
            "exception_rows": exception_rows,
            "pair_counts": tuple(pair_counts.tolist()),
            "has_reward_conflict": self.has_reward_conflict or self._compare_rewards(earlier, added),
        }

    def _find_irregular(self, outcomes: OutcomeCounts) -> np.ndarray:
        """Return whether the displacements fail to predict each outcome's row."""
        return np.isin(outcomes.rows, self.exception_rows) | (self.is_plain or self.regularity < 0)

    def _compare_rewards(self, earlier: OutcomeCounts, added: OutcomeCounts) -> bool:
        """Return whether a successor, or in a plain model an outcome, differs in reward or termination."""
        keys = [
            outcomes.compute_keys() if self.is_plain else outcomes.successors for outcomes in (earlier, added)
        ]
        _, earlier_indices, added_indices = np.intersect1d(keys[0], keys[1], return_indices=True)
        return bool(
            (earlier.rewards[earlier_indices] != added.rewards[added_indices]).any()
            or (earlier.terminal[earlier_indices] != added.terminal[added_indices]).any()
        )
