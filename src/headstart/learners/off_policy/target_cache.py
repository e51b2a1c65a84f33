"""A cache of the target network's outputs for the rows of a replay buffer.

Between two updates of the target network, a row may be sampled many times. Its outputs then stay the same,
provided that the input normalization is constant.
"""

import numpy as np

from headstart.jit import part

_MAX_VALUE_COUNT = 2**22


@part
class TargetCache:
    """Q'(s', .) for each row of a replay buffer. If `q_values` has no rows, the cache is disabled."""

    q_values: np.ndarray  # [row, choice]
    row_versions: np.ndarray  # [row]: the `version` that gave the row's values, or 0
    version: int = 1  # increases with each update of the target network
    added_count: int = 0  # the replay buffer's, as of the latest `claim_stale_rows`

    @staticmethod
    def create(buffer_size: int, choice_count: int, is_enabled: bool) -> TargetCache:
        """Return an empty cache. It is also disabled if it would hold more than `_MAX_VALUE_COUNT` values."""
        row_count = buffer_size if is_enabled and buffer_size * choice_count <= _MAX_VALUE_COUNT else 0
        return TargetCache(np.zeros((row_count, choice_count), np.float32), np.zeros(row_count, np.int64))

    def claim_stale_rows(self, rows: np.ndarray, added_count: int) -> np.ndarray:
        """Return the distinct `rows` without current values, for which `merge_values` must be called next.

        `added_count` is that of the replay buffer, and tells which rows it has overwritten.
        """
        for index in range(self.added_count, added_count):
            self.row_versions[index % len(self.row_versions)] = 0
        self.added_count = added_count
        stale_rows = np.empty(len(rows), np.int64)
        stale_count = 0
        for row in rows:  # branchless, to avoid mispredictions
            stale_rows[stale_count] = row
            stale_count += self.row_versions[row] != self.version
            self.row_versions[row] = self.version
        return stale_rows[:stale_count]

    def merge_values(self, rows: np.ndarray, stale_rows: np.ndarray, new_values: np.ndarray) -> np.ndarray:
        """Store `new_values` [stale row, choice], and return the values [batch, choice] of `rows`."""
        choice_count = self.q_values.shape[1]
        for i in range(len(stale_rows)):
            for choice in range(choice_count):
                self.q_values[stale_rows[i], choice] = new_values[i, choice]
        q_values = np.empty((len(rows), choice_count), np.float32)
        for i in range(len(rows)):
            for choice in range(choice_count):
                q_values[i, choice] = self.q_values[rows[i], choice]
        return q_values
