"""The observed outcomes of each node and action. A node is a state, as the model indexes it."""

import numpy as np

from headstart.base.errors import InputError
from headstart.jit import part
from headstart.priors.model import OutcomeCounts

_MIN_CAPACITY = 2**20
_MEAN_ENTRIES_PER_ROW = 8


@part
class OutcomeTable:
    """A linked list of entries for each row, which is a node and an action. Entry 0 ends a list."""

    first_entries: np.ndarray  # [node, action]
    row_counts: np.ndarray  # [node, action]: the observations on this task
    prior_row_counts: np.ndarray  # [node, action]: the pseudo-counts from source tasks
    next_entries: np.ndarray  # [entry]
    rows: np.ndarray  # [entry]: node * action_count + action
    successors: np.ndarray  # [entry]
    terminal: np.ndarray  # [entry]
    counts: np.ndarray  # [entry]
    prior_counts: np.ndarray  # [entry]
    rewards: np.ndarray  # [entry]: the mean on this task or, until it is observed, on source tasks
    entry_count: int = 1
    prior_weight: float = 1.0  # 0 once the task has contradicted the pseudo-counts

    @classmethod
    def create(
        cls, node_count: int, state_count: int, action_count: int, prior: OutcomeCounts
    ) -> OutcomeTable:
        """Return a table whose pseudo-counts are `prior`, which is sorted by row."""
        row_count = state_count * action_count
        capacity = min(2 * state_count * row_count, max(_MEAN_ENTRIES_PER_ROW * row_count, _MIN_CAPACITY))
        prior_count = len(prior.rows)

        def create_column(values: np.ndarray, dtype: type) -> np.ndarray:
            column: np.ndarray = np.zeros(1 + prior_count + capacity, dtype)
            column[1 : 1 + len(values)] = values
            return column

        shape = (node_count, action_count)
        first_entries = np.zeros(shape, np.int32)
        rows, first_indices = np.unique(prior.rows, return_index=True)
        first_entries.flat[rows] = first_indices + 1
        prior_row_counts = np.zeros(shape, np.float32)
        np.add.at(prior_row_counts.reshape(-1), prior.rows, prior.counts)
        next_entries = np.where(prior.rows[1:] == prior.rows[:-1], np.arange(2, prior_count + 1), 0)
        return cls(
            first_entries=first_entries,
            row_counts=np.zeros(shape, np.int32),
            prior_row_counts=prior_row_counts,
            next_entries=create_column(next_entries, np.int32),
            rows=create_column(prior.rows, np.int32),
            successors=create_column(prior.successors, np.int32),
            terminal=create_column(prior.terminal, bool),
            counts=create_column(np.zeros(0), np.int32),
            prior_counts=create_column(prior.counts, np.float32),
            rewards=create_column(prior.rewards, float),
            entry_count=1 + prior_count,
        )

    def get_row_weight(self, node: int, action: int) -> float:
        """Return the row's observations plus its pseudo-counts."""
        return self.row_counts[node, action] + self.prior_weight * self.prior_row_counts[node, action]

    def get_entry_weight(self, entry: int) -> float:
        """Return the entry's observations plus its pseudo-counts."""
        return self.counts[entry] + self.prior_weight * self.prior_counts[entry]

    def count_successor(self, node: int, action: int, successor: int) -> tuple[float, float]:
        """Return the observations and the pseudo-counts of `successor`, terminal or not."""
        count = 0.0
        prior_count = 0.0
        entry = self.first_entries[node, action]
        while entry:
            if self.successors[entry] == successor:
                count += self.counts[entry]
                prior_count += self.prior_counts[entry]
            entry = self.next_entries[entry]
        return count, prior_count

    def ensure_entry(self, node: int, action: int, successor: int, terminated: bool) -> int:
        """Return the entry of an outcome, which is added if it is new."""
        entry = self.first_entries[node, action]
        while entry:
            if self.successors[entry] == successor and self.terminal[entry] == terminated:
                return entry
            entry = self.next_entries[entry]
        new_entry = self.entry_count
        if new_entry == len(self.rows):
            raise InputError(
                "The task has too many distinct transitions for the table of learner=rmax. "
                "Use learner=q_learning."
            )
        self.entry_count += 1
        self.next_entries[new_entry] = self.first_entries[node, action]
        self.first_entries[node, action] = new_entry
        self.rows[new_entry] = node * self.first_entries.shape[1] + action
        self.successors[new_entry] = successor
        self.terminal[new_entry] = terminated
        return new_entry

    def add_observation(self, node: int, action: int, entry: int, reward: float) -> None:
        self.row_counts[node, action] += 1
        self.counts[entry] += 1
        self.rewards[entry] += (reward - self.rewards[entry]) / self.counts[entry]

    def export_counts(self) -> OutcomeCounts:
        """Return the observations on this task."""
        entries = np.flatnonzero(self.counts[: self.entry_count])
        columns = (self.rows, self.successors, self.terminal, self.counts, self.rewards)
        return OutcomeCounts(*(column[entries] for column in columns))
