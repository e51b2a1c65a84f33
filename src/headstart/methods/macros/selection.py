"""Greedy selection of macros whose end-state distributions differ (Garcia, 2020, Algorithm 2)."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from scipy.sparse import csr_array


def compute_bin_ids(displacements: np.ndarray, bin_widths: np.ndarray | float) -> np.ndarray:
    """Return an integer ID for the bin of each displacement vector: a linear hash of its coordinates."""
    multipliers = np.random.default_rng(0).integers(2**62, size=displacements.shape[-1])
    return np.rint(displacements / bin_widths).astype(np.int64) @ multipliers


def estimate_end_state_distributions(*task_bin_ids: np.ndarray) -> csr_array:
    """Return the probabilities [sequence, bin], pooled over each task's bin IDs [sequence, sample]."""
    from scipy.sparse import csr_array

    unique_ids = np.unique(np.concatenate([np.unique(bin_ids) for bin_ids in task_bin_ids]))
    counts = csr_array((len(task_bin_ids[0]), len(unique_ids)))
    for bin_ids in task_bin_ids:
        rows = np.arange(len(bin_ids)).repeat(bin_ids.shape[1])
        columns = np.searchsorted(unique_ids, bin_ids.ravel())
        counts += csr_array((np.ones(bin_ids.size), (rows, columns)), counts.shape)
    return counts / sum(bin_ids.shape[1] for bin_ids in task_bin_ids)


def select_diverse(
    distributions: csr_array, primitive_count: int, ranking: Iterable[int], delta: float, smoothing: float
) -> list[int]:
    """Return the rows in `ranking` that are more than `delta` from each primitive and each earlier selection.

    The first `primitive_count` rows of `distributions` are the primitives. The distance is the KL divergence
    after the fraction `smoothing` of each distribution is distributed uniformly over all bins. Logarithms
    are taken relative to the resulting minimum probability, which keeps them sparse.
    """
    min_probability = smoothing / distributions.shape[1]
    p = (1 - smoothing) * distributions
    p_by_column = p.tocsc()
    log_p = np.log1p(p.data / min_probability)
    p_log_p = np.add.reduceat((p.data + min_probability) * log_p, p.indptr[:-1])
    min_divergences = np.full(p.shape[0], np.inf)

    def update_divergences(row: int) -> None:
        entries = slice(p.indptr[row], p.indptr[row + 1])
        log_q = log_p[entries]
        p_log_q = p_by_column[:, p.indices[entries]] @ log_q + min_probability * log_q.sum()
        np.minimum(min_divergences, p_log_p - p_log_q, out=min_divergences)

    for row in range(primitive_count):
        update_divergences(row)
    selected_rows = []
    for row in ranking:
        if min_divergences[row] > delta:
            update_divergences(row)
            selected_rows.append(row)
    return selected_rows
